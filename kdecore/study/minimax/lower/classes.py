"""The lower bound over a class of densities: the best of the priors that suit the loss."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from kdecore.study.core.loss import Loss
from kdecore.study.density.losses import Pointwise
from kdecore.study.minimax.lower.besov import BesovRadii
from kdecore.study.minimax.lower.holder import HolderRadii
from kdecore.study.minimax.lower.radii import Radii
from kdecore.study.minimax.lower.search import hardest_cube
from kdecore.study.minimax.lower.sobolev import SobolevRadii
from kdecore.study.minimax.lower.waves import hardest_waves
from kdecore.targets.classes import Besov, DensityClass, Holder, Sobolev, facts

_RADII: dict[type, Any] = {Holder: HolderRadii, Sobolev: SobolevRadii, Besov: BesovRadii}


class _Found(NamedTuple):
    value: float
    cells: int
    """The number of bumps along the first axis, or 0 if the prior has none."""


def radii_of(over: DensityClass) -> Radii:
    if type(over) not in _RADII:
        raise ValueError(f"over must be a Holder, Sobolev or Besov class, not {over!r}")
    return _RADII[type(over)](over)


def bound(over: DensityClass, loss: Loss, n: int) -> tuple[float, int]:
    """Return a lower bound on the minimax risk, and the prior's bumps along the first axis."""
    radii = radii_of(over)
    p = getattr(loss, "p", math.inf)  # The sup loss and a pointwise loss have no p.
    point = _point(over, loss) if isinstance(loss, Pointwise) else None
    if not facts.is_bounded_in(over, p):  # A spike of almost no mass can then have any norm.
        return _Found(math.inf, cells=0)
    is_on_boundary = point is not None and np.abs(point).max() == 0.5
    if is_on_boundary and not over.periodic:  # Every density in the class is zero there.
        return _Found(0.0, cells=0)
    found = _bound_on_root(radii, n, p, loss.power, point)
    return _Found(found.value**loss.power, found.cells)


def _point(over: DensityClass, loss: Pointwise) -> tuple[float, ...]:
    """Check the loss's point, and return it with a coordinate for each axis."""
    if np.size(loss.x) not in (1, over.dim) or np.abs(loss.x).max() > 0.5:
        raise ValueError(f"the loss {loss} needs a point in the support {over.support.T.tolist()}")
    coordinates = np.full(over.dim, np.ravel(loss.x), dtype=float)
    return tuple(coordinates.tolist())


@lru_cache(maxsize=1024)
def _bound_on_root(
    radii: Radii, n: int, p: float, power: float, point: tuple[float, ...] | None
) -> _Found:
    """Bound (E error^power)^(1/power). The error is at `point` or, if that is None, in Lp norm."""

    def bound_of(prior: Any) -> float:
        if point is not None:
            return prior.at_the_point(power)
        return prior.root_mise() if power == 2 else prior.mean_norm(p)

    origin = (0.0,) * radii.over.dim
    cube = hardest_cube(radii, n, bound_of, p, point)
    if cube is None:
        if point is None or point == origin:
            raise ValueError(
                f"no densities that differ were found in {radii.over}, which may be empty, since "
                "they must come down to zero at the edges; raise L, or give periodic=True"
            )
        # Either the class is empty or the point is near an edge. A bound at the origin raises the
        # error above in the first case.
        _bound_on_root(radii, n, p, power, origin)
        return _Found(0.0, cells=0)

    candidates = [_Found(max(bound_of(cube), 0.0), cells=cube.block[0].count)]
    if point is None:
        if p == math.inf:  # The sup loss is at least the error at any one point.
            candidates.append(_bound_on_root(radii, n, p, power, origin))
        waves = hardest_waves(radii, n, bound_of)
        if waves is not None:
            candidates.append(_Found(bound_of(waves), cells=0))
    return max(candidates)
