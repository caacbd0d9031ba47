"""The names of a study's targets, competitors and losses, and the labels of its grid."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from kdecore.study.core.places import Point
from kdecore.study.sweeps.runner import describe
from kdecore.targets.distributions import Distribution, as_target

_COLUMNS = """
    against applies bound cross difference error failed high infinite kept kept_high kept_low
    kept_se least_size log_high log_low log_se log_slope loss loss_name low method mse mse_se n
    n_from n_to numerical_error other other_size quantity ratio ratio_high ratio_low ratio_se
    replicate replicates risk rng scope se size sizes_tried slope squared_bias squared_bias_se
    target theory variance variance_se verdict
"""
_PLAIN = (str, int, float)


def name_of(item: Any) -> str:
    """The name that an item has when it is alone of its kind."""
    if isinstance(item, str):
        return item.lower()
    if isinstance(law := as_target(item), Distribution):
        return repr(law).lower()
    return getattr(item, "__name__", type(item).__name__).lower()


def named(items: Any, what: str, name_of: Callable[[Any], str] = name_of) -> dict[str, Any]:
    """A dict as it is. In a list, items of one kind are named by the options that differ."""
    if isinstance(items, Mapping):
        return {str(name): item for name, item in items.items()}
    items = [items] if isinstance(items, str) or not isinstance(items, Iterable) else list(items)
    kinds = [name_of(item) for item in items]
    names = []
    for item, kind in zip(items, kinds, strict=True):
        alike = [other for other, own in zip(items, kinds, strict=True) if own == kind]
        options = _differences(item, alike)
        names.append(f"{kind}({options})" if options else kind)
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"two {what} are called {name!r}; give a dict of distinct names")
    return dict(zip(names, items, strict=True))


def _differences(item: Any, alike: list[Any]) -> str:
    own = _options(item)
    others = [_options(other) for other in alike]
    differing = [name for name in own if any(other.get(name) != own[name] for other in others)]
    return ", ".join(f"{name}={own[name]}" for name in differing)


def _options(item: Any) -> dict[str, str]:
    """An object's public attributes, or a partial function's keywords, that are short to write."""
    options = getattr(item, "keywords", None) or getattr(item, "__dict__", {})
    return {
        name: str(value).removesuffix(".0").lower()
        for name, value in options.items()
        if not name.startswith("_") and isinstance(value, (*_PLAIN, np.number))
    }


def find(key: Any, *kinds: Mapping[str, Any]) -> str | None:
    """The name that a key stands for: that name in any letter case, or the item itself."""
    entries = [entry for kind in kinds for entry in kind.items()]
    if isinstance(key, str):
        exact = [name for name, _ in entries if name == key]
        matches = exact or [name for name, _ in entries if name.lower() == key.lower()]
    else:
        same = [name for name, item in entries if item is key]
        matches = same or [name for name, item in entries if text_of(item) == text_of(key)]
    return matches[0] if len(set(matches)) == 1 else None


def text_of(item: Any) -> str:
    """A description in which 1 and 1.0 read alike."""
    text = item if isinstance(item, str) else describe(as_target(item))
    return text.replace(".0,", ",").replace(".0)", ")")


class Grid(NamedTuple):
    """Each parameter's values, by the labels that the tables show."""

    axes: dict[str, dict[Any, Any]]

    @classmethod
    def of(cls, grid: Any) -> "Grid":
        if not isinstance(grid, Mapping | None):
            raise ValueError(f"grid must be a dict such as {{'alpha': [0.5, 1.0]}}, not {grid!r}")
        return cls({name: _axis(name, values) for name, values in (grid or {}).items()})

    @property
    def labels(self) -> dict[str, list[Any]]:
        return {name: list(axis) for name, axis in self.axes.items()}

    def points(self) -> list[Point]:
        return [tuple(zip(self.axes, row, strict=True)) for row in product(*self.axes.values())]

    def values(self, point: Point) -> dict[str, Any]:
        return {name: self.axes[name][label] for name, label in point}


def _axis(name: Any, values: Any) -> dict[Any, Any]:
    if not isinstance(name, str) or not name.isidentifier() or name in _COLUMNS.split():
        raise ValueError(
            f"a parameter of the grid needs a name that an argument can have, and that the study's "
            f"own tables do not use; give {name!r} another"
        )
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ValueError(f"the grid's {name!r} must be a list of values, such as [{values!r}]")
    pairs = list(values.items()) if isinstance(values, Mapping) else [(v, v) for v in values]
    axis = {_label(label): _plain(value) for label, value in pairs}
    if not pairs or len(set(map(str, axis))) < len(pairs):
        raise ValueError(
            f"the grid's {name!r} needs one or more values that can be told apart; name them with "
            "a dict"
        )
    return axis


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _label(value: Any) -> Any:
    """A number or a text, which JSON and CSV can hold, and which equals itself."""
    value = _plain(value)
    is_nan = isinstance(value, float) and math.isnan(value)
    return value if isinstance(value, _PLAIN) and not is_nan else describe(as_target(value))
