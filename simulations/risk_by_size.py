"""Risk against the coreset's size: Corollary 1 at one n, and Theorem 4's floor."""

import math
from dataclasses import replace

import numpy as np

from kdecore import KDE
from kdecore.methods import Caratheodory
from kdecore.study import Study, fit_slope
from kdecore.targets import Lacunary
from simulations.designs import Ripple, method_named
from simulations.encoder import Encoder
from simulations.oracle import best_risk, risk_curve
from simulations.recipes import Batch, losses_by_size, make_check, rule
from simulations.report import Check, Options, Report, Row, around

BETA, DIM, KERNEL = 1, 1, "flat-top"
SIZES = [round(2 ** (half / 2)) for half in range(4, 19)]
SHARED = {"encoder": SIZES, "caratheodory": SIZES[2:], "random": [4**k for k in range(2, 10)]}
# n, the replicates, and each method's sizes.
QUICK = (2**18, 2, SHARED | {"adaptive": SIZES[2::4], "halving": [32, 512, 2048]})
FULL = (2**20, 4, SHARED | {"adaptive": SIZES[2::2], "halving": [32, 512, 2048, 8192]})
# With the period 1.25, m points match the moments up to 2.5 m radians, which is 2 / h for this h.
WIDTH_TIMES_SIZE = 0.8

FLOOR_TOLERANCE = 0.05
"""As a share of the exponent. It was fixed before the published run."""
# beta, the method, and sizes that are one more than twice a frequency of the series.
QUICK_FLOORS = [(beta, "caratheodory", [33, 65, 129, 257]) for beta in (1, 2)]
FLOORS = [*QUICK_FLOORS, (0.5, "caratheodory", [33, 65, 129, 257]), (1, "adaptive", [65, 129, 257])]


class Widened:
    """Corollary 1: the Carathéodory coreset, with a bandwidth as wide as its size calls for."""

    def estimate(self, kde: KDE, size: int, rng: np.random.Generator) -> KDE:
        h = max(WIDTH_TIMES_SIZE / size, kde.bandwidth[0])
        wide = KDE(kde.points, bandwidth=h, kernel=kde.kernel)
        cutoff = min(2 / h, math.pi * (size - 1) / 1.25)
        core = Caratheodory(cutoff=cutoff, period=1.25).select_fixed(wide, rng)
        return wide.with_points(wide.points[core.indices], core.weights)


def free_weights(beta: float, method: str, size: int, rng: np.random.Generator) -> Row:
    """The risk of `size` weighted points at their best bandwidth."""
    target = Ripple(beta)
    return best_risk(lambda _: [target], method_named(method), size, KERNEL, 0.6 / size, rng)


def floor(
    batch: Batch, beta: float, method: str, sizes: list[int]
) -> tuple[list[Row], list[Check]]:
    """Theorem 4 names no constant, so what can be tested is its exponent."""
    grid = {"beta": [beta], "method": [method], "size": sizes}
    replicates = 2 if batch.options.quick else 12
    rows, slope = risk_curve(
        batch.sweep(f"floor-beta{beta}-{method}", free_weights, grid, replicates)
    )
    labels = {"beta": beta, "dim": DIM, "method": method}

    def against(smoothness: float, name: str, **options: bool) -> Check:
        theory = {"theory": -smoothness / DIM, "tolerance": FLOOR_TOLERANCE * smoothness}
        return make_check(name, labels, *slope, **theory, **options)

    checks = [against(beta, "best risk slope in m")]
    if method != "caratheodory":  # It is not proved to reach the floor, and need only stay above.
        checks = [replace(checks[0], tolerance=None, band=(checks[0].limits[0], math.inf))]
    if beta > BETA:  # A smoother density is outside the floor's worst case, and must fall through.
        checks.append(against(BETA, f"the same against the floor at beta {BETA}", control=True))
    return rows, checks


def at_one_n(batch: Batch) -> tuple[list[Row], list[Check]]:
    n, replicates, sizes_by_method = QUICK if batch.options.quick else FULL
    h = rule(BETA, DIM, KERNEL)(n)
    estimators = {"encoder": Encoder(), "caratheodory": Widened()}
    labels = {"beta": BETA, "dim": DIM, "n": n}
    rows, checks = [], []
    for name, sizes in sizes_by_method.items():
        study = Study(
            targets=[Lacunary(BETA, DIM)],
            n=[n],
            bandwidth=h,
            methods={name: estimators.get(name, name)},
            kernel=KERNEL,
            sizes=sizes,
            factor=None,
            replicates=replicates,
        )
        results = batch.run(name, study)
        full = next(row["risk"] for row in results.risks if row["method"] == "full")
        found = [
            labels
            | {key: row[key] for key in ("method", "size", "kept", "risk", "low", "high")}
            | {"full_risk": full, "floor": (row["size"] * math.log(n)) ** (-BETA / DIM)}
            for row in results.risks
            if row["method"] == name
        ]
        rows += found
        if name == "caratheodory":
            # Past the target's first wave, and short of where the sample's own noise takes over.
            fitted = [m for m in sizes if 32 <= m <= WIDTH_TIMES_SIZE / (2.5 * h)]
            slope = fit_slope(fitted, losses_by_size(results, name, fitted))
            theory, band = -BETA / DIM, around(-BETA / DIM, 0.15)
            named = labels | {"method": name}
            checks.append(
                make_check(
                    "risk slope in m", named, *slope, theory=theory, band=band, regression=True
                )
            )
    return rows, checks


def run(options: Options) -> Report:
    batch = Batch(options)
    rows, checks = at_one_n(batch)
    floors = [floor(batch, *case) for case in (QUICK_FLOORS if options.quick else FLOORS)]
    tables = {"risk_by_size": rows, "risk_by_size_floor": [r for rows, _ in floors for r in rows]}
    checks += [check for _, found in floors for check in found]
    return Report(tables, [*checks, batch.check()], batch.parameters)
