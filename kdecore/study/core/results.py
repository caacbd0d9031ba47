"""From trials to tables of risks, of their parts and of their differences."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.core.curves import Heights, mean_height
from kdecore.study.core.places import Cell, Curve, Trial
from kdecore.study.core.replicates import Replicates, Troubles, grouped, mean_error, unresolved
from kdecore.study.core.slopes import (
    bootstrap_means,
    interval,
    positive_mean,
    standard_error,
    student,
)
from kdecore.study.core.trials import Outcome
from kdecore.study.tables import Row


def in_order(
    outcomes: Mapping[Trial, Outcome], manifest: Mapping[str, Any]
) -> dict[Trial, Outcome]:
    """By target, point of the grid, n, method, loss, size and replicate."""
    losses = list(manifest["losses"])
    grid = manifest["grid"]

    def rank(trial: Trial) -> tuple[Any, ...]:
        point = [grid[name].index(label) for name, label in trial.point]
        loss = losses.index(trial.loss_name)
        return trial.target, point, trial.n, trial.method, loss, trial.size or 0, trial.replicate

    return {trial: outcomes[trial] for trial in sorted(outcomes, key=rank)}


def trial_rows(outcomes: Mapping[Trial, Outcome]) -> Iterator[Row]:
    for trial, outcome in outcomes.items():
        row = {"target": trial.target, **trial.cell.place.coordinates}
        row |= {"replicate": trial.replicate, "method": trial.method, "size": trial.size}
        yield row | outcome._asdict() | {"loss_name": trial.loss_name}


class Risks:
    """The replicates of each risk. Those of the manifest's `baseline` divide the others."""

    def __init__(self, outcomes: Mapping[Trial, Outcome], manifest: Mapping[str, Any]) -> None:
        self.manifest = manifest
        self.count = manifest["replicates"]
        self.groups = grouped(outcomes, self.count)

    def baseline(self, cell: Cell) -> Replicates | None:
        """The baseline's trials on the same samples."""
        return self.groups.get((cell._replace(method=self.manifest["baseline"]), cell.n))

    def ratio(self, cell: Cell, size: int | None) -> Array | None:
        """The bootstrapped ratio of a risk to the baseline's."""
        if (baseline := self.baseline(cell)) is None:
            return None
        with np.errstate(invalid="ignore", divide="ignore"):
            gaps = self.groups[cell, size].losses - baseline.losses
            return 1 + bootstrap_means(gaps) / bootstrap_means(baseline.losses)

    def rows(self) -> Iterator[Row]:
        for (cell, size), group in self.groups.items():
            resampled = {
                "": bootstrap_means(group.losses),
                "ratio_": self.ratio(cell, size),
                "kept_": bootstrap_means(group.kept),
            }
            row: Row = cell.columns() | {"size": size}
            row["replicates"] = self.count - group.troubles.failed
            errors = {}
            for prefix, values in resampled.items():
                row |= interval_columns(values, self.count, prefix[:-1] or "risk", prefix)
                se = None if values is None else standard_error(values, self.count)
                errors[f"{prefix}se"] = se
            if self.manifest["slope_intervals"] == "jackknife" and (group.losses > 0).all():
                row["risk"], row["low"], row["high"] = positive_mean(group.losses)
            row["low"] -= group.unresolved
            row["high"] += group.unresolved
            if row["low"] < 0 <= group.losses.min():
                row["low"] = 0.0
            errors["numerical_error"] = group.numerical_error
            yield row | {"loss": cell.loss} | errors | group.troubles._asdict()

    def heights(self) -> Heights:
        """The risks of the procedures that are given no size to keep to."""
        curves: Heights = defaultdict(dict)
        for (cell, size), group in self.groups.items():
            if self._is_whole(cell, size):
                curve = Curve("risk", cell.target, cell.method, cell.loss)
                curves[curve][cell.place] = mean_height(
                    group.losses, self.manifest["slope_intervals"], group.troubles, group.unresolved
                )
        return curves

    def bias_variance(self) -> Iterator[Row]:
        split = {
            (cell.method, cell.loss)
            for (cell, _), group in self.groups.items()
            if any(cross is not None for cross in group.crosses)
        }
        for (cell, _), group in self.groups.items():
            if (cell.method, cell.loss) not in split:
                continue
            # Independent errors have the squared bias as the mean of their inner product.
            bias = np.array(group.crosses[1::2], dtype=float)
            squares = group.losses[: 2 * len(bias)] ** (2 / self.manifest["powers"][cell.loss])
            mse = squares.reshape(-1, 2).mean(axis=1)
            if any(group.troubles):
                mse = np.full_like(mse, group.losses.mean())
                bias = np.full_like(bias, math.nan)
            row = cell.columns() | {"loss": cell.loss}
            for name, values in ("mse", mse), ("squared_bias", bias), ("variance", mse - bias):
                means = bootstrap_means(values)
                row |= {name: float(means[0]), f"{name}_se": standard_error(means, len(mse))}
            yield row | group.troubles._asdict()

    def comparisons(self) -> Iterator[Row]:
        rivals = defaultdict(list)
        for cell, size in self.groups:
            if self._is_whole(cell, size) or size in self.manifest["sizes"]:
                rivals[cell.place, cell.loss].append((cell, size))
        for entries in rivals.values():
            for first, second in combinations(entries, 2):
                if first[1] == second[1] or self._is_whole(*first) or self._is_whole(*second):
                    row = first[0].columns() | {"size": first[1]}
                    row |= {"other": second[0].method, "other_size": second[1]}
                    row["loss"] = first[0].loss
                    yield row | paired_difference(self.groups[first], self.groups[second])

    def _is_whole(self, cell: Cell, size: int | None) -> bool:
        return size is None or cell.method == self.manifest["baseline"]


def paired_difference(first: Replicates, second: Replicates) -> Row:
    """The first risk less the second, on the same samples, with Student's interval."""
    with np.errstate(invalid="ignore"):
        gaps = first.losses - second.losses
        difference = float(gaps.mean())
    se = mean_error(gaps)
    margin = student(len(gaps)) * se
    margin += unresolved(first.numerical_error + second.numerical_error, se)
    row = {"difference": difference, "low": difference - margin, "high": difference + margin}
    return row | {"se": se} | Troubles.total([first.troubles, second.troubles])._asdict()


def interval_columns(resampled: Array | None, count: int, name: str, prefix: str = "") -> Row:
    """Where all values are positive the interval is on the log scale, which keeps its ends so."""
    names = name, f"{prefix}low", f"{prefix}high"
    if resampled is None:
        return dict.fromkeys(names)
    if (resampled <= 0).any():
        return dict(zip(names, interval(resampled, count), strict=True))
    with np.errstate(over="ignore"):
        ends = np.exp(interval(np.log(resampled), count))
    return dict(zip(names, ends.tolist(), strict=True))
