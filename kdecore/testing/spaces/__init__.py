"""The sets over which an argument of a claim ranges."""

from kdecore._splines.function import Function
from kdecore.testing.spaces.arrays import ArraySpace, as_shape
from kdecore.testing.spaces.base import EDGE, Space
from kdecore.testing.spaces.constrained import PositiveDefinite, Simplex
from kdecore.testing.spaces.functions import Functions, with_spaces
from kdecore.testing.spaces.numbers import Integers, Interval, Positive, Reals

__all__ = [
    "EDGE",
    "ArraySpace",
    "Function",
    "Functions",
    "Integers",
    "Interval",
    "Positive",
    "PositiveDefinite",
    "Reals",
    "Simplex",
    "Space",
    "as_shape",
    "with_spaces",
]
