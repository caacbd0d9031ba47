"""The full KDE's bias against h, and its risk against n."""

import math
from itertools import product
from typing import Any

import numpy as np

from kdecore.study import Study, fit_slope, minimax_slopes
from kdecore.targets import Bumps, Cusp, Lacunary, exact_bias, exact_mise
from simulations.recipes import Batch, ladder, make_check, rule, smoothness_used
from simulations.report import Check, Options, Report, around

BETAS = (0.5, 1, 2, 3)
CASES = [("lacunary", b, d, k) for k, d, b in product(("flat-top", "gaussian"), (1, 2), BETAS)]
EXACT_N = ladder(22)
# By dimension: the largest log2 n, the replicates, and the margin on simulated minus exact slope.
QUICK = {1: (18, 32, 0.025), 2: (18, 8, 0.015)}
FULL = {1: (22, 32, 0.015), 2: (20, 32, 0.01)}

Rows = list[dict[str, Any]]


def bias(name: str, beta: float, dim: int, kernel: str) -> tuple[Rows, Check]:
    """Unlike the risk's slope, which the variance alone would give, this shows the smoothness."""
    target = Cusp(beta, dim) if name == "cusp" else Lacunary(beta, dim)
    widths = 2 ** (-np.arange(13, 23 if dim == 1 else 19) / 2)
    biases = [exact_bias(target, bandwidth=h, kernel=kernel) for h in widths]
    labels = {"target": name, "beta": beta, "dim": dim, "kernel": kernel}
    theory = smoothness_used(beta, kernel)
    # At its order, 2, the Gaussian's bias has a factor of log h, so no band is set for it there.
    band = around(theory, 0.05) if kernel == "flat-top" or beta == 3 else None
    # The Gaussian's bias is near its h² law only once h is well within the target's longest wave.
    fitted = widths <= (2**-8 if kernel == "gaussian" else 1)
    slope = fit_slope(widths[fitted], np.array(biases)[fitted])
    check = make_check(
        "bias slope",
        labels,
        *slope,
        theory=theory,
        band=band,
        regression=True,
        control=name == "cusp",
    )
    return [
        labels | {"bandwidth": h, "bias": b} for h, b in zip(widths, biases, strict=True)
    ], check


def exact_risk(name: str, beta: float, dim: int, kernel: str) -> tuple[Rows, Check]:
    """The root of the MISE. For the bumps it is the worst over the number of cells."""
    labels = {"target": name, "beta": beta, "dim": dim, "kernel": kernel}
    rows: Rows = []
    for n in EXACT_N:
        h = rule(beta, dim, kernel)(n)
        family: list[Any] = [Lacunary(beta, dim)]
        if name == "bumps":
            cells = {max(4, round(share / h)) for share in np.geomspace(0.04, 0.4, 8)}
            family = [Bumps(beta, dim, cells=count) for count in sorted(cells)]
        mise = max(exact_mise(target, n, bandwidth=h, kernel=kernel) for target in family)
        rows.append(labels | {"n": n, "bandwidth": h, "exact_risk": math.sqrt(mise)})
    theory = minimax_slopes(beta, dim)["full"]
    saturated = smoothness_used(beta, kernel) < beta
    band = around(theory, 0.01) if kernel == "flat-top" or saturated else None
    slope = fit_slope(EXACT_N, [row["exact_risk"] for row in rows])
    return rows, make_check(
        "exact risk slope",
        labels,
        *slope,
        theory=theory,
        band=band,
        regression=True,
        control=saturated,
    )


def simulate(batch: Batch, exact: Rows) -> Check:
    """Add the simulated risk to the rows of `exact`, and compare the two slopes."""
    labels = {key: exact[0][key] for key in ("target", "beta", "dim", "kernel")}
    _, beta, dim, kernel = labels.values()
    top, replicates, margin = (QUICK if batch.options.quick else FULL)[dim]
    study = Study(
        targets=[Lacunary(beta, dim)],
        n=ladder(top),
        bandwidth=rule(beta, dim, kernel),
        kernel=kernel,
        replicates=replicates,
    )
    results = batch.run(f"{kernel}-beta{beta}-d{dim}", study)
    shared = exact[: len(results.risks)]
    for row, simulated in zip(shared, results.risks, strict=True):
        row |= {key: simulated[key] for key in ("risk", "low", "high")}
    expected = fit_slope(study.n, [row["exact_risk"] for row in shared]).value
    theory = minimax_slopes(smoothness_used(beta, kernel), dim)["full"]
    slope = results.slope("risk")
    return make_check(
        "risk slope", labels, *slope, theory=theory, band=around(expected, margin), regression=True
    )


def run(options: Options) -> Report:
    batch = Batch(options)
    biases = [bias(*case) for case in [*CASES, ("cusp", 1, 1, "flat-top")]]
    bumps = [] if options.quick else [("bumps", beta, 1, "flat-top") for beta in BETAS]
    risks = {case: exact_risk(*case) for case in CASES + bumps}
    simulated = [case for case in CASES if case[3] == "flat-top" or case[1:3] in ((1, 1), (3, 1))]
    checks = [check for _, check in [*biases, *risks.values()]]
    checks += [simulate(batch, risks[case][0]) for case in simulated]
    tables = {
        "full_kde_bias": [row for rows, _ in biases for row in rows],
        "full_kde_risk": [row for rows, _ in risks.values() for row in rows],
    }
    return Report(tables, [*checks, batch.check()], batch.parameters)
