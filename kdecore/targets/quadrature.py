"""Grids, and the check that a target has mass 1."""

import numpy as np

from kdecore._utils.validation import Array


def mesh(axes: list[Array]) -> Array:
    """Return every combination of the axes' values, as rows. The last axis varies fastest."""
    grids = np.meshgrid(*axes, indexing="ij")
    return np.stack(grids, axis=-1).reshape(-1, len(axes))


def midpoints(low: float, high: float, count: int) -> Array:
    """Return the centres of `count` equal cells between `low` and `high`."""
    return low + (high - low) * (np.arange(count) + 0.5) / count


def check_mass(mass: float, other_cure: str, tolerance: float = 0.05) -> None:
    """Raise unless the mass is near 1. `other_cure` ends the message, after "rescale it"."""
    if not abs(mass - 1) < tolerance:
        raise ValueError(
            "a target's pdf must give one value for each row and integrate to 1 over its "
            f"support, but it gives {mass:.6g}; rescale it {other_cure}"
        )
