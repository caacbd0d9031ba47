"""The accumulator of a KDE."""

import functools
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kdecore import kernels, methods
from kdecore._summation.images import as_bounds
from kdecore._utils.validation import Seed, as_floats
from kdecore.compression import KDECoreset, check_request, compress
from kdecore.density.bandwidth import Minimax
from kdecore.density.certificate import Comparison
from kdecore.density.estimator import KDE
from kdecore.kernels import Kernel
from kdecore.methods.problem import MMDProblem
from kdecore.methods.protocol import Method
from kdecore.streaming import error_budget
from kdecore.streaming.accumulator import Accumulator
from kdecore.streaming.chunks import Chunk, Tally
from kdecore.streaming.error_budget import Spent
from kdecore.streaming.merge_reduce import Node, Rows
from kdecore.streaming.thinning import thin

_SMOOTHING = ("bandwidth", "covariance", "kernel", "bounds")
_PROVED_SHARE, _ESTIMATED_SHARE = 1 / 32, 1 / 8
"""Of `tol`, for each level of the tree. Bounds add up, but estimates only in quadrature."""


class KDEAccumulator(Accumulator):
    """Takes the points of a KDE chunk by chunk, in little memory, and gives its coreset.

    The parameters are those of `compress_stream`, but `bandwidth` or `covariance` must be numbers.

    Examples
    --------
    >>> left, right = (KDEAccumulator(bandwidth=0.3, size=20, rng=seed) for seed in (0, 1))
    >>> left.update(np.linspace(-3, 0, 5000))
    KDEAccumulator(n=5,000, held=5,000)
    >>> core = left.merge(right.update(np.linspace(0, 3, 5000))).result()
    >>> core.n, core.error.l2 < 0.01
    (10000, True)
    """

    _kind = "kdecore KDE accumulator"

    def __init__(
        self,
        *,
        bandwidth: ArrayLike | None = None,
        size: int | None = None,
        tol: float | None = None,
        norm: str = "l2",
        method: str | Method = "adaptive",
        kernel: str | Kernel = "gaussian",
        covariance: ArrayLike | None = None,
        bounds: Any = None,
        buffer: int | None = None,
        rng: Seed = None,
    ) -> None:
        widths = {"bandwidth": bandwidth, "covariance": covariance}
        given = {name: value for name, value in widths.items() if value is not None}
        if len(given) != 1 or any(isinstance(value, str | Minimax) for value in given.values()):
            raise ValueError(
                "a stream needs either bandwidth or covariance, as numbers; compress_stream can "
                "apply 'scott' to chunks that can be read twice"
            )
        widths |= {name: as_floats(value, name).tolist() for name, value in given.items()}
        method = methods.resolve(method)
        size, tol, norm = check_request(size, tol, norm, method)
        goal = {"size": size, "tol": tol, "norm": norm, "method": method}
        options: dict[str, Any] = (
            widths | goal | {"kernel": kernels.resolve(kernel), "bounds": bounds}
        )
        super().__init__(options, buffer, rng)

    def update(self, points: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """Take the next chunk, and return this accumulator. A bad chunk leaves it as it was."""
        return self._update(Chunk(points, None, weights))

    def result(self) -> KDECoreset:
        """The coreset of all the rows so far, and its error against their KDE. More may follow."""
        rows, spent = self._root()
        goal = {name: self._options[name] for name in ("size", "tol", "norm", "method")}
        root, rng = self._kde(rows, self._tally.columns), self._rng_for(rows, 1)
        inner = error_budget.relative_to(root, spent.times(1 / self.weight), rng)
        if goal["tol"] is not None:
            goal["tol"] = error_budget.left_for_root(inner, goal["tol"], goal["norm"])
            if goal["tol"] <= 0:
                raise ValueError(
                    f"the inner reductions have used up all of tol, with errors of {inner}; allow "
                    "a larger tol, or stream again with a larger buffer"
                )
        core = compress(root, rng=rng, **goal)
        error = error_budget.in_total(inner, core.error)
        return KDECoreset(rows.index[core.indices], core.weights, core.kde, error, self.n)

    def _kde(self, rows: Rows, columns: Sequence[str] | None = None) -> KDE:
        smoothing = {name: self._options[name] for name in _SMOOTHING}
        return KDE(rows.X, weights=rows.weights, columns=columns, **smoothing)

    def _check_rows(self, rows: Rows, tally: Tally) -> None:
        as_bounds(self._options["bounds"], rows.X, rows.weights)
        if self.weight == 0 < tally.weight:
            self._kde(rows.take([np.argmax(rows.weights)]))

    def _reduce(self, node: Node, target: int, rng: np.random.Generator) -> Node:
        rows, total = node.rows, float(node.rows.weights.sum())
        if rows.weights.min() / total < 1e-300:
            rows = rows.take(np.flatnonzero(rows.weights / total >= 1e-300))
        kde = self._kde(rows)
        objective = MMDProblem(kde)
        norm = error_budget.estimated_norm(objective, rng)
        share = _PROVED_SHARE if Comparison(kde).certified else _ESTIMATED_SHARE
        allowed = share * (self._options["tol"] or math.inf) * norm
        while True:
            thinned = thin(objective.points, objective.weights, target, rng)
            noise = error_budget.estimated_noise(objective, thinned, rng)
            if noise * error_budget.PEAK_FACTORS[self._options["norm"]] <= allowed:
                break
            target *= 2
            if target > 0.75 * len(rows):
                return node
        cost = error_budget.spent_on(kde, thinned.weights, noise, norm).times(total)
        kept = np.flatnonzero(thinned.weights * total)
        return Node(rows.take(kept, thinned.weights[kept] * total), node.cost.plus(cost))

    def _sum_costs(self, costs: Sequence[Spent]) -> Spent:
        return functools.reduce(Spent.plus, costs, Spent())

    def _as_cost(self, numbers: Sequence[float]) -> Spent:
        l2, sup, noise = numbers
        return Spent(l2, sup, noise)
