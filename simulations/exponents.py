"""The exponent of the least size m*(n), for each method and smoothness (Theorems 2 and 5 to 7).

For halving, draws that share a cell cancel, so it is given only the fractional part of each cell's
share. The densities have no thin edges, whose range would grow with n. Free weights run on the
series on the torus, and Carathéodory is told the period. The others run on a peak over a flat floor
as high as the risk, which is their worst case.
"""

from dataclasses import replace
from typing import NamedTuple

from kdecore.study import Results, minimax_slopes
from simulations.designs import Design
from simulations.recipes import Batch, make_check
from simulations.report import Check, Options, Report, Row

TOLERANCE = 0.02
"""Fixed before the published run. A slope agrees if its whole interval is this near the theory."""

COSTLY = {(0.5, 1, "halving"), (0.5, 2, "caratheodory"), (0.5, 2, "adaptive")}
COSTLY_TOLERANCE = 0.05
"""At β = 1/2 the cost grows fastest with n, so these three cells have more room."""

BETAS, QUICK_BETAS = (0.5, 1, 2, 3), (1, 2)

# By β. A small one needs a long range of k to give a long range of n.
_LAST_ON_WINGS = {0.5: 512, 1: 512, 2: 256, 3: 256}
_LAST_IF_SLOW = {0.5: 128, 1: 128, 2: 64, 3: 64}
_HALVING_REPLICATES = {0.5: 12, 1: 24, 2: 20, 3: 16}
_PLANE_REPLICATES = {0.5: 4, 1: 12, 2: 8, 3: 4}
# The resolutions and the first risk. In the plane the adaptive method spends points on the square's
# edges, a share that falls with k and with the risk's height. So a small β starts higher in both.
_PLANE = {
    0.5: ((6, 8, 11), 0.02),
    1: ((8, 11, 16), 0.02),
    2: ((4, 6, 8, 11), 0.003),
    3: ((4, 6, 8), 0.003),
}


class Case(NamedTuple):
    method: str
    design: Design
    replicates: int

    @property
    def labels(self) -> Row:
        return {"beta": self.design.beta, "dim": self.design.dim, "method": self.method}

    @property
    def theory(self) -> float:
        return minimax_slopes(self.design.beta, self.design.dim)[self.method]


def octaves(first: int, last: int) -> tuple[int, ...]:
    return tuple(first << step for step in range((last // first).bit_length()))


def wings(beta: float, first: int, last: int, cells: int = 8) -> Design:
    return Design(beta, 1, octaves(first, last), risk=0.01, wings=True, cells_per_bandwidth=cells)


def cases(beta: float, quick: bool) -> list[Case]:
    last = _LAST_IF_SLOW[beta]
    line = Design(beta, 1, octaves(16, last), risk=0.001, wings=False, cells_per_bandwidth=4)
    # One point more at k = 16 would move the adaptive method's slope at β = 1/2 by 0.007.
    finer = replace(line, resolutions=octaves(32, 256)) if beta < 1 else line
    found = [
        Case("random", wings(beta, 32, _LAST_ON_WINGS[beta]), 48),
        # Quantiles make no amends for being rounded to cells, so theirs are finer.
        Case("quantile", wings(beta, 32, _LAST_ON_WINGS[beta], cells=32), 8),
        Case("halving", wings(beta, 16, last), _HALVING_REPLICATES[beta]),
        Case("caratheodory", line, 4),
        Case("adaptive", finer, 10 if beta < 1 else 4),
    ]
    if quick:
        return found
    resolutions, risk = _PLANE[beta]
    plane = Design(beta, 2, resolutions, risk=risk, wings=False, cells_per_bandwidth=2)
    return [
        *found,
        Case("caratheodory", plane, 4),
        Case("adaptive", plane, _PLANE_REPLICATES[beta]),
    ]


def measure(batch: Batch, case: Case) -> Results:
    method, design, replicates = case
    name = f"beta{design.beta}-d{design.dim}-{method}"
    return batch.run(name, design.study(method, replicates=replicates))


def curve(case: Case, results: Results) -> list[Row]:
    """The least size at each n, with the local slope from the n before."""
    local = {row["n_to"]: row for row in results.local_slopes if row["quantity"] == "least_size"}
    full = {row["n"]: row["risk"] for row in results.risks if row["method"] == "full"}
    return [
        case.labels
        | {"n": row["n"], "bandwidth": case.design.bandwidth(row["n"]), "full_risk": full[row["n"]]}
        | {key: row[key] for key in ("least_size", "low", "high", "se")}
        | {f"local_{key}": local.get(row["n"], {}).get(key) for key in ("slope", "low", "high")}
        for row in results.least_sizes
    ]


def control(batch: Batch) -> Check:
    """Where the density is nowhere low, equal weights must miss their worst case's exponent.

    This runs on points. With no floor to pay for, the rounding to cells would set the size.
    """
    design = Design(1, 1, (8, 16, 32), risk=0.04, wings=False, cells_per_bandwidth=8)
    case = Case("quantile", design, 8)
    results = batch.run("control", design.study(case.method, cells=None))
    judged = {"theory": case.theory, "tolerance": TOLERANCE, "control": True}
    slope = results.slope("least_size", method=case.method)
    return make_check("the same with no low region", case.labels, *slope, **judged)


def run(options: Options) -> Report:
    batch, table, curves, checks = Batch(options), [], [], []
    for beta in QUICK_BETAS if options.quick else BETAS:
        for case in cases(beta, options.quick):
            results, labels = measure(batch, case), case.labels
            slope = results.slope("least_size", method=case.method)
            tolerance = COSTLY_TOLERANCE if tuple(labels.values()) in COSTLY else TOLERANCE
            judged = {"theory": case.theory, "tolerance": tolerance}
            checks.append(make_check("least size slope", labels, *slope, **judged))
            numbers = dict(zip(("slope", "low", "high"), slope, strict=True))
            table.append(labels | numbers | {"theory": case.theory})
            curves += curve(case, results)
    checks += [control(batch), batch.check()]
    return Report({"exponents": table, "exponents_sizes": curves}, checks, batch.parameters)
