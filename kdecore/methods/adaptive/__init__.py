"""The default method: rows and weights that minimise the L2 error itself."""

from kdecore.methods.adaptive.method import Adaptive

__all__ = ["Adaptive"]
