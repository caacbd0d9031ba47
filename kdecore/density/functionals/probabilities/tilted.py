"""The masses in a box of kernels that have a full covariance."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from kdecore import kernels
from kdecore._utils import boxes
from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array

_NEGLIGIBLE = 1e-17
_NODES = 2**21
"""The quasi-Monte Carlo nodes that are shared among the kernels which a box's faces cut."""
_MOST_NODES_PER_KERNEL = 2**17
_NODES_AT_ONCE = 2**16
_TABLE_SIZE = 2**15
_LARGEST_Z = 40
_SMALLEST_Z = 1e-100


def tilted_masses(kde: Any, points: Array, covariance: Array, box: Array) -> Array:
    """Return the mass in `box` of the estimate's kernel, with this covariance, at each point."""
    profile = kde._sums.profile
    root = np.linalg.cholesky(covariance).astype(float)
    # Before it is tilted, a Gaussian lies within a ball, and another kernel within a cube.
    norm_order = 2 if profile.is_gaussian else 1
    reach = np.linalg.norm(root, norm_order, axis=1) * profile.cutoff_radius(_NEGLIGIBLE)
    is_within = boxes.inside(points, boxes.widened(box, -reach))
    is_cut = boxes.inside(points, boxes.widened(box, reach)) & ~is_within

    masses = is_within.astype(float)
    lows = box[0] - points[is_cut]
    highs = box[1] - points[is_cut]
    if profile.is_gaussian and len(root) == 2:
        masses[is_cut] = _bivariate_normal_masses(covariance, root, lows, highs)
    elif is_cut.any():
        weights = kde.weights[kde.weights > 0]
        masses[is_cut] = _genz_masses(kde.kernel, root, lows, highs, weights[is_cut])
    return masses


def _bivariate_normal_masses(covariance: Array, root: Array, lows: Array, highs: Array) -> Array:
    """Return the masses of rectangles, from the distribution function at their corners."""
    deviations = np.sqrt(covariance.diagonal())
    left, bottom = (lows / deviations).T
    right, top = (highs / deviations).T
    # Standardised, the second row of the Cholesky factor is (ρ, √(1 - ρ²)).
    correlation, residual_deviation = root[1] / deviations[1]

    def owen_term(a: Array, b: Array) -> Array:
        slope = (b - correlation * a) / (a * residual_deviation)
        return special.ndtr(a) / 2 - special.owens_t(a, slope)

    def cdf(x: Array, y: Array) -> Array:
        """Evaluate the standardised distribution function by Owen's formula."""
        x = _finite_and_nonzero(x)
        y = _finite_and_nonzero(y)
        return owen_term(x, y) + owen_term(y, x) - np.where(x * y < 0, 0.5, 0)

    return cdf(left, bottom) - cdf(left, top) - cdf(right, bottom) + cdf(right, top)


def _finite_and_nonzero(z: Array) -> Array:
    """Move z-scores off 0 and ±inf, where Owen's formula fails, by too little to change it."""
    return np.where(np.abs(z) < _SMALLEST_Z, _SMALLEST_Z, np.clip(z, -_LARGEST_Z, _LARGEST_Z))


def _genz_masses(
    kernel: kernels.Kernel, root: Array, lows: Array, highs: Array, weights: Array
) -> Array:
    """Estimate the masses by Genz's method, with nodes in proportion to the kernels' weights."""
    from scipy.stats import qmc

    rng = np.random.default_rng(0)
    cdf = kernels.cdf_of(kernel)
    ppf = _quantile_function(kernel)
    node_counts = np.clip(_NODES * (weights / weights.sum()), 1, _MOST_NODES_PER_KERNEL)
    log2_counts = np.log2(node_counts).astype(int)  # Sobol' rules need 2^k nodes.
    masses = np.empty(len(lows))
    for power in np.unique(log2_counts).tolist():
        rule = qmc.Sobol(len(root) - 1, rng=rng).random_base2(power)
        members = np.flatnonzero(log2_counts == power)
        for block in blocks(len(members), 1 + _NODES_AT_ONCE // len(rule)):
            rows = members[block]
            masses[rows] = _genz_means(cdf, ppf, root, lows[rows], highs[rows], rule, rng)
    return masses


def _genz_means(
    cdf: Callable[[Array], Array],
    ppf: Callable[[Array], Array],
    root: Array,
    lows: Array,
    highs: Array,
    rule: Array,
    rng: np.random.Generator,
) -> Array:
    """Estimate the chance that `root @ noise` is in each box, by a randomly shifted `rule`.

    Each axis's noise is drawn from the interval that the earlier axes leave for it. The estimate is
    the mean product of those intervals' probabilities.
    """
    box_count, d = lows.shape
    noise = np.zeros((d, box_count, len(rule)))
    product = np.ones(1)
    for axis in range(d):
        from_earlier_axes = np.tensordot(root[axis, :axis], noise[:axis], 1)
        below = cdf((lows[:, axis, None] - from_earlier_axes) / root[axis, axis])
        up_to = cdf((highs[:, axis, None] - from_earlier_axes) / root[axis, axis])
        product = product * (up_to - below)
        if axis < d - 1:
            shifted = (rule[:, axis] + rng.random((box_count, 1))) % 1
            uniform = np.abs(2 * shifted - 1)  # The tent map removes the jump that the shift makes.
            noise[axis] = ppf(below + uniform * (up_to - below))
    return product.mean(axis=1)


def _quantile_function(kernel: kernels.Kernel) -> Callable[[Array], Array]:
    if kernel == kernels.Gaussian():
        return lambda p: np.clip(special.ndtri(p), -kernel.radius, kernel.radius)
    # The table is densest in the middle, where most of the mass is.
    quantiles = np.sinh(np.linspace(-1, 1, _TABLE_SIZE) * np.arcsinh(kernel.radius))
    levels = kernels.cdf_of(kernel)(quantiles)
    return lambda p: np.interp(p, levels, quantiles)
