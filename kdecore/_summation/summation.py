"""The interface of this folder: one weighted sum of kernels, at points or on a grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kdecore._summation.direct import DirectSum
from kdecore._summation.dispatch import KernelSum, peak_share
from kdecore._summation.grid import GridSum
from kdecore._summation.profiles import Profile, profile_of
from kdecore._summation.proxy_points import proxy_points
from kdecore._utils import boxes
from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array
from kdecore.kernels import Kernel

LOG_TOL = 1e-13
SERIES_TOL = 1e-11  # sums of signed terms are no more accurate
_TRUSTED_SHARE = 1e-4
_PROBES = 16
_PROBED_SOURCES = 2048
_FEW_PAIRS = 2**14
"""So many are summed in the time that it would take to choose an engine."""
_ADVANCE = 1e7
"""Nanoseconds that a sum with weights of its own, such as a coreset, may invest in later calls.

Its lattice is cheap but saves little in one call. Without this, a coreset that is queried again and
again would keep to pair sums, and lose to the lattice that its parent has kept.
"""


@dataclass(eq=False)
class Summation:
    """Σ_j w_j Π_a p((t_a - x_ja) / scale_a), for the kernel p scaled to a height of 1.

    The weights are positive, `extent` is the box around the points, and the sum is zero outside
    `box`. A tolerance is a share of the sum's peak. Each call takes the engine whose cost model
    promises the least time.
    """

    kernel: Kernel
    points: Array
    weights: Array
    scale: Array
    extent: Array
    box: Array
    wrapped: tuple[bool, ...] = ()
    """If `box` has walls, whether those of each axis are joined."""
    _latest: tuple[float, KernelSum | None] | None = None

    @cached_property
    def profile(self) -> Profile:
        return profile_of(self.kernel)

    @property
    def parts(self) -> "list[tuple[float, Summation]]":
        """The sums of one width each, and the gains with which they add up to this one."""
        return [(1.0, self)]

    def at(self, targets: Array, tol: float) -> Array:
        """The sums at scattered targets."""
        if len(targets) * len(self.points) <= _FEW_PAIRS and self._plain is not None:
            return self._plain.at(targets, np.inf)
        return self._clipped(self._at(targets, tol))

    def log_at(self, targets: Array) -> Array:
        """The logarithms of the sums, accurate however small these are."""
        if self.profile.decays and self._plain is not None and not self._lattice_helps(targets):
            return self._plain.log_at(targets)
        sums = self.at(targets, LOG_TOL if self.profile.decays else 0.0)
        with np.errstate(divide="ignore"):
            logs = np.log(sums)
        faint = (sums < _TRUSTED_SHARE) & boxes.inside(targets, self.box)
        if self.profile.decays and faint.any() and self._tails is not None:
            logs[faint] = self._tails.log_at(targets[faint])
        return logs

    def on_grid(self, axes: list[Array], tol: float) -> Array | None:
        """The sums on a tensor grid, or None if `at` would do as well on its nodes."""
        if len(axes) > 3 or not self._compilable(tol) or self._kinked_line:
            return None
        values = self._on_grid(axes, tol)
        return None if values is None else self._clipped(values)

    def with_images(self, depth: Array) -> tuple[Array, Array] | None:
        """The points and weights, with any images within `depth`; None if those are too many."""
        return self.points, self.weights

    def _lattice_helps(self, targets: Array) -> bool:
        """Whether a lattice could give many logarithms. It is no help where the sums are faint."""
        if self.profile.spectrum is None or len(self.scale) > 3:
            return False
        if len(targets) * len(self.points) <= 16 * _PROBED_SOURCES * _PROBES:
            return True  # Asking would cost too much of what it could save.
        sources = boxes.spaced_rows(self.points, _PROBED_SOURCES)
        weights = boxes.spaced_rows(self.weights, _PROBED_SOURCES)
        sample = DirectSum(self.profile, sources, weights, self.scale)
        sums = sample.at(boxes.spaced_rows(targets, _PROBES).copy(), np.inf)
        return bool(sums.mean() > _TRUSTED_SHARE * weights.sum())

    def _at(self, targets: Array, tol: float) -> Array:
        if (sums := self._by_proxy_points(targets, tol)) is not None:
            return sums
        latest = self._latest
        if latest is None or latest[0] != tol:
            sources = self._sources(tol) if self._compilable(tol) else None
            advance = 0.0 if self.weights.strides == (0,) else _ADVANCE
            engine = sources and KernelSum(
                self.profile, *sources, tol / 2, self.scale, advance=advance
            )
            latest = self._latest = tol, engine or None
        return self._axis_by_axis(targets, tol) if latest[1] is None else latest[1].at(targets)

    def _on_grid(self, axes: list[Array], tol: float) -> Array | None:
        sums = GridSum(self.profile, self.points, self.weights, self.scale)
        sums.box, accuracy = self.extent, tol * self._peak_share / 3
        return sums.on(axes, self.profile.cutoff_radius(accuracy), accuracy)

    def _clipped(self, sums: Array) -> Array:
        return sums if self.profile.signed else np.maximum(sums, 0, out=sums)

    def _sources(self, tol: float) -> tuple[Array, Array] | None:
        """The points and weights to give an engine for free space."""
        return self.points, self.weights

    def _compilable(self, tol: float) -> bool:
        """Whether the compiled engines can take this sum."""
        return self.profile.accurate

    @cached_property
    def _plain(self) -> DirectSum | None:
        """The sum pair by pair, unless it has images or a kernel that no table matches."""
        plain = self.profile.accurate and np.isinf(self.box).all()
        return DirectSum(self.profile, self.points, self.weights, self.scale) if plain else None

    @cached_property
    def _peak_share(self) -> float:
        direct = DirectSum(self.profile, self.points, self.weights, self.scale)
        return peak_share(direct, self.extent)

    @property
    def _kinked_line(self) -> bool:
        return len(self.scale) == 1 and self.profile.spectrum is None and self.profile.accurate

    @cached_property
    def _tails(self) -> DirectSum | None:
        return DirectSum(self.profile, self.points, self.weights, self.scale)

    def _by_proxy_points(self, targets: Array, tol: float) -> Array | None:
        if tol < SERIES_TOL or not self._kinked_line or (sources := self._sources(tol)) is None:
            return None
        if (proxies := proxy_points(self.profile, *sources, targets, self.scale[0])) is None:
            return None
        points, masses, places = proxies
        cutoff = self.profile.cutoff_radius(tol * self._peak_share / 8)
        return DirectSum(self.profile, points, masses, np.ones(1)).at(places, cutoff)

    def _axis_by_axis(self, targets: Array, tol: float) -> Array:
        """The slow engine, for a kernel that no table matches and for very many images."""
        sums = np.empty(len(targets))
        for block in blocks(len(targets), max(1, 2**20 // len(self.points))):
            terms = np.ones((1, 1))
            for axis, x in enumerate(targets[block].T):
                distinct, position = np.unique(x, return_inverse=True)
                terms = terms * self._axis_factors(axis, distinct, tol)[position]
            sums[block] = terms @ self.weights
        return sums

    def _axis_factors(self, axis: int, x: Array, tol: float) -> Array:
        return self._kernel_matrix(x, self.points[:, axis], self.scale[axis])

    def _kernel_matrix(self, x: Array, centres: Array, scale: float) -> Array:
        u = (x[:, None] - centres) / scale
        if self.profile.accurate:
            return self.profile(u)
        values = self.kernel.pdf(u.ravel()).reshape(u.shape) / self.profile.height
        return np.where(np.abs(u) <= self.kernel.radius, values, 0)
