"""Sensitivity bounds for F(β, b) = |β|²/2 + C Σ wᵢ ℓ(yᵢ(xᵢ·β + b)), with ℓ logistic or hinge.

W is the total weight, W_c and μ_c are the weight and mean of a row's class, and r is the row's
distance from μ_c. docs/loss-bounds.md has the proofs.

The "sensitivity" method adds the rows' leverages, scaled to the same total, and raises a class that
would get under 5% of the draws. Where the features are already near to whitened, or number over
1,024, r² stands in for the leverage.
"""

from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from kdecore._utils.threads import blocks, thread_map
from kdecore._utils.validation import Array
from kdecore.nearconvex.matrices import (
    Matrix,
    cache_blocks,
    expanded_squares,
    gram,
    inverse_root,
    squared_norms,
)

MAX_LEVERAGE_COLUMNS = 1024
"""Past this width, squared distances stand in for leverages, whose cost is cubic."""


class Classes:
    """The two classes' weights and means, and each row's r² and leverage, in two passes.

    The leverages are those of the rows with an intercept. One class may be empty.
    """

    def __init__(self, X: Matrix, signs: Array, weights: Array) -> None:
        self._X, self._weights, self._class = _near_origin(X), weights, (signs > 0).astype(np.intp)
        self._narrow = X.shape[1] <= MAX_LEVERAGE_COLUMNS
        chunks = blocks(len(weights), max(2**16, len(weights) // 16))
        parts = zip(*thread_map(self._sums, chunks), strict=True)
        self.totals, sums, products = (reduce(np.add, part) for part in parts)
        self.means = sums / np.where(self.totals > 0, self.totals, 1)[:, None]

        total = self.totals.sum()
        centre, root = sums.sum(axis=0) / total, np.zeros((X.shape[1], 0))
        exact = self._narrow and not _is_isotropic(products - sums.T @ self.means)
        if exact:
            root = inverse_root(products - total * np.outer(centre, centre))
        self._directions, self._offset = np.vstack([self.means, root.T]), (centre @ root)[:, None]
        self.squares, self.leverages = np.empty((2, len(weights)))
        thread_map(self._measure, chunks)
        if not exact:
            self.leverages = len(centre) * self.squares / (weights @ self.squares or 1)
        self.leverages += 1 / total
        self.leverages *= weights

    def by_row(self, values: Array, part: slice = slice(None)) -> Array:
        """Each row's own class's value."""
        return values.take(self._class[part])

    def _sums(self, chunk: slice) -> tuple[Any, Any, Any]:
        """Each class's weight and weighted sum, and the weighted sum of x xᵀ."""
        totals, sums = np.zeros(2), np.zeros((2, self._X.shape[1]))
        products: Any = 0
        for part in [chunk] if sparse.issparse(self._X) else cache_blocks(chunk, self._X.shape[1]):
            rows, weights = self._X[part], self._weights[part]
            positive = weights * self._class[part]
            members = np.array([weights - positive, positive])
            products += gram(rows, weights) if self._narrow else 0
            totals, sums = totals + members.sum(axis=1), sums + members @ rows
        return totals, sums, products

    def _measure(self, chunk: slice) -> None:
        lengths = squared_norms(self.means)
        for part in cache_blocks(chunk, len(self._directions)):
            rows = self._X[part]
            along = self._directions @ rows.T
            cross = np.where(self._class[part], along[1], along[0])
            self.squares[part] = expanded_squares(rows, self.by_row(lengths, part), cross)
            along[2:] -= self._offset
            self.leverages[part] = squared_norms(along[2:].T)

    def least_loss(self, C: float, height: float, slope: float) -> float:
        """A lower bound on min F, for a convex ℓ(m) that is at least height - slope·m."""
        descent = slope * np.linalg.norm(self.means[1] - self.means[0])
        mass = C * self.totals.min()
        if mass * descent**2 > 2 * height:
            mass = 2 * height / descent**2
        return float(2 * height * mass - (mass * descent) ** 2 / 2)


def _is_isotropic(scatter: Array) -> bool:
    """Whether the features are so near to whitened that distances serve as well as leverages."""
    values = np.linalg.eigvalsh(scatter)
    return bool(values[-1] < 2 * values[0])


def _near_origin(X: Matrix) -> Matrix:
    """Centring costs a copy, so it is done only when an offset would cost digits."""
    if sparse.issparse(X):
        return X
    some = X[:: len(X) // 64 + 1]
    centre = some.mean(axis=0)
    return X - centre if (abs(centre) > 100 * some.std(axis=0)).any() else X


def lipschitz_bound(classes: Classes, C: float, least_loss: float) -> Array:
    """Bound (A) for each unit of weight: 1/W + 1/W_c + C r √(2/min F). It needs both classes."""
    bound = np.sqrt(classes.squares)
    bound *= C * np.sqrt(2 / least_loss)
    bound += classes.by_row(1 / classes.totals.sum() + 1 / classes.totals)
    return bound


def quadratic_bound(classes: Classes, C: float) -> Array:
    """Bound (B) for each unit of weight, for the logistic loss: 1/W + max(2/W_c, C r²/(2 ln 2))."""
    bound = classes.by_row(2 / np.where(classes.totals > 0, classes.totals, 1))
    np.maximum(bound, C / (2 * np.log(2)) * classes.squares, out=bound)
    bound += 1 / classes.totals.sum()
    return bound
