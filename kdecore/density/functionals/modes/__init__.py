"""The local maxima of an estimate, found by climbing from many starts at once."""

from kdecore.density.functionals.modes.search import modes

__all__ = ["modes"]
