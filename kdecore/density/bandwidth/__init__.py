"""The kernel's width, and the rules that choose it from the data."""

from kdecore.density.bandwidth.matrices import Bandwidth
from kdecore.density.bandwidth.rules import Minimax, as_bandwidth
from kdecore.density.bandwidth.variable import Variable

__all__ = ["Bandwidth", "Minimax", "Variable", "as_bandwidth"]
