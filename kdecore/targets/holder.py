"""Densities of a given Hölder smoothness, and a bound on their Hölder constant."""

import math
from dataclasses import dataclass

import numpy as np

from kdecore._utils.validation import Array, as_count, as_positive
from kdecore.targets.base import Density

WINDOW_SMOOTHNESS = 4
"""The smoothness of the window cos⁴(πx), which brings most of these densities down to zero."""


@dataclass(frozen=True, eq=False)
class HolderDensity(Density):
    """A density on [-1/2, 1/2]^dim with the Hölder smoothness `beta`, which is at most 4."""

    beta: float = 1.0
    dim: int = 1

    def __post_init__(self) -> None:
        if as_positive(self.beta, "beta") > WINDOW_SMOOTHNESS:
            raise ValueError(
                f"beta must be at most 4, the window's own smoothness, not {self.beta!r}"
            )
        as_count(self.dim, "dim")


def holder_bound(heights: Array, band_limits: Array, beta: float, dim: int) -> float:
    """Return an upper bound on the Hölder constant of a sum of band-limited terms.

    That is an L with |D^s f(x) - D^s f(y)| ≤ L |x-y|^(β-l), where |s| = l is the last integer
    below β. Each term has a height and a band limit ω, and its partial derivatives of each order
    k ≤ l+1 must be at most height·ω^k.

    Over a distance δ, D^s of a term then changes by at most height·ω^l·min(2, √dim·ω·δ). The sum
    of these changes, divided by δ^(β-l), is largest at a δ where one of the minima switches.
    """
    order = math.ceil(beta) - 1
    rates = math.sqrt(dim) * band_limits
    distances = 2 / rates  # The values of δ at which a minimum switches.
    derivative_heights = heights * band_limits**order
    changes = np.minimum(2, np.outer(distances, rates)) @ derivative_heights
    quotients = changes / distances ** (beta - order)
    return float(quotients.max())
