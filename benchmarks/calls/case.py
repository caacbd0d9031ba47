"""One public call or command, with its inputs and its peer."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Job: TypeAlias = Callable[[], Any]


class Race(NamedTuple):
    """Our call and the peer's, on the same input. `error` judges the result of either."""

    ours: Job
    peer: Job | None = None
    error: Callable[[Any], float] | None = None


@dataclass(frozen=True)
class Case:
    """A job of size n, which is run at a small size, a large one, and ten times that."""

    name: str
    prepare: Callable[[int], Race]
    """Makes the input of size n, which is not timed."""
    covers: tuple[str, ...]
    """The public names that the job calls."""
    small: int
    large: int
    peer: str = ""
    peer_up_to: float = math.inf
    """The largest n at which the peer is quick enough to run."""
    order: float = 1
    """The job's own cost grows as n to this power."""
    limit: float | None = None
    """A target for our time over the peer's, at the largest n at which both run."""

    traced: bool = True
    """Whether to measure memory, which slows a call that runs mostly in Python."""

    @property
    def sizes(self) -> dict[str, int]:
        return {"small": self.small, "large": self.large, "tenfold": 10 * self.large}


def gap_from(exact: Any) -> Callable[[Any], float]:
    """An error: the largest gap from the first of some exact values, over the largest of them."""

    def error(values: Any) -> float:
        checked = np.asarray(values)[: len(exact)]
        return float(np.abs(checked - exact).max() / np.abs(exact).max())

    return error


def accumulator_calls(name: str) -> tuple[str, ...]:
    """The public methods of the accumulator class with this name."""
    methods = ("update", "merge", "save", "load", "result")
    return tuple(f"streaming.{name}.{method}" for method in methods)
