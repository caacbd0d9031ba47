"""The worst risk of each estimator on the bump family, over the computed minimax lower bound."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from typing import Any, ClassVar

import numpy as np

from kdecore.study import Study, estimators
from kdecore.study.lower_bounds import minimax_risk
from kdecore.targets import Bumps, Counts
from simulations.recipes import Batch, make_check
from simulations.report import Check, Options, Report, Row

POINT = 0.1
LOSSES = ("l1", "l2", f"pointwise({POINT})", "sup")
N = [2**8, 2**11, 2**14]
# The smoothnesses, and the replicates.
QUICK, FULL = ((1,), 8), ((1, 2), 12)
_CELLS_PER_BUMP = 16
_TOO_HIGH = 10


@cache
def hardest_cells(loss: str, beta: float, n: int) -> int:
    return minimax_risk(loss, n, beta=beta).cells


def member(loss: str, beta: float, kind: str, n: int) -> Bumps:
    """One of the densities that the bound's proof uses: Assouad's at random, or Le Cam's two."""
    cells = hardest_cells(loss, beta, n)
    signs = np.ones(cells)
    signs[int((POINT + 0.5) * cells)] = -1 if kind == "down" else 1
    return Bumps(beta, cells=cells, signs=None if kind == "random" else signs)


@dataclass(frozen=True)
class Bayes:
    """The posterior mean, for one who knows all but the signs. Little can do better."""

    loss: str
    beta: float
    takes_counts: ClassVar[bool] = True

    def __call__(self, sample: Counts) -> Callable[[Any], Any]:
        cells = hardest_cells(self.loss, self.beta, sample.n)
        up, down = (Bumps(self.beta, cells=cells, signs=np.full(cells, s)) for s in (1, -1))

        def cube(x: Any) -> Any:
            return np.clip((x[:, 0] + 0.5) * cells, 0, cells - 1).astype(int)

        x, counts = sample.rows()
        log_odds = np.bincount(cube(x), counts * np.log(up.pdf(x) / down.pdf(x)), cells)
        chance = (1 + np.tanh(log_odds / 2)) / 2
        return lambda x: chance[cube(x)] * up.pdf(x) + (1 - chance[cube(x)]) * down.pdf(x)


def measure(batch: Batch, beta: float, loss: str, replicates: int) -> list[Row]:
    kinds = ("random",) if loss in ("l1", "l2") else ("up", "down")
    rivals = {
        "histogram": estimators.Histogram(beta),
        "projection": estimators.Projection(beta),
        "fourth order": estimators.Kernel(beta, order=4),
        "lepski": estimators.Lepski(),
        "bayes": Bayes(loss, beta),
    }
    study = Study(
        targets={kind: partial(member, loss, beta, kind) for kind in kinds},
        n=N,
        estimators=rivals,
        losses=[loss],
        cells=lambda n: _CELLS_PER_BUMP * hardest_cells(loss, beta, n),
        replicates=replicates,
    )
    results = batch.run(f"beta{beta}-{loss.partition('(')[0]}", study)
    bounds, rows = {row["n"]: row["bound"] for row in results.lower_bounds}, []
    for method, n in product(rivals, N):
        risks = [row for row in results.risks if (row["method"], row["n"]) == (method, n)]
        worst = max(risks, key=lambda row: row["risk"])
        columns = ("loss", "method", "n", "risk", "low", "high", "se")
        rows.append({"beta": beta} | {key: worst[key] for key in columns} | {"bound": bounds[n]})
    return rows


def nearest(rows: list[Row], name: str, factor: float = 1) -> Check:
    """The least ratio of a worst risk to `factor` times the bound."""
    row = min(rows, key=lambda row: row["risk"] / row["bound"])
    labels = {key: row[key] for key in ("beta", "loss", "method", "n")}
    ratios = [row[key] / (factor * row["bound"]) for key in ("risk", "low", "high")]
    return make_check(name, labels, *ratios, band=(1, math.inf), control=factor > 1)


def run(options: Options) -> Report:
    batch, (betas, replicates) = Batch(options), QUICK if options.quick else FULL
    found = [measure(batch, beta, loss, replicates) for beta, loss in product(betas, LOSSES)]
    table = [row for rows in found for row in rows]
    checks = [nearest(rows, "least worst risk over the bound") for rows in found]
    checks.append(nearest(table, f"the same over {_TOO_HIGH} times the bound", _TOO_HIGH))
    return Report({"lower_bounds": table}, [*checks, batch.check()], batch.parameters)
