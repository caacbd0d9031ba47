"""Finds the curve, and the places on it, that a user asks a study's results for."""

from collections.abc import Mapping
from typing import Any

from kdecore.study.core.places import Curve, Place
from kdecore.study.design.losses import as_loss
from kdecore.study.design.names import find, name_of, text_of


def find_curve(
    curves: list[Curve],
    manifest: Mapping[str, Any],
    quantity: str,
    target: Any,
    method: Any,
    loss: Any,
) -> Curve:
    """The one curve with this quantity, target, method and loss.

    An argument of None matches anything. With no method, the baseline's curve is preferred.
    """
    found = [curve for curve in curves if curve.quantity == quantity]
    if target is not None:
        targets = {setting["target"]: setting["density"] for setting in manifest["settings"]}
        target_names = _matching_names(target, targets)
        found = [curve for curve in found if curve.target in target_names]
    if loss is not None:
        loss_names = _matching_losses(loss, manifest["losses"])
        found = [curve for curve in found if curve.loss in loss_names]
    if method is not None:
        method_names = _matching_names(method, _method_descriptions(manifest))
        found = [curve for curve in found if curve.method in method_names]
    else:
        baseline_curves = [curve for curve in found if curve.method == manifest["baseline"]]
        if baseline_curves:
            found = baseline_curves
    if len(found) != 1:
        at_hand = found if found else curves
        raise ValueError(
            f"{len(found)} slopes match; the (quantity, target, method, loss) at hand are "
            f"{[tuple(curve) for curve in at_hand]}"
        )
    return found[0]


def places_at(places: list[Place], fixed: Mapping[str, Any]) -> list[Place]:
    """The places at which the parameters named in `fixed` have the values given there."""
    for name, value in fixed.items():
        if name not in places[0].coordinates:
            raise ValueError(
                f"the study has no parameter {name!r}; it has {list(places[0].coordinates)}"
            )
        values = list(dict.fromkeys(place.coordinates[name] for place in places))
        if value not in values:
            raise ValueError(f"the study has no {name} of {value!r}; it has {values}")
        places = [place for place in places if place.coordinates[name] == value]
    return places


def _method_descriptions(manifest: Mapping[str, Any]) -> dict[str, str]:
    """The description of everything that competed, by its name."""
    methods = manifest["settings"][0]["methods"]
    return {manifest["baseline"]: "", **manifest["estimators"], **methods}


def _matching_names(key: Any, descriptions: Mapping[str, str]) -> list[Any]:
    """The names that a key may stand for. The key is a name, or an object given to the study."""
    if isinstance(key, str):
        return [find(key, descriptions)]
    wanted = text_of(key)
    matches = [name for name, text in descriptions.items() if text_of(text) == wanted]
    # Of several with the same description, the one with the object's default name is meant.
    default_name = name_of(key)
    return [default_name] if default_name in matches else matches


def _matching_losses(loss: Any, kinds: Mapping[str, str]) -> list[str]:
    """The names of the losses that match. "pointwise" matches that loss at any point."""
    if isinstance(loss, str) and loss in kinds:
        return [loss]
    text = loss if isinstance(loss, str) else as_loss(loss).kind
    matches = []
    for name, kind in kinds.items():
        without_arguments, _, _ = kind.partition("(")
        if text.lower() in (kind.lower(), without_arguments):
            matches.append(name)
    return matches
