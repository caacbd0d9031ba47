"""A first pass over a stream, for its total weight or for Scott's rule."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from kdecore._utils.validation import Array
from kdecore.density.bandwidth import Minimax
from kdecore.density.estimator import KDE
from kdecore.streaming.chunks import Chunk, Tally, checked, naming_chunk, with_weight


def follows_from_moments(rule: str | Minimax) -> bool:
    """Whether a bandwidth rule needs only the rows' number and spread."""
    return isinstance(rule, Minimax) or rule.strip().lower().startswith(("scott", "minimax"))


def _triangle(rows: Array) -> Any:
    return np.linalg.qr(rows, mode="r")


class _Moments(NamedTuple):
    """The mean is `origin + offset`, to survive a large origin; the covariance is `root' root`."""

    weight: float
    self_pairs: float
    """The sum of the squares of the rows' shares of the weight."""
    origin: Array
    offset: Array
    root: Array

    @classmethod
    def of(cls, points: Array, weights: Array) -> "_Moments":
        shares, centred = weights / weights.sum(), points - points[0]
        offset = shares @ centred
        root = _triangle((centred - offset) * np.sqrt(shares)[:, None])
        return cls(float(weights.sum()), float(shares @ shares), points[0].copy(), offset, root)

    def plus(self, other: "_Moments") -> "_Moments":
        weight = self.weight + other.weight
        a, b = self.weight / weight, other.weight / weight
        gap = (other.origin - self.origin) + (other.offset - self.offset)
        parts = [math.sqrt(a) * self.root, math.sqrt(b) * other.root, math.sqrt(a * b) * gap]
        self_pairs = a * a * self.self_pairs + b * b * other.self_pairs
        root = _triangle(np.vstack(parts))
        return _Moments(weight, self_pairs, self.origin, self.offset + b * gap, root)


@dataclass
class Survey:
    """Checks chunks as an accumulator would, and keeps their tally and, for a KDE, moments."""

    loss: Any = None
    _first_chunk: int = 0
    _tally: Tally = Tally()  # noqa: RUF009  (it is frozen)
    _moments: _Moments | None = None

    @property
    def n(self) -> int:
        return self._tally.n

    @property
    def weight(self) -> float:
        return self._tally.weight

    def merge(self, other: Self) -> Self:
        with naming_chunk(self._first_chunk + self._tally.chunks):
            self._tally = self._tally.followed_by(other._tally)
        self._add(other._moments)
        return self

    def widths(self, rule: dict[str, Any], counts: bool) -> dict[str, Any]:
        """A rule for `bandwidth` or `covariance`, as numbers.

        `KDE` applies it to a few points with the stream's covariance and effective size, and so
        refuses a constant column or collinear ones in its usual words.
        """
        assert self._moments is not None
        weight, self_pairs, origin, _, root = self._moments
        points = math.sqrt(len(root)) * np.vstack([root, -root])
        points += np.where(root.any(axis=0), 0, origin)
        size = weight if counts else 1 / self_pairs
        if not counts and size < 1 + 1e-12:
            points = points[:1]
        weights = np.full(len(points), size / len(points))
        kde = KDE(points, weights=weights, counts=True, columns=self._tally.columns, **rule)
        return {name: getattr(kde, name) for name, value in rule.items() if value is not None}

    def _update(self, chunk: Chunk) -> Self:
        with naming_chunk(self._first_chunk + self._tally.chunks, chunk.origin):
            rows, self._tally = checked(self._tally, chunk, self.loss)
        if self.loss is None and rows is not None and len(rows := with_weight(rows)):
            self._add(_Moments.of(rows.X, rows.weights))
        return self

    def _add(self, moments: _Moments | None) -> None:
        if moments is not None:
            self._moments = moments if self._moments is None else self._moments.plus(moments)

    def _for_partition(self, number: int) -> "Survey":
        return Survey(self.loss, number)

    def _close_partition(self) -> None:
        """A survey is small already."""
