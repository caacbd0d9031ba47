"""The risk of any Gaussian kernel, estimated from the sample's power spectrum.

With φ the density's characteristic function and K the kernel's, the MISE is a constant times

    ∫ |φ|² (1 - K)² + (1 - |φ|²) K² / n.

The sample's own |φ|² is used up to the frequency where it sinks into its noise, as in Chiu (1992),
Biometrika 79. The points are wound onto a torus for one FFT. Far points then meet by chance, which
adds a little noise and no bias, so outliers and heavy tails need no larger lattice.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array, Mask
from kdecore.density.bandwidth.auto.cloud import Cloud
from kdecore.density.bandwidth.auto.torus import bin_on_torus

_THRESHOLD = 2.4
"""Using a frequency lowers the risk if its power is twice the noise. The 0.4 allows for chance."""
_RESOLUTION_IN_CELLS = 0.7
"""The risk of a kernel narrower than this many cells cannot be estimated. The value was tuned."""


class Spectrum:
    """The sample's power spectrum, at the frequencies that matter to kernels near a given one.

    `whiten` makes the given kernel the standard normal. All frequencies, widths and covariances
    here are in those whitened coordinates.

    Attributes
    ----------
    resolution : float
        The width of the narrowest kernel whose risk can be estimated.
    """

    def __init__(self, cloud: Cloud, whiten: Array) -> None:
        masses, periods, copies = bin_on_torus(cloud, whiten)
        nodes = len(masses)
        lattice = _lattice(nodes, cloud.dim)
        frequencies = lattice.angles * (nodes / periods)[:, None]
        noise = cloud.noise / copies
        noise_power = noise * lattice.noise_gain
        transform = np.fft.rfftn(masses).ravel()
        power = transform.real**2 + transform.imag**2

        # A real FFT omits the negative frequencies of its last axis, so the others count twice.
        multiplicities = np.where(frequencies[-1] > 0, 2.0, 1.0)
        if cloud.shortest_waves.any():
            # Leave out the waves that are short enough to have come from rounding.
            phases = (whiten * cloud.shortest_waves).T @ frequencies
            is_long_enough = np.abs(phases).max(axis=0) < 2 * math.pi
            multiplicities *= is_long_enough
        # The integral is a sum with these weights, and `signal` holds its unbiased terms for |φ|².
        volumes = multiplicities / periods.prod()
        signal = volumes * (power - noise_power) / (lattice.signal_gain * (1 - noise))
        benefits = multiplicities * (power / noise_power - _THRESHOLD)
        kept = _below_cutoff(frequencies, benefits, periods.max())

        self.resolution = _RESOLUTION_IN_CELLS * periods.max() / nodes
        self._size = cloud.size * copies
        self._noise = noise
        self._all_frequencies = frequencies
        self._all_signal = signal
        self._all_volumes = volumes
        self._frequencies = frequencies[:, kept]
        self._signal = signal[kept]

    def risks(self, covariances: Array) -> Array:
        """Return the estimated MISE for each of a stack of kernel covariances."""
        transforms = _transforms(covariances, self._frequencies)
        signal_terms = ((1 - transforms) ** 2 - transforms**2 / self._size) @ self._signal
        return signal_terms + self._variance(np.linalg.det(covariances))

    def bias_to_variance(self, root: Array) -> Array:
        """Return the matrix that `minimise_mise` needs, for the kernel with this root."""
        frequencies = root.T @ self._frequencies
        transform = np.exp(-np.square(frequencies).sum(axis=0) / 2)
        # These are the derivatives of the terms in `risks`, with respect to |frequency|².
        slopes = self._signal * transform * (1 - transform + transform / self._size)
        variance = self._variance(root.diagonal().prod() ** 2)
        return (frequencies * slopes) @ frequencies.T * (2 / variance)

    def cross_validation(self, better: Array, worse: Array) -> tuple[float, float]:
        """Return the risk of `worse` less that of `better`, and its standard error.

        No frequency is cut off, so this is the difference in least-squares cross-validation.
        """
        pair = np.array([better, worse])
        bias_factors = (1 - _transforms(pair, self._all_frequencies)) ** 2
        risks = bias_factors @ self._all_signal + self._variance(np.linalg.det(pair))
        # The difference is nearly a degenerate U-statistic, with variance 2 ∫f² ∫contrast² / n².
        contrast = bias_factors[0] - bias_factors[1]
        density_norm = abs(self._signal.sum())
        contrast_norm = self._all_volumes @ contrast**2
        error = self._noise * math.sqrt(2 * density_norm * contrast_norm)
        return float(risks[1] - risks[0]), error

    def _variance(self, determinants: Array) -> Array:
        """Return ‖K‖² / n for Gaussian kernels whose covariances have these determinants."""
        dim = len(self._frequencies)
        return (4 * math.pi) ** (-dim / 2) / (self._size * np.sqrt(determinants))


def _below_cutoff(frequencies: Array, benefits: Array, longest_period: float) -> Mask:
    """Select the frequencies in the ball about the origin that has the greatest total benefit."""
    radii = np.sqrt(np.square(frequencies).sum(axis=0))
    # Shells are half a lattice step thick. Adding 0.25 keeps the nodes off the shells' boundaries.
    shells = (radii * longest_period / math.pi + 0.25).astype(np.intp)
    last_shell = np.bincount(shells, benefits).cumsum().argmax()
    return shells <= last_shell


def _transforms(covariances: Array, frequencies: Array) -> Array:
    """Return exp(-ω'Hω / 2), with a row for each covariance H and a column for each frequency ω."""
    outer_products = (frequencies[:, None] * frequencies).reshape(-1, frequencies.shape[1])
    quadratic_forms = covariances.reshape(len(covariances), -1) @ outer_products
    return np.exp(quadratic_forms / -2)


class _Lattice(NamedTuple):
    """The frequencies of a real FFT, and the effect on each of binning by cubic B-splines."""

    angles: Array
    """The frequencies in radians per cell, of shape (d, count)."""
    signal_gain: Array
    """The factor by which binning multiplies the density's power."""
    noise_gain: Array
    """The factor by which binning multiplies the power of white noise."""


@cache
def _lattice(nodes: int, dim: int) -> _Lattice:
    by_axis = [np.fft.fftfreq(nodes)] * (dim - 1) + [np.fft.rfftfreq(nodes)]
    cycles = np.stack(np.meshgrid(*by_axis, indexing="ij")).reshape(dim, -1)
    angles = 2 * math.pi * cycles
    cosines = np.cos(angles)
    # This is the closed form of the sum of sinc^8 over a frequency and its aliases.
    aliased_gains = (272 + cosines * (297 + cosines * (60 + cosines))) / 630
    signal_gain = np.sinc(cycles).prod(axis=0) ** 8
    return _Lattice(angles, signal_gain, noise_gain=aliased_gains.prod(axis=0))
