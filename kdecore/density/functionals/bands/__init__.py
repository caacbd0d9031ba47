"""Simultaneous confidence bands, for the true density or for the smoothed one."""

from kdecore.density.functionals.bands.limits import HIGHEST_LEVEL, band

__all__ = ["HIGHEST_LEVEL", "band"]
