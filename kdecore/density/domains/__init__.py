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
from kdecore.density.domains.product import Product, product_of
from kdecore.density.domains.sphere import Globe, Sphere, check_column_order

_KINDS: dict[str, Any] = {k._name: k for k in (Line, Periodic, Positive, HeavyTailed, Sphere)}


def as_domain(
    bounds: Any, dim: int, domain: Any = None, names: tuple[str, ...] | None = None
) -> Domain:
    """The domain that the arguments describe. Either of them may be one already."""
    space = stored_domain(bounds, dim, domain, names)
    if space is bounds or space is domain:
        return space
    if names and space.spherical:
        check_column_order(*names)
    if isinstance(space, Product):
        space.screens_codes = True
    return space


def stored_domain(
    bounds: Any, dim: int, domain: Any = None, names: tuple[str, ...] | None = None
) -> Domain:
    """`as_domain` for an estimate that exists, which must open whatever its names and values."""
    for given in bounds, domain:
        if isinstance(given, Domain):
            return given
    limits = as_limits(_by_axis(bounds, dim, names), dim)
    kinds = kinds_of(domain, dim, names)
    if Sphere() not in kinds:
        return product_of(kinds, limits)
    if kinds != [Sphere()] * 2 or np.isfinite(limits).any():
        raise ValueError(
            "the sphere takes two columns, longitude and latitude, with no other axis and no "
            "bounds; leave the rest out"
        )
    return Globe()


def _by_axis(argument: Any, dim: int, names: tuple[str, ...] | None) -> Any:
    """A mapping from axes as a list, with None for the axes that it leaves out."""
    if not isinstance(argument, Mapping):
        return in_axis_order(argument, names)

    def axis(key: Any) -> Any:
        if str(key) in (names or ()):
            return str(key)
        # A file has turned an axis's number into text.
        return int(key) if str(key).removeprefix("-").isdigit() else key

    axes = as_axes([*map(axis, argument)], dim, names) if argument else []
    given = dict(zip(axes, argument.values(), strict=True))
    return [given.get(at) for at in range(dim)]


def kinds_of(domain: Any, dim: int, names: tuple[str, ...] | None) -> list[Any]:
    """One kind for each axis, from one for all, a sequence, or a mapping from axes."""
    domain = _by_axis(domain, dim, names)
    if not _is_sequence(domain):
        return [_as_kind(domain)] * dim
    if len(domain) != dim:
        raise ValueError(
            f"domain must have one entry for each of the {dim} axes, with None for an ordinary "
            f"one, not {len(domain)}; to reflect at the ends of an interval, give bounds="
        )
    return [_as_kind(kind) for kind in domain]


def as_text(domain: Any) -> Any:
    """The `domain=` argument with each kind as files hold it, such as "periodic:0:24"."""
    if domain is None or isinstance(domain, Domain):
        return domain
    if isinstance(domain, Mapping):
        return {axis: as_text(kind or Line()) for axis, kind in domain.items()}
    if _is_sequence(domain):
        return [as_text(kind or Line()) for kind in domain]
    kind = _as_kind(domain)
    numbers = ("" if number is None else repr(number) for number in astuple(kind))
    return ":".join([kind._name, *numbers])


def _listed_kinds(domain: Any) -> list[Any]:
    """The kinds that a `domain=` argument names, before its axes are known."""
    if isinstance(domain, Mapping):
        domain = list(domain.values())
    return [_as_kind(kind) for kind in (domain if _is_sequence(domain) else [domain])]


def depends_on_data(domain: Any) -> bool:
    """Whether a `domain=` argument leaves some option to be taken from the points."""
    return any(None in astuple(kind) for kind in _listed_kinds(domain))


def variable_start(domain: Any) -> str:
    """The rule that `Variable()` starts from, given the `domain=` argument."""
    return "cv" if Sphere() in _listed_kinds(domain) else "sj"


def _is_sequence(domain: Any) -> bool:
    return isinstance(domain, Sequence | np.ndarray) and not isinstance(domain, str)


def _as_kind(value: Any) -> Any:
    if value is None or isinstance(value, Line | Sphere):
        return value or Line()
    if not isinstance(value, str):
        raise ValueError(
            "a domain is Periodic(low, high), Positive(), HeavyTailed() or Sphere(), from "
            f"kdecore.domains, or None for an ordinary axis, not {value!r}"
        )
    name, *numbers = value.split(":")
    kind = look_up(name, _KINDS, "domain")
    names = [field.name for field in fields(kind)]
    try:
        pairs = zip(names, numbers, strict=bool(numbers))
        return kind(**{field: float(number) for field, number in pairs if number})
    except (TypeError, ValueError):
        form = ":".join([kind._name, *map(str.upper, names)])
        raise ValueError(f"this domain is written {form!r}, not {value!r}") from None
