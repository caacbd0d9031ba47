"""Rules for integrating over [0, 1] in floating point."""

from functools import cache
from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array

_TANH_SINH_REACH = 3
"""The rule's variable stops at ±3, where the nodes are within about 1e-14 of the ends."""


class Rule(NamedTuple):
    nodes: Array
    weights: Array


@cache
def gauss(count: int) -> Rule:
    """Return the Gauss–Legendre rule with this many nodes."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return Rule((nodes + 1) / 2, weights / 2)


@cache
def tanh_sinh(step: float) -> Rule:
    """Return Takahasi and Mori's rule, which copes with a fractional power at an end."""
    u = np.arange(-_TANH_SINH_REACH, _TANH_SINH_REACH + step / 2, step)
    v = np.pi / 2 * np.sinh(u)
    nodes = 1 / (1 + np.exp(-2 * v))  # This is (1 + tanh(v)) / 2.
    weights = np.cosh(u) / np.cosh(v) ** 2
    return Rule(nodes, weights / weights.sum())
