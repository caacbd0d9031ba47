"""A target's Fourier transform on a lattice of frequencies, for L2 losses by Parseval's identity.

The target and the estimate are treated as periodic on a box that holds both, so an integral over
frequencies becomes a sum over the box's harmonics. Only those that the kernel passes are needed.
"""

import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from kdecore import kernels
from kdecore._utils.validation import Array, check_memory
from kdecore.density.construction import positive_rows
from kdecore.density.estimator import KDE
from kdecore.targets.base import Complex
from kdecore.targets.protocol import support_of
from kdecore.targets.quadrature import check_mass, mesh, midpoints

LATTICE_AXES = 3
"""The most dimensions that a lattice can have."""

_WIDEST_BAND = 64.0
"""The highest frequency that is ever used, in radians at bandwidth 1."""

_QUADRATURE_NODES = {1: 2**16, 2: 2**10, 3: 2**7}
"""By dimension, the fewest nodes on each axis at which a target with no transform is integrated."""
_QUADRATURE_BYTES_PER_NODE = 128
"""The memory that integrating a target's pdf needs for each node."""
_GAP_IN_REACHES = 1.5
"""The gap between periodic copies of the support, as a multiple of the kernel's reach."""


def _extent(grid: Array, values: Array, tolerance: float) -> float:
    """Return the point of an equally spaced grid beyond which the values are negligible."""
    sizes = np.abs(values)
    significant = grid[sizes > tolerance * sizes.max()]
    step = grid[1] - grid[0]
    return float(significant[-1] + step)


def is_plain(kde: KDE) -> bool:
    """Whether the KDE is a plain sum of one product kernel, which `Spectrum` needs."""
    return all(part is None for part in (kde.covariance, kde.bounds, kde.domain, kde.factors))


def has_transform(target: Any) -> bool:
    return hasattr(target, "characteristic") and hasattr(target, "energy")


class Passband(NamedTuple):
    """How far a kernel extends in space and in frequency, at bandwidth 1."""

    reach: float
    """The distance beyond which the kernel is negligible."""
    band: float
    """The frequency beyond which its transform is negligible, up to `_WIDEST_BAND`."""
    leak: float
    """An estimate of the share of its energy that lies beyond `_WIDEST_BAND`."""

    @classmethod
    def of(cls, kernel: kernels.Kernel) -> "Passband":
        u = np.linspace(0, kernel.radius, 256)
        omega = np.linspace(0, _WIDEST_BAND, 513)
        gains = kernels.transform(kernel, omega)
        last_gains = gains[-32:]  # Enough to cover a whole oscillation of the transform.
        return cls(
            reach=_extent(u, kernel.pdf(u), tolerance=1e-7),
            band=_extent(omega, gains, tolerance=1e-6),
            leak=_WIDEST_BAND * float(np.max(last_gains**2)),
        )

    def periods(self, target: Any, bandwidth: Array) -> Array:
        """Return the period on each axis, which leaves a gap between copies of the estimate."""
        widths = np.ptp(support_of(target), axis=1)
        if getattr(target, "periodic", False):
            return widths
        return widths + _GAP_IN_REACHES * bandwidth * self.reach

    def tops(self, periods: Array, bandwidth: Array) -> Array:
        """Return the highest harmonic on each axis that the kernel lets through."""
        return np.ceil(self.band / bandwidth * periods / (2 * np.pi))


class Lattice:
    """A target's transform at the harmonics of `periods`, from `-tops` to `tops` on each axis."""

    exact: Complex
    """The transform about the centre of the support, flattened over the lattice."""
    beyond: float
    """The part of the target's energy that is at frequencies outside the lattice."""

    def __init__(self, target: Any, periods: Array, tops: Array) -> None:
        self.box = support_of(target)
        if len(self.box) > LATTICE_AXES:
            raise ValueError(f"losses are computed in 1 to 3 dimensions, not {len(self.box)}")
        self.periods = periods
        self.shape = tuple(2 * int(top) + 1 for top in tops)
        # The transform's own arrays, and the non-uniform FFT's grid, which is twice as fine.
        bytes_per_frequency = 64 + 16 * 2 ** len(tops)
        check_memory(
            bytes_per_frequency * math.prod(self.shape),
            "the loss's lattice of frequencies",
            "use a wider bandwidth, a narrower support or fewer dimensions",
        )
        steps = 2 * np.pi / periods
        self.axes = []
        for top, step in zip(tops, steps, strict=True):
            self.axes.append(np.arange(-top, top + 1) * step)
        if has_transform(target):
            frequencies = mesh(self.axes)
            centre = self.box.mean(axis=1)
            centring = np.exp(-1j * (frequencies @ centre))
            self.exact = np.ravel(target.characteristic(frequencies)) * centring
            energy = float(target.energy)
        else:
            self.exact, energy = self._by_quadrature(target)
        energy_on_lattice = self.integral(np.abs(self.exact) ** 2)
        self.beyond = max(energy - energy_on_lattice, 0.0)

    def transform(self, kernel: kernels.Kernel, bandwidth: Array) -> Array:
        """Return the transform of the product kernel, flattened over the lattice."""
        factors = []
        for h, omega in zip(bandwidth, self.axes, strict=True):
            factors.append(kernels.transform(kernel, h * omega))
        return reduce(np.multiply.outer, factors).ravel()

    def integral(self, values: Array) -> float:
        """Return ∫ values dω / (2π)^d, as a sum over the lattice."""
        return float(values.sum() / self.periods.prod())

    def moments(self, points: Array, weights: Array) -> Complex:
        """Σ weight·exp(iω·x) on the lattice, with x measured from the centre of the support."""
        import finufft

        if points.shape[1] != len(self.box):
            raise ValueError(
                f"the target has {len(self.box)} axes, but the points {points.shape[1]}"
            )
        centre = self.box.mean(axis=1)
        angles = (points - centre) * (2 * np.pi / self.periods)
        plan = finufft.Plan(1, self.shape, eps=1e-8, isign=1, nthreads=1)
        plan.setpts(*np.ascontiguousarray(angles.T))
        sums = plan.execute(np.ascontiguousarray(weights, dtype=complex))
        return np.asarray(sums, dtype=np.complex128).ravel()

    def difference(self, kde: KDE, smoothing: Array) -> Array:
        """Return the KDE minus the target, as a real vector whose dot product is that of L2.

        `smoothing` is the kernel's `transform`. The last entry is the norm of the target's part
        beyond the lattice.
        """
        points = kde.points[positive_rows(kde.weights)]
        weights = kde.weights[kde.weights > 0]
        low, high = self.box.T
        outside = np.any((points < low) | (points > high), axis=1)
        if outside.any():
            raise ValueError(
                f"the point {points[outside][0].tolist()} is outside the target's support "
                f"{self.box.tolist()}; widen the support"
            )
        gap = smoothing * self.moments(points, weights) - self.exact
        real_and_imaginary = gap.view(float) / math.sqrt(self.periods.prod())
        return np.append(real_and_imaginary, math.sqrt(self.beyond))

    def _by_quadrature(self, target: Any) -> tuple[Complex, float]:
        """Return the target's transform and its energy, by the midpoint rule on its pdf."""
        fewest_nodes = _QUADRATURE_NODES[len(self.box)]
        counts = [max(fewest_nodes, 2 * modes) for modes in self.shape]
        cure = "give the target `characteristic` and `energy`"
        check_memory(
            _QUADRATURE_BYTES_PER_NODE * math.prod(counts), "quadrature of the target's pdf", cure
        )
        axes = []
        for (low, high), count in zip(self.box, counts, strict=True):
            axes.append(midpoints(low, high, count))
        nodes = mesh(axes)
        cell_volume = np.prod(np.ptp(self.box, axis=1) / counts)
        values = np.ravel(target.pdf(nodes))
        masses = values * cell_volume
        has_one_value_per_node = len(values) == len(nodes)
        total_mass = masses.sum() if has_one_value_per_node else math.nan  # NaN fails the check.
        check_mass(total_mass, "or widen the support", tolerance=1e-3)
        return self.moments(nodes, masses), float(masses @ values)


class Spectrum(Lattice):
    """The lattice of the frequencies that a kernel passes. `smoothing` is its transform there."""

    def __init__(self, target: Any, bandwidth: Array, kernel: str | kernels.Kernel) -> None:
        kernel = kernels.resolve(kernel)
        passband = Passband.of(kernel)
        periods = passband.periods(target, bandwidth)
        super().__init__(target, periods, passband.tops(periods, bandwidth))
        self.smoothing = self.transform(kernel, bandwidth)

    def error(self, kde: KDE) -> Array:
        """Return the KDE minus the target, as a vector whose Euclidean norm is the L2 distance."""
        return self.difference(kde, self.smoothing)

    def squared_bias(self) -> float:
        """Return ∫ (1 - K)² |φ|², for the kernel's transform K and the target's φ."""
        bias = (1 - self.smoothing) * self.exact
        return self.integral(np.abs(bias) ** 2) + self.beyond

    def variance(self) -> float:
        """∫ K² (1 - |φ|²), the integrated variance of a KDE on one point."""
        return self.integral(self.smoothing**2 * (1 - np.abs(self.exact) ** 2))
