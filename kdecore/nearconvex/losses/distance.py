"""The sum of squared distances to a point."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kdecore._utils.validation import Array
from kdecore.nearconvex.data import check_query_length, refuse_labels
from kdecore.nearconvex.duality import ROUNDING
from kdecore.nearconvex.losses.base import FactorisableLoss
from kdecore.nearconvex.matrices import (
    Matrix,
    append_columns,
    as_shares,
    expanded_squares,
    squared_distances,
    squared_norms,
)
from kdecore.nearconvex.sensitivity.fsvd import Ellipsoid
from kdecore.nearconvex.sensitivity.lewis import basis_bounds, lewis


@dataclass(frozen=True)
class SquaredDistance(FactorisableLoss):
    r"""The sum of squared distances to a point, whose minimiser is the weighted mean.

    Notes
    -----
    The loss is :math:`\sum w_i ‖p_i - x‖^2`. A row's sensitivity is exactly its share of the weight
    plus its share of the scatter about the mean, so the total is 2.

    The paper's f-SVD is that of the l_1 loss on the lifted rows (p, |p|², 1), with the query
    (-2x, 1, |x|²).

    References
    ----------
    Tukan, Maalouf and Feldman (2020), "Coresets for Near-Convex Functions", NeurIPS:
    Corollary 38.

    Examples
    --------
    >>> from kdecore import nearconvex as nc
    >>> nc.sensitivities([0.0, 0.0, 3.0], loss=nc.SquaredDistance())
    array([0.5, 0.5, 1. ])
    """

    _has_units = True
    _takes_labels = False

    def terms(self, X: Matrix, y: None, weights: Array, queries: Array) -> Array:
        refuse_labels(y, self)
        check_query_length(queries, X.shape[1])
        if sparse.issparse(X):
            query_squares = squared_norms(queries)[:, None]
            return expanded_squares(X, query_squares, cross=queries @ X.T).T
        # Expanded about the mean, the squares add up with no cancellation.
        mean = self.solve(X, y, weights)
        rows = X - mean
        offsets = queries - mean
        squares = squared_norms(rows)[:, None] + squared_norms(offsets)
        squares -= 2 * rows @ offsets.T
        return np.maximum(squares, 0)

    def bounds(self, X: Matrix, y: None, weights: Array) -> Array:
        mean = self.solve(X, y, weights)
        scatter = weights * squared_distances(X, mean)
        return as_shares(weights) + as_shares(scatter)

    def solve(self, X: Matrix, y: None, weights: Array) -> Array:
        refuse_labels(y, self)
        return weights @ X / weights.sum()

    def _certified_fit(self, X: Matrix, y: None, weights: Array) -> tuple[Array, float]:
        mean = self.solve(X, y, weights)
        least_loss = float(weights @ squared_distances(X, mean))
        return mean, least_loss * (1 - ROUNDING)

    def _fsvd_bounds(self, X: Matrix, y: None, weights: Array) -> Array:
        """Return the bounds of the paper's Lemma 37.

        The lifted rows hold squares, which makes their rounding error worse. So no bound is
        allowed below the exact sensitivity.
        """
        centred = X if sparse.issparse(X) else X - self.solve(X, y, weights)
        lemma_bounds = basis_bounds(self._rows(centred, y), weights, z=1)
        return np.maximum(lemma_bounds, self.bounds(X, y, weights))

    def _factorise(self, X: Matrix, y: None, weights: Array) -> Ellipsoid:
        refuse_labels(y, self)
        return lewis(self._rows(X, y), np.log(weights), z=1).ellipsoid()

    def _rows(self, X: Matrix, y: None) -> Matrix:
        return append_columns(X, squared_norms(X), np.ones(X.shape[0]))
