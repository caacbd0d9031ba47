"""Sensitivity bounds for F(β, b) = |β|²/2 + C Σ wᵢ ℓ(yᵢ(xᵢ·β + b)), with ℓ logistic or hinge.

W is the total weight, W_c and μ_c are the weight and mean of a row's class, and r is the row's
distance from μ_c. docs/loss-bounds.md has the proofs.

The "sensitivity" method adds the rows' leverages to these bounds. If the features are nearly
whitened already, or are too many to whiten, a multiple of r² stands in for the leverage.
"""

from functools import reduce
from typing import Any, NamedTuple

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
    nonzero,
    squared_norms,
)

MAX_LEVERAGE_COLUMNS = 1024
"""Past this width, squared distances stand in for leverages, whose cost is cubic."""


_MIN_CHUNK_ROWS = 2**16
_MAX_CHUNKS = 16
"""The rows are shared among threads in about this many chunks, unless they would be too short."""
_OFFSET_SAMPLE_ROWS = 64
"""At most this many rows are read to tell whether the data are far from the origin."""
_FAR_DEVIATIONS = 100
"""A column is far from the origin if its mean exceeds this many standard deviations."""


class _Sums(NamedTuple):
    """Weighted sums over some rows. Index 0 is the negative class, and 1 the positive."""

    class_weights: Array
    class_sums: Array
    gram: Any
    """The sum of w x xᵀ over both classes, or 0 if the rows are too wide for it."""

    def plus(self, other: "_Sums") -> "_Sums":
        return _Sums(
            self.class_weights + other.class_weights,
            self.class_sums + other.class_sums,
            self.gram + other.gram,
        )


class Classes:
    """The statistics of two classes that the bounds need. One class may be empty."""

    totals: Array
    """The weight of the negative class, and of the positive."""
    means: Array
    """The mean of each class, with shape `(2, d)`."""
    squares: Array
    """Each row's squared distance r² from the mean of its class."""
    leverages: Array
    """Each row's leverage, in a weighted regression with an intercept."""

    def __init__(self, X: Matrix, signs: Array, weights: Array) -> None:
        n, d = X.shape
        self._X = _near_origin(X)
        self._weights = weights
        self._class = (signs > 0).astype(np.intp)
        self._can_whiten = d <= MAX_LEVERAGE_COLUMNS
        chunks = blocks(n, max(_MIN_CHUNK_ROWS, n // _MAX_CHUNKS))

        # The first pass finds the means and the scatter.
        sums = reduce(_Sums.plus, thread_map(self._sums, chunks))
        self.totals = sums.class_weights
        divisors = np.where(self.totals > 0, self.totals, 1)
        self.means = sums.class_sums / divisors[:, None]
        total_weight = self.totals.sum()
        centre = sums.class_sums.sum(axis=0) / total_weight
        must_whiten = False
        if self._can_whiten:
            scatter_within_classes = sums.gram - sums.class_sums.T @ self.means
            must_whiten = not _is_isotropic(scatter_within_classes)
        whitener = np.zeros((d, 0))  # With no columns, `_measure` does no whitening.
        if must_whiten:
            whitener = inverse_root(sums.gram - total_weight * np.outer(centre, centre))

        # The second pass measures each row.
        self.squares = np.empty(n)
        self.leverages = np.empty(n)
        thread_map(lambda chunk: self._measure(chunk, centre, whitener), chunks)
        if not must_whiten:
            # r² stands in, scaled so that its weighted total is d, as that of true leverages is.
            self.leverages = d * self.squares / nonzero(float(weights @ self.squares))
        self.leverages += 1 / total_weight  # The intercept's part.
        self.leverages *= weights

    def by_row(self, values: Array, part: slice = slice(None)) -> Array:
        """Given a value for each of the two classes, return the value of each row's class."""
        return values.take(self._class[part])

    def _sums(self, chunk: slice) -> _Sums:
        d = self._X.shape[1]
        parts = [chunk] if sparse.issparse(self._X) else cache_blocks(chunk, d)
        sums = _Sums(np.zeros(2), np.zeros((2, d)), gram=0)
        for part in parts:
            rows = self._X[part]
            weights = self._weights[part]
            positive_weights = weights * self._class[part]
            by_class = np.array([weights - positive_weights, positive_weights])
            products = gram(rows, weights) if self._can_whiten else 0
            sums = sums.plus(_Sums(by_class.sum(axis=1), by_class @ rows, products))
        return sums

    def _measure(self, chunk: slice, centre: Array, whitener: Array) -> None:
        """Fill in this chunk's `squares`, and put its whitened squared lengths in `leverages`."""
        mean_squares = squared_norms(self.means)
        whitened_centre = centre @ whitener
        # One matrix product serves for both means and for the whitening.
        directions = np.vstack([self.means, whitener.T])
        for part in cache_blocks(chunk, len(directions)):
            rows = self._X[part]
            products = directions @ rows.T
            dot_negative_mean, dot_positive_mean = products[:2]
            dot_own_mean = np.where(self._class[part], dot_positive_mean, dot_negative_mean)
            own_mean_squares = self.by_row(mean_squares, part)
            self.squares[part] = expanded_squares(rows, own_mean_squares, dot_own_mean)
            whitened = products[2:]
            whitened -= whitened_centre[:, None]
            self.leverages[part] = squared_norms(whitened.T)

    def least_loss(self, C: float, height: float, slope: float) -> float:
        """Return a lower bound on min F, for a convex ℓ(m) that is at least height - slope·m.

        Let Δ be the distance between the means, and let h be any number from 0 to C times the
        lighter class's weight. Then F ≥ 2·height·h - (h·slope·Δ)²/2. The h that is used is the
        peak of this parabola, or the end of its range if that comes first.
        """
        slope_times_gap = slope * np.linalg.norm(self.means[1] - self.means[0])
        h = C * self.totals.min()
        if h * slope_times_gap**2 > 2 * height:
            h = 2 * height / slope_times_gap**2
        return float(2 * height * h - (h * slope_times_gap) ** 2 / 2)


def _is_isotropic(scatter: Array) -> bool:
    """Whether the features are so near to whitened that distances serve as well as leverages."""
    values = np.linalg.eigvalsh(scatter)
    smallest = values[0]
    largest = values[-1]
    return bool(largest < 2 * smallest)


def _near_origin(X: Matrix) -> Matrix:
    """Return X, roughly centred if it is so far from the origin that squares would lose digits."""
    if sparse.issparse(X):
        return X
    stride = len(X) // _OFFSET_SAMPLE_ROWS + 1
    sample = X[::stride]
    centre = sample.mean(axis=0)
    is_far = abs(centre) > _FAR_DEVIATIONS * sample.std(axis=0)
    return X - centre if is_far.any() else X


def lipschitz_bound(classes: Classes, C: float, least_loss: float) -> Array:
    """Return 1/W + 1/W_c + C r √(2/min F), which bounds a row's sensitivity over its weight.

    This is bound (A) of the manual. It needs both classes.
    """
    bound = np.sqrt(classes.squares)
    bound *= C * np.sqrt(2 / least_loss)
    bound += classes.by_row(1 / classes.totals.sum() + 1 / classes.totals)
    return bound


def quadratic_bound(classes: Classes, C: float) -> Array:
    """Return 1/W + max(2/W_c, C r²/(2 ln 2)), which bounds a row's sensitivity over its weight.

    This is bound (B) of the manual. It holds only for the logistic loss.
    """
    class_weights = np.where(classes.totals > 0, classes.totals, 1)
    bound = classes.by_row(2 / class_weights)
    by_distance = C / (2 * np.log(2)) * classes.squares
    np.maximum(bound, by_distance, out=bound)
    bound += 1 / classes.totals.sum()
    return bound
