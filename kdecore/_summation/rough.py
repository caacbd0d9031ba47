"""A quick stand-in for a kernel sum, with no bound on its error.

It serves only to rank targets, so that accurate sums can be kept for those whose rank is in doubt.
"""

from collections import defaultdict
from contextlib import suppress

import numpy as np

from kdecore._summation.direct import DirectSum
from kdecore._summation.summation import Summation
from kdecore._summation.walls.images import too_many_images
from kdecore._utils.cells import centroids
from kdecore._utils.validation import Array, TooLargeError

_LEAF_SIZE = 128
"""Small leaves let a short cutoff skip more sources."""


class RoughSum:
    """A `Summation` with a short `cutoff`, whose sources are merged in cells of side `cell_side`.

    Both lengths are in bandwidths. If the kernels' widths vary, they are rounded to a geometric
    scale that has `widths_per_octave` steps in each doubling.
    """

    def __init__(
        self, sums: Summation, cutoff: float, cell_side: float, widths_per_octave: int
    ) -> None:
        self._cutoff = cutoff
        groups = defaultdict(list)
        for gain, part in sums.parts:
            factor = part.scale[0] / sums.scale[0]
            step = round(np.log2(factor) * widths_per_octave)
            rounded_factor = 2 ** (step / widths_per_octave)
            groups[rounded_factor].append((gain, part))
        self._groups = []
        for factor, parts in groups.items():
            scale = factor * sums.scale
            points, weights = _sources_of(parts, scale, cutoff)
            kept = weights > 0  # A very light kernel's weight can underflow.
            if not kept.any():
                continue
            merged, masses = centroids(points[kept] / scale, weights[kept], cell_side)
            pairs = DirectSum(
                sums.profile, merged * scale, masses, scale, reused=True, leaf_size=_LEAF_SIZE
            )
            self._groups.append(pairs)

    def at(self, targets: Array) -> Array:
        total = np.zeros(len(targets))
        for pairs in self._groups:
            total += pairs.at(targets, self._cutoff)
        return total


def _sources_of(
    parts: list[tuple[float, Summation]], scale: Array, cutoff: float
) -> tuple[Array, Array]:
    """The points of all the parts, with weights that keep each kernel's mass at this `scale`."""
    all_points = []
    all_weights = []
    for gain, part in parts:
        points, weights = _with_any_images(part, cutoff * part.scale)
        volume_ratio = np.prod(part.scale / scale)
        all_points.append(points)
        all_weights.append(gain * volume_ratio * weights)
    return np.concatenate(all_points), np.concatenate(all_weights)


def _with_any_images(sums: Summation, depth: Array) -> tuple[Array, Array]:
    """The points and weights, with their images within `depth` unless those are too many."""
    sources = None
    if not too_many_images(sums.box, depth):
        with suppress(TooLargeError):
            sources = sums.with_images(depth)
    return (sums.points, sums.weights) if sources is None else sources
