"""The curve, and the places on it, that a reader of the results asks for."""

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
    """The one curve that matches. None matches any, but as a method it prefers the baseline."""
    found = [curve for curve in curves if curve.quantity == quantity]
    if target is not None:
        targets = {setting["target"]: setting["density"] for setting in manifest["settings"]}
        found = [curve for curve in found if curve.target in _names(target, targets)]
    if loss is not None:
        found = [curve for curve in found if curve.loss in _loss_names(loss, manifest["losses"])]
    if method is not None:
        methods = {manifest["baseline"]: ""} | manifest["estimators"]
        methods |= manifest["settings"][0]["methods"]
        found = [curve for curve in found if curve.method in _names(method, methods)]
    else:
        found = [curve for curve in found if curve.method == manifest["baseline"]] or found
    if len(found) != 1:
        raise ValueError(
            f"{len(found)} slopes match; the (quantity, target, method, loss) at hand are "
            f"{[tuple(curve) for curve in found or curves]}"
        )
    return found[0]


def places_at(places: list[Place], fixed: Mapping[str, Any]) -> list[Place]:
    """Those where the parameters have these values."""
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


def _names(key: Any, described: Mapping[str, str]) -> list[str | None]:
    """A manifest holds only descriptions, so an object is known by its own, or by its kind."""
    if isinstance(key, str):
        return [find(key, described)]
    alike: Any = [name for name, text in described.items() if text_of(text) == text_of(key)]
    return [name_of(key)] if name_of(key) in alike else alike


def _loss_names(loss: Any, kinds: Mapping[str, str]) -> list[str]:
    if isinstance(loss, str) and loss in kinds:
        return [loss]
    wanted = loss.lower() if isinstance(loss, str) else as_loss(loss).kind.lower()
    return [
        name for name, kind in kinds.items() if wanted in (kind.lower(), kind.partition("(")[0])
    ]
