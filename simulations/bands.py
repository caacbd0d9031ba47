"""How often the 95% band holds the whole of a density, over samples of 2,000 points.

The first designs are on Marron and Wand's bimodal density. The smoothed density is the true one
convolved with the kernel, at the bandwidth that the rule chose for that sample. Three controls must
fall short: the band with `debias=False` as one for the true density, intervals that each hold at
their own point, and a studentised band. The other designs are harder, and use every default.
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

PAIR = stats.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]])
SQUARE = np.stack(np.meshgrid(*[np.linspace(-2, 2, 9)] * 2), axis=-1).reshape(-1, 2)
HARDER = {
    "claw": (MarronWand(10), QUERIES, None),
    "exponential, from its bound": (stats.expon(), np.linspace(0, 4, 41), (0, None)),
    "normal, from 3 to 5": (stats.norm(), np.linspace(3, 5, 21), None),
    "correlated pair": (PAIR, SQUARE, None),
}
"""The density, the queries and the bounds."""

SMOOTHED, TRUE = (0.93, 0.97), (0.93, 1.0)
JUDGED = {
    "band, true density": (TRUE, False),
    "plain band, smoothed density": (SMOOTHED, False),
    "plain band, true density": (TRUE, True),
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


def _harder_trial(design: str, rng: np.random.Generator) -> Row:
    law, queries, bounds = HARDER[design]
    points = law.sample(N, rng=rng) if hasattr(law, "sample") else law.rvs(N, random_state=rng)
    low, high = KDE(points, bounds=bounds).band(queries, rng=rng)
    truth = law.pdf(queries)
    return {"band, true density": int(((low <= truth) & (truth <= high)).all())}


def _trial(design: str, rng: np.random.Generator) -> Row:
    if design in HARDER:
        return _harder_trial(design, rng)
    if design == "importance weights":
        points = PROPOSAL.rvs(N, random_state=rng)
        kde = KDE(points, weights=TARGET.pdf(points) / PROPOSAL.pdf(points))
    else:
        kde = KDE(TARGET.sample(N, rng=rng), bandwidth=design)
    plain, debiased = (kde.band(QUERIES, LEVEL, debias, rng) for debias in (False, True))

    def holds(band: tuple[Array, Array], h: float) -> bool:
        return bool(((band[0] <= smoothed(h)) & (smoothed(h) <= band[1])).all())

    covered = [holds(debiased, 0), holds(plain, kde.bandwidth[0])]
    if design == "scott":
        worst, quantile = _standardised_errors(kde, rng)
        covered += [holds(plain, 0), worst <= stats.norm.ppf((1 + LEVEL) / 2), worst <= quantile]
    return dict(zip(JUDGED, map(int, covered), strict=False))


def run(options: Options) -> Report:
    batch = Batch(options)
    designs = ["auto", "scott", "importance weights", *HARDER]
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
    parameters = {"n": N, "level": LEVEL, **batch.parameters}
    return Report({}, [*checks, batch.check()], parameters)
