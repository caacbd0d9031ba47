"""A few proxy points, with weights of either sign, that replace many sources on a line.

Cut the line wherever the kernel of some target has a kink. Within a cell, each target's kernel is a
polynomial in the source's position, or within rounding of one. So the sources in a cell matter only
through their first moments, which a few Chebyshev points can match.
"""

from typing import NamedTuple

import numpy as np

from kdecore._summation.profiles import Profile
from kdecore._utils.boxes import bounding_box
from kdecore._utils.threads import blocks, thread_map, vectorised
from kdecore._utils.validation import Array, Indices

_LONGEST_LINE = 1e4
"""In bandwidths. On a longer line, positions would be rounded by over 1e-12."""
_LEAST_CLEARANCE = 1e-11
"""In bandwidths. Rounding could put a source that is nearer to a jump on the wrong side of it."""
_LEAST_REDUCTION = 4
"""Proxies must be this many times fewer than the sources."""
_BUCKETS_PER_CELL = 8
_LEAST_TASK_ROWS = 2**17

# With these many terms, polynomials match these two kernels in cells of these lengths.
_LAPLACE_TERMS = 12
_LAPLACE_CELL = 0.5
_GAUSSIAN_TERMS = 15
_GAUSSIAN_CELL = 1.0


class Proxies(NamedTuple):
    """Weighted points and targets, in bandwidths from the lowest source, each with one column."""

    points: Array
    weights: Array
    targets: Array


class _Cells(NamedTuple):
    """Uneven cells, and a table of equal buckets that shortens the search for a point's cell."""

    edges: Array
    centres: Array
    inverse_half_widths: Array
    buckets_per_unit: float
    first_cells: Indices
    """The cell in which each bucket starts."""


def proxy_points(
    profile: Profile,
    sources: Array,
    weights: Array,
    targets: Array,
    scale: float,
    *,
    integrated: bool = False,
) -> Proxies | None:
    """Proxies that give the same sums as the sources, or None unless far fewer will do.

    There are none either if a source lies on a jump of some target's kernel, as rounded data may.

    With `integrated`, the sums of the kernel's distribution function are the same too.
    """
    if profile.is_tabulated:
        return None
    terms = _terms_of(profile)
    if integrated:
        terms += 1
    if not 0 < _LEAST_REDUCTION * terms * len(targets) < len(sources):
        return None
    origin, end = bounding_box(sources)[:, 0]
    with np.errstate(over="ignore"):
        length = (end - origin) / scale
        places = (targets[:, 0] - origin) / scale
    if not 0 < length < _LONGEST_LINE:
        return None
    cuts = _cuts(profile, places, length)
    edges = np.unique(np.append(np.clip(cuts, 0, length), [0, length]))
    if _LEAST_REDUCTION * terms * len(edges) > len(sources):
        return None
    cells = _cells_between(edges)

    def moments_of(task: slice) -> tuple[Array, float]:
        moments = np.zeros((len(cells.centres), terms))
        task_weights = np.array(weights[task])
        clearance = _add_moments(sources[task, 0], task_weights, origin, scale, cells, moments)
        return moments, clearance

    # Each task has a table of moments of its own, which its rows must far outnumber.
    task_size = max(_LEAST_TASK_ROWS, 8 * terms * len(edges))
    tables, clearances = zip(*thread_map(moments_of, blocks(len(sources), task_size)), strict=True)
    if profile.is_box and not integrated:  # Only then does the summed function jump.
        # The outermost sources are at the line's two ends.
        clearance_of_ends = np.abs(np.subtract.outer(cuts, [0, length])).min()
        if min(clearance_of_ends, *clearances) < _LEAST_CLEARANCE:
            return None
    moments = sum(tables)
    nodes = np.polynomial.chebyshev.chebpts1(terms)
    moments_to_weights = np.linalg.inv(np.vander(nodes, increasing=True))
    proxy_weights = np.einsum("cp,pn", moments, moments_to_weights)
    half_widths = np.diff(edges) / 2
    points = cells.centres[:, None] + half_widths[:, None] * nodes
    return Proxies(points.reshape(-1, 1), proxy_weights.ravel(), places[:, None])


def _terms_of(profile: Profile) -> int:
    """The number of moments that matter in a cell."""
    if profile.is_gaussian:
        return _GAUSSIAN_TERMS
    if profile.is_laplace:
        return _LAPLACE_TERMS
    return profile.degree + 1


def _cuts(profile: Profile, places: Array, length: float) -> Array:
    """Where to cut the line from 0 to `length`, for targets at these places."""
    if profile.is_gaussian:
        return np.arange(0, length, _GAUSSIAN_CELL)
    kinks = np.add.outer(profile.kinks, places).ravel()
    if profile.is_laplace:
        return np.append(kinks, np.arange(0, length, _LAPLACE_CELL))
    return kinks


def _cells_between(edges: Array) -> _Cells:
    """The cells between sorted edges, of which the first is 0."""
    bucket_count = _BUCKETS_PER_CELL * len(edges)
    buckets_per_unit = bucket_count / edges[-1]
    inner_edge_buckets = (edges[1:-1] * buckets_per_unit).astype(np.intp)
    first_cells = np.searchsorted(inner_edge_buckets, np.arange(bucket_count + 2))
    centres = (edges[1:] + edges[:-1]) / 2
    return _Cells(edges, centres, 2 / np.diff(edges), buckets_per_unit, first_cells)


@vectorised
def _add_moments(
    sources: Array, weights: Array, origin: float, scale: float, cells: _Cells, moments: Array
) -> float:
    """Add each source's weighted powers to its cell's row, with the cell mapped to [-1, 1].

    Return the least distance from a source to an edge between two cells.
    """
    clearance = _LONGEST_LINE
    last_cell = len(cells.centres) - 1
    for i in range(len(sources)):
        x = (sources[i] - origin) / scale
        # Unsigned indices spare the check for negative ones.
        bucket = np.uint64(x * cells.buckets_per_unit)
        low = cells.first_cells[bucket]
        high = cells.first_cells[bucket + np.uint64(1)]
        while low < high:
            middle = (low + high) // 2
            if cells.edges[middle + 1] <= x:
                low = middle + 1
            else:
                high = middle
        if low > 0:
            clearance = min(clearance, x - cells.edges[low])
        if low < last_cell:
            clearance = min(clearance, cells.edges[low + 1] - x)
        cell = np.uint64(low)
        local = (x - cells.centres[cell]) * cells.inverse_half_widths[cell]
        local = min(max(local, -1.0), 1.0)
        term = weights[i]
        for power in range(moments.shape[1]):
            moments[cell, power] += term
            term *= local
    return clearance
