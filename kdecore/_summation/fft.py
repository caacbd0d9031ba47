"""Kernel sums in d ≤ 3 by B-spline spreading and FFTs, to a proved accuracy.

Spreading a source and interpolating at a target each return exp(iωu) times sinc^order, with an
aliasing error that is known in closed form; docs/certificate.md derives the bound used here.
Lengths are in bandwidths, and an accuracy is relative to Σ|w|.
"""

import math
from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np

from kdecore._summation import splines
from kdecore._summation.profiles import SPECTRUM_END, Profile
from kdecore._utils.threads import blocks, thread_map
from kdecore._utils.validation import Array

MAX_NODES = 2**24
_ORDERS = (4, 6, 8, 12, 16)
_SPACINGS = 2.0 ** (-np.arange(56) / 8)
_LEAST_PERIOD = 32.0
_NODE_COST = 12.0
_SETUP_COST = 1e5


@dataclass(frozen=True)
class Plan:
    """A lattice spacing and a spline order that reach `accuracy`."""

    profile: Profile
    order: int
    spacing: float
    padding: float
    accuracy: float

    def nodes(self, lengths: Array) -> float:
        return math.prod((lengths / self.spacing + self.order + 1).tolist())

    def point_cost(self, d: int) -> float:
        """Nanoseconds to spread or to interpolate one point."""
        return 0.1 * d * self.order**2 + 0.4 * self.order**d

    def lattice_cost(self, lengths: Array) -> float:
        """Nanoseconds to smooth a lattice with these sides."""
        padded = np.maximum(lengths + self.padding, _LEAST_PERIOD)
        stretch = float(np.sum(padded / (lengths + self.order * self.spacing)))
        return _SETUP_COST + _NODE_COST * self.nodes(lengths) * stretch


def cheapest_plan(profile: Profile, lengths: Array, points: float, accuracy: float) -> Plan | None:
    """The best plan for moving `points` through a box with these sides, if any lattice fits."""
    d = len(lengths)
    if profile.spectrum is None or d > 3 or accuracy <= 0 or not np.isfinite(lengths).all():
        return None
    per_axis = math.expm1(math.log1p(accuracy) / d)
    padding = profile.cutoff_radius(per_axis / 8)
    plans = [
        Plan(profile, order, float(_SPACINGS[np.argmax(fine)]), padding, accuracy)
        for order in _ORDERS
        if (fine := aliasing_bounds(profile, order) <= 0.75 * per_axis).any()
    ]
    return min(
        (plan for plan in plans if plan.nodes(lengths) <= MAX_NODES),
        key=lambda plan: points * plan.point_cost(d) + plan.lattice_cost(lengths),
        default=None,
    )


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


class Lattice:
    """Weighted sources spread onto the nodes that cover a box, in the caller's coordinates."""

    def __init__(self, plan: Plan, sources: Array, weights: Array, box: Array, scale: Array):
        self.plan, self.origin, self.inverse = plan, box[0].copy(), 1 / (plan.spacing * scale)
        # One node to spare, since the compiled loop may round the last position upward.
        shape = tuple(((box[1] - box[0]) * self.inverse).astype(int) + plan.order + 1)
        equal = weights.strides == (0,)

        def spread(block: slice) -> Array:
            masses = np.array(weights[:1]) if equal else weights[block]
            if len(shape) == 1:
                line = self.origin[0], self.inverse[0], plan.order, shape[0]
                return splines.spread_on_line(sources[block], masses, *line)
            values = np.zeros(shape)
            splines.spread(sources[block], masses, *self._loop_arguments(values))
            return values

        work = len(sources) * plan.point_cost(len(shape)) / (1e6 + 8 * math.prod(shape))
        parts = 2 ** int(np.log2(np.clip(work, 1, 8)))
        partial = thread_map(spread, blocks(len(sources), math.ceil(len(sources) / parts)))
        self.values = reduce(np.add, partial)

    def smooth(self) -> None:
        """Turn the spread weights into the spline coefficients of the kernel sum, for `at`."""
        for count in reversed(self.values.shape):
            lines = self._convolve(self.values.reshape(-1, count), 0, count)
            self.values = np.ascontiguousarray(lines.T).reshape(count, *self.values.shape[:-1])

    def at(self, targets: Array) -> Array:
        """The sums at targets inside the box, after `smooth`."""
        sums, arguments = np.empty(len(targets)), self._loop_arguments(self.values)
        rows = int(1e6 / self.plan.point_cost(self.values.ndim))
        thread_map(
            lambda block: splines.interpolate(targets[block], sums[block], *arguments),
            blocks(len(targets), rows),
        )
        return sums

    def on_grid(self, axes: list[Array]) -> Array:
        """The sums on a tensor grid, which may reach outside the box, without `smooth`."""
        values, order = self.values, self.plan.order
        for axis in reversed(range(values.ndim)):
            x = (axes[axis] - self.origin[axis]) * self.inverse[axis]
            start = math.floor(x[0])
            lines = values.reshape(-1, values.shape[-1])
            lines = self._convolve(lines, start, math.floor(x[-1]) + order + 1)
            values = splines.resample(lines, x - start, order).reshape(-1, *values.shape[:-1])
        return values

    def _convolve(self, lines: Array, start: int, stop: int) -> Array:
        """Nodes start..stop of each line's convolution with the kernel, corrected for splines."""
        from scipy import fft

        plan, count = self.plan, lines.shape[1]
        assert plan.profile.spectrum is not None
        farthest = max(stop, count - start, count)
        least = max(farthest + plan.padding / plan.spacing, _LEAST_PERIOD / plan.spacing)
        period = fft.next_fast_len(math.ceil(least), real=True)
        cycles = np.arange(period // 2 + 1) / period
        gain = plan.profile.spectrum(2 * math.pi * cycles / plan.spacing)
        gain /= plan.profile.height * plan.spacing * np.sinc(cycles) ** (2 * plan.order)
        wanted = slice(0, stop) if start == 0 else np.arange(start, stop) % period
        result = np.empty((len(lines), stop - start))

        def convolve(block: slice) -> None:
            spectrum = fft.rfft(lines[block], period)
            spectrum *= gain
            result[block] = fft.irfft(spectrum, period, overwrite_x=True)[:, wanted]

        thread_map(convolve, blocks(len(lines), 16 * (1 + 2**12 // period)))
        return result

    def _loop_arguments(self, values: Array) -> tuple:
        order, d = self.plan.order, values.ndim
        lattice = values.reshape((1,) * (3 - d) + values.shape)
        pieces = splines.spline_pieces(order)
        return self.origin, self.inverse, pieces, *splines.stencils(order, d), lattice
