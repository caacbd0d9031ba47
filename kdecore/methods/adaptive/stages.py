"""Settings that tighten as the error falls, so that a rough coreset pays for no fine work."""

from typing import NamedTuple


class Stage(NamedTuple):
    precision: float
    """Of kernel means. The squared error is a difference of them, so it resolves no less."""
    tile: int
    """The most points in one solve for weights. Crowded points interact over longer distances."""
    apart: float
    """The least distance, in bandwidths, between the points that one round adds."""
    lowest_peak: float
    """As a share of the highest peak of the residual."""


STAGES = (Stage(1e-8, 384, 2.2, 0.1), Stage(1e-11, 768, 1.5, 0.03), Stage(1e-14, 2048, 1.0, 0.01))
FLOOR = 3e-8
"""The relative error below which rounding hides any gain, even at the last stage."""
