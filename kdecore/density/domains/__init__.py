"""Where a density lives, and how the arguments `domain=` and `bounds=` describe that."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, fields
from typing import Any

import numpy as np

from kdecore._utils.frames import in_axis_order
from kdecore._utils.validation import look_up
from kdecore.density.arguments import as_axes
from kdecore.density.domains.axes import HeavyTailed, Line, Periodic, Positive
from kdecore.density.domains.base import Domain
from kdecore.density.domains.euclidean import as_limits
from kdecore.density.domains.product import product_of
from kdecore.density.domains.sphere import Globe, Sphere, check_column_order

_KINDS: dict[str, Any] = {
    kind._name: kind for kind in (Line, Periodic, Positive, HeavyTailed, Sphere)
}
"""The kinds of axis, by their names in files and on the command line."""


def as_domain(
    bounds: Any, dim: int, domain: Any = None, names: tuple[str, ...] | None = None
) -> Domain:
    """Return the domain of a new estimate, from its `bounds=` and `domain=` arguments.

    If either argument is a `Domain` already, it is returned unchanged.
    """
    space = stored_domain(bounds, dim, domain, names)
    if space is bounds or space is domain:
        return space
    if names and space.spherical:
        check_column_order(*names)
    space.start_screening_codes()
    return space


def stored_domain(
    bounds: Any, dim: int, domain: Any = None, names: tuple[str, ...] | None = None
) -> Domain:
    """Return the domain of a stored estimate, without `as_domain`'s checks for likely mistakes.

    A stored estimate must open, whatever its column names and values are.
    """
    for given in bounds, domain:
        if isinstance(given, Domain):
            return given
    limits = as_limits(_by_axis(bounds, dim, names), dim)
    kinds = kinds_of(domain, dim, names)
    if Sphere() not in kinds:
        return product_of(kinds, limits)
    if kinds != [Sphere(), Sphere()] or np.isfinite(limits).any():
        raise ValueError(
            "the sphere takes two columns, longitude and latitude, with no other axis and no "
            "bounds; leave the rest out"
        )
    return Globe()


def _by_axis(argument: Any, dim: int, names: tuple[str, ...] | None) -> Any:
    """Put an argument in the axes' order. A mapping becomes a list, with None for missing axes."""
    if not isinstance(argument, Mapping):
        return in_axis_order(argument, names)
    if not argument:
        return [None] * dim
    keys = [_name_or_number(key, names) for key in argument]
    by_axis = dict(zip(as_axes(keys, dim, names), argument.values(), strict=True))
    return [by_axis.get(axis) for axis in range(dim)]


def _name_or_number(key: Any, names: tuple[str, ...] | None) -> Any:
    """Read a mapping's key as a column name if it is one, and otherwise as an axis's number."""
    text = str(key)
    if names and text in names:
        return text
    if text.removeprefix("-").isdigit():  # A file stores an axis's number as text.
        return int(key)
    return key


def kinds_of(domain: Any, dim: int, names: tuple[str, ...] | None) -> list[Any]:
    """Return each axis's kind, where `domain` is one kind, a sequence, or a mapping from axes."""
    domain = _by_axis(domain, dim, names)
    if not _is_sequence(domain):
        return [_as_kind(domain)] * dim
    if len(domain) != dim:
        raise ValueError(
            f"domain must have one entry for each of the {dim} axes, with None for an ordinary "
            f"one, not {len(domain)}; to reflect at the ends of an interval, give bounds="
        )
    return [_as_kind(kind) for kind in domain]


def periods_of(domain: Any, dim: int) -> list[tuple[float, float]]:
    """Return the ends of each axis's period under a `domain=` argument, or infinities if none."""
    kinds = kinds_of(domain, dim, None)
    return [kind._period_ends(axis) for axis, kind in enumerate(kinds)]


def as_text(domain: Any) -> Any:
    """Return the `domain=` argument with each kind written as in files, as in "periodic:0:24"."""
    if domain is None or isinstance(domain, Domain):
        return domain
    if isinstance(domain, Mapping):
        return {axis: _kind_as_text(kind) for axis, kind in domain.items()}
    if _is_sequence(domain):
        return [_kind_as_text(kind) for kind in domain]
    return _kind_as_text(domain)


def _kind_as_text(value: Any) -> str:
    kind = _as_kind(value)
    options = ["" if option is None else repr(option) for option in astuple(kind)]
    return ":".join([kind._name, *options])


def _listed_kinds(domain: Any) -> list[Any]:
    """Return the kinds that a `domain=` argument mentions, without matching them to axes."""
    if isinstance(domain, Mapping):
        return [_as_kind(kind) for kind in domain.values()]
    if _is_sequence(domain):
        return [_as_kind(kind) for kind in domain]
    return [_as_kind(domain)]


def depends_on_data(domain: Any) -> bool:
    """Say whether a `domain=` argument leaves some option to be estimated from the points."""
    return any(None in astuple(kind) for kind in _listed_kinds(domain))


def variable_start(domain: Any) -> str:
    """Return the bandwidth rule that `Variable()` starts from, given the `domain=` argument."""
    return "cv" if Sphere() in _listed_kinds(domain) else "sj"


def _is_sequence(domain: Any) -> bool:
    return isinstance(domain, Sequence | np.ndarray) and not isinstance(domain, str)


def _as_kind(value: Any) -> Any:
    """Return the kind of axis that is given as None, as an object or as text."""
    if value is None:
        return Line()
    if isinstance(value, Line | Sphere):
        return value
    if isinstance(value, str):
        return _parse_kind(value)
    raise ValueError(
        "a domain is Periodic(low, high), Positive(), HeavyTailed() or Sphere(), from "
        f"kdecore.domains, or None for an ordinary axis, not {value!r}"
    )


def _parse_kind(text: str) -> Any:
    """Parse text such as "periodic:0:24", which has all the options or none. Any may be blank."""
    name, *numbers = text.split(":")
    kind = look_up(name, _KINDS, "domain")
    option_names = [field.name for field in fields(kind)]
    try:
        if not numbers:
            return kind()
        given = zip(option_names, numbers, strict=True)
        return kind(**{option: float(number) for option, number in given if number != ""})
    except (TypeError, ValueError):
        form = ":".join([kind._name, *map(str.upper, option_names)])
        raise ValueError(f"this domain is written {form!r}, not {text!r}") from None
