"""Kernel sums taken one axis at a time, for a box so narrow that images abound."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kdecore._summation.grid import GridSum
from kdecore._summation.profiles import SPECTRUM_END, Profile
from kdecore._summation.walls import images
from kdecore._utils import boxes
from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array

_BLOCK_NUMBERS = 2**21
_WIDEST_SERIES = 400.0
"""In bandwidths. A wider axis would need too many cosines."""
_NEGLIGIBLE_SPECTRUM = 1e-18
_MOST_TERMS = 2**22
_PAIR_COST = 100
"""How many multiplications of a matrix product cost as much as one pair with its images."""


class CosineSeries(NamedTuple):
    """A source at c and all its images give Σ gains × cosines(x) × cosines(c) at x."""

    frequencies: Array
    phases: Array
    gains: Array

    def cosines(self, x: Array) -> Array:
        """One row for each x, which is in bandwidths from the lower wall."""
        return np.cos(np.outer(x, self.frequencies) - self.phases)


def cosine_series(profile: Profile, width: float, wrapped: bool) -> CosineSeries | None:
    """The series for an axis of this width in bandwidths, or None if it would be long."""
    if profile.spectrum is None or width > _WIDEST_SERIES:
        return None
    period = width if wrapped else 2 * width
    frequencies = np.arange(0, SPECTRUM_END, 2 * math.pi / period)
    spectrum = profile.spectrum(frequencies)
    kept = spectrum > _NEGLIGIBLE_SPECTRUM
    frequencies = frequencies[kept]
    # Each frequency but zero stands for its negative too.
    multiplicities = np.where(frequencies > 0, 2, 1)
    gains = multiplicities * spectrum[kept] / (width * profile.height)
    phases = np.zeros(len(frequencies))
    if not wrapped:
        return CosineSeries(frequencies, phases, gains)
    # A periodic axis needs the sines too.
    return CosineSeries(
        frequencies=np.append(frequencies, frequencies[1:]),
        phases=np.append(phases, phases[1:] + math.pi / 2),
        gains=np.append(gains, gains[1:]),
    )


@dataclass(eq=False)
class CosineSeriesSum(GridSum):
    """A `GridSum` over the sources and all their images in `walls`, in bandwidth units.

    It is exact. A narrow axis is a short cosine series, and a wide one has few images.
    """

    walls: Array
    wrapped: tuple[bool, ...]

    has_unlisted_images = True

    @cached_property
    def box(self) -> Array:
        # Inside the walls, no mirror image is nearer than its source. A periodic image may be.
        return np.where(self.wrapped, self.walls, boxes.bounding_box(self.sources))

    def within(self, box: Array) -> GridSum | None:
        return super().within(np.where(self.wrapped, self.walls, box))

    @cached_property
    def mass(self) -> float:
        """Σ|w| × `image_gain`, so that a bound on the terms left out covers their images too."""
        gain = images.image_gain(self.profile, self.walls[1] - self.walls[0])
        return gain * float(np.abs(self.weights).sum())

    def prepare(self, spacing: Array, cutoff: float, accuracy: float) -> None:
        """Do nothing, since a lattice would leave out the images."""

    def on(self, axes: list[Array], cutoff: float, accuracy: float) -> Array:
        bases = self._bases(axes)
        values = self._coefficients(bases)
        for axis, basis in enumerate(bases):
            if basis.series is not None:
                values = np.tensordot(basis.cosines(basis.nodes), values, (1, axis))
                values = np.moveaxis(values, 0, axis)
        return values

    def at(self, targets: Array) -> Array | None:
        """The sums at scattered targets, if every axis is a series and that beats pair sums."""
        m = len(targets)
        n = len(self.sources)
        bases = self._bases(list(targets.T))
        terms = math.prod(basis.size for basis in bases)
        if any(basis.series is None for basis in bases) or terms > _MOST_TERMS:
            return None
        if terms * (m + n) > _PAIR_COST * m * n:
            return None
        *leading, last = bases
        coefficients = self._coefficients(bases).reshape(-1, last.size)
        sums = np.empty(m)
        for block in blocks(m, 1 + _BLOCK_NUMBERS // sum(coefficients.shape)):
            products = np.ones((block.stop - block.start, 1))
            for basis in leading:
                products = _rowwise_outer(products, basis.cosines(basis.nodes[block]))
            last_cosines = last.cosines(last.nodes[block])
            sums[block] = np.einsum("ij,ij->i", products @ coefficients, last_cosines)
        return sums

    def _bases(self, axes: list[Array]) -> "list[_Basis]":
        lows, highs = self.walls
        return [
            _Basis(self.profile, nodes, low, high, wrapped)
            for nodes, low, high, wrapped in zip(axes, lows, highs, self.wrapped, strict=True)
        ]

    def _coefficients(self, bases: "list[_Basis]") -> Array:
        """The sum's coefficients in the tensor product of the bases."""
        *leading, last = bases
        shape = [basis.size for basis in bases]
        coefficients = np.zeros((math.prod(shape[:-1]), last.size))
        for block in blocks(len(self.sources), 1 + _BLOCK_NUMBERS // sum(coefficients.shape)):
            sources = self.sources[block]
            products = self.weights[block, None]
            for axis, basis in enumerate(leading):
                products = _rowwise_outer(products, basis.coefficients(sources[:, axis]))
            coefficients += products.T @ last.coefficients(sources[:, -1])
        return coefficients.reshape(shape)


class _Basis:
    """How functions on one axis are held: by cosines if it is narrow, and else at its nodes."""

    def __init__(
        self, profile: Profile, nodes: Array, low: float, high: float, wrapped: bool
    ) -> None:
        self.profile = profile
        self.nodes = nodes
        self.low = low
        self.high = high
        self.wrapped = wrapped
        self.series = cosine_series(profile, high - low, wrapped)
        self.size = len(nodes) if self.series is None else len(self.series.gains)

    def coefficients(self, centres: Array) -> Array:
        """For each centre, a row with the coefficients of its kernel and all its images."""
        if self.series is not None:
            return self.series.gains * self.cosines(centres)
        values = self.profile(centres[:, None] - self.nodes)
        for mirror in images.mirrors(self.low, self.high, self.profile.radius, self.wrapped):
            values += self.profile(mirror(centres)[:, None] - self.nodes)
        return values

    def cosines(self, x: Array) -> Array:
        assert self.series is not None
        return self.series.cosines(x - self.low)


def _rowwise_outer(a: Array, b: Array) -> Array:
    """Row i is the flattened outer product of the rows i of a and b."""
    return (a[:, :, None] * b[:, None, :]).reshape(len(a), -1)
