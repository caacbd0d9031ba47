"""A study's grid of parameters, and the labels that its tables show for their values."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple

from kdecore.study.core.places import Point
from kdecore.study.sweeps.grid import check_distinct, labelled_values
from kdecore.study.sweeps.runner import describe
from kdecore.targets.distributions import as_target

_TABLE_COLUMNS = """
    against applies bound cross difference error failed high infinite kept kept_high kept_low
    kept_se least_size log_high log_low log_se log_slope loss loss_name low method mse mse_se n
    n_from n_to numerical_error other other_size quantity ratio ratio_high ratio_low ratio_se
    replicate replicates risk rng scope se size sizes_tried slope squared_bias squared_bias_se
    target theory variance variance_se verdict
"""


class Grid(NamedTuple):
    """For each parameter's name, a dict from the labels that the tables show to the values."""

    axes: dict[str, dict[Any, Any]]

    @classmethod
    def of(cls, grid: Any) -> "Grid":
        """The checked `grid` argument of a study."""
        if grid is None:
            return cls({})
        if not isinstance(grid, Mapping):
            raise ValueError(f"grid must be a dict such as {{'alpha': [0.5, 1.0]}}, not {grid!r}")
        return cls({name: _axis(name, values) for name, values in grid.items()})

    @property
    def labels(self) -> dict[str, list[Any]]:
        return {name: list(axis) for name, axis in self.axes.items()}

    def points(self) -> list[Point]:
        """Every combination of one label for each parameter."""
        names = list(self.labels)
        combinations = product(*self.labels.values())
        return [tuple(zip(names, labels, strict=True)) for labels in combinations]

    def values(self, point: Point) -> dict[str, Any]:
        """The value of each parameter at a point."""
        return {name: self.axes[name][label] for name, label in point}


def _axis(name: Any, values: Any) -> dict[Any, Any]:
    """One parameter's values, by their labels."""
    is_identifier = isinstance(name, str) and name.isidentifier()
    if not is_identifier or name in _TABLE_COLUMNS.split():
        raise ValueError(
            f"a parameter of the grid needs a name that an argument can have, and that the study's "
            f"own tables do not use; give {name!r} another"
        )
    pairs = labelled_values(name, values)
    axis = {_storable(label): value for label, value in pairs}
    check_distinct(name, [str(label) for label in axis], len(pairs))
    return axis


def _storable(label: Any) -> Any:
    """The label if it is text or a number other than NaN, and else a description of it."""
    is_nan = isinstance(label, float) and math.isnan(label)
    if isinstance(label, str | int | float) and not is_nan:
        return label
    return describe(as_target(label))
