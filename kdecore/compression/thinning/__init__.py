"""`thin`: the solvers of `compress`, under any positive definite kernel."""

from kdecore.compression.thinning.selection import MMDCoreset, thin

__all__ = ["MMDCoreset", "thin"]
