"""Risk against the coreset's size at one n (Corollary 1, and the floor of Theorems 1 and 4)."""

import math

import numpy as np

from kdecore import KDE
from kdecore.methods import Caratheodory
from kdecore.study import Study, fit_slope
from kdecore.targets import Lacunary
from simulations.encoder import Encoder
from simulations.recipes import Batch, losses_by_size, make_check, rule
from simulations.report import Options, Report, around

BETA, DIM, KERNEL = 1, 1, "flat-top"
SIZES = [round(2 ** (half / 2)) for half in range(4, 19)]
SHARED = {"encoder": SIZES, "caratheodory": SIZES[2:], "random": [4**k for k in range(2, 10)]}
# n, the replicates, and each method's sizes.
QUICK = (2**18, 2, SHARED | {"adaptive": SIZES[2::4], "halving": [32, 512, 2048]})
FULL = (2**20, 4, SHARED | {"adaptive": SIZES[2::2], "halving": [32, 512, 2048, 8192]})
# With the period 1.25, m points match the moments up to 2.5 m radians, which is 2 / h for this h.
WIDTH_TIMES_SIZE = 0.8


class Widened:
    """Corollary 1: the Carathéodory coreset, with a bandwidth as wide as its size calls for."""

    def estimate(self, kde: KDE, size: int, rng: np.random.Generator) -> KDE:
        h = max(WIDTH_TIMES_SIZE / size, kde.bandwidth[0])
        wide = KDE(kde.points, bandwidth=h, kernel=kde.kernel)
        cutoff = min(2 / h, math.pi * (size - 1) / 1.25)
        core = Caratheodory(cutoff=cutoff, period=1.25).select_fixed(wide, rng)
        return wide.with_points(wide.points[core.indices], core.weights)


def run(options: Options) -> Report:
    batch = Batch(options)
    n, replicates, sizes_by_method = QUICK if options.quick else FULL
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
        # The theorems give no constant, so the nearest approach to their order is only reported.
        nearest = min(row["risk"] / row["floor"] for row in found)
        checks.append(make_check("least risk / floor", labels | {"method": name}, nearest))
        if name == "caratheodory":
            # Past the target's first wave, and short of where the sample's own noise takes over.
            fitted = [m for m in sizes if 32 <= m <= WIDTH_TIMES_SIZE / (2.5 * h)]
            slope = fit_slope(fitted, losses_by_size(results, name, fitted))
            theory, band = -BETA / DIM, around(-BETA / DIM, 0.15)
            named = labels | {"method": name}
            checks.append(make_check("risk slope in m", named, *slope, theory=theory, band=band))
    return Report({"risk_by_size": rows}, [*checks, batch.check()], batch.parameters)
