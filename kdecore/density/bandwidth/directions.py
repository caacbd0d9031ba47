"""The bandwidth on the sphere, and its rules. The points are unit vectors."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from kdecore._utils.validation import Array
from kdecore.density.bandwidth.auto import Cloud, Shape, automatic
from kdecore.density.bandwidth.classical import warn_of_fallback
from kdecore.density.bandwidth.matrices import Bandwidth, Diagonal, as_diagonal
from kdecore.density.bandwidth.rules import (
    AUTOMATIC,
    Minimax,
    parse_rule,
    sample_for,
)
from kdecore.density.bandwidth.sample import NoBandwidthError, Sample

_MOST_ROWS = 2**12
"""Above this many rows, a sample of that size is cross-validated."""
_BINS_PER_OCTAVE = 64
_TIED_SQUARE = 1e-24
"""Two unit vectors whose squared distance is less than this are at the same place."""
_RATE_EXPONENT = -1 / 6
"""On a surface, the best bandwidth is proportional to n to this power."""


class Angular(Diagonal):
    """A bandwidth in degrees. The kernel is Gaussian on unit vectors, with `scale` in radians."""

    def __init__(self, degrees: float) -> None:
        super().__init__(np.full(3, math.radians(degrees)))
        self.widths = np.full(2, degrees)


def as_angular(
    bandwidth: Any, points: Array, weights: Array | None, *, counts: bool, size: float | None = None
) -> Bandwidth:
    """Return the bandwidth that `bandwidth=` asks for. `size` is as for `as_bandwidth`."""
    if isinstance(bandwidth, Bandwidth):
        return bandwidth
    if bandwidth is None or isinstance(bandwidth, str | Minimax):
        rule = parse_rule(bandwidth)
        degrees = to_degrees(points)
        angles = sample_for(rule, degrees, weights, counts=counts, names=None, size=size)
        width = math.degrees(_by_rule(rule, angles))
        widths = angles.without_combs(np.full(2, width))
        return Angular(float(widths.max()))
    widths = as_diagonal(bandwidth, 2).widths
    if widths[0] != widths[1]:
        raise ValueError(f"the sphere takes one bandwidth, in degrees, not {widths.tolist()}")
    return Angular(float(widths[0]))


def to_degrees(vectors: Array) -> Array:
    """Return the longitude and latitude of each unit vector, in degrees."""
    x, y, z = vectors.T
    longitude = np.arctan2(y, x)
    latitude = np.arctan2(z, np.hypot(x, y))
    return np.degrees(np.column_stack([longitude, latitude]))


def to_vectors(degrees: Array) -> Array:
    longitude, latitude = np.radians(degrees.T)
    radius = np.cos(latitude)
    return np.column_stack(
        [radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)]
    )


def _by_rule(rule: str | Minimax, angles: Sample) -> float:
    """Return the bandwidth in radians, for a sample of longitudes and latitudes in degrees."""
    if rule not in (*AUTOMATIC, "silverman", "cv") and not isinstance(rule, Minimax):
        raise ValueError(f"the rule {rule!r} is not offered on the sphere; use 'auto' or 'cv'")
    sample = replace(angles, points=to_vectors(angles.points))
    centred = sample.points - np.average(sample.points, axis=0, weights=sample.shares)
    variance = np.average(np.square(centred).sum(axis=1), weights=sample.shares)
    if variance < _TIED_SQUARE:
        raise ValueError(
            "all the points are at one place, so a bandwidth rule has no spread to use; give the "
            "bandwidth as a number"
        )
    # The variance is shared between the surface's two dimensions.
    spread = math.sqrt(variance / 2 / (1 - 1 / sample.size))
    if rule == "cv":
        try:
            return _cross_validated(sample, spread) * sample.growth**_RATE_EXPONENT
        except NoBandwidthError as reason:
            warn_of_fallback("cv", angles, reason)
    if rule in (*AUTOMATIC, "cv"):
        return _on_a_map(Cloud.of(angles), sample.points)
    # On the sphere, Silverman's rule is the same as Scott's.
    reference = rule if isinstance(rule, Minimax) else Minimax(2)
    size = sample.size * sample.growth
    return reference.constant * spread * size ** (-1 / (2 * reference.beta + 2))


def _on_a_map(cloud: Cloud, vectors: Array) -> float:
    """Return the default rule's round kernel for the points on a map, in radians.

    The map is Lambert's cylindrical equal-area projection. Its poles are put where the points are
    fewest, and it is true to scale at their root-mean-square height above its equator.
    """
    second_moments = (vectors.T * cloud.shares) @ vectors
    _, principal_axes = np.linalg.eigh(second_moments)
    z, y, x = (vectors @ principal_axes).T  # The axis of least second moment comes first.
    # Point the x axis towards the data, so that the map's seam is on the far side.
    x = x * math.copysign(1, cloud.shares @ x)
    parallel_radius = math.sqrt(1 - cloud.shares @ z**2)
    eastings = np.arctan2(y, x) * parallel_radius
    northings = z / parallel_radius
    corner = np.array([math.pi * parallel_radius, 1 / parallel_radius])
    on_map = replace(
        cloud,
        points=np.column_stack([eastings, northings]),
        steps=np.full(2, math.radians(cloud.steps.max())),
        shortest_waves=np.full(2, math.radians(cloud.shortest_waves.max())),
        box=np.array([-corner, corner]),
        wrapped=np.array([True, False]),
    )
    widths, _ = automatic(on_map, Shape.ROUND)
    return float(widths[0])


def overlap(squared_chords: Array, concentration: float) -> Array:
    """Return ∫ exp(κ(u·x - 1)) exp(κ(u·y - 1)) du over the sphere, given |x - y|² and κ."""
    # With L = |x + y|, it is 4π exp(-2κ) sinh(κL) / (κL), written here so that it cannot overflow.
    length = np.sqrt(np.maximum(4 - squared_chords, _TIED_SQUARE))
    decay = np.exp(-concentration * squared_chords / (2 + length))
    return -2 * math.pi * decay * np.expm1(-2 * concentration * length) / (concentration * length)


def _cross_validated(sample: Sample, spread: float) -> float:
    """Return the bandwidth in radians that least-squares cross-validation chooses."""
    from scipy.spatial.distance import pdist

    from kdecore.density.bandwidth.cross_validation import best_local_minimum
    from kdecore.density.bandwidth.plug_in import largest_plausible

    if len(sample.points) > _MOST_ROWS:
        part = sample.part(_MOST_ROWS)
        return _cross_validated(part, spread) * (sample.size / part.size) ** _RATE_EXPONENT
    squares = np.maximum(pdist(sample.points, "sqeuclidean"), _TIED_SQUARE)
    squared_chords, masses = _binned_pairs(squares, sample.weights)
    self_pairs = 1 / sample.size

    def score(h: float) -> float:
        kappa = h**-2
        # The kernel is the von Mises-Fisher density of concentration kappa.
        normaliser = kappa / (-2 * math.pi * math.expm1(-2 * kappa))
        squared_norm = normaliser**2 * (masses @ overlap(squared_chords, kappa))
        pair_sum = masses @ np.exp(-kappa * squared_chords / 2)
        leave_one_out = (pair_sum - self_pairs) / (1 - self_pairs)
        return float(squared_norm - 2 * normaliser * leave_one_out)

    # The search ends well below the typical distance between nearest neighbours.
    untied_squares = squares[squares > 2 * _TIED_SQUARE]
    floor = spread
    if len(untied_squares):
        level = min(1 / len(sample.points), 0.5)
        neighbour_distance = math.sqrt(np.quantile(untied_squares, level))
        floor = neighbour_distance / 8
    return best_local_minimum(score, spread * largest_plausible(sample.size, dim=2), floor)


def _binned_pairs(squares: Array, shares: Array) -> tuple[Array, Array]:
    """Bin the pairs by squared distance, and return each bin's mean and total weight.

    `squares` is in the order of SciPy's `pdist`. The first bin holds each row paired with itself.
    """
    from scipy.spatial.distance import squareform

    pair_masses = 2 * squareform(np.outer(shares, shares), checks=False)
    bins = (np.log2(squares / _TIED_SQUARE) * _BINS_PER_OCTAVE).astype(np.intp)
    masses = np.bincount(bins, pair_masses)
    moments = np.bincount(bins, pair_masses * squares)
    occupied = masses > 0
    means = moments[occupied] / masses[occupied]
    return np.append(0, means), np.append(shares @ shares, masses[occupied])
