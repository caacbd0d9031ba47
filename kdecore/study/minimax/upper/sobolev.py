"""Bounds on the bias over a Sobolev ball, which is the ellipsoid Σ |ω|^(2β) |θ|² ≤ L².

Here θ is the density's Fourier coefficient at the frequency ω. The low frequencies are handled one
by one, and a single bound covers all the higher ones, which are called the tail.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.density.estimators.linear import Factor
from kdecore.study.minimax.upper.ball import Ball

_MOST_HARMONICS = {1: 2**20, 2: 2**9, 3: 2**6}
"""For each dimension, the most harmonics along one axis that are handled one by one."""
_START_OF_TAIL = 200
"""The tail starts at this frequency, in radians per bandwidth, unless `_MOST_HARMONICS` is hit."""
_ALIASES = 4
"""For a histogram, this many aliases on each side of a harmonic are handled one by one."""


class SobolevBall(Ball):
    def squared_bias(self, factors: Sequence[Factor]) -> float:
        return self.over.L**2 * unit_squared_bias(factors, self.over.beta)

    def bias_at(self, factors: Sequence[Factor], x: Array) -> float:
        """By the Cauchy–Schwarz inequality, bias² ≤ L² Σ |1 - response|² / |ω|^(2β)."""
        from scipy.special import zeta

        beta = self.over.beta
        dim = len(factors)
        if 2 * beta <= dim:
            return math.inf  # The densities are not bounded.
        last = max(_last_harmonic(factor, dim) for factor in factors)
        omega: Any = 2 * np.pi * np.arange(-last, last + 1)
        # The head is the sum over the harmonics below the tail.
        head = _bias_ratios(factors, [omega] * dim, x, beta).sum()

        largest_error = 1 + max(factor.envelope(2 * np.pi * last) for factor in factors)
        # In the tail, at most shell_constant × j^(dim - 1) harmonics have j as their largest entry.
        shell_constant = 2 * dim * (2 + 1 / last) ** (dim - 1)
        # Each of those has |ω| ≥ 2πj. The sum over j of j^(dim - 1 - 2β) is Hurwitz's zeta.
        sum_over_shells = zeta(2 * beta - dim + 1, last + 1)
        tail = largest_error**2 * shell_constant * sum_over_shells / (2 * np.pi) ** (2 * beta)
        return self.over.L * math.sqrt(head + tail)


def frequencies(factor: Factor, dim: int = 1) -> Any:
    """Return the frequencies that fit the factor's period, from 0 up to the tail."""
    harmonics = np.arange(_last_harmonic(factor, dim) + 1)
    return 2 * np.pi / factor.period * harmonics


def _last_harmonic(factor: Factor, dim: int) -> int:
    wanted = math.ceil(_START_OF_TAIL * factor.period / (2 * np.pi * factor.width))
    return min(wanted, _MOST_HARMONICS[dim])


def unit_squared_bias(factors: Sequence[Factor], beta: float) -> float:
    """Bound the integrated squared bias over the Sobolev ball of radius 1."""
    dim = len(factors)
    if not factors[0].is_convolution:
        # A histogram's squared error is at most the sum of its axes' squared errors. And the sum
        # over axes of |ω_axis|^(2β) is at most this constant times |ω|^(2β).
        constant = max(dim ** (1 - beta), 1)
        return max(_squared_bias_of_bins(factor, beta) for factor in factors) * constant

    # A convolution scales each wave, so the worst function is a single wave.
    axes = [frequencies(factor, dim) for factor in factors]
    bound = _bias_ratios(factors, axes, np.zeros(dim), beta).max()
    for factor, omega in zip(factors, axes, strict=True):
        largest_error = 1 + factor.envelope(omega[-1])
        in_the_tail = largest_error**2 / omega[-1] ** (2 * beta)
        bound = max(bound, in_the_tail)
    return float(bound)


def _bias_ratios(factors: Sequence[Factor], axes: list[Array], x: Array, beta: float) -> Any:
    """Return |1 - response|² / |ω|^(2β) on the grid of frequencies that has these axes."""
    responses_by_axis = []
    for factor, omega, coordinate in zip(factors, axes, x, strict=True):
        responses_by_axis.append(factor.response(omega, coordinate))
    squared_errors = np.abs(1 - reduce(np.multiply.outer, responses_by_axis)) ** 2
    squared_lengths = reduce(np.add.outer, [np.square(omega) for omega in axes])
    squared_lengths[squared_lengths == 0] = np.inf  # A constant has no bias, so its ratio is 0.
    return squared_errors / squared_lengths**beta


def _squared_bias_of_bins(factor: Factor, beta: float) -> float:
    """Bound a one-dimensional histogram's integrated squared bias over the ball of radius 1.

    Averaging over bins mixes a harmonic only with its aliases, which differ from it by a multiple
    of the number of bins. On each set of aliases the error is the projection I - ssᵀ, where s holds
    their sincs. So the bound is the largest eigenvalue of that matrix, weighted by |ω|^-β.
    """
    bins = round(factor.period / factor.width)
    # Frequencies are in cycles per bin here. Each row is one set of aliases.
    lowest = np.arange(1, bins // 2 + 1) / bins
    near_aliases = np.add.outer(lowest, np.arange(-_ALIASES, _ALIASES + 1))
    near_sincs = np.sinc(near_aliases)
    # The far aliases are merged into one, at the lowest frequency that any of them can have. Its
    # entry follows from s being a unit vector.
    far_frequency = np.full(len(lowest), _ALIASES + 0.5)
    near_squared_norms = np.square(near_sincs).sum(axis=1)
    far_sinc = np.sqrt(np.maximum(1 - near_squared_norms, 0))

    s = np.column_stack([near_sincs, far_sinc])
    weights = np.column_stack([np.abs(near_aliases), far_frequency]) ** -beta
    outer_products = s[:, :, None] * s[:, None, :]
    projections = np.eye(s.shape[1]) - outer_products
    weighted_projections = weights[:, :, None] * projections * weights[:, None, :]
    eigenvalues = np.linalg.eigvalsh(weighted_projections)
    eigenvalue_of_lost_wave = 1.0  # A wave with one cycle per bin averages to zero in every bin.
    largest = max(float(eigenvalues.max(initial=0)), eigenvalue_of_lost_wave)
    change_of_units = (factor.width / (2 * np.pi)) ** (2 * beta)
    return largest * change_of_units
