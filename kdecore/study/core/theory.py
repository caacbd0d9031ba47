"""The theory of each curve: the one that a study is given, or else the one that is known."""

import math
from collections.abc import Iterator, Mapping
from itertools import product
from numbers import Real
from typing import Any, TypeAlias

from kdecore.study.core.calls import check_function_of_n
from kdecore.study.core.loss import Loss
from kdecore.study.core.places import Curve, Place, axes_of, slices_along
from kdecore.study.core.rate import FunctionRate, PowerRate, Rate
from kdecore.study.core.trials import Setting
from kdecore.study.tables import Row

Given: TypeAlias = Mapping[frozenset[str], Rate | None]
"""A user's rates. Each key is a set of names of targets, procedures and losses.

A rate applies to the curves that have all the names in its key. The empty key applies to all.
"""


def as_rate(theory: Any, parameters: list[str]) -> Rate | None:
    """The rate for a function of n and the grid's parameters, or for an exponent of n."""
    if theory is None:
        return None
    if isinstance(theory, Real) and not isinstance(theory, bool) and math.isfinite(theory):
        return PowerRate(float(theory))
    if not callable(theory):
        raise ValueError(
            "a theory is a function of n and the grid's parameters, an exponent of n, or a dict "
            f"of those by estimator, target or loss, not {theory!r}"
        )
    check_function_of_n(theory, ["n", "target", *parameters], "the theory")
    return FunctionRate(theory)


def expected_slopes(
    settings: Mapping[Place, Setting], grid: Mapping[str, list[Any]], given: Given
) -> Iterator[Row]:
    """The slope that each curve should have against each parameter, where there is a theory."""
    targets = dict.fromkeys(place.target for place in settings)
    for target, axis in product(targets, axes_of(grid)):
        of_target = [place for place in settings if place.target == target]
        for fixed, places in slices_along(of_target, axis).items():
            x = [place.coordinates[axis] for place in places]
            arguments = [_arguments(place, settings[place]) for place in places]
            for curve, rate in _rates(target, settings[places[-1]], given):
                expected = None if rate is None else rate.expected(axis, x, arguments)
                if expected is not None:
                    yield {**curve._asdict(), **expected._asdict(), "fixed": dict(fixed)}


def _arguments(place: Place, setting: Setting) -> dict[str, Any]:
    """The values that a theory may ask for at one place."""
    return {"n": place.n, "target": setting.problem.target, **setting.problem.parameters}


def _rates(target: str, setting: Setting, given: Given) -> Iterator[tuple[Curve, Rate | None]]:
    """Each curve of a target, with the rate that is given for it, or else the known one."""
    for method, procedure in setting.procedures.items():
        for (loss_name, loss), quantity in product(setting.losses.items(), procedure.quantities):
            curve = Curve(quantity, target, method, loss_name)
            keys = _matching_keys(given, curve, has_risk="risk" in procedure.quantities)
            if keys:
                key = _most_specific(keys, curve)
                yield curve, _for_power_of_loss(given, key, curve, setting.losses)
            else:
                yield curve, procedure.rate(quantity, setting.problem, loss)


def _matching_keys(given: Given, curve: Curve, *, has_risk: bool) -> list[frozenset[str]]:
    """The keys whose theories apply to the curve.

    A user's theory normally describes a risk. It describes a size only if its key names a method
    that has no curve of risk.
    """
    names = {curve.target, curve.method, curve.loss}
    keys = [key for key in given if key <= names]
    if curve.quantity == "risk":
        return keys
    if has_risk:
        return []
    return [key for key in keys if curve.method in key]


def _for_power_of_loss(
    given: Given, key: frozenset[str], curve: Curve, losses: Mapping[str, Loss]
) -> Rate | None:
    """The key's rate, raised to suit the power of the curve's loss.

    If "l2" and "ise" share a theory, they cannot both follow it. It is then the theory of the one
    that is listed first, and the other gets the matching power of it.
    """
    rate = given[key]
    loss = losses[curve.loss]
    is_power_of_distance = curve.quantity == "risk" and loss.against is not None
    if rate is None or not is_power_of_distance or curve.loss in key:
        return rate
    with_own_theory: set[str] = set()
    for names in given:
        targets_and_methods = names.difference(losses)
        if targets_and_methods.issubset(curve):
            with_own_theory |= names
    for name, listed_loss in losses.items():
        shares_theory = listed_loss.against and name not in with_own_theory
        if shares_theory:
            return rate.raised(loss.power / listed_loss.power)
    return rate


def _most_specific(keys: list[frozenset[str]], curve: Curve) -> frozenset[str]:
    """The key that contains all the others. Raise a ValueError if there is none."""
    longest = max(keys, key=len)
    if rivals := [key for key in keys if not key <= longest]:
        raise ValueError(
            f"the theories for {sorted(longest)} and for {sorted(rivals[0])} both fit "
            f"{curve.method!r} on {curve.target!r} under {curve.loss!r}; give one for the key "
            f"{tuple(sorted(longest | rivals[0]))}"
        )
    return longest
