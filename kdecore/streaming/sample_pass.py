"""A first pass that keeps a sample, for the choices that a stream's moments do not settle."""

from typing import Any, Self

import numpy as np

from kdecore._utils.validation import Array
from kdecore.density.bandwidth import Minimax
from kdecore.density.bandwidth.rules import parse_rule
from kdecore.density.estimator import KDE
from kdecore.streaming.first_pass import FirstPass
from kdecore.streaming.merge_reduce import Rows

SAMPLE_ROWS = 2**17


class SamplePass(FirstPass):
    """Priority sampling (Duffield, Lund and Thorup 2007). A short stream is kept whole."""

    def __init__(self, loss: None = None, first_chunk: int = 0) -> None:
        super().__init__(loss, first_chunk)
        self._rng = np.random.default_rng(first_chunk)
        self._tables: list[Array] = []
        """Each row is a point, its weight and its priority."""

    def merge(self, other: Self) -> Self:
        super().merge(other)
        self._tables += other._tables
        self._trim(4 * SAMPLE_ROWS)
        return self

    def smoothing_by(self, counts: bool, **arguments: Any) -> dict[str, Any]:
        """The domain and the bandwidth or covariance that `KDE` takes from these arguments.

        A rule's answer for the sample is moved to the stream's size at the rule's own rate.
        """
        self._trim(SAMPLE_ROWS + 1)
        table = np.vstack(self._tables)
        points, weights, whole = table[:, :-2], table[:, -2], len(table) <= SAMPLE_ROWS
        if not whole:
            weights = np.maximum(weights, table[:, -1].min())
        names = self._tally.columns
        kde = KDE(points, weights=weights, counts=counts and whole, columns=names, **arguments)
        rule = arguments["covariance"] if arguments["bandwidth"] is None else arguments["bandwidth"]
        factor = 1.0
        if isinstance(rule, str | Minimax) and not whole:
            rule = parse_rule(rule) if isinstance(rule, str) and kde.covariance is None else rule
            beta = rule.beta if isinstance(rule, Minimax) else 2
            growth = self._tally.sample_size(counts) / kde._sample_size
            factor = growth ** (-1 / (2 * beta + kde.dim))
        if kde.covariance is None:
            return {"domain": kde.domain, "bandwidth": kde.bandwidth * factor}
        return {"domain": kde.domain, "covariance": kde.covariance * factor**2}

    def _take(self, rows: Rows) -> None:
        priorities = rows.weights / (1 - self._rng.random(len(rows)))
        self._tables.append(np.column_stack([rows.X, rows.weights, priorities]))
        self._trim(4 * SAMPLE_ROWS)

    def _trim(self, allowed: int) -> None:
        if sum(map(len, self._tables)) > allowed:
            table = np.vstack(self._tables)
            self._tables = [table[np.argpartition(-table[:, -1], SAMPLE_ROWS)[: SAMPLE_ROWS + 1]]]
