"""The keys of a study's results: places, cells, trials and curves."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

Point: TypeAlias = tuple[tuple[str, Any], ...]
"""A point of the grid, as pairs of a parameter's name and the label of its value."""


class Place(NamedTuple):
    """A target, a sample size and a point of the grid. Each replicate draws one sample there."""

    target: str
    n: int
    point: Point = ()

    @property
    def coordinates(self) -> dict[str, Any]:
        return {"n": self.n, **dict(self.point)}


class Cell(NamedTuple):
    """A method and a loss at one place. A cell has one risk for each size of coreset."""

    target: str
    n: int
    method: str
    loss: str = "l2"
    point: Point = ()

    @property
    def place(self) -> Place:
        return Place(self.target, self.n, self.point)

    def trials(self, size: int | None, count: int) -> list["Trial"]:
        """The cell's first `count` replicates at one size."""
        return [
            Trial(self.target, self.n, replicate, self.method, size, self.loss, self.point)
            for replicate in range(count)
        ]

    def columns(self) -> dict[str, Any]:
        return {"target": self.target, **self.place.coordinates, "method": self.method}


class Trial(NamedTuple):
    """One loss of one procedure on one sample. `size` is None if the procedure takes no size."""

    target: str
    n: int
    replicate: int
    method: str
    size: int | None
    loss_name: str = "l2"
    point: Point = ()

    @property
    def cell(self) -> Cell:
        return Cell(self.target, self.n, self.method, self.loss_name, self.point)


class Curve(NamedTuple):
    """A quantity as n and the grid's parameters vary."""

    quantity: str
    target: str
    method: str
    loss: str


def axes_of(grid: Mapping[str, Sequence[Any]]) -> list[str]:
    """The parameters that a slope can be against: n, and any with two or more positive values."""
    axes = ["n"]
    for name, labels in grid.items():
        positive_labels = [label for label in labels if is_positive(label)]
        if len(positive_labels) > 1:
            axes.append(name)
    return axes


def is_positive(label: Any) -> bool:
    """Whether the label is a finite number above zero, and so has a logarithm."""
    is_number = isinstance(label, Real) and not isinstance(label, bool)
    return is_number and 0 < label < float("inf")


def slices(places: Iterable[Place], varying: Collection[str]) -> dict[Point, list[Place]]:
    """Group the places that differ only in the `varying` parameters, and drop groups of one."""
    groups = defaultdict(list)
    for place in places:
        coordinates = place.coordinates.items()
        fixed = tuple((name, label) for name, label in coordinates if name not in varying)
        groups[fixed].append(place)
    return {fixed: group for fixed, group in groups.items() if len(group) > 1}


def slices_along(places: Iterable[Place], axis: str) -> dict[Point, list[Place]]:
    """The `slices` in which one parameter varies, over the places where it is positive."""
    usable = [place for place in places if is_positive(place.coordinates[axis])]
    return slices(usable, [axis])
