"""The interface of this folder: one weighted sum of kernels, at points or on a grid."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kdecore._summation.direct import DirectSum
from kdecore._summation.dispatch import KernelSum, peak_share
from kdecore._summation.even_grid import even_grid_sums
from kdecore._summation.grid import GridSum
from kdecore._summation.profiles import Profile, profile_of
from kdecore._summation.proxy_points import proxy_points
from kdecore._utils import boxes
from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array
from kdecore.kernels import Kernel

LOG_TOL = 1e-13
"""The tolerance of sums whose logarithms are wanted."""
TRUSTED_SHARE = 1e-4
"""A sum below this share of the total weight is "faint": `LOG_TOL` leaves it too few digits."""
SERIES_TOL = 1e-11
"""The least tolerance that lattices, moments and cosine series can meet, as their terms cancel."""

_PROBED_TARGETS = 16
_PROBED_SOURCES = 2048
_PAIRS_WORTH_PROBING = 16 * _PROBED_SOURCES * _PROBED_TARGETS
_FEW_PAIRS = 2**14
"""So many pairs are summed in the time that it would take to choose an engine."""
_BLOCK_PAIRS = 2**20
_ADVANCE_NANOSECONDS = 1e7
"""The time that a sum with unequal weights, such as a coreset, may invest in later calls.

Its lattice is cheap but saves little in one call. Without this, a coreset that is queried again and
again would keep to pair sums, and be slower than the full estimate with its kept lattice.
"""


class _Engine(NamedTuple):
    """The engine for one tolerance. `sums` is None if no compiled engine can take the job."""

    tol: float
    sums: KernelSum | None


@dataclass(eq=False)
class Summation:
    """Σ_j w_j Π_a p((t_a - x_ja) / scale_a), for the kernel p scaled to a height of 1.

    The weights are positive, `extent` is the box around the points, and the sum is zero outside
    `box`. A finite side of `box` is a wall, in which subclasses add images of the points.

    A tolerance is a share of the sum's peak. Each call takes the engine whose cost model promises
    the least time.
    """

    kernel: Kernel
    points: Array
    weights: Array
    scale: Array
    extent: Array
    box: Array
    wrapped: tuple[bool, ...] = ()
    """If `box` has walls, whether each axis is periodic. Otherwise its walls reflect."""
    _latest_engine: _Engine | None = None

    @cached_property
    def profile(self) -> Profile:
        return profile_of(self.kernel)

    @property
    def parts(self) -> "list[tuple[float, Summation]]":
        """Pairs (gain, part) such that this sum is Σ gain × part, and each part has one width."""
        return [(1.0, self)]

    @property
    def suits_lattice(self) -> bool:
        """Whether the kernel is smooth enough, and the axes few enough, for FFT sums."""
        return self.profile.spectrum is not None and len(self.scale) <= 3

    def at(self, targets: Array, tol: float) -> Array:
        """The sums at scattered targets."""
        if len(targets) * len(self.points) <= _FEW_PAIRS and self._plain is not None:
            return self._plain.at(targets, np.inf)
        return self._clipped(self._at(targets, tol))

    def log_at(self, targets: Array) -> Array:
        """The logarithms of the sums, accurate however small these are."""
        if not self.profile.decays:
            with np.errstate(divide="ignore"):
                return np.log(self.at(targets, 0.0))
        if self._plain is not None and not self._lattice_helps_logs(targets):
            return self._plain.log_at(targets)
        sums = self.at(targets, LOG_TOL)
        with np.errstate(divide="ignore"):
            logs = np.log(sums)
        faint = (sums < TRUSTED_SHARE) & boxes.inside(targets, self.box)
        if faint.any() and self._for_tails is not None:
            logs[faint] = self._for_tails.log_at(targets[faint])
        return logs

    def on_grid(self, axes: list[Array], tol: float) -> Array | None:
        """The sums on a tensor grid, or None if `at` would do as well on its nodes."""
        if len(axes) > 3 or not self._suits_compiled_loops(tol):
            return None
        values = self._on_even_grid(axes, tol)
        if values is None and not self._is_kinked_line:
            values = self._on_grid(axes, tol)
        return None if values is None else self._clipped(values)

    def with_images(self, depth: Array) -> tuple[Array, Array] | None:
        """The points and weights, with any images within `depth`; None if those are too many."""
        return self.points, self.weights

    def _lattice_helps_logs(self, targets: Array) -> bool:
        """Whether a lattice could give many logarithms. It is no help where the sums are faint."""
        if not self.suits_lattice:
            return False
        if len(targets) * len(self.points) <= _PAIRS_WORTH_PROBING:
            return True
        sources = boxes.spaced_rows(self.points, _PROBED_SOURCES)
        weights = boxes.spaced_rows(self.weights, _PROBED_SOURCES)
        probes = boxes.spaced_rows(targets, _PROBED_TARGETS).copy()
        sums = DirectSum(self.profile, sources, weights, self.scale).at(probes, np.inf)
        return bool(sums.mean() > TRUSTED_SHARE * weights.sum())

    def _at(self, targets: Array, tol: float) -> Array:
        sums = self._by_proxy_points(targets, tol)
        if sums is not None:
            return sums
        engine = self._latest_engine
        if engine is None or engine.tol != tol:
            engine = self._latest_engine = _Engine(tol, self._kernel_sum(tol))
        if engine.sums is None:
            return self._axis_by_axis(targets, tol)
        return engine.sums.at(targets)

    def _kernel_sum(self, tol: float) -> KernelSum | None:
        sources = self._sources(tol) if self._suits_compiled_loops(tol) else None
        if sources is None:
            return None
        has_equal_weights = self.weights.strides == (0,)  # They are broadcast from one number.
        advance = 0.0 if has_equal_weights else _ADVANCE_NANOSECONDS
        return KernelSum(self.profile, *sources, tol / 2, self.scale, advance=advance)

    def _on_grid(self, axes: list[Array], tol: float) -> Array | None:
        # The cutoff, the lattice and any images each get a third of the tolerance.
        accuracy = tol * self._peak_share / 3
        sums = self._grid_sum(self.points, self.weights)
        return sums.on(axes, self.profile.cutoff_radius(accuracy), accuracy)

    def _on_even_grid(self, axes: list[Array], tol: float) -> Array | None:
        """The sums of a piecewise kernel by cell moments, or None if those do not suit the grid."""
        if tol < SERIES_TOL or len(axes) > 2 or not self.profile.is_piecewise:
            return None
        sources = self._sources(tol)
        if sources is None:
            return None
        cutoff = self._cutoff_for_moments(tol)
        values = even_grid_sums(self._grid_sum(*sources), axes, cutoff, tol / 3)
        return None if values is None else self._zeroed_outside_box(values, axes)

    def _grid_sum(self, sources: Array, weights: Array) -> GridSum:
        sums = GridSum(self.profile, sources, weights, self.scale)
        if sources is self.points:
            sums.box = self.extent  # This saves a pass over the points.
        return sums

    def _zeroed_outside_box(self, values: Array, axes: list[Array]) -> Array:
        for axis, nodes in enumerate(axes):
            low, high = self.box[:, axis]
            np.moveaxis(values, axis, 0)[(nodes < low) | (nodes > high)] = 0
        return values

    def _clipped(self, sums: Array) -> Array:
        """The sums without the negative values that rounding gives a positive kernel."""
        return sums if self.profile.signed else np.maximum(sums, 0, out=sums)

    def _sources(self, tol: float) -> tuple[Array, Array] | None:
        """The points and weights to give an engine that knows of no walls."""
        return self.points, self.weights

    def _suits_compiled_loops(self, tol: float) -> bool:
        return self.profile.accurate

    def _cutoff_for_moments(self, tol: float) -> float:
        return self.profile.cutoff_radius(tol * self._peak_share / 8)

    def _direct_sum(self) -> DirectSum:
        return DirectSum(self.profile, self.points, self.weights, self.scale)

    @cached_property
    def _plain(self) -> DirectSum | None:
        """The sum pair by pair, or None if it has images or a kernel that no table matches."""
        if self.profile.accurate and np.isinf(self.box).all():
            return self._direct_sum()
        return None

    @cached_property
    def _for_tails(self) -> DirectSum | None:
        """The sum pair by pair that gives the logarithms of faint sums."""
        return self._direct_sum()

    @cached_property
    def _peak_share(self) -> float:
        return peak_share(self._direct_sum(), self.extent)

    @property
    def _is_kinked_line(self) -> bool:
        """Whether there is one axis, and a kernel that has a formula but is too rough for FFTs."""
        return len(self.scale) == 1 and self.profile.spectrum is None and self.profile.accurate

    def _by_proxy_points(self, targets: Array, tol: float) -> Array | None:
        if tol < SERIES_TOL or not self._is_kinked_line:
            return None
        sources = self._sources(tol)
        if sources is None:
            return None
        proxies = proxy_points(self.profile, *sources, targets, self.scale[0])
        if proxies is None:
            return None
        sums = DirectSum(self.profile, proxies.points, proxies.weights, scale=np.ones(1))
        return sums.at(proxies.targets, self._cutoff_for_moments(tol))

    def _axis_by_axis(self, targets: Array, tol: float) -> Array:
        """The slow engine, for a kernel that no table matches and for very many images."""
        sums = np.empty(len(targets))
        for block in blocks(len(targets), max(1, _BLOCK_PAIRS // len(self.points))):
            terms = np.ones((1, 1))
            for axis, x in enumerate(targets[block].T):
                distinct, positions = np.unique(x, return_inverse=True)
                terms = terms * self._axis_factors(axis, distinct, tol)[positions]
            sums[block] = terms @ self.weights
        return sums

    def _axis_factors(self, axis: int, x: Array, tol: float) -> Array:
        """One axis's factor of every term, with a row for each x and a column for each point."""
        return self._kernel_matrix(x, self.points[:, axis], self.scale[axis])

    def _kernel_matrix(self, x: Array, centres: Array, scale: float) -> Array:
        u = (x[:, None] - centres) / scale
        if self.profile.accurate:
            return self.profile(u)
        values = self.kernel.pdf(u.ravel()).reshape(u.shape) / self.profile.height
        return np.where(np.abs(u) <= self.kernel.radius, values, 0)
