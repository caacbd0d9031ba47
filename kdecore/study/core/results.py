"""The tables of a study's trials, risks, bias and variance, and differences between risks."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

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
    """The outcomes, sorted by target, point of the grid, n, method, loss, size and replicate."""
    losses = list(manifest["losses"])
    grid = manifest["grid"]

    def rank(trial: Trial) -> tuple[Any, ...]:
        point = [grid[name].index(label) for name, label in trial.point]
        loss = losses.index(trial.loss_name)
        size = 0 if trial.size is None else trial.size
        return trial.target, point, trial.n, trial.method, loss, size, trial.replicate

    return {trial: outcomes[trial] for trial in sorted(outcomes, key=rank)}


def trial_rows(outcomes: Mapping[Trial, Outcome]) -> Iterator[Row]:
    for trial, outcome in outcomes.items():
        yield {
            "target": trial.target,
            "n": trial.n,
            **dict(trial.point),
            "replicate": trial.replicate,
            "method": trial.method,
            "size": trial.size,
            **outcome._asdict(),
            "loss_name": trial.loss_name,
        }


class _Entrant(NamedTuple):
    """One side of a comparison of risks."""

    cell: Cell
    size: int | None


class Risks:
    """Makes the tables of risks. A ratio is to the risk of the manifest's `baseline` method."""

    def __init__(self, outcomes: Mapping[Trial, Outcome], manifest: Mapping[str, Any]) -> None:
        self.manifest = manifest
        self.count = manifest["replicates"]
        self.groups = grouped(outcomes, self.count)

    def baseline(self, cell: Cell) -> Replicates | None:
        """The baseline's trials on the same samples as this cell's, if the study has a baseline."""
        of_baseline = cell._replace(method=self.manifest["baseline"])
        return self.groups.get((of_baseline, cell.n))

    def ratio(self, cell: Cell, size: int | None) -> Array | None:
        """The bootstrapped ratio of a risk to the baseline's."""
        baseline = self.baseline(cell)
        if baseline is None:
            return None
        with np.errstate(invalid="ignore", divide="ignore"):
            gaps = self.groups[cell, size].losses - baseline.losses
            return 1 + bootstrap_means(gaps) / bootstrap_means(baseline.losses)

    def rows(self) -> Iterator[Row]:
        """A row for the risk of each cell and size."""
        for (cell, size), group in self.groups.items():
            risks = bootstrap_means(group.losses)
            ratios = self.ratio(cell, size)
            kept = bootstrap_means(group.kept)
            yield {
                **cell.columns(),
                "size": size,
                "replicates": self.count - group.troubles.failed,
                **self._risk_columns(group, risks),
                **interval_columns(ratios, self.count, "ratio", prefix="ratio_"),
                **interval_columns(kept, self.count, "kept", prefix="kept_"),
                "loss": cell.loss,
                "se": standard_error(risks, self.count),
                "ratio_se": None if ratios is None else standard_error(ratios, self.count),
                "kept_se": standard_error(kept, self.count),
                "numerical_error": group.numerical_error,
                **group.troubles._asdict(),
            }

    def _risk_columns(self, group: Replicates, bootstrapped: Array) -> Row:
        """The risk and its interval, widened by any numerical error that is not small."""
        if self.manifest["slope_intervals"] == "jackknife" and (group.losses > 0).all():
            risk, low, high = positive_mean(group.losses)
        else:
            risk, low, high = interval_columns(bootstrapped, self.count, "risk").values()
        low -= group.unresolved
        high += group.unresolved
        if low < 0 and group.losses.min() >= 0:
            low = 0.0
        return {"risk": risk, "low": low, "high": high}

    def heights(self) -> Heights:
        """The curves of risk of the procedures that take no size."""
        resampling = self.manifest["slope_intervals"]
        curves: Heights = defaultdict(dict)
        for (cell, size), group in self.groups.items():
            if self._is_unsized(cell, size):
                curve = Curve("risk", cell.target, cell.method, cell.loss)
                height = mean_height(group.losses, resampling, group.troubles, group.unresolved)
                curves[curve][cell.place] = height
        return curves

    def bias_variance(self) -> Iterator[Row]:
        """A row for each cell whose squared bias can be estimated from pairs of replicates."""
        with_inner_products = set()
        for (cell, _), group in self.groups.items():
            if any(cross is not None for cross in group.crosses):
                with_inner_products.add((cell.method, cell.loss))
        for (cell, _), group in self.groups.items():
            if (cell.method, cell.loss) not in with_inner_products:
                continue
            row = cell.columns() | {"loss": cell.loss}
            for name, by_pair in self._error_parts(cell, group).items():
                means = bootstrap_means(by_pair)
                row[name] = float(means[0])
                row[f"{name}_se"] = standard_error(means, len(by_pair))
            yield row | group.troubles._asdict()

    def _error_parts(self, cell: Cell, group: Replicates) -> dict[str, Array]:
        """The mean squared error and its two parts, as each pair of replicates estimates them."""
        # The inner product of two independent errors has the squared bias as its mean.
        squared_bias = np.array(group.crosses[1::2], dtype=float)  # Stored in each pair's second.
        pairs = len(squared_bias)
        power = self.manifest["powers"][cell.loss]
        squared_distances = group.losses[: 2 * pairs] ** (2 / power)
        mse = squared_distances.reshape(pairs, 2).mean(axis=1)
        if group.troubles.failed or group.troubles.infinite:
            mse = np.full(pairs, group.losses.mean())  # NaN or infinite, as the risk is.
            squared_bias = np.full(pairs, math.nan)
        return {"mse": mse, "squared_bias": squared_bias, "variance": mse - squared_bias}

    def comparisons(self) -> Iterator[Row]:
        """A row for each pair of risks with the same place and loss, unless their sizes differ."""
        entrants = defaultdict(list)
        for cell, size in self.groups:
            if self._is_unsized(cell, size) or size in self.manifest["sizes"]:
                entrants[cell.place, cell.loss].append(_Entrant(cell, size))
        for rivals in entrants.values():
            for first, second in combinations(rivals, 2):
                either_is_unsized = self._is_unsized(*first) or self._is_unsized(*second)
                if either_is_unsized or first.size == second.size:
                    yield self._comparison(first, second)

    def _comparison(self, first: _Entrant, second: _Entrant) -> Row:
        return {
            **first.cell.columns(),
            "size": first.size,
            "other": second.cell.method,
            "other_size": second.size,
            "loss": first.cell.loss,
            **paired_difference(self.groups[first], self.groups[second]),
        }

    def _is_unsized(self, cell: Cell, size: int | None) -> bool:
        """Whether the procedure takes no size. The baseline takes none, though it records n."""
        return size is None or cell.method == self.manifest["baseline"]


def paired_difference(first: Replicates, second: Replicates) -> Row:
    """The first risk minus the second, on the same samples, with Student's interval."""
    with np.errstate(invalid="ignore"):
        gaps = first.losses - second.losses
        difference = float(gaps.mean())
    se = mean_error(gaps)
    margin = student(len(gaps)) * se
    margin += unresolved(first.numerical_error + second.numerical_error, se)
    troubles = Troubles.total([first.troubles, second.troubles])
    return {
        "difference": difference,
        "low": difference - margin,
        "high": difference + margin,
        "se": se,
        **troubles._asdict(),
    }


def interval_columns(resampled: Array | None, count: int, name: str, prefix: str = "") -> Row:
    """The columns for a bootstrapped value and the two ends of its interval.

    If all the resamples are positive, the interval is made on the log scale, and so is positive.
    """
    names = name, f"{prefix}low", f"{prefix}high"
    if resampled is None:
        return dict.fromkeys(names)
    if (resampled <= 0).any():
        return dict(zip(names, interval(resampled, count), strict=True))
    log_interval = interval(np.log(resampled), count)
    with np.errstate(over="ignore"):
        values = np.exp(log_interval).tolist()
    return dict(zip(names, values, strict=True))
