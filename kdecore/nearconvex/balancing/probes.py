"""Random queries at every distance from the fit, and the sums over rows that they define."""

from typing import NamedTuple, Self

import numpy as np

from kdecore._utils.validation import Array
from kdecore.nearconvex.balancing.stencil import Stencil
from kdecore.nearconvex.data import Data
from kdecore.nearconvex.matching.totals import row_terms
from kdecore.nearconvex.protocol import Loss


def far_queries(stencil: Stencil, n: int, count: int, rng: np.random.Generator) -> list[Array]:
    """Two families: standard normal ones, and ones in the data's own units about the origin."""
    standard = rng.normal(size=(count, len(stencil.centre)))
    widths = _doubling_width(stencil, n) * np.geomspace(0.3, 10, count)
    along_fit = rng.normal(size=(count, 1)) * stencil.centre
    return [standard, along_fit + _offsets(stencil, widths, rng)]


class Probes(NamedTuple):
    """Pairs of queries on either side of the fit, which measure curvature, and far queries."""

    centre: Array
    offsets: Array
    far: list[Array]

    @classmethod
    def draw(cls, stencil: Stencil, n: int, count: int, rng: np.random.Generator) -> Self:
        """`count` queries of each far family, and a third as many pairs."""
        widths = np.geomspace(1, _doubling_width(stencil, n), count // 3)
        offsets = _offsets(stencil, widths, rng)
        return cls(stencil.centre, offsets, far_queries(stencil, n, count, rng))

    @property
    def family_sizes(self) -> list[int]:
        return [len(self.offsets), *map(len, self.far)]

    def terms(self, data: Data, loss: Loss, total_weight: float) -> Array:
        """Each row's second difference across each pair, and then its term at each far query."""
        pairs = len(self.offsets)
        near = [self.centre + self.offsets, self.centre - self.offsets, self.centre]
        with np.errstate(all="ignore"):  # A query may overflow, or leave the loss's domain.
            terms = row_terms(data, loss, np.vstack([*near, *self.far]), total_weight)
            bends = terms[:, :pairs] + terms[:, pairs : 2 * pairs] - 2 * terms[:, [2 * pairs]]
        return np.hstack([bends, terms[:, 2 * pairs + 1 :]])


def _doubling_width(stencil: Stencil, n: int) -> float:
    """How many standard errors from the fit a quadratic loss would double."""
    return float(np.sqrt(n / max(len(stencil.axes), 1)))


def _offsets(stencil: Stencil, widths: Array, rng: np.random.Generator) -> Array:
    return widths[:, None] * rng.normal(size=(len(widths), len(stencil.axes))) @ stencil.axes
