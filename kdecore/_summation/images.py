"""Bounded axes: the mass that a kernel would put outside is reflected back in."""

import math
from typing import Any

import numpy as np

from kdecore._summation.profiles import SPECTRUM_END, Profile
from kdecore._utils.validation import Array, check_memory

MAX_IMAGES = 2**24
_WIDEST_SERIES = 400.0


def as_bounds(bounds: Any, points: Array, weights: Array | None) -> Array | None:
    """One `(low, high)` for each axis as a `(d, 2)` array, with infinities where there is none."""
    if bounds is None:
        return None
    d = points.shape[1]
    try:
        pairs = [bounds] if d == 1 and len(bounds) == 2 else bounds
        ends = [(None, None) if pair is None else pair for pair in pairs]
        limits = np.array(
            [(-np.inf if a is None else a, np.inf if b is None else b) for a, b in ends], float
        )
    except (TypeError, ValueError):
        limits = np.empty(0)
    if limits.shape != (d, 2) or not (limits[:, 0] < limits[:, 1]).all():
        raise ValueError(
            f"bounds must be one (low, high) pair for each of the {d} axes, with low < high and "
            f"None for an open end, not {bounds!r}"
        )
    outside = (points < limits[:, 0]) | (points > limits[:, 1])
    if weights is not None:
        outside[weights == 0] = False
    if outside.any():
        row, axis = np.argwhere(outside)[0]
        raise ValueError(
            f"row {row} has {points[row, axis]:g} on axis {axis}, outside the bounds "
            f"[{limits[axis, 0]:g}, {limits[axis, 1]:g}]; widen the bounds or remove the row"
        )
    return limits if np.isfinite(limits).any() else None


def fold(points: Array, box: Array) -> Array:
    """Reflect points into the box, as often as it takes."""
    folded = points.copy()
    for x, low, high in zip(folded.T, *box, strict=True):
        if math.isfinite(width := high - low):
            x[:] = high - np.abs((x - low) % (2 * width) - width)
        else:
            x[x < low], x[x > high] = 2 * low - x[x < low], 2 * high - x[x > high]
    return np.clip(folded, *box)


def mirrors(low: float, high: float, depth: float) -> list[tuple[float, float, float]]:
    """The maps x → shift + sign (x - wall) whose images can lie within `depth` of [low, high]."""
    maps = [(wall, -1.0, wall) for wall in (low, high) if math.isfinite(wall)]
    if len(maps) == 2:
        width = high - low
        for k in range(1, math.floor(depth / width) + 1):
            sign, odd = (1.0, 1) if k % 2 else (-1.0, 0)
            maps.append((low - k * width, sign, high if odd else low))
            maps.append((high + k * width, sign, low if odd else high))
    return maps


def copies_per_axis(box: Array, depth: Array) -> list[float]:
    """How many copies of every point, at the least, lie within `depth` of the box."""
    with np.errstate(invalid="ignore"):
        rounds = np.nan_to_num(depth / (box[1] - box[0]), nan=0.0)
    return (1 + 2 * np.floor(rounds)).tolist()


def with_images(
    points: Array, weights: Array, box: Array, depth: Array
) -> tuple[Array, Array] | None:
    """The points, then their images within `depth` of the box; None if there would be too many."""
    if len(points) * (math.prod(copies_per_axis(box, depth)) - 1) > MAX_IMAGES:
        return None
    for axis, (low, high) in enumerate(box.T):
        rows, columns = [np.arange(len(points))], [points[:, axis]]
        for shift, sign, wall in mirrors(low, high, depth[axis]):
            image = shift + sign * (points[:, axis] - wall)
            near = np.flatnonzero((low - depth[axis] <= image) & (image <= high + depth[axis]))
            rows.append(near)
            columns.append(image[near])
        n_bytes = 8 * points.shape[1] * sum(map(len, rows))
        check_memory(n_bytes, "the points reflected at the bounds", "stream the data instead")
        copied = np.concatenate(rows)
        points, weights = points[copied], weights[copied]
        points[:, axis] = np.concatenate(columns)
    return points, weights


def cosine_series(profile: Profile, width: float) -> tuple[Array, Array] | None:
    """ω and g such that the images of c in [0, width] sum to Σ g cos(ωx) cos(ωc), if short."""
    if profile.spectrum is None or width > _WIDEST_SERIES:
        return None
    omega = np.arange(0, SPECTRUM_END, math.pi / width)
    spectrum = profile.spectrum(omega)
    omega, spectrum = omega[spectrum > 1e-18], spectrum[spectrum > 1e-18]
    return omega, np.where(omega > 0, 2, 1) * spectrum / (width * profile.height)


def multiplicity(widths: Array) -> float:
    """Bounds how many times reflection can stack a piece of a kernel one bandwidth long."""
    return math.prod((2 + 5 / widths).tolist())


def image_gain(profile: Profile, widths: Array) -> float:
    """Times the profile's tail beyond a depth, this bounds a point's deeper images in L2 or sup."""
    whole = float(profile.tails[0])
    return len(widths) * (2 * whole) ** len(widths) * multiplicity(widths) / whole


def image_depth(profile: Profile, widths: Array, accuracy: float) -> float:
    """Images beyond this many bandwidths add at most `accuracy` × Σ|w|, in L2 or in sup."""
    return profile.cutoff_radius(accuracy / image_gain(profile, widths))
