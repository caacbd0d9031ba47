"""Pictures of densities and coresets, and figures for a paper, on axes of your own."""

from kdecore.plot.densities import compare, coreset, density, difference

__all__ = ["compare", "coreset", "density", "difference"]
