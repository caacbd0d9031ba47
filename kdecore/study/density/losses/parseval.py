"""The L2 loss by Parseval's identity, for an estimate and a target whose transforms are known.

`distance` and `inner` return None if the identity does not apply, or is not accurate enough.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kdecore._utils.validation import Array
from kdecore.density.estimator import KDE
from kdecore.density.queries import points_lie_in
from kdecore.encoding import FourierSeries
from kdecore.study.core.loss import LossValue
from kdecore.study.density.integration.residual import Residual
from kdecore.study.density.integration.truth import Truth
from kdecore.targets.spectrum import LATTICE_AXES, Lattice, Passband, has_transform

# A lattice may have the larger of these two numbers of modes. Past that, a mesh is less work.
_MODES_ALWAYS_ALLOWED = 2**23
_MODES_PER_POINT = 2**9
_MOST_MODES = 2**26

_MOST_DIRECT_TERMS = 2**15
"""Up to this many points times harmonics, a direct sum is quicker than setting up an FFT."""
_LATTICES_KEPT = {1: 4, 2: 2, 3: 1}
"""By dimension, how many lattices are cached."""
_SIZES_PER_OCTAVE = 3
_TRANSFORM_RTOL = 1e-6
_ROUNDING = 1e-15
_KERNEL_ENERGY = 0.3  # ∫ K² is close to this for every kernel of variance 1.


class _Shape(NamedTuple):
    """A lattice of frequencies: on each axis, its period and its highest harmonic."""

    periods: tuple[float, ...]
    tops: tuple[float, ...]

    @property
    def modes(self) -> float:
        return math.prod(2 * top for top in self.tops)


class _Measurement(NamedTuple):
    """A KDE's distance from the truth, the lattice used, and the error due to its highest modes."""

    shape: _Shape
    value: float
    truncation_error: float


class _SmallLattice(Lattice):
    """A lattice on the line that sums the transform of a few points directly."""

    def moments(self, points: Array, weights: Array) -> Any:
        top = self.shape[0] // 2
        if points.shape[1] > 1 or top * len(points) > _MOST_DIRECT_TERMS:
            return super().moments(points, weights)
        low, high = self.box[0]
        from_centre = points[:, 0] - (low + high) / 2
        angles = from_centre * (2 * np.pi / self.periods[0])
        # After the cumulative product, row k holds each point's weight times exp(ik angle).
        terms = np.empty((top + 1, len(points)), dtype=complex)
        terms[0] = weights
        terms[1:] = np.exp(1j * angles)
        sums = np.cumprod(terms, axis=0, out=terms).sum(axis=1)
        negative_harmonics = sums[:0:-1].conj()
        return np.concatenate([negative_harmonics, sums])


def distance(residual: Residual, rtol: float) -> LossValue | None:
    """The L2 distance between the truth and a KDE or a Fourier series."""
    truth = residual.truth
    source = residual.estimate.source
    if measured := _measure_kde(residual, rtol):
        value = measured.value
        error = measured.truncation_error + _TRANSFORM_RTOL * value
    elif isinstance(source, FourierSeries) and _has_transform(residual) and _fits_cube(truth):
        value = source.distance(truth.target)
        error = 0.0
    else:
        return None
    energy = _cached(residual.shared, "energy", None, lambda: float(truth.target.energy))
    return LossValue(value, error + rounding(energy, value))


def inner(first: Residual, second: Residual, rtol: float) -> float | None:
    """The inner product of the errors of two KDEs."""
    one = _measure_kde(first, rtol)
    other = _measure_kde(second, rtol)
    if one is None or other is None:
        return None
    shape = one.shape if one.shape == other.shape else _covering(one.shape, other.shape)
    if shape.modes > _MOST_MODES:
        return None
    return float(_difference(first, shape) @ _difference(second, shape))


def rounding(energy: float, value: float) -> float:
    """The rounding error of a distance whose square is a difference of terms of size `energy`."""
    return math.sqrt(value**2 + _ROUNDING * energy) - value


def _fits_cube(truth: Truth) -> bool:
    """Whether the support is the cube [-1/2, 1/2]^d, or lies within it and is no torus."""
    ends = np.abs(truth.support)
    if truth.periodic:
        return bool((ends == 0.5).all())
    return bool(ends.max() <= 0.5)


def _has_transform(residual: Residual) -> bool:
    """Whether the truth is a density of bounded support, whose transform is known."""
    truth = residual.truth

    def check() -> bool:
        is_bounded = bool(np.isfinite(truth.support).all())
        return truth.is_density and is_bounded and has_transform(truth.target)

    return _cached(residual.shared, "has transform", None, check)


def _measure_kde(residual: Residual, rtol: float) -> _Measurement | None:
    return _cached(residual.cache, "measurement", rtol, lambda: _new_measurement(residual, rtol))


def _new_measurement(residual: Residual, rtol: float) -> _Measurement | None:
    kde = residual.estimate.plain_kde
    truth = residual.truth
    if kde is None or kde.dim > LATTICE_AXES:
        return None
    if not (_has_transform(residual) and points_lie_in(kde, truth.support)):
        return None
    passband = _cached(residual.shared, "passband", kde.kernel, lambda: Passband.of(kde.kernel))
    key = kde.kernel, kde.bandwidth.tobytes()
    shape = _cached(residual.shared, "shape", key, lambda: _shape_for(kde, passband, truth))
    allowed_modes = max(_MODES_ALWAYS_ALLOWED, _MODES_PER_POINT * kde.n)
    # The passband's `leak` is the share of the kernel's energy at the frequencies left out.
    if passband.leak > rtol or shape.modes > min(allowed_modes, _MOST_MODES):
        return None

    difference = _difference(residual, shape)
    value = math.sqrt(difference @ difference)
    truth_beyond = difference[-1]  # The norm of the truth at frequencies beyond the lattice.
    omitted = _omitted_terms(kde, passband, shape, truth_beyond)
    shortfall = math.sqrt(value**2 + omitted) - value
    if shortfall > rtol * value:
        return None
    return _Measurement(shape, value, max(shortfall, passband.leak * value))


def _omitted_terms(kde: KDE, passband: Passband, shape: _Shape, truth_beyond: float) -> float:
    """An estimate of what the KDE's frequencies beyond the lattice would add to the squared loss.

    They hold a tiny share of the KDE's energy, but that need not be a tiny share of the loss: a
    kernel that is wider than a torus has almost all of its energy in the constant term.
    """
    # At high frequencies, the squared transform of the points is about the sum of squared weights.
    noise = float(kde.weights @ kde.weights)
    kernel_energy = math.prod(
        max(_KERNEL_ENERGY / width, 1 / period)
        for width, period in zip(kde.bandwidth.tolist(), shape.periods, strict=True)
    )
    own_energy = kde.dim * passband.leak * kernel_energy * noise

    # Their inner product with the truth has a random part and a systematic one.
    gain = math.sqrt(passband.leak / passband.band)
    random_part = 2 * math.sqrt(noise / math.prod(shape.periods)) * truth_beyond
    overlap = gain * (random_part + truth_beyond**2)
    return own_energy + 2 * overlap


def _shape_for(kde: KDE, passband: Passband, truth: Truth) -> _Shape:
    """A lattice that holds all the frequencies which the kernel lets through."""
    periods = passband.periods(truth.target, kde.bandwidth)
    # On a line a few more harmonics cost little, and let similar bandwidths share a lattice.
    if kde.dim == 1 and not truth.periodic:
        periods = _rounded_up(periods)
    tops = passband.tops(periods, kde.bandwidth)
    if kde.dim == 1:
        tops = np.ceil(_rounded_up(tops))
    return _Shape(tuple(periods), tuple(tops))


def _rounded_up(values: Array) -> Array:
    """The next values on a geometric scale with `_SIZES_PER_OCTAVE` steps to each doubling."""
    steps = np.ceil(_SIZES_PER_OCTAVE * np.log2(values))
    return 2 ** (steps / _SIZES_PER_OCTAVE)


def _covering(one: _Shape, other: _Shape) -> _Shape:
    """A lattice with the longer period, and the higher top frequency, on each axis."""
    periods = np.maximum(one.periods, other.periods)
    frequencies = [np.divide(shape.tops, shape.periods) for shape in (one, other)]
    tops = np.ceil(np.maximum(*frequencies) * periods)
    return _Shape(tuple(periods), tuple(tops))


def _difference(residual: Residual, shape: _Shape) -> Array:
    """The KDE minus the truth, as a vector whose dot products are those of L2."""
    kde = residual.estimate.source
    shared = residual.shared

    def new_lattice() -> Lattice:
        return _SmallLattice(residual.truth.target, np.array(shape.periods), np.array(shape.tops))

    def new_difference() -> Array:
        lattice = _cached(shared, "lattice", shape, new_lattice, most=_LATTICES_KEPT[kde.dim])
        key = shape, kde.bandwidth.tobytes(), kde.kernel
        gains = _cached(shared, "gains", key, lambda: lattice.transform(kde.kernel, kde.bandwidth))
        return lattice.difference(kde, gains)

    return _cached(residual.cache, "difference", shape, new_difference)


def _cached(
    cache: dict[Any, Any], name: str, key: Any, compute: Callable[[], Any], most: int = 1
) -> Any:
    """The cached result of `compute` for this key. `cache[name]` keeps the latest `most` results.

    Keys are compared and not hashed, because a user's kernel may not be hashable.
    """
    entries = cache.setdefault(name, [])
    for old_key, value in entries:
        if old_key == key:
            return value
    del entries[most - 1 :]  # This makes room for the new entry.
    value = compute()
    entries.insert(0, (key, value))
    return value
