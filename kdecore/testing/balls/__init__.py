"""Ball arithmetic that an ordinary NumPy function can run on. This needs python-flint.

A ball is a midpoint and a radius, and every operation returns a ball that holds the exact result.
Whatever would lose that guarantee raises an error: conversion to a float, and a comparison that
the radii leave open.
"""

from kdecore.testing.balls.numbers import Ball, as_balls

__all__ = ["Ball", "as_balls"]
