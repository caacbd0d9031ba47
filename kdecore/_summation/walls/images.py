"""The method of images: a wall mirrors the points, and a period shifts them."""

import math
from collections.abc import Sequence

import numpy as np

from kdecore._summation.profiles import Profile
from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array, Indices, check_memory

MAX_IMAGES = 2**24
_MOST_COPIES = 25


def mirrors(
    low: float, high: float, depth: float, wrapped: bool = False
) -> list[tuple[float, float, float]]:
    """The maps x → shift + sign (x - wall) whose images can lie within `depth` of [low, high]."""
    if wrapped:
        turns = math.floor(depth / (high - low)) + 1 if math.isfinite(high - low) else 0
        return [(low + k * (high - low), 1.0, low) for k in range(-turns, turns + 1) if k]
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


def too_many_images(box: Array, depth: Array) -> bool:
    return math.prod(copies_per_axis(box, depth)) > _MOST_COPIES


def with_images(
    points: Array, weights: Array, box: Array, depth: Array, wrapped: Sequence[bool]
) -> tuple[Array, Array] | None:
    """The points, then their images within `depth` of the box; None if there would be too many."""
    if (found := images_of(points, box, depth, wrapped)) is None:
        return None
    return np.concatenate([points, found[0]]), np.concatenate([weights, weights[found[1]]])


def images_of(
    points: Array, box: Array, depth: Array, wrapped: Sequence[bool]
) -> tuple[Array, Indices] | None:
    """The images alone, and the row that each comes from."""
    if len(points) * (math.prod(copies_per_axis(box, depth)) - 1) > MAX_IMAGES:
        return None
    points = np.require(points, requirements=["C", "W"])
    places, rows = np.empty((0, points.shape[1])), np.arange(0)
    for axis in np.flatnonzero(np.isfinite(box).any(axis=0)).tolist():
        (low, high), parts = box[:, axis], [(places, rows)]
        for image in mirrors(low, high, depth[axis], wrapped[axis]):
            window = low - depth[axis], high + depth[axis]
            of_images = _mapped(places, axis, *image, *window)
            parts += [_mapped(points, axis, *image, *window), (of_images[0], rows[of_images[1]])]
            n_bytes = points[:1].nbytes * (len(points) + sum(len(part) for part, _ in parts))
            check_memory(n_bytes, "the points reflected at the bounds", "stream the data instead")
        places, rows = (np.concatenate(each) for each in zip(*parts, strict=True))
    return places, rows


@compiled
def _mapped(
    points: Array, axis: int, shift: float, sign: float, wall: float, low: float, high: float
) -> tuple[Array, Indices]:
    """The images under one of `mirrors` that land in [low, high], and their rows."""
    rows, count = np.empty(len(points), np.intp), 0
    for i in range(len(points)):  # A branch here would be mispredicted half of the time.
        image = shift + sign * (points[i, axis] - wall)
        rows[count] = i
        count += (low <= image) & (image <= high)
    places = np.empty((count, points.shape[1]))
    for j in range(count):
        for a in range(points.shape[1]):
            places[j, a] = points[rows[j], a]
        places[j, axis] = shift + sign * (places[j, axis] - wall)
    return places, rows[:count]


def multiplicity(widths: Array) -> float:
    """Bounds how many times the images can stack a piece of a kernel one bandwidth long."""
    return math.prod((2 + 5 / widths).tolist())


def image_gain(profile: Profile, widths: Array) -> float:
    """Times the profile's tail beyond a depth, this bounds a point's deeper images in L2 or sup."""
    whole = float(profile.tails[0])
    return len(widths) * (2 * whole) ** len(widths) * multiplicity(widths) / whole


def image_depth(profile: Profile, widths: Array, accuracy: float) -> float:
    """Images beyond this many bandwidths add at most `accuracy` × Σ|w|, in L2 or in sup."""
    return profile.cutoff_radius(accuracy / image_gain(profile, widths))
