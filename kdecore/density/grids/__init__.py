"""A density on a tensor grid: its values, and nodes that find its mass."""

from kdecore.density.grids.covering import covering_grid
from kdecore.density.grids.values import on_grid

__all__ = ["covering_grid", "on_grid"]
