"""The names of a study's targets, competitors and losses."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from kdecore.study.sweeps.runner import describe
from kdecore.targets.distributions import Distribution, as_target


def name_of(item: Any) -> str:
    """An item's default name: that of its function or class, or of its SciPy distribution."""
    if isinstance(item, str):
        return item.lower()
    law = as_target(item)
    if isinstance(law, Distribution):
        return repr(law).lower()
    return getattr(item, "__name__", type(item).__name__).lower()


def named(items: Any, what: str, name_of: Callable[[Any], str] = name_of) -> dict[str, Any]:
    """The items in a dict by name, whether they were given as a dict, as a list or singly.

    Items that share a default name get their differing options added, as in "lacunary(beta=2)".
    """
    if isinstance(items, Mapping):
        return {str(name): item for name, item in items.items()}
    is_single = isinstance(items, str) or not isinstance(items, Iterable)
    items = [items] if is_single else list(items)
    default_names = [name_of(item) for item in items]
    names = []
    for item, default in zip(items, default_names, strict=True):
        namesakes = [items[i] for i, name in enumerate(default_names) if name == default]
        options = _differing_options(item, namesakes)
        names.append(f"{default}({options})" if options else default)
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"two {what} are called {name!r}; give a dict of distinct names")
    return dict(zip(names, items, strict=True))


def _differing_options(item: Any, namesakes: list[Any]) -> str:
    """The item's options that a namesake lacks or sets differently, as in "beta=2, dim=1"."""
    options_of_others = [_options(other) for other in namesakes]
    differing = []
    for name, value in _options(item).items():
        if any(options.get(name) != value for options in options_of_others):
            differing.append(f"{name}={value}")
    return ", ".join(differing)


def _options(item: Any) -> dict[str, str]:
    """The numbers and texts among a partial function's keywords or an object's attributes."""
    options = getattr(item, "keywords", None)
    if not options:
        options = getattr(item, "__dict__", {})
    return {
        name: str(value).removesuffix(".0").lower()
        for name, value in options.items()
        if not name.startswith("_") and isinstance(value, str | int | float | np.number)
    }


def find(key: Any, *items_by_name: Mapping[str, Any]) -> str | None:
    """The one name in these dicts that the key refers to, or None if there is no such single name.

    A text key matches a name exactly, or failing that in another letter case. Any other key
    matches the very same object, or failing that an item with the same description.
    """
    entries = [entry for items in items_by_name for entry in items.items()]
    if isinstance(key, str):
        matches = {name for name, _ in entries if name == key}
        if not matches:
            matches = {name for name, _ in entries if name.lower() == key.lower()}
    else:
        matches = {name for name, item in entries if item is key}
        if not matches:
            matches = {name for name, item in entries if text_of(item) == text_of(key)}
    return matches.pop() if len(matches) == 1 else None


def text_of(item: Any) -> str:
    """A description of the item, in which the arguments 1 and 1.0 are written alike."""
    text = item if isinstance(item, str) else describe(as_target(item))
    return text.replace(".0,", ",").replace(".0)", ")")
