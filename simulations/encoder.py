"""The encoding estimator's risk against its bits (Theorem 1)."""

from typing import Any

import numpy as np

from kdecore import KDE
from kdecore.encoding import FourierSeries, capacity, decode, encode
from kdecore.study import Study, fit_slope
from kdecore.targets import Lacunary
from simulations.recipes import Batch, losses_by_size, make_check, rule
from simulations.report import Check, Options, Report

FEW = [6, 8, 11, 16, 23]
MANY = [32, 45, 64, 91, 128, 181]
# beta, dim, n, sizes, and the band on the slope. At beta = 2 on the line, a few points already
# reach the full KDE's risk, so there is no range of sizes in which to judge a slope.
QUICK = [(1, 1, 2**18, FEW, (-1.05, -0.87)), (1, 1, 2**20, FEW, (-1.05, -0.87))]
FULL = [
    *QUICK,
    (0.5, 1, 2**20, FEW, (-0.575, -0.425)),
    (2, 1, 2**20, FEW, None),
    (1, 2, 2**20, MANY, (-0.575, -0.425)),
]


class Encoder:
    """Encodes, forgets all but the kept points, and decodes them."""

    def estimate(self, kde: KDE, size: int, rng: np.random.Generator) -> FourierSeries:
        rows = encode(kde.points, size=size, bandwidth=kde.bandwidth[0])
        return decode(kde.points[rng.permutation(rows)], n=kde.n)


def measure(
    batch: Batch, beta: float, dim: int, n: int, sizes: list[int], band: tuple[float, float] | None
) -> tuple[list[dict[str, Any]], Check]:
    target = Lacunary(beta, dim)
    study = Study(
        targets=[target],
        n=[n],
        bandwidth=rule(beta, dim, "flat-top"),
        methods=[Encoder()],
        kernel="flat-top",
        sizes=sizes,
        factor=None,
        replicates=4 if batch.options.quick else 12,
    )
    results = batch.run(f"beta{beta}-d{dim}-n{n}", study)
    labels = {"beta": beta, "dim": dim, "n": n}
    losses = losses_by_size(results, "encoder", sizes)
    # Only the zero function, which an empty bin gives, has the target's own norm as its loss.
    fallbacks = np.isclose(losses, np.sqrt(target.energy)).sum(axis=1)
    risks = [row for row in results.risks if row["method"] == "encoder"]
    rows = [
        labels
        | {"size": row["size"], "bits": capacity(n, row["size"])}
        | {key: row[key] for key in ("risk", "low", "high")}
        | {"fallbacks": count}
        for row, count in zip(risks, fallbacks, strict=True)
    ]
    slope = fit_slope([row["bits"] for row in rows], losses)
    return rows, make_check("risk slope in bits", labels, *slope, theory=-beta / dim, band=band)


def run(options: Options) -> Report:
    batch = Batch(options)
    found = [measure(batch, *case) for case in (QUICK if options.quick else FULL)]
    table = [row for rows, _ in found for row in rows]
    checks = [check for _, check in found]
    return Report({"encoder": table}, [*checks, batch.check()], batch.parameters)
