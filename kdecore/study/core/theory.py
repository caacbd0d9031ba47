"""The theory of each curve: the one that a study is given, or else the one that is known."""

import math
from collections.abc import Iterator, Mapping
from itertools import product
from numbers import Real
from typing import Any, TypeAlias

from kdecore.study.core.calls import check_call, leading_n
from kdecore.study.core.loss import Loss
from kdecore.study.core.places import Curve, Place, axes_of, slices_along
from kdecore.study.core.rate import FunctionRate, PowerRate, Rate
from kdecore.study.core.trials import Setting
from kdecore.study.tables import Row

Given: TypeAlias = Mapping[frozenset[str], Rate | None]
"""Rates by the names that a curve must have, of its target, its procedure and its loss."""


def as_rate(theory: Any, parameters: list[str]) -> Rate | None:
    """A number is the exponent of n."""
    if theory is None:
        return None
    if isinstance(theory, Real) and not isinstance(theory, bool) and math.isfinite(theory):
        return PowerRate(float(theory))
    if not callable(theory):
        raise ValueError(
            "a theory is a function of n and the grid's parameters, an exponent of n, or a dict "
            f"of those by estimator, target or loss, not {theory!r}"
        )
    offered = ["n", "target", *parameters]
    check_call(theory, leading_n(theory, offered), offered, "the theory")
    return FunctionRate(theory)


def expected_slopes(
    settings: Mapping[Place, Setting], grid: Mapping[str, list[Any]], given: Given
) -> Iterator[Row]:
    """The slope that each curve should have against each parameter, where there is a theory."""
    for target, axis in product(dict.fromkeys(place.target for place in settings), axes_of(grid)):
        own = [place for place in settings if place.target == target]
        for fixed, places in slices_along(own, axis).items():
            x = [place.coordinates[axis] for place in places]
            arguments = [_arguments(place, settings[place]) for place in places]
            for curve, rate in _rates(target, settings[places[-1]], given):
                if rate and (expected := rate.expected(axis, x, arguments)):
                    yield curve._asdict() | expected._asdict() | {"fixed": dict(fixed)}


def _arguments(place: Place, setting: Setting) -> dict[str, Any]:
    return {"n": place.n, "target": setting.problem.target, **setting.problem.parameters}


def _rates(target: str, setting: Setting, given: Given) -> Iterator[tuple[Curve, Rate | None]]:
    for (method, procedure), (name, loss) in product(
        setting.procedures.items(), setting.losses.items()
    ):
        for quantity in procedure.quantities:
            curve = Curve(quantity, target, method, name)
            keys = [key for key in given if key <= {target, method, name}]
            if quantity != "risk":  # A size takes a theory only by name, and if it has no risk.
                keys = [key for key in keys if method in key and "risk" not in procedure.quantities]
            if keys:
                key = _most_specific(keys, curve)
                yield curve, _at_power(given, key, curve, setting.losses)
            else:
                yield curve, procedure.rate(quantity, setting.problem, loss)


def _at_power(
    given: Given, key: frozenset[str], curve: Curve, losses: Mapping[str, Loss]
) -> Rate | None:
    """Powers of a distance that share a theory cannot all follow it, so it is the first one's."""
    rate = given[key]
    own = losses[curve.loss]
    if rate is None or curve.quantity != "risk" or own.against is None or curve.loss in key:
        return rate
    named = {name for names in given if names - {*losses} <= {*curve} for name in names}
    sharing = [loss for name, loss in losses.items() if loss.against and name not in named]
    return rate.raised(own.power / [*sharing, own][0].power)


def _most_specific(keys: list[frozenset[str]], curve: Curve) -> frozenset[str]:
    longest = max(keys, key=len)
    if rivals := [key for key in keys if not key <= longest]:
        raise ValueError(
            f"the theories for {sorted(longest)} and for {sorted(rivals[0])} both fit "
            f"{curve.method!r} on {curve.target!r} under {curve.loss!r}; give one for the key "
            f"{tuple(sorted(longest | rivals[0]))}"
        )
    return longest
