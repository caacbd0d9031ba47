"""The number types of ball arithmetic. Import them from here, so that they work with NumPy."""

from kdecore.testing.balls.arithmetic import ARITHMETIC, OPPOSITES, Arithmetic, Inexact, Tie
from kdecore.testing.balls.arrays import (
    BallArray,
    as_balls,
    as_index,
    broadcast_over,
    entrywise,
    linear_algebra,
    wrapped,
)
from kdecore.testing.balls.scalars import IN_NUMPY, Ball, Truth, Whole, ball, named

__all__ = [
    "ARITHMETIC",
    "IN_NUMPY",
    "OPPOSITES",
    "Arithmetic",
    "Ball",
    "BallArray",
    "Inexact",
    "Tie",
    "Truth",
    "Whole",
    "as_balls",
    "as_index",
    "ball",
    "broadcast_over",
    "entrywise",
    "linear_algebra",
    "named",
    "wrapped",
]
