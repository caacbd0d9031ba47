"""The method of images: a reflecting wall mirrors the points, and a period shifts them.

A depth is the distance beyond the walls up to which images are kept.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kdecore._summation.profiles import Profile
from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array, Indices, check_memory

MAX_IMAGES = 2**24
_MOST_COPIES = 25


class Mirror(NamedTuple):
    """The map x → shift + sign × (x - wall), from a coordinate to one of its images."""

    shift: float
    sign: float
    wall: float

    def __call__(self, x: Array) -> Array:
        return self.shift + self.sign * (x - self.wall)


class Images(NamedTuple):
    """Images of some points, and the row of the point that each comes from."""

    places: Array
    rows: Indices


def mirrors(low: float, high: float, depth: float, wrapped: bool = False) -> list[Mirror]:
    """The maps whose images can lie within `depth` of [low, high]."""
    width = high - low
    if wrapped:
        if not math.isfinite(width):
            return []
        turns = math.floor(depth / width) + 1
        return [Mirror(low + k * width, 1.0, low) for k in range(-turns, turns + 1) if k != 0]
    found = [Mirror(wall, -1.0, wall) for wall in (low, high) if math.isfinite(wall)]
    if len(found) < 2:
        return found
    # Between two walls the images are reflected again, and alternate in their direction.
    for k in range(1, math.floor(depth / width) + 1):
        if k % 2 == 1:
            found.append(Mirror(low - k * width, 1.0, high))
            found.append(Mirror(high + k * width, 1.0, low))
        else:
            found.append(Mirror(low - k * width, -1.0, low))
            found.append(Mirror(high + k * width, -1.0, high))
    return found


def copies_per_axis(box: Array, depth: Array) -> list[float]:
    """For each axis, a lower bound on 1 + the number of a point's images within `depth`."""
    # An infinite depth on an unbounded axis gives inf / inf, which counts as 0.
    with np.errstate(invalid="ignore"):
        depth_in_widths = np.nan_to_num(depth / (box[1] - box[0]), nan=0.0)
    return (1 + 2 * np.floor(depth_in_widths)).tolist()


def too_many_images(box: Array, depth: Array) -> bool:
    return math.prod(copies_per_axis(box, depth)) > _MOST_COPIES


def with_images(
    points: Array, weights: Array, box: Array, depth: Array, wrapped: Sequence[bool]
) -> tuple[Array, Array] | None:
    """The points, then their images within `depth` of the box; None if there would be too many."""
    images = images_of(points, box, depth, wrapped)
    if images is None:
        return None
    all_points = np.concatenate([points, images.places])
    all_weights = np.concatenate([weights, weights[images.rows]])
    return all_points, all_weights


def images_of(points: Array, box: Array, depth: Array, wrapped: Sequence[bool]) -> Images | None:
    """The points' images within `depth` of the box, or None if there would be too many."""
    n, dim = points.shape
    images_per_point = math.prod(copies_per_axis(box, depth)) - 1
    if n * images_per_point > MAX_IMAGES:
        return None
    points = np.require(points, requirements=["C", "W"])
    images = Images(np.empty((0, dim)), np.arange(0))
    has_wall = np.isfinite(box).any(axis=0)
    for axis in np.flatnonzero(has_wall).tolist():
        low, high = box[:, axis]
        lowest = low - depth[axis]
        highest = high + depth[axis]
        groups = [images]
        for shift, sign, wall in mirrors(low, high, depth[axis], wrapped[axis]):
            places, rows = _mirrored(points, axis, shift, sign, wall, lowest, highest)
            groups.append(Images(places, rows))
            # The images in earlier axes have images in this one too.
            places, image_rows = _mirrored(images.places, axis, shift, sign, wall, lowest, highest)
            groups.append(Images(places, images.rows[image_rows]))
            n_bytes = points.nbytes + sum(group.places.nbytes for group in groups)
            check_memory(n_bytes, "the points reflected at the bounds", "stream the data instead")
        images = Images(
            np.concatenate([group.places for group in groups]),
            np.concatenate([group.rows for group in groups]),
        )
    return images


@compiled
def _mirrored(
    points: Array, axis: int, shift: float, sign: float, wall: float, low: float, high: float
) -> tuple[Array, Indices]:
    """The images under one `Mirror` that land in [low, high], and their rows."""
    rows = np.empty(len(points), np.intp)
    count = 0
    for i in range(len(points)):
        image = shift + sign * (points[i, axis] - wall)
        # Every row is written, and only some are kept. A branch would often be mispredicted.
        rows[count] = i
        count += (low <= image) & (image <= high)
    places = np.empty((count, points.shape[1]))
    for j in range(count):
        for a in range(points.shape[1]):
            places[j, a] = points[rows[j], a]
        places[j, axis] = shift + sign * (places[j, axis] - wall)
    return places, rows[:count]


def multiplicity(widths: Array) -> float:
    """A bound on how many images of a unit cube can overlap, in a box with these sides."""
    # An axis of width w folds a unit interval into at most 2 + 1/w layers, so this is generous.
    return math.prod((2 + 5 / widths).tolist())


def image_gain(profile: Profile, widths: Array) -> float:
    """A factor that turns the profile's tail beyond a depth into a bound on the deeper images.

    The bound is for one point's images, in the L2 norm or the sup norm.
    """
    dim = len(widths)
    one_sided_sum = float(profile.tails[0])  # This bounds |p(0)| + |p(1)| + ...
    sum_over_all_axes = (2 * one_sided_sum) ** dim
    # An image may be too deep on any one axis, while the others contribute their whole sums.
    # On that axis the tail takes the place of the one-sided sum, which is therefore divided out.
    return dim * sum_over_all_axes * multiplicity(widths) / one_sided_sum


def image_depth(profile: Profile, widths: Array, accuracy: float) -> float:
    """The depth in bandwidths beyond which images add at most `accuracy` × Σ|w|, in L2 or sup."""
    return profile.cutoff_radius(accuracy / image_gain(profile, widths))
