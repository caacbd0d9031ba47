"""The base class of the library's spaces of numbers and of arrays."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from kdecore._utils.validation import Array, as_count, as_floats
from kdecore.testing.spaces.base import Space, as_printed_balls


def as_shape(shape: Any) -> tuple[int, ...]:
    lengths = shape if isinstance(shape, tuple | list) else (shape,)
    return tuple(as_count(length, "each length in shape") for length in lengths)


class ArraySpace(Space):
    """A space whose points are numbers or arrays. `prove` accepts such a space."""

    shape: Any

    @property
    def size(self) -> int:  # type: ignore[override]
        """The number of coordinates."""
        return math.prod(self.shape)

    def point(self, coordinates: Any) -> Any:
        row = as_floats(coordinates, "coordinates").reshape(1, self.size)
        [point] = self._decode(row).reshape(1, *self.shape)
        return point

    @property
    def _shape(self) -> tuple[int, ...]:
        return self.shape

    def _argument(self, point: Any) -> Any:
        return point

    def _on_balls(self, point: Any, lifter: Any) -> Any:
        return as_printed_balls(point)

    @abstractmethod
    def _as_unknown(self, name: str, tracer: Any) -> Any:
        """Return a point of symbolic variables, and tell the prover's tracer their constraints.

        A call such as `tracer.assume(value, ">")` compares the value with zero.
        """


def special_scales(rng: np.random.Generator, count: Any) -> Array:
    """Draw positive numbers: half from 10^-0.5 to 10^0.5, and half from 1e-6 to 1e6."""
    steps_per_decade = 16
    most_steps = rng.choice([steps_per_decade // 2, 6 * steps_per_decade], count)
    steps = rng.integers(-most_steps, most_steps + 1)
    return 10.0 ** (steps / steps_per_decade)


def special_fractions(rng: np.random.Generator, count: Any) -> Array:
    """Draw numbers from 0 to 1. Clipping puts one in seven at each end."""
    return rng.uniform(-0.2, 1.2, count).clip(0, 1)
