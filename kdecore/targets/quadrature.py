"""Grids, and the check that a target has mass 1."""

import numpy as np

from kdecore._utils.validation import Array


def mesh(axes: list[Array]) -> Array:
    """Every combination of the axes' values, as rows."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def midpoints(low: float, high: float, count: int) -> Array:
    return low + (high - low) * (np.arange(count) + 0.5) / count


def check_mass(mass: float, other_cure: str, tolerance: float = 0.05) -> None:
    if not abs(mass - 1) < tolerance:
        raise ValueError(
            "a target's pdf must give one value for each row and integrate to 1 over its "
            f"support, but it gives {mass:.6g}; rescale it {other_cure}"
        )
