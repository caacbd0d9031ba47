"""Thinning towards a density known by its score. The sample supplies its bounds and modes."""

from kdecore.compression.thinning.stein.problem import stein_problems

__all__ = ["stein_problems"]
