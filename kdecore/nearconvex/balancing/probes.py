"""Random queries at every distance from the fit, and the sums over rows that they define."""

from typing import NamedTuple, Self

import numpy as np

from kdecore._utils.validation import Array
from kdecore.nearconvex.balancing.stencil import Stencil
from kdecore.nearconvex.data import Data
from kdecore.nearconvex.matching.totals import row_terms
from kdecore.nearconvex.protocol import Loss


def far_queries(stencil: Stencil, n: int, count: int, rng: np.random.Generator) -> list[Array]:
    """Draw two families of `count` queries far from the fit. The data have `n` rows.

    The first is standard normal. The second is on the data's own scale: each is a random multiple
    of the fit plus an offset, from 0.3 to 10 times the distance at which the loss doubles.
    """
    standard = rng.normal(size=(count, len(stencil.centre)))
    widths = _doubling_width(stencil, n) * np.geomspace(0.3, 10, count)
    multiples_of_fit = rng.normal(size=(count, 1)) * stencil.centre
    on_data_scale = multiples_of_fit + _offsets(stencil, widths, rng)
    return [standard, on_data_scale]


class Probes(NamedTuple):
    """The queries at which a sample is balanced.

    The pairs `centre ± offsets` measure the curvature near the fit. `far` holds `far_queries`.
    """

    centre: Array
    offsets: Array
    far: list[Array]

    @classmethod
    def draw(cls, stencil: Stencil, n: int, count: int, rng: np.random.Generator) -> Self:
        """Draw `count` queries for each far family, and a third as many pairs."""
        widths = np.geomspace(1, _doubling_width(stencil, n), count // 3)
        offsets = _offsets(stencil, widths, rng)
        return cls(stencil.centre, offsets, far_queries(stencil, n, count, rng))

    @property
    def family_sizes(self) -> list[int]:
        """The number of columns of `terms` for the pairs, and then for each far family."""
        return [len(family) for family in (self.offsets, *self.far)]

    def terms(self, data: Data, loss: Loss, total_weight: float) -> Array:
        """Return each row's second difference across each pair, then its term at each far query."""
        pairs = len(self.offsets)
        forward = self.centre + self.offsets
        backward = self.centre - self.offsets
        queries = np.vstack([forward, backward, self.centre, *self.far])
        ends = np.cumsum([pairs, pairs, 1])
        with np.errstate(all="ignore"):  # A query may overflow, or leave the loss's domain.
            terms = row_terms(data, loss, queries, total_weight)
            at_forward, at_backward, at_centre, at_far = np.split(terms, ends, axis=1)
            second_differences = at_forward + at_backward - 2 * at_centre
        return np.hstack([second_differences, at_far])


def _doubling_width(stencil: Stencil, n: int) -> float:
    """Return how many standard errors from the fit a quadratic loss on `n` rows would double."""
    dimension = max(len(stencil.axes), 1)
    return float(np.sqrt(n / dimension))


def _offsets(stencil: Stencil, widths: Array, rng: np.random.Generator) -> Array:
    """Draw a normal offset for each width, which is its scale in standard errors of the fit."""
    normals = rng.normal(size=(len(widths), len(stencil.axes)))
    return (widths[:, None] * normals) @ stencil.axes
