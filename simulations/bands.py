"""How often the 95% band holds the whole of Marron and Wand's bimodal density, on [-3, 3].

The smoothed density is the true one convolved with the kernel, at the bandwidth that the rule
chose for that sample. Three controls must fall short: the plain band as one for the true density,
intervals that each hold at their own point, and a studentised band.
"""

import math

import numpy as np
from scipy import stats

from kdecore import KDE
from kdecore._utils.validation import Array
from kdecore.targets import MarronWand
from simulations.recipes import Batch
from simulations.report import Check, Options, Report, Row

TARGET, N, LEVEL = MarronWand(6), 2000, 0.95
QUERIES = np.linspace(-3, 3, 121)
REPLICATES, QUICK_REPLICATES = 1000, 20
PROPOSAL = stats.norm(0, 1.5)
"""Under importance weights, the points come from this."""

SMOOTHED, TRUE = (0.93, 0.97), (0.92, 1.0)
JUDGED = {
    "band, smoothed density": (SMOOTHED, False),
    "debiased band, true density": (TRUE, False),
    "band, true density": (TRUE, True),
    "pointwise intervals, smoothed density": (SMOOTHED, True),
    "studentised band, smoothed density": (SMOOTHED, True),
}
"""The limits on each coverage, and whether it is a control."""


def smoothed(h: float) -> Array:
    weights, means, deviations = TARGET.components.T
    return stats.norm.pdf(QUERIES[:, None], means, np.hypot(deviations, h)) @ weights


def _standardised_errors(kde: KDE, rng: np.random.Generator) -> tuple[float, float]:
    """The largest error in standard errors, and the bootstrap's quantile of that."""
    terms = stats.norm.pdf(QUERIES[:, None], kde.points.T, kde.bandwidth)
    covariance = np.cov(terms) / N
    errors = np.sqrt(covariance.diagonal())
    correlation = covariance / np.outer(errors, errors)
    paths = rng.multivariate_normal(0 * errors, correlation, 2000, method="eigh")
    worst = np.abs((terms.mean(axis=1) - smoothed(kde.bandwidth[0])) / errors).max()
    return worst, float(np.quantile(np.abs(paths).max(axis=1), LEVEL))


def _trial(design: str, rng: np.random.Generator) -> Row:
    if design == "importance weights":
        points = PROPOSAL.rvs(N, random_state=rng)
        kde = KDE(points, weights=TARGET.pdf(points) / PROPOSAL.pdf(points))
    else:
        kde = KDE(TARGET.sample(N, rng=rng), bandwidth=design)
    plain, debiased = (kde.band(QUERIES, LEVEL, debias, rng) for debias in (False, True))

    def holds(band: tuple[Array, Array], h: float) -> bool:
        return bool(((band[0] <= smoothed(h)) & (smoothed(h) <= band[1])).all())

    covered = [holds(plain, kde.bandwidth[0]), holds(debiased, 0)]
    if design == "scott":
        worst, quantile = _standardised_errors(kde, rng)
        covered += [holds(plain, 0), worst <= stats.norm.ppf((1 + LEVEL) / 2), worst <= quantile]
    return dict(zip(JUDGED, map(int, covered), strict=False))


def run(options: Options) -> Report:
    batch, designs = Batch(options), ["scott", "sj", "importance weights"]
    replicates = QUICK_REPLICATES if options.quick else REPLICATES
    trials = batch.sweep("coverage", _trial, {"design": designs}, replicates)
    checks = []
    for design in designs:
        for name, (limits, control) in JUDGED.items():
            found = [row.get(name, math.nan) for row in trials if row["design"] == design]
            if covered := [int(value) for value in found if not math.isnan(value)]:
                test = stats.binomtest(sum(covered), len(covered))
                # So few replicates as the quick preset's can decide nothing.
                band, title = None if options.quick else limits, f"{design}: {name}"
                low, high = test.proportion_ci()
                checks.append(Check(title, test.statistic, low, high, LEVEL, band, control))
    parameters = {"n": N, "level": LEVEL, "queries": len(QUERIES), **batch.parameters}
    return Report({}, [*checks, batch.check()], parameters)
