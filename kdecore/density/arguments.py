"""Checks on the arguments of a KDE's methods."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.frames import column_labels, in_axis_order, in_column_order, positions_of
from kdecore._utils.validation import (
    Array,
    as_count,
    as_floats,
    check_finite,
    check_memory,
    is_number,
)

_MOST_COUNTED_NODES = 10**30
"""A count of nodes is capped at this, so that it can be converted to a float."""


def normalised(weights: Array) -> Array:
    """Weights that sum to 1. Those that already do are kept to the last bit."""
    largest = weights.max()
    if largest <= 1 and abs(weights.sum() - 1) < 1e-14:
        return weights
    scaled = weights / largest  # The sum of the weights themselves could overflow.
    return scaled / scaled.sum()


def column_names(points: Any, columns: Sequence[str] | None, d: int) -> tuple[str, ...] | None:
    """The given names, or else a data frame's own."""
    if columns is None:
        return column_labels(points)
    if isinstance(columns, str) or len(columns) != d:
        raise ValueError(f"columns must be a list of {d} names, one for each axis, not {columns!r}")
    names = tuple(map(str, columns))
    labels = column_labels(points)
    if labels is None:
        return names
    positions = positions_of(names, labels)
    if positions is not None and positions != list(range(d)):
        raise ValueError(
            f"columns={list(names)} would relabel the frame's own columns {list(labels)} in "
            "another order; select them in that order, and leave out columns"
        )
    return names


def as_queries(queries: Any, d: int, names: tuple[str, ...] | None) -> Array:
    """Finite rows of width d."""
    rows = as_rows(queries, d, names, "queries")
    check_finite(rows, "queries")
    return rows


def as_rows(queries: Any, d: int, names: tuple[str, ...] | None, name: str) -> Array:
    """Rows of width d. A data frame, or one row of a data frame, is matched to the axes by name."""
    if hasattr(queries, "columns"):
        queries = in_column_order(queries, names, name)
    else:
        queries = in_axis_order(queries, names)
    rows = as_floats(queries, name)
    is_at_most_one_row = rows.size in (0, d)
    if rows.ndim < 2 and (d == 1 or is_at_most_one_row):
        rows = rows.reshape(-1, d)
    if rows.ndim != 2 or rows.shape[1] != d:
        looks_transposed = rows.ndim == 2 and len(rows) == d
        hint = "; transpose it" if looks_transposed else ""
        raise ValueError(f"{name} must have shape (m, {d}), not {rows.shape}{hint}")
    return rows


def as_tolerance(tol: Any) -> float:
    if not is_number(tol) or not 0 <= float(tol) < 1:
        raise ValueError(f"tol must be at least 0 and below 1, not {tol!r}")
    return float(tol)


def as_grid_shape(shape: Any, d: int, bytes_per_node: int) -> list[int]:
    """The number of nodes on each axis, for a grid that fits in memory."""
    counts = [shape] * d if np.ndim(shape) == 0 else list(shape)
    if len(counts) != d:
        raise ValueError(f"a grid needs one count of nodes, or {d}, not {len(counts)}")
    counts = [as_count(count, "the number of nodes on an axis", minimum=2) for count in counts]
    check_memory(
        bytes_per_node * min(math.prod(counts), _MOST_COUNTED_NODES),
        f"a grid of {' × '.join(map(str, counts))} nodes",
        "ask for fewer nodes, take a marginal, or call pdf on the points that you need",
    )
    return counts


def as_extent(extent: ArrayLike, d: int) -> Array:
    """The ends of each axis, with shape (d, 2)."""
    limits = np.atleast_2d(as_floats(extent, "extent"))
    are_finite_pairs = limits.shape == (d, 2) and np.isfinite(limits).all()
    if not are_finite_pairs or (limits[:, 0] >= limits[:, 1]).any():
        raise ValueError(
            f"extent must be one finite (low, high) pair for each of the {d} axes, with low < high"
        )
    return limits


def as_axes(axes: Any, d: int, names: tuple[str, ...] | None) -> list[int]:
    """The positions of one or more distinct axes, which are given by number or by name."""

    def position(axis: Any) -> int:
        if names and axis in names:
            return names.index(axis)
        if isinstance(axis, Integral) and -d <= int(axis) < d:
            return int(axis) % d
        known = f", or one of {list(names)}" if names else ""
        raise ValueError(f"there is no axis {axis!r}; give a number from 0 to {d - 1}{known}")

    listed = [axes] if isinstance(axes, str | Integral) else axes
    positions = [position(axis) for axis in listed]
    if not positions or len(set(positions)) < len(positions):
        raise ValueError(f"give one or more distinct axes, not {axes!r}")
    return positions
