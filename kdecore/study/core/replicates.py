"""The trials behind one risk, and what their numerical errors mean for it."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.core.places import Cell, Trial
from kdecore.study.core.trials import Outcome

_SMALL_SHARE = 0.5
"""A numerical error is ignored if it is below this share of the standard error.

That is safe because a loss states its error cautiously, at about three times the usual size.
"""


class Troubles(NamedTuple):
    """How many trials raised, and how many had an infinite loss."""

    failed: int = 0
    infinite: int = 0

    @classmethod
    def of(cls, losses: Array) -> "Troubles":
        failed = int(np.isnan(losses).sum())
        infinite = int(np.isinf(losses).sum())
        return cls(failed, infinite)

    @classmethod
    def total(cls, parts: "list[Troubles]") -> "Troubles":
        return cls(sum(part.failed for part in parts), sum(part.infinite for part in parts))


class Replicates(NamedTuple):
    """The outcomes of one cell and size, with an entry for each replicate. A failed loss is NaN."""

    losses: Array
    kept: Array
    """The number of points that each estimate kept."""
    numerical_errors: Array
    crosses: list[float | None]
    """Inner products of two replicates' errors, where an error is the estimate minus the truth.

    Entry 1 is for replicates 0 and 1, entry 3 for 2 and 3, and so on. The even entries are None.
    """

    @property
    def troubles(self) -> Troubles:
        return Troubles.of(self.losses)

    @property
    def numerical_error(self) -> float:
        """The mean of the trials' numerical errors, which may all have the same sign."""
        return float(self.numerical_errors.mean())

    @property
    def relative_error(self) -> float:
        return self.numerical_error / self._mean_absolute_loss

    @property
    def wanted_error(self) -> float:
        """The largest relative numerical error that is small beside the Monte Carlo error."""
        return _SMALL_SHARE * mean_error(self.losses) / self._mean_absolute_loss

    @property
    def _mean_absolute_loss(self) -> float:
        return float(np.abs(self.losses).mean())

    @property
    def unresolved(self) -> float:
        """The numerical error, if it is not small beside the Monte Carlo error, and else 0."""
        return unresolved(self.numerical_error, mean_error(self.losses))


Groups: TypeAlias = dict[tuple[Cell, int | None], Replicates]


def grouped(outcomes: Mapping[Trial, Outcome], count: int) -> Groups:
    """Group the outcomes by cell and size, keeping the groups with exactly `count` replicates."""
    found: dict[tuple[Cell, int | None], dict[int, Outcome]] = defaultdict(dict)
    for trial, outcome in outcomes.items():
        found[trial.cell, trial.size][trial.replicate] = outcome
    groups = {}
    for key, by_replicate in found.items():
        if len(by_replicate) == count:
            rows = [by_replicate[replicate] for replicate in sorted(by_replicate)]
            groups[key] = Replicates(
                losses=np.array([row.loss for row in rows], dtype=float),
                kept=np.array([row.kept for row in rows], dtype=float),
                numerical_errors=np.array([row.numerical_error for row in rows], dtype=float),
                crosses=[row.cross for row in rows],
            )
    return groups


def mean_error(values: Array) -> float:
    """The standard error of the mean, or NaN if there is none."""
    if len(values) < 2 or not np.isfinite(values).all():
        return math.nan
    return float(values.std(ddof=1) / math.sqrt(len(values)))


def unresolved(numerical_error: float, se: float) -> float:
    """The margin to add to an interval: the numerical error, or 0 if that is small beside `se`."""
    return numerical_error if numerical_error > _SMALL_SHARE * se else 0.0
