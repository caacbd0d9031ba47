"""The risk and the least size m* on drawn points, beside the same on counts."""

import math
from dataclasses import dataclass, replace

import numpy as np

from kdecore import KDE, Coreset
from kdecore.study import Estimate, Results, Study
from simulations.designs import Design
from simulations.recipes import Batch, make_check
from simulations.report import Check, Options, Report, Row

# At 8 cells to a bandwidth, rounding to them costs quantiles and the adaptive method some points.
DESIGN = Design(1, 1, (8, 11, 16), risk=0.075, wings=True, cells_per_bandwidth=64)
# The replicates for each method.
QUICK = {"random": 100, "quantile": 24, "caratheodory": 6}
FULL = {
    "random": 200,
    "quantile": 48,
    "herding": 24,
    "halving": 12,
    "caratheodory": 12,
    "adaptive": 8,
}
RISK_REPLICATES = 200


@dataclass(frozen=True)
class WithReplacement:
    """The wrong way to sample from counts, which the comparison must notice."""

    def select(self, kde: KDE, size: int, rng: np.random.Generator) -> Coreset:
        return Coreset(np.arange(kde.n), rng.multinomial(size, kde.weights) / size)


def ratio_of(top: Row, bottom: Row, quantity: str) -> Estimate:
    """Of two independent values. On the log scale, their intervals' widths add in squares."""
    ratio = top[quantity] / bottom[quantity]
    margin = math.hypot(*(math.log(row["high"] / row["low"]) / 2 for row in (top, bottom)))
    return Estimate(ratio, ratio * math.exp(-margin), ratio * math.exp(margin))


def compare(
    quantity: str, method: str, points: list[Row], counts: list[Row], *, control: bool = False
) -> tuple[list[Row], list[Check]]:
    """At each n, the ratio of the two values. It is met if their 95% intervals overlap."""
    rows, checks = [], []
    for drawn, counted in zip(points, counts, strict=True):
        labels, value = {"method": method, "n": drawn["n"]}, drawn[quantity]
        for sample, row in ("points", drawn), ("counts", counted):
            numbers = {"value": row[quantity]} | {key: row[key] for key in ("low", "high", "se")}
            rows.append(labels | {"quantity": quantity, "sample": sample} | numbers)
        band = (
            drawn["low"] / value * counted[quantity] / counted["high"],
            drawn["high"] / value * counted[quantity] / counted["low"],
        )
        name = f"{quantity.replace('_', ' ')}, counts over points"
        ratio = ratio_of(counted, drawn, quantity)
        checks.append(make_check(name, labels, *ratio, theory=1, band=band, control=control))
    return rows, checks


def both(batch: Batch, name: str, study: Study) -> tuple[Results, Results]:
    """A study on counts, run on drawn points and as it is."""
    points = batch.run(f"{name}-points", replace(study, cells=None))
    return points, batch.run(f"{name}-counts", study)


def run(options: Options) -> Report:
    batch = Batch(options)
    points, counts = both(
        batch, "full", DESIGN.study("full", methods=(), replicates=RISK_REPLICATES)
    )
    found, drawn = [compare("risk", "full", points.risks, counts.risks)], {}
    for method, replicates in (QUICK if options.quick else FULL).items():
        # At so high a risk no method's falls suddenly, and closer sizes would differ only by noise.
        study = DESIGN.study(method, replicates=replicates, rungs=4)
        drawn[method], counts = both(batch, method, study)
        found.append(compare("least_size", method, drawn[method].least_sizes, counts.least_sizes))
    name = "with replacement"
    wrong = batch.run(
        "control",
        DESIGN.study(name, methods={name: WithReplacement()}, n=DESIGN.n[-1:], replicates=100),
    )
    last = drawn["random"].least_sizes[-1:], wrong.least_sizes
    _, controls = compare("least_size", name, *last, control=True)
    table = [row for rows, _ in found for row in rows]
    checks = [check for _, checks in found for check in checks]
    return Report({"least_size": table}, [*checks, *controls, batch.check()], batch.parameters)
