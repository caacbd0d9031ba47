"""Kernel sums in d ≤ 3 by B-spline spreading and FFTs, to a proved accuracy.

Spreading a source and interpolating at a target each return exp(iωu) times sinc^order, with an
aliasing error that is known in closed form; docs/certificate.md derives the bound used here.
Lengths are in bandwidths, and an accuracy is relative to Σ|w|.

B-splines stand in for a general non-uniform FFT because their error has that closed form. The order
and the spacing are the cheapest pair that meets the accuracy.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce

import numpy as np

from kdecore._summation import splines
from kdecore._summation.profiles import SPECTRUM_END, Profile
from kdecore._utils.threads import blocks, thread_map
from kdecore._utils.validation import Array, Indices

MAX_NODES = 2**24
_ORDERS = (4, 6, 8, 12, 16)
_SPACINGS = 2.0 ** (-np.arange(56) / 8)
_LEAST_PERIOD = 32.0
_NODE_COST = 12.0
_SORT_COST, _MISS_COST = 40.0, 8.0
_CACHED_NODES = 2**19
_SETUP_COST = 1e5
_SORTED_TARGETS = 2**14


@dataclass(frozen=True, eq=False)
class Plan:
    """A lattice spacing and a spline order that reach `accuracy`, in a box with these `lengths`."""

    profile: Profile
    lengths: Array
    order: int
    spacing: float
    padding: float
    accuracy: float

    @cached_property
    def nodes(self) -> float:
        return math.prod((self.lengths / self.spacing + self.order + 1).tolist())

    @cached_property
    def point_cost(self) -> float:
        """Nanoseconds to spread or to interpolate one point."""
        d, order = len(self.lengths), self.order
        memory = _SORT_COST if d == 3 else _MISS_COST * order * (self.nodes > _CACHED_NODES)
        return 0.08 * d * order**2 + 0.22 * order**d + memory

    def cost(self, points: float) -> float:
        """Nanoseconds to smooth the lattice, and to move so many points onto it or off it."""
        padded = np.maximum(self.lengths + self.padding, _LEAST_PERIOD)
        stretch = float(np.sum(padded / (self.lengths + self.order * self.spacing)))
        return _SETUP_COST + _NODE_COST * self.nodes * stretch + points * self.point_cost


def plans(profile: Profile, lengths: Array, accuracy: float) -> list[Plan]:
    """For each order, the coarsest accurate lattice on a box with these sides, if it fits."""
    d = len(lengths)
    if profile.spectrum is None or d > 3 or accuracy <= 0 or not np.isfinite(lengths).all():
        return []
    per_axis = math.expm1(math.log1p(accuracy) / d)
    padding = profile.cutoff_radius(per_axis / 8)
    accurate = [
        Plan(profile, lengths, order, float(_SPACINGS[np.argmax(fine)]), padding, accuracy)
        for order in _ORDERS
        if (fine := aliasing_bounds(profile, order) <= 0.75 * per_axis).any()
    ]
    return [plan for plan in accurate if plan.nodes <= MAX_NODES]


def cheapest_plan(profile: Profile, lengths: Array, points: float, accuracy: float) -> Plan | None:
    """The best of `plans` for moving so many points onto or off the lattice."""
    found = plans(profile, lengths, accuracy)
    return min(found, key=lambda plan: plan.cost(points), default=None)


@lru_cache(maxsize=64)
def aliasing_bounds(profile: Profile, order: int) -> Array:
    """For each spacing, (1/π) ∫ p̂(ω) ((1 + a)² - 1) dω as an upper sum.

    Here a = 2.2 (θ / (2π - θ))^order bounds the aliases at θ = spacing × ω. As p̂ falls and a
    rises, taking a one frequency step later bounds the sum over any period's frequencies.
    """
    assert profile.spectrum is not None
    step = 1 / 16
    omega = np.arange(0, SPECTRUM_END, step)
    theta = np.minimum(np.outer(_SPACINGS, omega + step + 2 * math.pi / _LEAST_PERIOD), math.pi)
    a = 2.2 * (theta / (2 * math.pi - theta)) ** order
    return (a * (2 + a)) @ profile.spectrum(omega) * step / (math.pi * profile.height)


@dataclass(frozen=True, eq=False)
class Spline:
    """A kernel sum as a tensor B-spline, whose first node is `extra` nodes before `origin`."""

    plan: Plan
    coefficients: Array
    origin: Array
    inverse: Array
    extra: int
    energy: float | None
    """Σ_j w_j × the sum at s_j, if `extra` is 0. Interpolation is the transpose of spreading."""

    def at(self, targets: Array) -> Array:
        """The sums at targets inside the lattice's box, and 0 at those beyond its nodes."""
        frame = self.origin - self.extra / self.inverse, self.inverse
        loop = *frame, *splines.loop_arguments(self.plan.order, self.coefficients)
        sums, order = np.empty(len(targets)), None
        if self.coefficients.ndim == 3 and len(targets) > _SORTED_TARGETS:
            order = splines.block_order(targets, *frame, self.coefficients.shape)
            targets = targets.take(order, axis=0)
        thread_map(
            lambda block: splines.interpolate(targets[block], sums[block], *loop),
            blocks(len(targets), int(2e6 / self.plan.point_cost)),
        )
        if order is not None:
            sums[order] = sums.copy()
        return sums

    def on_grid(self, axes: list[Array]) -> Array:
        """The sums on a tensor grid inside the box and its margin."""
        values, positions = self._around(axes)
        for x in reversed(positions):
            values = splines.resample(np.moveaxis(values, -1, 0), x, self.plan.order)
        return values

    def largest(self, axes: list[Array], least: float) -> float:
        """The largest of `least` and |`on_grid(axes)`|, found without most of the nodes."""
        return splines.largest(*self._around(axes), self.plan.order, least)

    def _around(self, axes: list[Array]) -> tuple[Array, list[Array]]:
        """The coefficients that a grid needs, and its positions among them."""
        steps = zip(axes, self.origin, self.inverse, strict=True)
        positions = [(axis - origin) * inverse + self.extra for axis, origin, inverse in steps]
        part = tuple(slice(int(x[0]), int(x[-1]) + self.plan.order) for x in positions)
        return self.coefficients[part], [x - int(x[0]) for x in positions]


class Lattice:
    """Weighted sources spread onto the nodes that cover a box, in the caller's coordinates."""

    def __init__(self, plan: Plan, sources: Array, weights: Array, box: Array, scale: Array):
        self.plan, self.origin, self.inverse = plan, box[0].copy(), 1 / (plan.spacing * scale)
        # One node to spare, since the compiled loop may round the last position upward.
        shape = tuple((((box[1] - box[0]) * self.inverse).astype(int) + plan.order + 1).tolist())
        spread = self._by_slabs if len(shape) == 3 else self._by_copies
        self.values = spread(sources, weights, shape)

    def smoothed(self, margin: float = 0.0) -> Spline:
        """The kernel sum as a spline, over the box and `margin` bandwidths around it."""
        values, extra = self.values, math.ceil(margin / self.plan.spacing)
        for _ in range(values.ndim):
            values = self._convolve(values, -extra, values.shape[-1] + extra)
        energy = None if extra else float(np.sum(values * self.values))
        return Spline(self.plan, values, self.origin, self.inverse, extra, energy)

    def on_grid(self, axes: list[Array]) -> Array:
        """The sums on a tensor grid, which may reach outside the box."""
        values, order = self.values, self.plan.order
        for axis in reversed(range(values.ndim)):
            x = (axes[axis] - self.origin[axis]) * self.inverse[axis]
            start = math.floor(x[0])
            values = self._convolve(values, start, math.floor(x[-1]) + order + 1)
            values = splines.resample(values, x - start, order)
        return values

    def _by_copies(self, sources: Array, weights: Array, shape: tuple[int, ...]) -> Array:
        """Each task spreads some of the rows on a lattice of its own."""

        def spread(block: slice) -> Array:
            points, masses = sources[block], _taken(weights, block)
            if len(shape) == 1:
                line = self.origin[0], self.inverse[0], self.plan.order, shape[0]
                return splines.spread_on_line(points, masses, *line)
            return self._spread(points, masses, shape, 0)

        return reduce(np.add, thread_map(spread, self._tasks(len(sources), shape, 8)))

    def _by_slabs(self, sources: Array, weights: Array, shape: tuple[int, ...]) -> Array:
        """The lattice is too large to copy or to stay in the cache, so the rows are sorted."""
        order = splines.block_order(sources, self.origin, self.inverse, shape)

        def spread(block: slice) -> tuple[int, Array]:
            points = sources.take(order[block], axis=0)
            x = (points[:, 0] - self.origin[0]) * self.inverse[0]
            low, high = max(int(x.min()) - 1, 0), min(int(x.max()) + self.plan.order + 1, shape[0])
            slab = (high - low, *shape[1:])
            return low, self._spread(points, _taken(weights, order[block]), slab, low)

        values = np.zeros(shape)
        for low, slab in thread_map(spread, self._tasks(len(sources), shape, 2)):
            values[low : low + len(slab)] += slab
        return values

    def _tasks(self, n: int, shape: tuple[int, ...], node_cost: float) -> list[slice]:
        work = n * self.plan.point_cost / (1e6 + node_cost * math.prod(shape))
        return blocks(n, math.ceil(n / 2 ** int(np.log2(np.clip(work, 1, 8)))))

    def _spread(self, points: Array, weights: Array, shape: tuple[int, ...], lowest: int) -> Array:
        values = np.zeros(shape)
        loop = splines.loop_arguments(self.plan.order, values)
        splines.spread(points, weights, self.origin, self.inverse, *loop, lowest)
        return values

    def _convolve(self, values: Array, start: int, stop: int) -> Array:
        """Nodes start..stop of the convolution with the kernel, corrected for splines.

        It is taken along the last axis, which becomes the first.
        """
        from scipy import fft

        plan, count = self.plan, values.shape[-1]
        assert plan.profile.spectrum is not None
        farthest = max(stop, count - start, count)
        least = max(farthest + plan.padding / plan.spacing, _LEAST_PERIOD / plan.spacing)
        period = fft.next_fast_len(max(math.ceil(least), stop - start), real=True)
        harmonics = np.arange(period // 2 + 1)
        cycles = harmonics / period
        gain = plan.profile.spectrum(2 * math.pi * cycles / plan.spacing)
        gain /= plan.profile.height * plan.spacing * np.sinc(cycles) ** (2 * plan.order)
        shifted = gain * np.exp(2j * math.pi / period * (harmonics * start % period))
        lines = values.reshape(-1, count)
        result = np.zeros((stop - start, len(lines)))

        def convolve(block: slice) -> None:
            if lines[block].any():
                spectrum = fft.rfft(lines[block], period)
                spectrum *= shifted
                result[:, block] = fft.irfft(spectrum, period, overwrite_x=True).T[: stop - start]

        thread_map(convolve, blocks(len(lines), 16 * (1 + 2**12 // period)))
        return result.reshape(-1, *values.shape[:-1])


def _taken(weights: Array, rows: Indices | slice) -> Array:
    """The weights of some rows, or just one if they are broadcast from it."""
    return np.array(weights[:1]) if weights.strides == (0,) else weights[rows]
