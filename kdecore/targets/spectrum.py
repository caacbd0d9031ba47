"""A target's transform on the lattice of frequencies that a kernel lets through."""

import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from kdecore import kernels
from kdecore._utils.validation import Array, check_memory
from kdecore.density.estimator import KDE
from kdecore.targets.base import Complex
from kdecore.targets.protocol import support_of
from kdecore.targets.quadrature import check_mass, mesh, midpoints

LATTICE_AXES = 3
_WIDEST_BAND = 64.0
_QUADRATURE_NODES = {1: 2**16, 2: 2**10, 3: 2**7}


def _last_above(grid: Array, values: Array, level: float) -> float:
    return float(grid[np.abs(values) > level * np.abs(values).max()][-1] + grid[1])


def is_plain(kde: KDE) -> bool:
    """Whether the KDE is its points under one product kernel, which is what `Spectrum` measures."""
    return all(part is None for part in (kde.covariance, kde.bounds, kde.domain, kde.factors))


def has_transform(target: Any) -> bool:
    return hasattr(target, "characteristic") and hasattr(target, "energy")


class Passband(NamedTuple):
    """A kernel's `reach` in space and its `band` of frequencies, at bandwidth 1.

    `leak` is about the share of its energy that lies beyond the band.
    """

    reach: float
    band: float
    leak: float

    @classmethod
    def of(cls, kernel: kernels.Kernel) -> "Passband":
        u = np.linspace(0, kernel.radius, 256)
        omega = np.linspace(0, _WIDEST_BAND, 513)
        gains = kernels.transform(kernel, omega)
        leak = _WIDEST_BAND * float(np.square(gains[-32:]).max())
        return cls(_last_above(u, kernel.pdf(u), 1e-7), _last_above(omega, gains, 1e-6), leak)

    def periods(self, target: Any, bandwidth: Array) -> Array:
        """They cover the support and the kernel's reach, so that copies do not overlap."""
        widths = np.ptp(support_of(target), axis=1)
        return (
            widths if getattr(target, "periodic", False) else widths + 1.5 * bandwidth * self.reach
        )

    def tops(self, periods: Array, bandwidth: Array) -> Array:
        """The highest harmonic on each axis that the kernel lets through."""
        return np.ceil(self.band / bandwidth * periods / (2 * np.pi))


class Lattice:
    """The target's transform `exact` at the harmonics of `periods`, and its energy `beyond`."""

    def __init__(self, target: Any, periods: Array, tops: Array) -> None:
        self.box = support_of(target)
        if len(self.box) > LATTICE_AXES:
            raise ValueError(f"losses are computed in 1 to 3 dimensions, not {len(self.box)}")
        self.periods = periods
        self.shape = tuple(2 * int(top) + 1 for top in tops)
        check_memory(
            (64 + 16 * 2 ** len(tops)) * math.prod(self.shape),
            "the loss's lattice of frequencies",
            "use a wider bandwidth, a narrower support or fewer dimensions",
        )
        steps = 2 * np.pi / periods
        self.axes = [np.arange(-top, top + 1) * step for top, step in zip(tops, steps, strict=True)]
        if has_transform(target):
            frequencies = mesh(self.axes)
            centring = np.exp(-1j * (frequencies @ self.box.mean(axis=1)))
            self.exact = np.ravel(target.characteristic(frequencies)) * centring
            energy = float(target.energy)
        else:
            self.exact, energy = self._by_quadrature(target)
        self.beyond = max(energy - self.integral(np.abs(self.exact) ** 2), 0.0)

    def transform(self, kernel: kernels.Kernel, bandwidth: Array) -> Array:
        pairs = zip(bandwidth, self.axes, strict=True)
        return reduce(
            np.multiply.outer, [kernels.transform(kernel, h * w) for h, w in pairs]
        ).ravel()

    def integral(self, values: Array) -> float:
        """∫ values dω / (2π)^d."""
        return float(values.sum() / self.periods.prod())

    def moments(self, points: Array, weights: Array) -> Complex:
        """Σ weight·exp(iω·x) on the lattice, with x measured from the centre of the support."""
        import finufft

        if points.shape[1] != len(self.box):
            raise ValueError(
                f"the target has {len(self.box)} axes, but the points {points.shape[1]}"
            )
        angles = (points - self.box.mean(axis=1)) * (2 * np.pi / self.periods)
        plan = finufft.Plan(1, self.shape, eps=1e-8, isign=1, nthreads=1)
        plan.setpts(*np.ascontiguousarray(angles.T))
        sums = plan.execute(np.ascontiguousarray(weights, dtype=complex))
        return np.asarray(sums, dtype=np.complex128).ravel()

    def difference(self, kde: KDE, smoothing: Array) -> Array:
        """The KDE less the target, in coordinates whose dot product is that of L2."""
        points, weights = kde._support, kde.weights[kde.weights > 0]
        outside = ((points < self.box[:, 0]) | (points > self.box[:, 1])).any(axis=1)
        if outside.any():
            raise ValueError(
                f"the point {points[outside][0].tolist()} is outside the target's support "
                f"{self.box.tolist()}; widen the support"
            )
        gap = smoothing * self.moments(points, weights) - self.exact
        return np.r_[gap.view(float) / math.sqrt(self.periods.prod()), math.sqrt(self.beyond)]

    def _by_quadrature(self, target: Any) -> tuple[Complex, float]:
        counts = [max(_QUADRATURE_NODES[len(self.box)], 2 * modes) for modes in self.shape]
        cure = "give the target `characteristic` and `energy`"
        check_memory(128 * math.prod(counts), "quadrature of the target's pdf", cure)
        steps = (self.box[:, 1] - self.box[:, 0]) / counts
        nodes = mesh(
            [midpoints(a, b, count) for (a, b), count in zip(self.box, counts, strict=True)]
        )
        values = np.ravel(target.pdf(nodes))
        masses = values * steps.prod()
        check_mass(
            masses.sum() if len(values) == len(nodes) else math.nan, "or widen the support", 1e-3
        )
        return self.moments(nodes, masses), float(masses @ values)


class Spectrum(Lattice):
    """The lattice that one kernel lets through. `smoothing` is the kernel's transform there."""

    def __init__(self, target: Any, bandwidth: Array, kernel: str | kernels.Kernel) -> None:
        kernel = kernels.resolve(kernel)
        passband = Passband.of(kernel)
        periods = passband.periods(target, bandwidth)
        super().__init__(target, periods, passband.tops(periods, bandwidth))
        self.smoothing = self.transform(kernel, bandwidth)

    def error(self, kde: KDE) -> Array:
        return self.difference(kde, self.smoothing)

    def squared_bias(self) -> float:
        """∫ (1 - K)² |φ|²."""
        return self.integral(np.abs((1 - self.smoothing) * self.exact) ** 2) + self.beyond

    def variance(self) -> float:
        """∫ K² (1 - |φ|²), the integrated variance of a KDE on one point."""
        return self.integral(self.smoothing**2 * (1 - np.abs(self.exact) ** 2))
