"""Plain quadrature for the norms in the density paper's proofs, apart from the library's own."""

from functools import cache
from math import comb

import numpy as np
from scipy.interpolate import CubicSpline

from kdecore.kernels import FlatTop, transform

STEP = 1 / 128
LINE = np.arange(-16, 16, STEP)
"""Stands in for the real line. The checks' bandwidths keep the kernels' mass within it."""
PERIOD = (LINE >= -2) & (LINE < 2)
FREQUENCIES = 2 * np.pi * np.fft.rfftfreq(PERIOD.sum(), STEP)
"""The frequencies (π/2)k of the period [-2, 2)."""

CUTOFF_DERIVATIVES = (1, 4, 40)
"""Upper bounds on the cut-off function and its first two derivatives."""


def cutoff_function(x):
    """φ: smooth, 1 on [-1, 1] and 0 outside [-3/2, 3/2].

    A kernel cut off by it and centred in [-1/2, 1/2] then fits inside the period [-2, 2].
    """
    return transform(FlatTop(), np.maximum(2 * np.abs(x) - 1, 0))


@cache
def _tabulated(kernel):
    """κ to about 1e-8. Each value of the flat-top kernel is an integral, too slow to repeat."""
    u = np.arange(0, 420, 1 / 40)
    return CubicSpline(u, kernel.pdf(u), bc_type="clamped")


def sampled_kernels(kde):
    """The factors of k_h(· − x_i), shape `(n, d, len(LINE))`, whole and cut off by φ."""
    offsets, h = LINE - kde.points[:, :, None], kde.bandwidth[0]
    whole = _tabulated(kde.kernel)(np.abs(offsets) / h) / h
    return whole, whole * cutoff_function(offsets)


def low_pass(factors, cutoff):
    """Factors that live on the period, with their Fourier series stopped at `cutoff`."""
    coefficients = np.fft.rfft(factors[..., PERIOD]) * (cutoff >= FREQUENCIES)
    smoothed = np.zeros_like(factors)
    smoothed[..., PERIOD] = np.fft.irfft(coefficients)
    return smoothed


def distance(weights, factors, other_weights, other_factors):
    """The L2 distance of two functions Σ_i w_i Π_a factors[i, a](x_a).

    It is the root of a difference, so it is good to about 1e-7 of their norms.
    """
    signed = np.concatenate([weights, -other_weights])
    by_axis = np.concatenate([factors, other_factors]).transpose(1, 0, 2)
    gram = np.prod(by_axis @ by_axis.transpose(0, 2, 1) * STEP, axis=0)
    return np.sqrt(max(signed @ gram @ signed, 0))


@cache
def derivative_norm(kernel, order):
    """‖κ^(order)‖₂ by Parseval, for a kernel whose transform vanishes beyond 10."""
    omega = np.linspace(0, 10, 2001)
    return np.sqrt(np.trapezoid((omega**order * transform(kernel, omega)) ** 2, omega) / np.pi)


def kernel_norm(kde):
    """‖k_h‖₂."""
    return (derivative_norm(kde.kernel, 0) ** 2 / kde.bandwidth[0]) ** (kde.dim / 2)


def tail_constant(kde, nu):
    """The least c with |κ(u)| ≤ c|u|^−ν where the kernel is cut off."""
    u = LINE[LINE >= 1] / kde.bandwidth[0]
    return np.max(np.abs(_tabulated(kde.kernel)(u)) * u**nu)


def cutting_bound(c, nu, norm, h, d):
    """Lemma 3 with its constant: if |κ(u)| ≤ c|u|^−ν, then
    ‖k_h − φk_h‖₂ ≤ c √(2d/(2ν − 1)) ‖κ‖₂^(d−1) h^(ν − (d+1)/2).

    The difference vanishes on [-1, 1]^d and is at most |k_h| elsewhere. Outside that cube some
    coordinate exceeds 1: integrate the tail bound along it, and κ_h² along the others.
    """
    return c * np.sqrt(2 * d / (2 * nu - 1)) * norm ** (d - 1) * h ** (nu - (d + 1) / 2)


def truncation_bound(kde, cutoff, gamma):
    """Lemma 5 with its constant: the Fourier series of φk_h beyond T has norm at most
    √d ‖κ‖₂^(d−1) T^−γ Σ_i C(γ, i) ‖φ^(i)‖_∞ ‖κ^(γ−i)‖₂ h^(i − γ − d/2).

    Beyond T some |ω_a|/T exceeds 1, so by Parseval the squared norm is at most
    T^−2γ Σ_a ‖∂_a^γ(φk_h)‖². Leibniz's rule bounds each derivative.
    """
    h, d = kde.bandwidth[0], kde.dim
    leibniz = sum(
        comb(gamma, i) * CUTOFF_DERIVATIVES[i] * derivative_norm(kde.kernel, gamma - i) * h**i
        for i in range(gamma + 1)
    )
    others = derivative_norm(kde.kernel, 0) ** (d - 1)
    return np.sqrt(d) * others * leibniz * (cutoff * h) ** -gamma * h ** (-d / 2)
