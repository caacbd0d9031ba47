"""Sensitivity bounds for F(β, b) = |β|²/2 + C Σ wᵢ ℓ(yᵢ(xᵢ·β + b)), with ℓ logistic or hinge.

W is the total weight, W_c and μ_c are the weight and mean of a row's class, and r is the row's
distance from μ_c. docs/loss-bounds.md has the proofs.
"""

import numpy as np
from scipy import sparse

from kdecore.nearconvex.matrices import (
    Matrix,
    gram,
    inverse_root,
    products,
    row_blocks,
    squared_distances,
    squared_norms,
)
from kdecore.validation import Array

MAX_LEVERAGE_COLUMNS = 1024
"""Past this width, squared distances stand in for leverages, whose cost is cubic."""


class Classes:
    """The weights, means and spreads of the two classes. One of them may be empty."""

    def __init__(self, X: Matrix, signs: Array, weights: Array) -> None:
        self._X, self._weights, self._index = X, weights, (signs > 0).astype(np.intp)
        self.totals = np.bincount(self._index, weights, minlength=2)
        sums = np.zeros((2, X.shape[1]))
        for part in row_blocks(X) if not sparse.issparse(X) else [slice(None)]:
            positive = weights[part] * self._index[part]
            sums += np.array([weights[part] - positive, positive]) @ X[part]
        self.means = sums / np.where(self.totals > 0, self.totals, 1)[:, None]
        self.own_total = self.totals[self._index]

    def spreads(self) -> tuple[Array, Array]:
        """Each row's r², and its leverage among the rows with an intercept."""
        X, weights, total = self._X, self._weights, self.totals.sum()
        centre, narrow = self.totals @ self.means / total, X.shape[1] <= MAX_LEVERAGE_COLUMNS
        squares = np.empty(len(weights))
        if sparse.issparse(X) or not narrow:
            for label in np.flatnonzero(self.totals):
                members = self._index == label
                squares[members] = squared_distances(X[members], self.means[label])
            if not narrow:
                return squares, weights * (squares + squares.mean() + 1e-300)
            scatter = gram(X, weights) - total * np.outer(centre, centre)
            np.fill_diagonal(scatter, np.maximum(scatter.diagonal(), 0))
        else:
            scatter = gram(self.means - centre, self.totals)
            for part in row_blocks(X):
                block = self.means.take(self._index[part], axis=0)
                block -= X[part]
                squares[part] = squared_norms(block)
                block *= np.sqrt(weights[part, None])
                scatter += block.T @ block
        root = inverse_root(scatter)
        offset, leverages = centre @ root, np.empty(len(weights))
        for part, block in products(X, root):
            block -= offset
            leverages[part] = squared_norms(block)
        return squares, weights * (leverages + 1 / total)

    def least_loss(self, C: float, height: float, slope: float) -> float:
        """A lower bound on min F, for a convex ℓ(m) that is at least height - slope·m."""
        pull = slope * np.linalg.norm(self.means[1] - self.means[0])
        mass = C * self.totals.min()
        if mass * pull**2 > 2 * height:
            mass = 2 * height / pull**2
        return float(2 * height * mass - (mass * pull) ** 2 / 2)


def lipschitz_bound(classes: Classes, squares: Array, C: float, least_loss: float) -> Array:
    """Bound (A) for each unit of weight: 1/W + 1/W_c + C r √(2/min F). It needs both classes."""
    slope = C * np.sqrt(2 / least_loss)
    return 1 / classes.totals.sum() + 1 / classes.own_total + slope * np.sqrt(squares)


def quadratic_bound(classes: Classes, squares: Array, C: float) -> Array:
    """Bound (B) for each unit of weight, for the logistic loss: 1/W + max(2/W_c, C r²/(2 ln 2))."""
    curve = C / (2 * np.log(2))
    return 1 / classes.totals.sum() + np.maximum(2 / classes.own_total, curve * squares)
