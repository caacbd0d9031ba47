"""Kernel sums taken one axis at a time, for a box so narrow that images abound."""

import math
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from kdecore._summation.grid import GridSum
from kdecore._summation.profiles import SPECTRUM_END, Profile
from kdecore._summation.walls import images
from kdecore._utils import boxes
from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array

_BLOCK_NUMBERS = 2**21
_WIDEST_SERIES = 400.0
_MOST_TERMS = 2**22
_PAIR_COST = 100  # in terms of a matrix product


def cosine_series(
    profile: Profile, width: float, wrapped: bool
) -> tuple[Array, Array, Array] | None:
    """ω, φ and g such that the images of c sum to Σ g cos(ωx - φ) cos(ωc - φ), if that is short."""
    if profile.spectrum is None or width > _WIDEST_SERIES:
        return None
    omega = np.arange(0, SPECTRUM_END, (1 + wrapped) * math.pi / width)
    spectrum = profile.spectrum(omega)
    omega, spectrum = omega[spectrum > 1e-18], spectrum[spectrum > 1e-18]
    gains = np.where(omega > 0, 2, 1) * spectrum / (width * profile.height)
    if not wrapped:
        return omega, np.zeros(len(omega)), gains
    phases = np.repeat([0, math.pi / 2], [len(omega), len(omega) - 1])  # cosines, then sines
    return np.append(omega, omega[1:]), phases, np.append(gains, gains[1:])


@dataclass(eq=False)
class CosineSeriesSum(GridSum):
    """A `GridSum` over the sources and all their images in `walls`, in bandwidth units.

    It is exact. A narrow axis is a short cosine series, and a wide one has few images. No mirror
    image is nearer to a place inside the walls than its source is, but on a wrapped axis a source
    may be near any place.
    """

    walls: Array
    wrapped: tuple[bool, ...]

    @cached_property
    def box(self) -> Array:
        return np.where(self.wrapped, self.walls, boxes.bounding_box(self.sources))

    def within(self, box: Array) -> GridSum | None:
        return super().within(np.where(self.wrapped, self.walls, box))

    @cached_property
    def mass(self) -> float:
        """Σ|w|, scaled so that sources beyond the cutoff count with all their images."""
        gain = images.image_gain(self.profile, self.walls[1] - self.walls[0])
        return gain * float(np.abs(self.weights).sum())

    def prepare(self, spacing: Array, cutoff: float, accuracy: float) -> None:
        """A lattice would leave out the images."""

    def on(self, axes: list[Array], cutoff: float, accuracy: float) -> Array:
        lines = self._axes(axes)
        values = self._coefficients(lines)
        for axis, line in enumerate(lines):
            if line.series is not None:
                values = np.tensordot(line.cosines(line.nodes), values, (1, axis))
                values = np.moveaxis(values, 0, axis)
        return values

    def at(self, targets: Array) -> Array | None:
        """The sums at scattered targets, if every axis is a series and that beats pair sums."""
        lines, (m, n) = self._axes(list(targets.T)), (len(targets), len(self.sources))
        terms = math.prod(line.terms for line in lines)
        if any(line.series is None for line in lines) or terms > _MOST_TERMS:
            return None
        if terms * (m + n) > _PAIR_COST * m * n:
            return None
        values, sums = self._coefficients(lines).reshape(-1, lines[-1].terms), np.empty(m)
        for block in blocks(m, 1 + _BLOCK_NUMBERS // sum(values.shape)):
            *first, last = (line.cosines(line.nodes[block]) for line in lines)
            products = reduce(_rowwise_outer, first, np.ones((len(last), 1)))
            sums[block] = np.einsum("ij,ij->i", products @ values, last)
        return sums

    def _axes(self, axes: list[Array]) -> "list[_Axis]":
        return [
            _Axis(self.profile, *parts)
            for parts in zip(axes, *self.walls, self.wrapped, strict=True)
        ]

    def _coefficients(self, lines: "list[_Axis]") -> Array:
        shape = [line.terms for line in lines]
        values = np.zeros((math.prod(shape[:-1]), shape[-1]))
        for block in blocks(len(self.sources), 1 + _BLOCK_NUMBERS // sum(values.shape)):
            columns = zip(lines, self.sources[block].T, strict=True)
            *first, last = (line.factors(centres) for line, centres in columns)
            values += reduce(_rowwise_outer, first, self.weights[block, None]).T @ last
        return values.reshape(shape)


class _Axis:
    """One axis, whose terms are cosines if it is narrow, and else the nodes themselves."""

    def __init__(
        self, profile: Profile, nodes: Array, low: float, high: float, wrapped: bool
    ) -> None:
        self.profile, self.nodes, self.low, self.high = profile, nodes, low, high
        self.series, self.wrapped = cosine_series(profile, high - low, wrapped), wrapped
        self.terms = len(nodes if self.series is None else self.series[0])

    def factors(self, centres: Array) -> Array:
        if self.series is not None:
            return self.series[2] * self.cosines(centres)
        maps = images.mirrors(self.low, self.high, self.profile.radius, self.wrapped)
        copies = [centres, *(shift + sign * (centres - wall) for shift, sign, wall in maps)]
        return reduce(np.add, (self.profile(image[:, None] - self.nodes) for image in copies))

    def cosines(self, x: Array) -> Array:
        assert self.series is not None
        return np.cos(np.outer(x - self.low, self.series[0]) - self.series[1])


def _rowwise_outer(a: Array, b: Array) -> Array:
    return (a[:, :, None] * b[:, None, :]).reshape(len(a), -1)
