"""The risk of any Gaussian kernel, estimated from the sample's power spectrum.

With φ the density's characteristic function and K the kernel's, the MISE is a constant times

    ∫ |φ|² (1 - K)² + (1 - |φ|²) K² / n.

The sample's own |φ|² is used up to the frequency where it sinks into its noise, as in Chiu (1992),
Biometrika 79. The points are wound onto a torus for one FFT. Far points then meet by chance, which
adds a little noise and no bias, so outliers and heavy tails need no larger lattice.
"""

import math
from functools import cache

import numpy as np

from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array
from kdecore.density.bandwidth.auto.cloud import Cloud

_COARSEST = {1: 1 / 8, 2: 1 / 2, 3: 2 / 3}
"""The widest cell in each dimension, in bandwidths."""
_NODES = {1: (2**7, 2**14), 2: (2**5, 2**8), 3: (2**5, 2**6)}
"""The fewest and the most along an axis."""
_PADDING = 8
_THRESHOLD = 2.4
"""A frequency repays its variance if its power is twice the noise. The rest allows for chance."""


class Spectrum:
    """The power at frequencies near the reciprocal of one kernel, on whose axes all else is given.

    Attributes
    ----------
    resolution : float
        The narrowest kernel whose risk can be told.
    """

    def __init__(self, cloud: Cloud, whiten: Array) -> None:
        dim = cloud.dim
        masses, periods, copies = _on_torus(cloud, whiten)
        nodes = len(masses)
        angles, damping, white_noise = _lattice(nodes, dim)
        frequencies = angles * (nodes / periods)[:, None]
        noise = cloud.noise / copies
        floor = noise * white_noise
        transform = np.fft.rfftn(masses).ravel()
        power = transform.real**2 + transform.imag**2

        # Each frequency stands for its mirror image too, unless that is also on the lattice.
        counts = np.where(frequencies[-1] > 0, 2.0, 1.0)
        if cloud.finest.any():
            angles_per_wave = (whiten * cloud.finest).T @ frequencies
            counts *= np.abs(angles_per_wave).max(axis=0) < 2 * math.pi
        volumes = counts / periods.prod()
        signal = volumes * (power - floor) / (damping * (1 - noise))

        radii = np.sqrt(np.square(frequencies).sum(axis=0))
        shells = (radii * periods.max() / math.pi + 0.25).astype(np.intp)
        gains = np.bincount(shells, counts * (power / floor - _THRESHOLD))
        kept = shells <= gains.cumsum().argmax()

        self.resolution = 0.7 * periods.max() / nodes
        self._size = cloud.size * copies
        self._noise = noise
        self._all = frequencies, signal, volumes
        self._frequencies = frequencies[:, kept]
        self._signal = signal[kept]

    def risks(self, covariances: Array) -> Array:
        """The estimated MISE of each of a stack of kernels."""
        passed = _transforms(covariances, self._frequencies)
        biases = ((1 - passed) ** 2 - passed**2 / self._size) @ self._signal
        return biases + self._variance(np.linalg.det(covariances))

    def balance(self, root: Array) -> Array:
        """For `settle`."""
        frequencies = root.T @ self._frequencies
        passed = np.exp(-np.square(frequencies).sum(axis=0) / 2)
        pulls = self._signal * passed * (1 - passed + passed / self._size)
        variance = self._variance(root.diagonal().prod() ** 2)
        return (frequencies * pulls) @ frequencies.T * (2 / variance)

    def cross_validation(self, better: Array, worse: Array) -> tuple[float, float]:
        """How much less one kernel's risk is, by all the frequencies; and its standard error."""
        frequencies, signal, volumes = self._all
        pair = np.array([better, worse])
        missed = (1 - _transforms(pair, frequencies)) ** 2
        risks = missed @ signal + self._variance(np.linalg.det(pair))
        variance = 2 * abs(self._signal.sum()) * (volumes @ (missed[0] - missed[1]) ** 2)
        return float(risks[1] - risks[0]), self._noise * math.sqrt(variance)

    def _variance(self, determinants: Array) -> Array:
        dim = len(self._frequencies)
        return (4 * math.pi) ** (-dim / 2) / (self._size * np.sqrt(determinants))


def _transforms(covariances: Array, frequencies: Array) -> Array:
    products = (frequencies[:, None] * frequencies).reshape(-1, frequencies.shape[1])
    return np.exp(covariances.reshape(len(covariances), -1) @ products / -2)


@cache
def _lattice(nodes: int, dim: int) -> tuple[Array, Array, Array]:
    """A real FFT's frequencies for each cell, and what splines leave there of signal and noise."""
    lines = [np.fft.fftfreq(nodes)] * (dim - 1) + [np.fft.rfftfreq(nodes)]
    turns = np.stack(np.meshgrid(*lines, indexing="ij")).reshape(dim, -1)
    cosines = np.cos(2 * math.pi * turns)
    # The sum of sinc^8 over a frequency and its aliases.
    white_noise = (272 + cosines * (297 + cosines * (60 + cosines))) / 630
    return 2 * math.pi * turns, np.sinc(turns).prod(axis=0) ** 8, white_noise.prod(axis=0)


def _on_torus(cloud: Cloud, whiten: Array) -> tuple[Array, Array, int]:
    """The mass at each node, each axis's period, and how many copies reflection has made."""
    dim = cloud.dim
    fewest, most = _NODES[dim]
    wanted = (16 * max(cloud.size, 1)) ** (1 / dim)
    nodes = min(max(2 ** round(math.log2(wanted)), fewest), most)
    longest = nodes * _COARSEST[dim]
    scales = whiten.diagonal()  # With walls, the kernel is upright.
    periods = np.ptp(cloud.probes @ whiten.T, axis=0) + _PADDING
    origin = np.zeros(dim)
    mirrored = []
    for axis, walls in cloud.walls_near(_PADDING / 2 / scales).items():
        if not cloud.wrapped[axis]:
            origin[axis] = walls[0]
            periods[axis] *= 2
            mirrored.append(axis)
        if len(walls) == 2:
            whole = (walls[1] - walls[0]) * scales[axis] * (1 if cloud.wrapped[axis] else 2)
            periods[axis] = whole / math.ceil(whole / longest)
    periods = np.minimum(periods, longest)

    masses = np.zeros((nodes + 3,) * dim)
    to_cells = whiten * (nodes / periods)[:, None]
    _spread(cloud.points, cloud.shares, origin, to_cells, masses)
    for axis in range(dim):
        line = masses.swapaxes(0, axis)
        line[:3] += line[nodes:]
        masses = line[:nodes].swapaxes(0, axis)
    for axis in mirrored:
        # The origin is at node 1.
        masses = (masses + masses.take(2 - np.arange(nodes), axis, mode="wrap")) / 2
    return masses, periods, 2 ** len(mirrored)


@compiled
def _spread(points: Array, shares: Array, origin: Array, to_cells: Array, masses: Array) -> None:
    """Add a cubic B-spline for each point, to a lattice whose last three nodes repeat its first."""
    dim, length = masses.ndim, len(masses)
    nodes, flat = length - 3, masses.reshape(-1)
    splines = np.empty((dim, 4))
    for i in range(len(points)):
        corner = 0
        for a in range(dim):
            position = 0.0
            for b in range(dim):
                position += to_cells[a, b] * (points[i, b] - origin[b])
            position = min(max(position, -1e18), 1e18)
            below = np.floor(position)
            t = position - below
            s = 1 - t
            splines[a, 0] = s * s * s * (1 / 6)
            splines[a, 1] = 2 / 3 - t * t * (1 - t / 2)
            splines[a, 2] = 2 / 3 - s * s * (1 - s / 2)
            splines[a, 3] = t * t * t * (1 / 6)
            corner = corner * length + (int(below) & (nodes - 1))
        for row in range(1 << (2 * dim - 2)):
            share, start = shares[i], 0
            for a in range(dim - 1):
                offset = (row >> (2 * a)) & 3
                share *= splines[a, offset]
                start = (start + offset) * length
            for offset in range(4):
                flat[np.uintp(corner + start + offset)] += share * splines[dim - 1, offset]
