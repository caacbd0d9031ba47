"""The mass of an estimate in a box, which is the weighted sum of each kernel's mass there."""

from kdecore.density.functionals.probabilities.upright import probability

__all__ = ["probability"]
