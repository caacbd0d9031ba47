"""Pictures of densities and coresets, and figures for a paper, on axes of your own."""

from kdecore.plot.bounds import tightness
from kdecore.plot.convergence import compensated, rates
from kdecore.plot.densities import compare, coreset, density, difference
from kdecore.plot.extremals import extremal, refinement
from kdecore.plot.grid import panels
from kdecore.plot.smoothness import exponents
from kdecore.plot.styles import style
from kdecore.plot.ticks import log_scales
from kdecore.plot.timing import error_against_time

__all__ = [
    "compare",
    "compensated",
    "coreset",
    "density",
    "difference",
    "error_against_time",
    "exponents",
    "extremal",
    "log_scales",
    "panels",
    "rates",
    "refinement",
    "style",
    "tightness",
]
