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
_TIE = 1e-24


class Angular(Diagonal):
    """An angle in degrees, which is the width in radians of a Gaussian on unit vectors."""

    def __init__(self, degrees: float) -> None:
        super().__init__(np.full(3, math.radians(degrees)))
        self.widths = np.full(2, degrees)


def as_angular(
    bandwidth: Any, points: Array, weights: Array | None, *, counts: bool, size: float | None = None
) -> Bandwidth:
    """What `bandwidth=` describes on the sphere. `size` is as for `as_bandwidth`."""
    if isinstance(bandwidth, Bandwidth):
        return bandwidth
    if bandwidth is None or isinstance(bandwidth, str | Minimax):
        rule = parse_rule(bandwidth)
        degrees = to_degrees(points)
        angles = sample_for(rule, degrees, weights, counts=counts, names=None, size=size)
        width = math.degrees(_by_rule(rule, angles))
        return Angular(float(angles.without_combs(np.full(2, width)).max()))
    if np.ptp(widths := as_diagonal(bandwidth, 2).widths):
        raise ValueError(f"the sphere takes one bandwidth, in degrees, not {widths.tolist()}")
    return Angular(float(widths[0]))


def to_degrees(vectors: Array) -> Array:
    """Longitudes and latitudes."""
    x, y, z = vectors.T
    return np.degrees(np.column_stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]))


def to_vectors(degrees: Array) -> Array:
    longitude, latitude = np.radians(degrees.T)
    radius = np.cos(latitude)
    return np.column_stack(
        [radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)]
    )


def _by_rule(rule: str | Minimax, angles: Sample) -> float:
    """The bandwidth in radians, for longitudes and latitudes."""
    if rule not in (*AUTOMATIC, "silverman", "cv") and not isinstance(rule, Minimax):
        raise ValueError(f"the rule {rule!r} is not offered on the sphere; use 'auto' or 'cv'")
    sample = replace(angles, points=to_vectors(angles.points))
    centred = sample.points - np.average(sample.points, axis=0, weights=sample.shares)
    variance = np.average(np.square(centred).sum(axis=1), weights=sample.shares)
    if variance < _TIE:
        raise ValueError(
            "all the points are at one place, so a bandwidth rule has no spread to use; give the "
            "bandwidth as a number"
        )
    spread = math.sqrt(variance / 2 / (1 - 1 / sample.size))
    if rule == "cv":
        try:
            return _cross_validated(sample, spread) * sample.growth ** (-1 / 6)
        except NoBandwidthError as reason:
            warn_of_fallback("cv", angles, reason)
    if rule in (*AUTOMATIC, "cv"):
        return _on_a_map(Cloud.of(angles), sample.points)
    reference = rule if isinstance(rule, Minimax) else Minimax(2)
    size = sample.size * sample.growth
    return reference.constant * spread * size ** (-1 / (2 * reference.beta + 2))


def _on_a_map(cloud: Cloud, vectors: Array) -> float:
    """The plane's default for a round kernel, on Lambert's cylindrical map of equal areas.

    The poles are put where the points are fewest, and the map is true to scale at their mean
    distance from its equator.
    """
    _, axes = np.linalg.eigh((vectors.T * cloud.shares) @ vectors)
    height, across, along = (vectors @ axes).T
    along = along * math.copysign(1, cloud.shares @ along)
    parallel = math.sqrt(1 - cloud.shares @ height**2)
    half_sides = np.array([math.pi * parallel, 1 / parallel])
    flat = replace(
        cloud,
        points=np.column_stack([np.arctan2(across, along) * parallel, height / parallel]),
        steps=np.full(2, math.radians(cloud.steps.max())),
        finest=np.full(2, math.radians(cloud.finest.max())),
        box=np.array([-half_sides, half_sides]),
        wrapped=np.array([True, False]),
    )
    return float(automatic(flat, Shape.ROUND)[0][0])


def overlap(squared_chords: Array, concentration: float) -> Array:
    """∫ exp(κ(u·x - 1)) exp(κ(u·y - 1)) du over the sphere, given |x - y|²."""
    length = np.sqrt(np.maximum(4 - squared_chords, _TIE))  # |x + y|
    decay = np.exp(-concentration * squared_chords / (2 + length))
    return -2 * math.pi * decay * np.expm1(-2 * concentration * length) / (concentration * length)


def _cross_validated(sample: Sample, spread: float) -> float:
    """Least squares, on the distances of all pairs gathered into narrow bins."""
    from scipy.optimize import minimize_scalar
    from scipy.spatial.distance import pdist, squareform

    from kdecore.density.bandwidth.cross_validation import deepest_dip
    from kdecore.density.bandwidth.plug_in import largest_plausible

    if len(sample.points) > _MOST_ROWS:
        part = sample.part(_MOST_ROWS)
        return _cross_validated(part, spread) * (sample.size / part.size) ** (-1 / 6)
    shares, own = sample.weights, 1 / sample.size
    squares = np.maximum(pdist(sample.points, "sqeuclidean"), _TIE)
    masses = 2 * squareform(np.outer(shares, shares), checks=False)
    bins = (np.log2(squares / _TIE) * _BINS_PER_OCTAVE).astype(np.intp)
    mass, moment = np.bincount(bins, masses), np.bincount(bins, masses * squares)
    chords = np.append(0, moment[mass > 0] / mass[mass > 0])
    mass = np.append(shares @ shares, mass[mass > 0])

    def score(h: float) -> float:
        kappa = h**-2
        height = kappa / (-2 * math.pi * math.expm1(-2 * kappa))
        left_out = (mass @ np.exp(-kappa * chords / 2) - own) / (1 - own)
        return float(height**2 * (mass @ overlap(chords, kappa)) - 2 * height * left_out)

    apart = squares[squares > 2 * _TIE]
    floor = math.sqrt(np.quantile(apart, min(1 / len(shares), 0.5))) / 8 if len(apart) else spread
    step = 2**0.125
    h = deepest_dip(score, spread * largest_plausible(sample.size, 2), floor, step)
    return h * minimize_scalar(lambda t: score(h * t), bounds=(1 / step, step)).x
