"""Kernel sums in up to three dimensions by B-spline spreading and FFTs, to a proved accuracy.

The sources are spread onto a lattice, the lattice is convolved with the kernel, and the result is
interpolated at the targets. Spreading and interpolating each damp a frequency by a power of sinc,
which the convolution undoes. They also alias it, with an error that docs/certificate.md bounds.
B-splines stand in for a general non-uniform FFT because that error has a closed form.

Lengths are in bandwidths, and an accuracy is a share of Σ|w|.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from typing import Any

import numpy as np

from kdecore._summation import splines
from kdecore._summation.moments import compact_weights
from kdecore._summation.profiles import SPECTRUM_END, Profile
from kdecore._utils.threads import blocks, thread_map
from kdecore._utils.validation import Array

MAX_NODES = 2**24
_ORDERS = (4, 6, 8, 12, 16)
_ORDERS_ON_A_LINE = (4, 8, 12, 16)
"""On a line, order 6 fills as many vector registers as order 8, and needs more nodes."""
_SPACINGS = 2.0 ** (-np.arange(56) / 8)
"""The spacings to choose from, coarsest first."""
_LEAST_PERIOD = 32.0
"""The shortest period of an FFT, in bandwidths. `aliasing_bounds` relies on it."""
_CACHED_NODES = 2**19
"""A lattice with more nodes than this overflows the processor's cache."""
_SORTED_TARGETS = 2**14
"""More targets than this are sorted before they are read from a lattice with three axes."""
_MOST_TASKS = 8
_LINES_PER_GROUP = 16
"""SciPy transforms several lines at once with SIMD, so they are given in whole groups."""
_FFT_BLOCK = 2**16
"""About so many numbers are transformed at a time, so that they stay in the cache."""

# Costs are in nanoseconds.
_NODE_COST = 12.0
_SORT_COST = 40.0
_CACHE_MISS_COST = 8.0
_SETUP_COST = 1e5
_TASK_COST = 2e6
"""The least work that is worth a task of its own."""


@dataclass(frozen=True, eq=False)
class Plan:
    """A lattice spacing and a spline order that reach `accuracy`, in a box with these `lengths`."""

    profile: Profile
    lengths: Array
    order: int
    spacing: float
    padding: float
    """The gap that keeps the FFT's periodic copies of the lattice from affecting it."""
    accuracy: float

    @cached_property
    def nodes(self) -> float:
        by_axis = self.lengths / self.spacing + self.order + 1
        return math.prod(by_axis.tolist())

    @cached_property
    def point_cost(self) -> float:
        """Nanoseconds to spread or to interpolate one point. The terms are as in `splines.py`."""
        dim = len(self.lengths)
        shares_cost = 0.08 * dim * self.order**2
        stencil_cost = 0.22 * self.order**dim
        if dim == 3:
            memory_cost = _SORT_COST
        elif self.nodes > _CACHED_NODES:
            memory_cost = _CACHE_MISS_COST * self.order
        else:
            memory_cost = 0.0
        return shares_cost + stencil_cost + memory_cost

    def cost(self, points: float) -> float:
        """Nanoseconds to smooth the lattice, and to move so many points onto it or off it."""
        periods = np.maximum(self.lengths + self.padding, _LEAST_PERIOD)
        covered_lengths = self.lengths + self.order * self.spacing
        # The lattice is transformed once along each axis, padded on that axis alone.
        passes = float(np.sum(periods / covered_lengths))
        return _SETUP_COST + _NODE_COST * self.nodes * passes + points * self.point_cost


def plans(profile: Profile, lengths: Array, accuracy: float) -> list[Plan]:
    """For each order, the coarsest accurate lattice on a box with these sides, if it fits."""
    dim = len(lengths)
    if profile.spectrum is None or dim > 3 or accuracy <= 0 or not np.isfinite(lengths).all():
        return []
    # The axes' errors compound: (1 + per_axis)^dim = 1 + accuracy. Aliasing may take three quarters
    # of `per_axis`, and the periodic copies on each side an eighth.
    per_axis = math.expm1(math.log1p(accuracy) / dim)
    padding = profile.cutoff_radius(per_axis / 8)
    found = []
    for order in _ORDERS_ON_A_LINE if dim == 1 else _ORDERS:
        accurate_spacings = _SPACINGS[aliasing_bounds(profile, order) <= 0.75 * per_axis]
        if len(accurate_spacings):
            spacing = float(accurate_spacings[0])
            found.append(Plan(profile, lengths, order, spacing, padding, accuracy))
    return [plan for plan in found if plan.nodes <= MAX_NODES]


def cheapest_plan(profile: Profile, lengths: Array, points: float, accuracy: float) -> Plan | None:
    """The best of `plans` for moving so many points onto or off the lattice."""
    found = plans(profile, lengths, accuracy)
    return min(found, key=lambda plan: plan.cost(points), default=None)


@lru_cache(maxsize=64)
def aliasing_bounds(profile: Profile, order: int) -> Array:
    """For each spacing, a bound on the error that aliasing causes along one axis.

    At the phase θ = spacing × ω, the aliases add up to at most a = 2.2 (θ / (2π - θ))^order. They
    arise twice, so the error is (1/π) ∫ p̂(ω) ((1 + a)² - 1) dω, which is taken as an upper sum.
    """
    assert profile.spectrum is not None
    step = 1 / 16
    omega = np.arange(0, SPECTRUM_END, step)
    # The spectrum falls and the aliases rise. So taking the aliases one harmonic later bounds
    # the sum over the harmonics of any period.
    later_omega = omega + step + 2 * math.pi / _LEAST_PERIOD
    theta = np.minimum(np.outer(_SPACINGS, later_omega), math.pi)
    aliases = 2.2 * (theta / (2 * math.pi - theta)) ** order
    errors = aliases * (2 + aliases)
    return errors @ profile.spectrum(omega) * step / (math.pi * profile.height)


@dataclass(frozen=True, eq=False)
class Spline:
    """A kernel sum as a tensor B-spline, whose first node is `margin_nodes` before `origin`."""

    plan: Plan
    coefficients: Array
    origin: Array
    nodes_per_unit: Array
    margin_nodes: int
    energy: float | None
    """Σ_j w_j f(s_j), for the sum f and its sources s_j. It is None if there is a margin."""

    def at(self, targets: Array) -> Array:
        """The sums at targets inside the lattice's box, and 0 at those beyond its nodes."""
        if self.coefficients.ndim < 3 or len(targets) <= _SORTED_TARGETS:
            return self._at(targets)
        shape = self.coefficients.shape
        order = splines.block_order(targets, self._first_node, self.nodes_per_unit, shape)
        sums = np.empty(len(targets))
        sums[order] = self._at(targets.take(order, axis=0))
        return sums

    def on_grid(self, axes: list[Array]) -> Array:
        """The sums on a tensor grid inside the box and its margin."""
        values, positions = self._around(axes)
        for axis_positions in reversed(positions):
            values = splines.resample(np.moveaxis(values, -1, 0), axis_positions, self.plan.order)
        return values

    def largest(self, axes: list[Array], least: float) -> float:
        """The largest absolute sum on a tensor grid, or `least` if that is larger."""
        coefficients, positions = self._around(axes)
        return splines.largest(coefficients, positions, self.plan.order, least)

    @cached_property
    def _first_node(self) -> Array:
        return self.origin - self.margin_nodes / self.nodes_per_unit

    def _at(self, targets: Array) -> Array:
        stencil = splines.stencil_of(self.plan.order, self.coefficients.ndim)
        lattice = splines.with_three_axes(self.coefficients)
        origin = self._first_node
        sums = np.empty(len(targets))

        def fill(task: slice) -> None:
            points = targets[task]
            splines.interpolate(points, origin, self.nodes_per_unit, stencil, lattice, sums[task])

        thread_map(fill, blocks(len(targets), int(_TASK_COST / self.plan.point_cost)))
        return sums

    def _around(self, axes: list[Array]) -> tuple[Array, list[Array]]:
        """The block of coefficients that a grid needs, and the grid's positions in that block."""
        slices = []
        positions = []
        for axis, origin, factor in zip(axes, self.origin, self.nodes_per_unit, strict=True):
            in_lattice = (axis - origin) * factor + self.margin_nodes
            first = int(in_lattice[0])
            slices.append(slice(first, int(in_lattice[-1]) + self.plan.order))
            positions.append(in_lattice - first)
        return self.coefficients[tuple(slices)], positions


class Lattice:
    """Weighted sources spread onto the nodes that cover a box, in the caller's coordinates."""

    def __init__(self, plan: Plan, sources: Array, weights: Array, box: Array, scale: Array):
        self.plan = plan
        self.origin = box[0].copy()
        self.nodes_per_unit = 1 / (plan.spacing * scale)
        last_cells = ((box[1] - box[0]) * self.nodes_per_unit).astype(int)
        # One node to spare, since the compiled loop may round the last position upward.
        shape = tuple((last_cells + plan.order + 1).tolist())
        spread = self._spread_by_slabs if len(shape) == 3 else self._spread_by_copies
        self.values = spread(sources, weights, shape)

    def smoothed(self, margin: float = 0.0) -> Spline:
        """The kernel sum as a spline, over the box and `margin` bandwidths around it."""
        margin_nodes = math.ceil(margin / self.plan.spacing)
        values = self.values
        for _ in range(values.ndim):
            values = self._convolve(values, -margin_nodes, values.shape[-1] + margin_nodes)
        # Interpolation is the transpose of spreading, so the energy is an inner product of nodes.
        energy = None if margin_nodes else float(np.sum(values * self.values))
        return Spline(self.plan, values, self.origin, self.nodes_per_unit, margin_nodes, energy)

    def on_grid(self, axes: list[Array]) -> Array:
        """The sums on a tensor grid, which may reach outside the box."""
        order = self.plan.order
        values = self.values
        for axis in reversed(range(values.ndim)):
            positions = (axes[axis] - self.origin[axis]) * self.nodes_per_unit[axis]
            start = math.floor(positions[0])
            stop = math.floor(positions[-1]) + order + 1
            values = self._convolve(values, start, stop)
            values = splines.resample(values, positions - start, order)
        return values

    def _spread_by_copies(self, sources: Array, weights: Array, shape: tuple[int, ...]) -> Array:
        """Each task spreads some of the rows on a lattice of its own, and these are added up."""

        def spread(task: slice) -> Array:
            points = sources[task]
            masses = compact_weights(weights, task)
            if len(shape) > 1:
                return self._spread(points, masses, shape, first_plane=0)
            return splines.spread_on_line(
                points, masses, self.origin[0], self.nodes_per_unit[0], self.plan.order, shape[0]
            )

        return reduce(np.add, thread_map(spread, self._tasks(len(sources), shape, node_cost=8)))

    def _spread_by_slabs(self, sources: Array, weights: Array, shape: tuple[int, ...]) -> Array:
        """Each task spreads the rows of one slab, since the whole lattice is too large to copy."""
        order = splines.block_order(sources, self.origin, self.nodes_per_unit, shape)

        def spread(task: slice) -> tuple[int, Array]:
            rows = order[task]
            points = sources.take(rows, axis=0)
            planes = (points[:, 0] - self.origin[0]) * self.nodes_per_unit[0]
            first_plane = max(int(planes.min()) - 1, 0)
            stop = min(int(planes.max()) + self.plan.order + 1, shape[0])
            slab_shape = (stop - first_plane, *shape[1:])
            slab = self._spread(points, compact_weights(weights, rows), slab_shape, first_plane)
            return first_plane, slab

        values = np.zeros(shape)
        for first_plane, slab in thread_map(spread, self._tasks(len(sources), shape, node_cost=2)):
            values[first_plane : first_plane + len(slab)] += slab
        return values

    def _tasks(self, n: int, shape: tuple[int, ...], node_cost: float) -> list[slice]:
        """Split the rows into 1, 2, 4 or 8 slices, each with enough work to repay a task."""
        overhead = _TASK_COST + node_cost * math.prod(shape)
        affordable_tasks = np.clip(n * self.plan.point_cost / overhead, 1, _MOST_TASKS)
        task_count = 2 ** int(np.log2(affordable_tasks))
        return blocks(n, math.ceil(n / task_count))

    def _spread(
        self, points: Array, weights: Array, shape: tuple[int, ...], first_plane: int
    ) -> Array:
        values = np.zeros(shape)
        stencil = splines.stencil_of(self.plan.order, len(shape))
        out = splines.with_three_axes(values)
        splines.spread(points, weights, self.origin, self.nodes_per_unit, stencil, out, first_plane)
        return values

    def _convolve(self, values: Array, start: int, stop: int) -> Array:
        """Nodes start..stop of the convolution with the kernel, corrected for splines.

        It is taken along the last axis, which becomes the first.
        """
        from scipy import fft

        plan = self.plan
        count = values.shape[-1]
        farthest_pair = max(stop, count - start, count)
        padded = farthest_pair + plan.padding / plan.spacing
        least_period = max(padded, _LEAST_PERIOD / plan.spacing, stop - start)
        period = fft.next_fast_len(math.ceil(least_period), real=True)
        multipliers = self._multipliers(period, start)
        lines = values.reshape(-1, count)
        result = np.zeros((stop - start, len(lines)))

        def convolve(block: slice) -> None:
            if lines[block].any():
                spectrum = fft.rfft(lines[block], period)
                spectrum *= multipliers
                convolved = fft.irfft(spectrum, period, overwrite_x=True)
                result[:, block] = convolved[:, : stop - start].T

        group_count = 1 + _FFT_BLOCK // (_LINES_PER_GROUP * period)
        thread_map(convolve, blocks(len(lines), _LINES_PER_GROUP * group_count))
        return result.reshape(-1, *values.shape[:-1])

    def _multipliers(self, period: int, start: int) -> Any:
        """The kernel's spectrum divided by the splines' damping, with a shift of `start` nodes."""
        plan = self.plan
        assert plan.profile.spectrum is not None
        # A fine lattice has many harmonics beyond the end of the spectrum, which stay zero.
        multipliers = np.zeros(period // 2 + 1, complex)
        in_spectrum = math.ceil(SPECTRUM_END * period * plan.spacing / (2 * math.pi))
        harmonics = np.arange(min(in_spectrum, len(multipliers)))
        cycles_per_node = harmonics / period
        gains = plan.profile.spectrum(2 * math.pi * cycles_per_node / plan.spacing)
        damping = np.sinc(cycles_per_node) ** (2 * plan.order)
        gains /= plan.profile.height * plan.spacing * damping
        phases = 2 * math.pi / period * (harmonics * start % period)
        multipliers[harmonics] = gains * np.exp(1j * phases)
        return multipliers
