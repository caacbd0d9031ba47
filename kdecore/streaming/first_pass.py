"""A first pass over a stream, for its total weight or for Scott's rule."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from kdecore import kernels
from kdecore._utils.validation import Array
from kdecore.density.bandwidth import Minimax
from kdecore.density.bandwidth.rules import apply_rule
from kdecore.density.bandwidth.sample import Sample
from kdecore.streaming.chunks import Chunk, Sink, checked
from kdecore.streaming.merge_reduce import Rows
from kdecore.streaming.sources import Feeder, S


def follows_from_moments(rule: str | Minimax) -> bool:
    """Whether a bandwidth rule needs only the rows' number and spread."""
    return isinstance(rule, Minimax) or rule.strip().lower().startswith(("scott", "minimax"))


def repeat(source: Feeder, first: Sink, sink: S) -> S:
    """Feed the stream to an accumulator, and check that it is the one that `first` was fed."""
    sink = source.feed(sink)
    if sink.n != first.n:
        raise ValueError(
            f"the stream had {first.n:,} rows when first read and {sink.n:,} the second time; give "
            "the bandwidth or total_weight as a number, or use an accumulator, which reads it once"
        )
    return sink


class _Moments(NamedTuple):
    """The mean is `origin + offset`, to survive a large origin; the covariance is `root' root`."""

    weight: float
    origin: Array
    offset: Array
    root: Any

    @classmethod
    def of(cls, points: Array, weights: Array) -> "_Moments":
        shares, centred = weights / weights.sum(), points - points[0]
        offset = shares @ centred
        root = np.linalg.qr((centred - offset) * np.sqrt(shares)[:, None], mode="r")
        return cls(float(weights.sum()), points[0].copy(), offset, root)

    def plus(self, other: "_Moments") -> "_Moments":
        weight = self.weight + other.weight
        a, b = self.weight / weight, other.weight / weight
        gap = (other.origin - self.origin) + (other.offset - self.offset)
        parts = [math.sqrt(a) * self.root, math.sqrt(b) * other.root, math.sqrt(a * b) * gap]
        root = np.linalg.qr(np.vstack(parts), mode="r")
        return _Moments(weight, self.origin, self.offset + b * gap, root)


class FirstPass(Sink):
    """Checks chunks as an accumulator would, and keeps their tally and, for a KDE, moments."""

    def __init__(self, loss: Any = None, first_chunk: int = 0) -> None:
        self._loss, self._first_chunk = loss, first_chunk
        self._moments: _Moments | None = None

    @classmethod
    def over(cls, source: Feeder, loss: Any = None) -> Self:
        """Read the stream once."""
        first = source.feed(cls(loss), "measuring")
        if first.weight == 0:
            raise ValueError("the stream is empty; give at least one row with weight")
        return first

    def merge(self, other: Self) -> Self:
        with self._naming_chunk():
            self._tally = self._tally.followed_by(other._tally)
        self._add(other._moments)
        return self

    def bandwidth_by(self, rule: dict[str, Any], counts: bool) -> dict[str, Any]:
        """A rule for `bandwidth` or `covariance`, as numbers.

        It is applied to a few points with the stream's covariance and effective size, and so
        refuses a constant column or collinear ones in its usual words. It ignores the kernel.
        """
        assert self._moments is not None
        _, origin, _, root = self._moments
        points = math.sqrt(len(root)) * np.vstack([root, -root])
        points += np.where(root.any(axis=0), 0, origin)
        size = self._tally.sample_size(counts)
        if not counts and size < 1 + 1e-12:
            points = points[:1]
        weights = np.full(len(points), size / len(points))
        sample = Sample.of(points, weights, counts=True, names=self._tally.columns)
        chosen = apply_rule(**rule, sample=sample, kernel=kernels.resolve("gaussian"))
        if rule["covariance"] is None:
            return {"bandwidth": chosen.widths}
        return {"covariance": chosen.covariance}

    def _update(self, chunk: Chunk) -> Self:
        with self._naming_chunk(chunk.origin):
            rows, self._tally = checked(self._tally, chunk, self._loss)
        if self._loss is None and rows is not None and len(rows := rows.of_positive_weight()):
            self._take(rows)
        return self

    def _take(self, rows: Rows) -> None:
        self._add(_Moments.of(rows.X, rows.weights))

    def _add(self, moments: _Moments | None) -> None:
        if moments is not None:
            self._moments = moments if self._moments is None else self._moments.plus(moments)

    def _for_partition(self, number: int) -> Self:
        return type(self)(self._loss, number)
