"""Equal weights at their best bandwidth (Theorems 5 and 6), and where the paper is silent."""

from dataclasses import replace

import numpy as np

from simulations.designs import Design, Wings, method_named
from simulations.exponents import TOLERANCE, Case, curve, measure, wings
from simulations.least_size import both, ratio_of
from simulations.oracle import best_risk, risk_curve
from simulations.recipes import Batch, make_check, smoothness_used
from simulations.report import Check, Options, Report, Row

KERNEL = "gaussian"
POINTS_PER_BANDWIDTH = (1 / 16, 1 / 8, 1 / 4)
"""A floor is hardest when it is so low that its points are about this sparse (Lemma 6)."""

# beta, the method, and the number of sizes.
QUICK = [(1, "quantile", 3)]
FULL = [*((beta, "quantile", 4) for beta in (0.5, 1, 2, 3)), (1, "halving", 3)]
CONTROL = (1, "caratheodory", 2)
_FIRST_SIZE = 2**11


def open_cases(quick: bool) -> list[Case]:
    """Herding, and equal weights in the plane."""
    plane = Design(1, 2, (8, 11, 16, 23), risk=0.02, wings=True, cells_per_bandwidth=3)
    if quick:
        return [Case("herding", wings(1, 8, 32), 4), Case("quantile", plane, 4)]
    return [
        Case("herding", replace(wings(1, 8, 64), risk=0.02), 24),
        Case("quantile", plane, 16),
        Case("quantile", replace(plane, beta=2), 16),
        Case("halving", replace(plane, resolutions=(8, 11, 16), cells_per_bandwidth=2), 8),
    ]


def least_worst(beta: float, method: str, size: int, rng: np.random.Generator) -> Row:
    """The least over h of the worst loss over the floor's height."""

    def family(h: float) -> list[Wings]:
        return [Wings(beta, level=min(sparse / (size * h), 0.5)) for sparse in POINTS_PER_BANDWIDTH]

    guess = 0.08 * size ** (-1 / (smoothness_used(beta, KERNEL) + 1))
    return best_risk(family, method_named(method), size, KERNEL, guess, rng)


def bound(batch: Batch, beta: float, method: str, count: int) -> tuple[list[Row], Check]:
    """The theorems put the risk above m^(-β/(β+1)). The Gaussian can use no β above 2."""
    used, is_free = smoothness_used(beta, KERNEL), method == CONTROL[1]
    # Each step halves the best bandwidth, and so meets the series in the same phase.
    first, step = (65, 2) if is_free else (_FIRST_SIZE, 2 ** (used + 1))
    sizes = [round(first * step**power) for power in range(count)]
    grid = {"beta": [beta], "method": [method], "size": sizes}
    rows, slope = risk_curve(batch.sweep(f"best-beta{beta}-{method}", least_worst, grid, 3))
    quantity = "the same with free weights" if is_free else "best risk slope in m"
    judged = {"theory": -used / (used + 1), "tolerance": TOLERANCE, "control": is_free}
    return rows, make_check(quantity, {"beta": beta, "dim": 1, "method": method}, *slope, **judged)


def finding(batch: Batch, case: Case) -> tuple[list[Row], list[Check]]:
    """An exponent beside Theorem 7's upper bound, and what the cells do to a size at a low n."""
    results, (method, design, replicates) = measure(batch, case), case
    name, low = f"beta{design.beta}-d{design.dim}-{method}-low", design.n[0] // 4
    points, counts = both(batch, name, design.study(method, n=[low], replicates=replicates))
    ratio = ratio_of(counts.least_sizes[0], points.least_sizes[0], "least_size")
    slope = results.slope("least_size", method=method)
    return curve(case, results), [
        make_check("least size slope", case.labels, *slope, theory=case.theory),
        make_check("least size, counts over points", case.labels | {"n": low}, *ratio, theory=1),
    ]


def run(options: Options) -> Report:
    batch = Batch(options)
    bounds = [bound(batch, *case) for case in [*(QUICK if options.quick else FULL), CONTROL]]
    findings = [finding(batch, case) for case in open_cases(options.quick)]
    tables = {
        "equal_weights": [row for rows, _ in bounds for row in rows],
        "equal_weights_sizes": [row for rows, _ in findings for row in rows],
    }
    checks = [check for _, check in bounds] + [check for _, found in findings for check in found]
    return Report(tables, [*checks, batch.check()], batch.parameters)
