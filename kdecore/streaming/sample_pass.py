"""A first pass that keeps a sample, from which a stream's bandwidth and domain are chosen."""

from typing import Any, Self

import numpy as np

from kdecore import kernels
from kdecore._utils.validation import Array
from kdecore.density.bandwidth import Minimax
from kdecore.density.bandwidth.auto import most_rows
from kdecore.density.bandwidth.rules import AUTOMATIC, apply_rule, parse_rule, without_combs
from kdecore.density.bandwidth.sample import Sample
from kdecore.density.bandwidth.subsample import contenders, priorities_of, subsample
from kdecore.density.domains import as_domain
from kdecore.streaming.first_pass import FirstPass, repeat
from kdecore.streaming.merge_reduce import Rows
from kdecore.streaming.moments import Moments
from kdecore.streaming.sources import Feeder

SAMPLE_ROWS = 2**17
"""The size of the sample for every rule but the default, which sets its own."""
_SLACK = 1.5
"""The sample is cut back only when it has grown to this many times its size."""
# The columns of a table of sampled rows. A row's random priority decides whether it is kept.
_POINT = np.s_[:, :-2]
_WEIGHT = np.s_[:, -2]
_PRIORITY = np.s_[:, -1]


def can_be_streamed(rule: str | Minimax) -> bool:
    """Whether the rule's bandwidth for a sample can be scaled to the whole stream's size."""
    parsed = parse_rule(rule)
    return isinstance(parsed, Minimax) or parsed in AUTOMATIC


class SamplePass(FirstPass):
    """Keeps the rows that `subsample` would take of the whole stream, and all of a short one."""

    def __init__(self, bandwidth: Any, covariance: Any, domain: Any, first_chunk: int = 0) -> None:
        super().__init__(None, first_chunk)
        self._arguments = bandwidth, covariance, domain
        self._rule = parse_rule(bandwidth) if isinstance(bandwidth, str | Minimax) else None
        has_scott_covariance = str(covariance).strip().lower() == "scott"
        needs_only_spread = isinstance(self._rule, Minimax) or has_scott_covariance
        self._by_moments = needs_only_spread and domain is None
        self._moments: Moments | None = None
        self._rng = np.random.default_rng(first_chunk)
        self._tables: list[Array] = []
        """Each row is a point, its weight and its priority."""
        self._lengths = [0]
        """The number of rows with weight in each partition so far."""
        self._starts: list[int] = []
        """The place of each partition's first row in the stream, once that is known."""

    def after(self, source: Feeder) -> Self:
        first = super().after(source)
        if first._is_whole or len(first._lengths) == 1 or self._rule not in AUTOMATIC:
            return first
        # A row's random priority depends on its place in the whole stream. Partitions know their
        # places only now, so they are read again to get the sample that one array would give.
        second = type(self)(*self._arguments)
        second._starts = np.cumsum([0, *first._lengths]).tolist()
        return repeat(source, first, second)

    def merge(self, other: Self) -> Self:
        super().merge(other)
        self._lengths += other._lengths
        self._add(other._tables, other._moments)
        return self

    def smoothing(self, counts: bool, kernel: Any, bounds: Any) -> dict[str, Any]:
        """The domain and the bandwidth or covariance that `KDE` would take, as numbers."""
        bandwidth, covariance, domain = self._arguments
        table = self._popped_table()
        points, weights = subsample(
            table[_POINT], table[_WEIGHT], self._sample_rows, table[_PRIORITY]
        )
        whole = self._is_whole
        size = self._tally.sample_size(counts)
        names = self._tally.columns
        space = as_domain(bounds, points.shape[1], domain, names).fitted(points, weights)
        is_weighted = counts or weights.min() < weights.max()
        sample: dict[str, Any] = {
            "points": space.transform(points),
            "weights": weights if is_weighted else None,
            "counts": counts and whole,
            "names": names,
        }
        kernel = kernels.resolve(kernel)
        # This is needed even for Scott's rule, since it refuses what `KDE` refuses.
        chosen = space.bandwidth(
            bandwidth, covariance, kernel=kernel, size=None if whole else size, **sample
        )
        if self._moments is not None and not whole:
            exact = apply_rule(self._rule, covariance, self._moments.as_sample(size, names), kernel)
            chosen = without_combs(exact, Sample.of(**sample), kernel)
        if chosen.covariance is None:
            return {"domain": space.argument, "bandwidth": chosen.widths}
        return {"domain": space.argument, "covariance": chosen.covariance}

    @property
    def _sample_rows(self) -> int:
        if self._rule not in AUTOMATIC:
            return SAMPLE_ROWS
        return most_rows(1 if self._tally.dim is None else self._tally.dim)

    @property
    def _is_whole(self) -> bool:
        """Whether the sample is the whole stream."""
        return sum(self._lengths) <= self._sample_rows

    def _take(self, rows: Rows) -> None:
        self._lengths[-1] += len(rows)
        table = np.column_stack([rows.X, rows.weights, priorities_of(rows.weights, self._rng)])
        moments = Moments.of(rows.X, rows.weights) if self._by_moments else None
        self._add([table], moments)

    def _add(self, tables: list[Array], moments: Moments | None) -> None:
        if moments is not None:
            self._moments = moments if self._moments is None else self._moments.plus(moments)
        self._tables += tables
        if sum(map(len, self._tables)) > _SLACK * self._sample_rows:
            table = self._popped_table()
            kept = contenders(table[_POINT], table[_PRIORITY], self._sample_rows)
            self._tables.append(table[kept])

    def _popped_table(self) -> Array:
        """All the tables as one. The parts are let go, to save memory."""
        table = np.vstack(self._tables)
        self._tables.clear()
        return table

    def _for_partition(self, number: int) -> Self:
        part = type(self)(*self._arguments, number)
        if self._starts:
            # Skip the draws that the earlier partitions' rows take from `default_rng(0)`.
            part._rng = np.random.Generator(np.random.PCG64(0).advance(self._starts[number]))
        return part
