"""The work of one trial: draw a sample, fit a procedure to it, and measure a loss."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.core.loss import Comparison, Loss, checked
from kdecore.study.core.places import Trial
from kdecore.study.core.problem import Problem, Sample
from kdecore.study.core.procedure import Procedure
from kdecore.study.sweeps.runner import describe_error, generator


class Outcome(NamedTuple):
    """The result of one trial. If it raised, `error` is the message and the loss is NaN.

    Replicates are paired: 0 with 1, 2 with 3, and so on. For the second of a pair, `cross` is the
    inner product of the two estimates' errors. It is NaN if the first of the pair failed.
    """

    loss: float
    kept: float
    error: str = ""
    cross: float | None = None
    numerical_error: float = 0.0


@dataclass(frozen=True)
class Setting:
    """The problem, procedures and losses for one target, n and point of the grid.

    `stream` is the seed and the target's name. It leaves out the grid, so that all points of the
    grid get the same random numbers, and a slope against one of its parameters has less noise.
    """

    problem: Problem
    procedures: Mapping[str, Procedure]
    losses: Mapping[str, Loss]
    stream: tuple[int, str]


def run_trials(
    setting: Setting, trials: Sequence[Trial], rtol: float, shared: dict[Any, Any]
) -> list[Outcome]:
    """The outcome of each trial. The losses keep what they learn of the truth in `shared`."""
    batch = _Batch(setting, rtol, shared)
    outcomes = []
    for trial in trials:
        try:
            outcomes.append(batch.outcome(trial))
        except Exception as error:
            outcomes.append(Outcome(math.nan, math.nan, describe_error(error)))
    return outcomes


def compare(
    problem: Problem,
    procedure: Procedure,
    sample: Sample,
    size: int | None,
    rng: Any,
    shared: dict[Any, Any],
) -> tuple[Comparison, float]:
    """Fit the procedure. Return its estimate beside the truth, and the count of points kept."""
    estimate, kept = procedure.fit(sample, size, rng)
    comparison = Comparison(
        truth=_copy_if_array(problem.truth),
        estimate=problem.read(_copy_if_array(estimate)),
        target=problem.target,
        n=sample.n,
        points=sample.points,
        shared=shared,
    )
    return comparison, kept


class _Fitted(NamedTuple):
    """One fit. `snapshot` holds a few values of the estimate, taken just after it was made."""

    size: int | None
    comparison: Comparison
    kept: float
    snapshot: Array | None


class _Batch:
    """Trials on one pair of replicates. Each sample and each estimate is made only once."""

    def __init__(self, setting: Setting, rtol: float, shared: dict[Any, Any]) -> None:
        self._setting = setting
        self._rtol = rtol
        self._shared = shared
        self._has_inner_product = any(map(_defines_inner, setting.losses.values()))
        self._samples: dict[int, Sample] = {}
        self._latest_fits: dict[tuple[int, str], _Fitted] = {}
        """The latest fit by replicate and method. Sizes come in order, so one is enough to keep."""

    def outcome(self, trial: Trial) -> Outcome:
        procedure = self._setting.procedures[trial.method]
        is_paired = self._has_inner_product and procedure.splits_error
        ends_pair = is_paired and trial.replicate % 2 == 1
        if ends_pair:
            # An estimator may refit one object in place, so the pair is always fitted in order.
            with suppress(Exception):
                self._fitted(trial, trial.replicate - 1, take_snapshot=True)
        starts_pair = is_paired and not ends_pair
        fitted = self._fitted(trial, trial.replicate, take_snapshot=starts_pair)

        loss = self._setting.losses[trial.loss_name]
        value, numerical_error = checked(loss, _with_copied_arrays(fitted.comparison), self._rtol)
        cross = None
        if ends_pair and _defines_inner(loss) and math.isfinite(value):
            cross = self._inner_product(trial, loss, fitted)
        return Outcome(value, fitted.kept, "", cross, numerical_error)

    def _inner_product(self, trial: Trial, loss: Loss, second: _Fitted) -> float | None:
        """The inner product of a pair's errors, or None if the first estimate was overwritten."""
        try:
            first = self._latest_fits[trial.replicate - 1, trial.method]
            if self._has_changed(first):
                return None
            return loss.inner(second.comparison, first.comparison, self._rtol)
        except Exception:  # The first replicate's own trial records the error.
            return math.nan

    def _has_changed(self, fitted: _Fitted) -> bool:
        if fitted.snapshot is None:
            return False
        now: Any = self._snapshot(fitted.comparison)
        if now.tobytes() == fitted.snapshot.tobytes():  # A quick test for the usual case.
            return False
        return not np.allclose(np.nan_to_num(now), np.nan_to_num(fitted.snapshot), atol=0)

    def _snapshot(self, comparison: Comparison) -> Array | None:
        return self._setting.problem.snapshot(comparison.estimate, comparison.points)

    def _fitted(self, trial: Trial, replicate: int, *, take_snapshot: bool) -> _Fitted:
        """The fit of the trial's method, at the trial's size, to the sample of this replicate."""
        fitted = self._latest_fits.get((replicate, trial.method))
        if fitted is not None and fitted.size == trial.size:
            return fitted
        problem = self._setting.problem
        procedure = self._setting.procedures[trial.method]
        stream = (*self._setting.stream, trial.n, replicate)
        if replicate not in self._samples:
            self._samples[replicate] = problem.draw(trial.n, generator(*stream))
        sample = self._samples[replicate]
        rng = generator(*stream, trial.method, trial.size) if procedure.is_random else None
        comparison, kept = compare(problem, procedure, sample, trial.size, rng, self._shared)
        snapshot = self._snapshot(comparison) if take_snapshot else None
        fitted = _Fitted(trial.size, comparison, kept, snapshot)
        self._latest_fits[replicate, trial.method] = fitted
        return fitted


def _defines_inner(loss: Loss) -> bool:
    """Whether the loss's class overrides `Loss.inner`."""
    return type(loss).inner is not Loss.inner


def _with_copied_arrays(comparison: Comparison) -> Comparison:
    """A comparison whose arrays a loss may change in place, without the next loss seeing that."""
    truth = _copy_if_array(comparison.truth)
    estimate = _copy_if_array(comparison.estimate)
    if truth is comparison.truth and estimate is comparison.estimate:
        return comparison
    return replace(comparison, truth=truth, estimate=estimate)


def _copy_if_array(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value
