"""The adaptive method for the pointwise relative error, |g - f| / max(f, floor × peak)."""

from kdecore.methods.adaptive.relative.method import RelativeLeastSquares

__all__ = ["RelativeLeastSquares"]
