"""Where in a study a number belongs."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

Point: TypeAlias = tuple[tuple[str, Any], ...]
"""A label for each of some parameters, by name."""


class Place(NamedTuple):
    """What has one problem, and one sample in each replicate."""

    target: str
    n: int
    point: Point = ()

    @property
    def coordinates(self) -> dict[str, Any]:
        return {"n": self.n, **dict(self.point)}


class Cell(NamedTuple):
    """What has one risk at each size."""

    target: str
    n: int
    method: str
    loss: str = "l2"
    point: Point = ()

    @property
    def place(self) -> Place:
        return Place(self.target, self.n, self.point)

    def trials(self, size: int | None, count: int) -> list["Trial"]:
        return [
            Trial(self.target, self.n, replicate, self.method, size, self.loss, self.point)
            for replicate in range(count)
        ]

    def columns(self) -> dict[str, Any]:
        return {"target": self.target, **self.place.coordinates, "method": self.method}


class Trial(NamedTuple):
    """One loss of one procedure on one sample. The size is None if it is given none."""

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
    """The parameters that a slope can be against."""
    return ["n", *(name for name, labels in grid.items() if sum(map(is_positive, labels)) > 1)]


def is_positive(label: Any) -> bool:
    """Whether a log scale has room for it."""
    is_number = isinstance(label, Real) and not isinstance(label, bool)
    return is_number and 0 < label < float("inf")


def slices(places: Iterable[Place], varying: Collection[str]) -> dict[Point, list[Place]]:
    """The runs of two or more places that differ only in `varying`, by what each holds fixed."""
    runs = defaultdict(list)
    for place in places:
        fixed = tuple(item for item in place.coordinates.items() if item[0] not in varying)
        runs[fixed].append(place)
    return {fixed: run for fixed, run in runs.items() if len(run) > 1}


def slices_along(places: Iterable[Place], axis: str) -> dict[Point, list[Place]]:
    """The same for one parameter, where it is positive."""
    return slices((place for place in places if is_positive(place.coordinates[axis])), [axis])
