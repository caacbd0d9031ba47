"""A few signed proxy points that stand for many on a line, for the kernels that have kinks.

Between the places where it has a kink for some target, a kernel is a polynomial in the source's
position, or within rounding of one. So the sources in each such cell matter only through their
first moments, which a few Chebyshev points can match.
"""

import numpy as np

from kdecore._summation.profiles import BETA, GAUSSIAN, LAPLACE, TRIANGLE, Profile
from kdecore._utils.boxes import bounding_box
from kdecore._utils.threads import blocks, thread_map, vectorised
from kdecore._utils.validation import Array, Indices

_LONGEST = 1e4  # bandwidths; beyond it, positions would be rounded by over 1e-12
_LEAST_GAIN = 4
_LAPLACE_TERMS, _LAPLACE_CELL = 12, 0.5
_GAUSSIAN_TERMS, _GAUSSIAN_CELL = 15, 1.0
_BUCKETS_PER_CELL = 8


def proxy_points(
    profile: Profile,
    sources: Array,
    weights: Array,
    targets: Array,
    scale: float,
    *,
    integrated: bool = False,
) -> tuple[Array, Array, Array] | None:
    """Sources, weights and targets in bandwidth units with the same sums, if far fewer will do.

    With `integrated`, the sums of the kernel's distribution function are the same too.
    """
    kind, _, power, _ = profile.packed
    known = {BETA: 2 * power + 1, TRIANGLE: 2, LAPLACE: _LAPLACE_TERMS, GAUSSIAN: _GAUSSIAN_TERMS}
    terms = known[kind] + integrated if kind in known else 0
    if not 0 < _LEAST_GAIN * terms * len(targets) < len(sources):
        return None
    origin, end = bounding_box(sources)[:, 0]
    with np.errstate(over="ignore"):
        length, places = (end - origin) / scale, (targets[:, 0] - origin) / scale
    if not 0 < length < _LONGEST:
        return None
    edges = np.unique(np.clip(np.append(_kinks(profile, places, length), [0, length]), 0, length))
    if _LEAST_GAIN * terms * len(edges) > len(sources):
        return None

    density = _BUCKETS_PER_CELL * len(edges) / length
    buckets = (edges[1:-1] * density).astype(np.intp)
    guide = np.searchsorted(buckets, np.arange(_BUCKETS_PER_CELL * len(edges) + 2))
    middles, halves = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
    cells = edges, guide, density, middles, 1 / halves

    def moments_of(block: slice) -> Array:
        moments = np.zeros((len(middles), terms))
        _add_moments(sources[block, 0], np.array(weights[block]), origin, scale, *cells, moments)
        return moments

    moments = sum(thread_map(moments_of, blocks(len(sources), max(2**17, 8 * terms * len(edges)))))
    nodes = np.polynomial.chebyshev.chebpts1(terms)
    masses = np.einsum("cp,pn", moments, np.linalg.inv(np.vander(nodes, increasing=True)))
    points = middles[:, None] + halves[:, None] * nodes
    return points.reshape(-1, 1), masses.ravel(), places[:, None]


def _kinks(profile: Profile, places: Array, length: float) -> Array:
    if profile.is_gaussian:
        return np.arange(0, length, _GAUSSIAN_CELL)
    if profile.packed[0] == LAPLACE:
        return np.append(places, np.arange(0, length, _LAPLACE_CELL))
    ends = [places - profile.radius, places + profile.radius]
    return np.concatenate([*ends, places] if profile.packed[0] == TRIANGLE else ends)


@vectorised
def _add_moments(
    sources: Array,
    weights: Array,
    origin: float,
    scale: float,
    edges: Array,
    guide: Indices,
    density: float,
    middles: Array,
    stretches: Array,
    moments: Array,
) -> None:
    """`guide` gives the cells that each of many equal buckets meets, which shortens the search."""
    for i in range(len(sources)):
        x = (sources[i] - origin) / scale
        bucket = np.uint64(x * density)
        cell, last = guide[bucket], guide[bucket + np.uint64(1)]
        while cell < last:
            middle = (cell + last) // 2
            cell, last = (middle + 1, last) if edges[middle + 1] <= x else (cell, middle)
        row = np.uint64(cell)
        t, term = min(max((x - middles[row]) * stretches[row], -1.0), 1.0), weights[i]
        for power in range(moments.shape[1]):
            moments[row, power] += term
            term *= t
