"""The unconstrained plug-in matrix of Duong and Hazelton (2003), for the Gaussian kernel.

On sphered data it minimises the asymptotic MISE, (4π)^(-d/2) / (n √|H|) + Σ H_ab H_cd ψ_abcd / 4.
For a multi-index r, the functional ψ_r = ∫ f D^r f is estimated by Σ w_i w_j D^r φ_g(X_i - X_j).
The pilot width g for order 4 comes from the estimates of order 6, whose pilot comes from a normal.

The pilots are those that `Hpi` computes by default in R's ks 1.15.1, so that the two agree. Where
they differ from the least mean squared error that the paper derives, a comment says so.
"""

import math
from collections.abc import Iterable
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np
from scipy.optimize import minimize

from kdecore._utils.validation import Array, Indices, TooLargeError
from kdecore.density.bandwidth.derivative_functionals import (
    COST_PER_PAIR,
    MOST_TRANSFORM_DIM,
    functionals,
)
from kdecore.density.bandwidth.sample import Sample

MAX_DIM = 10
_MOST_TERMS = 1e11
"""Direct sums of this many terms take about a minute."""
_HIGHEST_ORDER = 8


def plug_in_matrix(sample: Sample, scott: Array) -> Array:
    """Return the plug-in covariance in the data's units, given the one from Scott's rule."""
    n = sample.size
    d = sample.dim
    _refuse_if_too_large(len(sample.points), d)
    # Scott's matrix is a multiple of the sample covariance, whose root spheres the points.
    root = np.linalg.cholesky(scott) * n ** (1 / (d + 4))
    standardised_root = root / sample.deviations[:, None]
    sphered = sample.standardised @ np.linalg.inv(standardised_root).T
    # The symmetric root is wanted. Rotating to it stays accurate however the axes' scales differ.
    left, _, right = np.linalg.svd(root)
    rotation = (left @ right).T
    sphered = sphered @ rotation
    root = root @ rotation

    pilot = _scalar_pilot(sample, sphered) if d > 2 else _samse_pilot(sample, sphered)
    # ψ_abcd is symmetric in its indices, so each distinct entry is estimated once.
    entries = _multi_indices(product(range(d), repeat=4), d)
    distinct, positions = np.unique(entries, axis=0, return_inverse=True)
    estimates = functionals(sphered, sample.weights, pilot, distinct)
    psi = estimates[positions].reshape(d * d, d * d)
    kernel_root = root @ _least_amise(psi, n, d)
    return kernel_root @ kernel_root.T


def _multi_indices(axis_tuples: Iterable[tuple[int, ...]], d: int) -> Indices:
    """Return a row for each tuple of axes, which counts how often the tuple names each axis."""
    return np.array([np.bincount(axes, minlength=d) for axes in axis_tuples])


def _refuse_if_too_large(rows: int, d: int) -> None:
    if d > MAX_DIM:
        raise TooLargeError(
            f"covariance='plug-in' takes at most {MAX_DIM} columns, not {d}; use covariance='scott'"
        )
    if d <= MOST_TRANSFORM_DIM:
        return
    # There are two passes over the pairs, for the functionals of order 6 and of order 4.
    terms_per_pair = math.comb(d + 2, 3) + math.comb(d + 3, 4) + 2 * COST_PER_PAIR
    limit = int(round(math.sqrt(2 * _MOST_TERMS / terms_per_pair), -3))
    if rows > limit:
        raise TooLargeError(
            f"covariance='plug-in' sums over all pairs in {d} dimensions, so it takes at most "
            f"{limit:,} rows, not {rows:,}; use covariance='scott', or find the matrix on m of the "
            f"n rows and multiply it by (m / n)^(2 / {d + 4})"
        )


def _samse_pilot(sample: Sample, points: Array) -> float:
    """Return the pilot for order 4 in one or two dimensions.

    It minimises the SAMSE, the sum of the functionals' asymptotic mean squared errors.
    """
    n = sample.size
    d = sample.dim

    def best_width(order: int, laplacians: Array) -> float:
        """Return the pilot for one order, given Σ_a ψ_(r + 2 e_a) for each of its even r."""
        at_zero = _derivatives_at_zero(_even_multi_indices(order, d))
        quadratic = (2 * order + 2 * d) * at_zero @ at_zero
        linear = (order + d - 2) * at_zero @ laplacians
        constant = laplacians @ laplacians
        return _pilot_power(quadratic, linear, constant, n) ** (1 / (order + d + 2))

    # For a normal density of spread s, ψ_r is a derivative at zero of the normal of spread s√2.
    spread = sample.axis(0).spread if d == 1 else 1
    sixth_orders = _even_multi_indices(6, d)
    unit_vectors = np.eye(d, dtype=int)
    eighth_derivatives = [_derivatives_at_zero(sixth_orders + 2 * unit) for unit in unit_vectors]
    normal_laplacians = np.sum(eighth_derivatives, axis=0) / (math.sqrt(2) * spread) ** (d + 8)
    first_pilot = best_width(6, normal_laplacians)
    if d == 1:
        return best_width(4, functionals(points, sample.weights, first_pilot, sixth_orders))
    # The paper has ψ60 + ψ42, ψ42 + ψ24 and ψ24 + ψ06. ks reads these other entries, which gives a
    # wider pilot, and one that depends on the order of the columns.
    orders = np.array([[6, 0], [5, 1], [4, 2]])
    psi60, psi51, psi42 = functionals(points, sample.weights, first_pilot, orders)
    return best_width(4, np.array([psi60 + psi51, 2 * psi51, psi51 + psi42]))


def _even_multi_indices(order: int, d: int) -> Indices:
    """Return the multi-indices of this order whose entries are all even, for d = 1 or 2."""
    if d == 1:
        return np.array([[order]])
    return np.array([[order - k, k] for k in range(0, order + 1, 2)])


def _scalar_pilot(sample: Sample, points: Array) -> float:
    """Return the pilot for order 4 above two dimensions, by the method that ks calls "dscalar".

    The constants are those of ks, which give a narrower pilot than the paper's.
    """
    n = sample.size
    d = sample.dim
    linear = -4 * (d + 4) * 2 ** (-d / 2)
    constant = (d + 6) * 2.0 ** (-d - 8)
    first_pilot = _pilot_power(2, linear, constant, n) ** (1 / (d + 8))

    # Estimate ∫ f Δ³f, expanding the cube of the Laplacian by the multinomial theorem.
    exponents = _multi_indices(combinations_with_replacement(range(d), 3), d)
    multinomials = [math.factorial(3) / math.prod(map(math.factorial, row)) for row in exponents]
    estimates = functionals(points, sample.weights, first_pilot, 2 * exponents)
    trace = float(multinomials @ estimates)
    trace *= (2 * math.pi) ** (d / 2)
    quadratic = 6 * d * (d + 2) * (d + 4)
    linear = 3 * (d + 2) * trace
    return _pilot_power(quadratic, linear, trace**2, n) ** (1 / (d + 6))


def _pilot_power(a: Any, b: Any, c: Any, n: float) -> float:
    """Return g^(order + d + 2) for the best pilot g.

    That is 1 / (n t), where the error is least at the positive root t of a t² + b t = c.
    """
    discriminant = b * b + 4 * a * c
    return 2 * a / (n * (math.sqrt(discriminant) - b))


def _derivatives_at_zero(orders: Indices) -> Array:
    """Return D^r of the standard normal density at the origin, for each even multi-index r."""
    # On a line, the derivative of even order k is (-1)(-3)...(1 - k) / √(2π).
    products = [math.prod(range(-1, -k, -2)) for k in range(_HIGHEST_ORDER + 1)]
    on_a_line = np.array(products) / math.sqrt(2 * math.pi)
    return on_a_line[orders].prod(axis=1)


def _least_amise(psi: Array, n: float, d: int) -> Array:
    """Return a square root of the matrix with the least asymptotic MISE.

    Its shape is found by descent, and then its scale by a formula.
    """

    def log_bias_and_gradient(flat_root: Array) -> tuple[float, Array]:
        """Return the log of the squared bias after scaling to determinant 1, and its gradient."""
        root = flat_root.reshape(d, d)
        matrix = (root @ root.T).ravel()
        psi_matrix = psi @ matrix
        squared_bias = psi_matrix @ matrix
        value = math.log(squared_bias) - 4 / d * np.linalg.slogdet(root).logabsdet
        bias_gradient = 4 * psi_matrix.reshape(d, d) @ root / squared_bias
        scaling_gradient = 4 / d * np.linalg.inv(root).T
        return value, (bias_gradient - scaling_gradient).ravel()

    best = minimize(log_bias_and_gradient, np.eye(d).ravel(), jac=True, options={"gtol": 1e-8})
    root = best.x.reshape(d, d)
    kernel_norm = (4 * math.pi) ** (-d / 2)
    scale = (d * kernel_norm / (n * math.exp(best.fun))) ** (1 / (d + 4))
    return root * scale / abs(np.linalg.det(root)) ** (1 / d)
