"""The kernel's width, and the rules that choose it from the data."""

from kdecore.density.bandwidth.rules import Minimax

__all__ = ["Minimax"]
