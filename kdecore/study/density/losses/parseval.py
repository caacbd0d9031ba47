"""The L2 loss by Parseval's identity, if both transforms are known. Otherwise each gives None."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array
from kdecore.density.estimator import KDE
from kdecore.encoding import FourierSeries
from kdecore.study.core.loss import LossValue
from kdecore.study.density.integration.residual import Residual
from kdecore.targets.spectrum import LATTICE_AXES, Lattice, Passband, has_transform, is_plain

_FREE_MODES = 2**23
_MODES_FOR_A_POINT = 2**9
"""With a larger lattice than either allows, a mesh around the points is the less work."""
_MOST_MODES = 2**26


class _Plan(NamedTuple):
    """The lattice on which a KDE is measured, and the relative error of that."""

    periods: tuple[float, ...]
    tops: tuple[float, ...]
    leak: float


def distance(residual: Residual, rtol: float) -> LossValue | None:
    truth = residual.truth
    source = residual.estimate.source
    if plan := _plan(residual, rtol):
        value = float(np.linalg.norm(_difference(residual, plan)))
        return LossValue(value, (plan.leak + 1e-6) * value + rounding(residual, value))
    if isinstance(source, FourierSeries) and _has_transform(residual):
        reach = np.abs(truth.support)
        if (reach == 0.5).all() or (reach.max() <= 0.5 and not truth.periodic):
            value = source.distance(truth.target)
            return LossValue(value, rounding(residual, value))
    return None


def inner(first: Residual, second: Residual, rtol: float) -> float | None:
    one = _plan(first, rtol)
    other = _plan(second, rtol)
    if one is None or other is None:
        return None
    if one != other:
        # The longer period needs more harmonics to reach the same frequency.
        periods = np.maximum(one.periods, other.periods)
        bands = np.maximum(np.divide(one.tops, one.periods), np.divide(other.tops, other.periods))
        one = _Plan(tuple(periods), tuple(np.ceil(bands * periods)), one.leak)
        if np.prod(2 * np.array(one.tops)) > _MOST_MODES:
            return None
    return float(_difference(first, one) @ _difference(second, one))


def _has_transform(residual: Residual) -> bool:
    truth = residual.truth
    bounded = bool(np.isfinite(truth.support).all())
    return truth.is_density and bounded and has_transform(truth.target)


def _plan(residual: Residual, rtol: float) -> _Plan | None:
    kde = residual.estimate.source
    truth = residual.truth
    if not (isinstance(kde, KDE) and is_plain(kde) and kde.dim <= LATTICE_AXES):
        return None
    if not (_has_transform(residual) and boxes.contains(truth.support, kde._extent)):
        return None
    passband = _kept(residual.shared, Passband, kde.kernel, lambda: Passband.of(kde.kernel))
    periods = passband.periods(truth.target, kde.bandwidth)
    if kde.dim == 1 and not truth.periodic:
        periods = _rounded_up(periods)
    tops = passband.tops(periods, kde.bandwidth)
    if kde.dim == 1:
        tops = np.ceil(_rounded_up(tops))
    affordable = min(max(_FREE_MODES, _MODES_FOR_A_POINT * kde.n), _MOST_MODES)
    if passband.leak > rtol or np.prod(2 * tops) > affordable:
        return None
    return _Plan(tuple(periods), tuple(tops), passband.leak)


def _rounded_up(values: Array) -> Array:
    """On a line a few more harmonics cost little, and let like bandwidths share a lattice."""
    return 2 ** (np.ceil(3 * np.log2(values)) / 3)


def _difference(residual: Residual, plan: _Plan) -> Array:
    def make_lattice() -> Lattice:
        return Lattice(residual.truth.target, np.array(plan.periods), np.array(plan.tops))

    def compute() -> Array:
        kde = residual.estimate.source
        lattice = _kept(residual.shared, Lattice, plan[:2], make_lattice, most=8 // 2**kde.dim)
        key = plan[:2], kde.bandwidth.tobytes(), kde.kernel
        smoothing = _kept(
            residual.shared, "smoothing", key, lambda: lattice.transform(kde.kernel, kde.bandwidth)
        )
        return lattice.difference(kde, smoothing)

    return _kept(residual.cache, Lattice, plan, compute)


def _kept(
    store: dict[Any, Any], shelf: Any, key: Any, make: Callable[[], Any], most: int = 1
) -> Any:
    """What `make` gives, kept among the latest few. A user's kernel may not be hashable."""
    pairs = store.setdefault(shelf, [])
    for old, value in pairs:
        if old == key:
            return value
    del pairs[most - 1 :]
    pairs.insert(0, (key, make()))
    return pairs[0][1]


def rounding(residual: Residual, value: float) -> float:
    """The square is a difference of terms as large as the target's energy."""
    energy = _kept(residual.shared, "energy", None, lambda: float(residual.truth.target.energy))
    return math.sqrt(value**2 + 1e-15 * energy) - value
