"""The encoding estimator's risk against its bits (Theorem 1).

The local slopes are uneven because a coefficient has no fixed price: a zero costs one bit, and a
large coefficient about ten or more. At first the window's and the slowest waves' coefficients take
most of the bits, and they are refined as the budget grows, so the slope is shallower than -β. Later
the zeros between the waves take over, the price falls towards one bit, and the slope is steeper.
Then it settles at -β, unless the floor comes first.
"""

import math
from typing import Any

import numpy as np

from kdecore import KDE
from kdecore.encoding import FourierSeries, capacity, decode, encode
from kdecore.encoding.quantisation import FINEST_STEP, HEADER_BITS, pack, unpack
from kdecore.encoding.series import frequencies
from kdecore.study import Study, fit_slope
from kdecore.targets import Lacunary
from simulations.recipes import Batch, losses_by_size, make_check, rule
from simulations.report import Check, Options, Report, Row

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

BITS = [round(2 ** (half / 2)) for half in range(12, 31)]
CLEAR_OF_FLOOR = 3
MOST_GROWTH = 0.02
"""The exponent of the bits that risk × bits^β may show, and still count as bounded."""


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
    return rows, make_check(
        "risk slope in bits", labels, *slope, theory=-beta / dim, band=band, regression=True
    )


def without_noise(beta: float) -> list[Row]:
    """The quantiser on the density's own coefficients, which is the limit of a large sample."""
    target = Lacunary(beta, octaves=16)
    omega = 2 * np.pi * frequencies(BITS[-1] // 2, 1)
    exact = math.sqrt(2) * target.characteristic(omega).view(float)
    # No number of bits does better than rounding to the finest step that the header can name.
    floor = float(np.linalg.norm(exact - np.round(exact / FINEST_STEP) * FINEST_STEP))
    rows: list[Row] = []
    for bits in BITS:
        written = unpack(pack(exact[:bits], bits))
        risk = FourierSeries(written, 1).distance(target)
        row = {"beta": beta, "bits": bits, "risk": risk, "floor": floor}
        row["coefficients"] = len(written)
        row["share_on_zeros"] = float(np.sum(written == 0) / (bits - HEADER_BITS))
        if rows:
            row["local_slope"] = fit_slope([rows[-1]["bits"], bits], [rows[-1]["risk"], risk]).value
        rows.append(row)
    return rows


def bounded(rows: list[Row]) -> list[Check]:
    """Theorem 1 names no constant, so the test is that risk × bits^β does not grow."""
    beta, labels = rows[0]["beta"], {"beta": rows[0]["beta"], "dim": 1}
    clear = [row for row in rows if row["risk"] > CLEAR_OF_FLOOR * row["floor"]]
    at_floor = [row for row in rows if row["risk"] < 1.1 * row["floor"]]

    def slope(part: list[Row], against: str) -> float:
        return fit_slope([row[against] for row in part], [row["risk"] for row in part]).value

    def growth(name: str, part: list[Row]) -> Check:
        options = {"band": (-math.inf, MOST_GROWTH), "control": part is at_floor}
        return make_check(name, labels, slope(part, "bits") + beta, **options)

    products = [row["risk"] * row["bits"] ** beta for row in clear]
    checks = [
        growth("growth of risk times bits^beta", clear),
        make_check("its largest value over its first", labels, max(products) / products[0]),
        make_check(
            "risk slope in coefficients", labels, slope(clear, "coefficients"), theory=-beta
        ),
    ]
    if len(at_floor) > 1:
        checks.append(growth("the same at the floor", at_floor))
    return checks


def run(options: Options) -> Report:
    batch = Batch(options)
    found = [measure(batch, *case) for case in (QUICK if options.quick else FULL)]
    limits = [without_noise(beta) for beta in (0.5, 1, 2)]
    tables = {
        "encoder": [row for rows, _ in found for row in rows],
        "encoder_limit": [row for rows in limits for row in rows],
    }
    checks = [check for _, check in found] + [check for rows in limits for check in bounded(rows)]
    return Report(tables, [*checks, batch.check()], batch.parameters)
