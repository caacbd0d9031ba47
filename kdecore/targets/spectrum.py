"""A target's transform on the lattice of frequencies that a kernel lets through."""

import math
from functools import reduce
from typing import Any

import numpy as np

from kdecore import kernels
from kdecore._utils.validation import Array, check_memory
from kdecore.density.estimator import KDE
from kdecore.targets.base import Complex
from kdecore.targets.protocol import support_of
from kdecore.targets.quadrature import check_mass, mesh

LATTICE_AXES = 3
_WIDEST_BAND = 64.0
_QUADRATURE_NODES = {1: 2**16, 2: 2**10, 3: 2**7}


def _last_above(grid: Array, values: Array, level: float) -> float:
    return float(grid[np.abs(values) > level * np.abs(values).max()][-1] + grid[1])


def is_plain(kde: KDE) -> bool:
    """Whether the KDE is its points under one product kernel, which is what `Spectrum` measures."""
    return all(part is None for part in (kde.covariance, kde.bounds, kde.domain, kde.factors))


class Spectrum:
    """Parseval's sum for the distance between a target and a KDE.

    The lattice's period covers the support and the kernel's radius, so copies do not overlap.
    `smoothing` and `exact` are the transforms of the kernel and the target there, and `beyond` is
    the target's energy at higher frequencies, which no KDE with this kernel has.
    """

    def __init__(self, target: Any, bandwidth: Array, kernel: str | kernels.Kernel) -> None:
        kernel = kernels.resolve(kernel)
        self.box = support_of(target)
        if len(self.box) > LATTICE_AXES:
            raise ValueError(f"losses are computed in 1 to 3 dimensions, not {len(self.box)}")
        self.periods = self.box[:, 1] - self.box[:, 0]
        if not getattr(target, "periodic", False):
            u = np.linspace(0, kernel.radius, 256)
            self.periods = self.periods + 1.5 * bandwidth * _last_above(u, kernel.pdf(u), 1e-7)
        omega = np.linspace(0, _WIDEST_BAND, 513)
        band = _last_above(omega, kernels.transform(kernel, omega), 1e-6)
        tops = [math.ceil(top) for top in band / bandwidth * self.periods / (2 * np.pi)]
        self.shape = tuple(2 * top + 1 for top in tops)
        check_memory(
            (64 + 16 * 2 ** len(tops)) * math.prod(self.shape),
            "the loss's lattice of frequencies",
            "use a wider bandwidth, a narrower support or fewer dimensions",
        )
        steps = 2 * np.pi / self.periods
        axes = [np.arange(-top, top + 1) * step for top, step in zip(tops, steps, strict=True)]
        factors = [kernels.transform(kernel, h * w) for h, w in zip(bandwidth, axes, strict=True)]
        self.smoothing = reduce(np.multiply.outer, factors).ravel()
        if hasattr(target, "characteristic") and hasattr(target, "energy"):
            frequencies = mesh(axes)
            centring = np.exp(-1j * (frequencies @ self.box.mean(axis=1)))
            self.exact = np.ravel(target.characteristic(frequencies)) * centring
            energy = float(target.energy)
        else:
            self.exact, energy = self._by_quadrature(target)
        self.beyond = max(energy - self.integral(np.abs(self.exact) ** 2), 0.0)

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

    def error(self, kde: KDE) -> Array:
        """The KDE less the target, in coordinates whose dot product is that of L2."""
        points, weights = kde._support, kde.weights[kde.weights > 0]
        outside = ((points < self.box[:, 0]) | (points > self.box[:, 1])).any(axis=1)
        if outside.any():
            raise ValueError(
                f"the point {points[outside][0].tolist()} is outside the target's support "
                f"{self.box.tolist()}; widen the support"
            )
        gap = self.smoothing * self.moments(points, weights) - self.exact
        return np.r_[gap.view(float) / math.sqrt(self.periods.prod()), math.sqrt(self.beyond)]

    def squared_bias(self) -> float:
        """∫ (1 - K)² |φ|²."""
        return self.integral(np.abs((1 - self.smoothing) * self.exact) ** 2) + self.beyond

    def variance(self) -> float:
        """∫ K² (1 - |φ|²), the integrated variance of a KDE on one point."""
        return self.integral(self.smoothing**2 * (1 - np.abs(self.exact) ** 2))

    def _by_quadrature(self, target: Any) -> tuple[Complex, float]:
        counts = [max(_QUADRATURE_NODES[len(self.box)], 2 * modes) for modes in self.shape]
        cure = "give the target `characteristic` and `energy`"
        check_memory(128 * math.prod(counts), "quadrature of the target's pdf", cure)
        steps = (self.box[:, 1] - self.box[:, 0]) / counts
        nodes = self.box[:, 0] + steps * mesh([np.arange(count) + 0.5 for count in counts])
        values = np.ravel(target.pdf(nodes))
        masses = values * steps.prod()
        check_mass(
            masses.sum() if len(values) == len(nodes) else math.nan, "or widen the support", 1e-3
        )
        return self.moments(nodes, masses), float(masses @ values)
