"""Thinning towards a density that is known by its score, with what only the sample can show."""

from kdecore.compression.thinning.stein.problem import stein_problems

__all__ = ["stein_problems"]
