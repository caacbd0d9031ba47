"""A pair of samples, and the losses of the estimates made from them. A worker runs this."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from kdecore.study.core.loss import Comparison, Loss, checked
from kdecore.study.core.places import Trial
from kdecore.study.core.problem import Problem, Sample
from kdecore.study.core.procedure import Procedure
from kdecore.study.sweeps.runner import describe_error, generator


class Outcome(NamedTuple):
    """`cross` is the inner product of an odd replicate's error with that of the one before it.

    A worker gives NaN for it if that replicate failed.
    """

    loss: float
    kept: float
    error: str = ""
    cross: float | None = None
    numerical_error: float = 0.0


@dataclass(frozen=True)
class Setting:
    """A study at one place, with every function of n and of the grid already called.

    `stream` is the seed and the target's name. The grid is no part of it, so that all its points
    meet the same random numbers, and a slope against one of its parameters has less noise.
    """

    problem: Problem
    procedures: Mapping[str, Procedure]
    losses: Mapping[str, Loss]
    stream: tuple[int, str]


def run_trials(setting: Setting, trials: Sequence[Trial], rtol: float) -> list[Outcome]:
    """The outcomes of trials at one place. An exception becomes a failed outcome."""
    batch = _Batch(setting, rtol)
    outcomes = []
    for trial in trials:
        try:
            outcomes.append(batch.outcome(trial))
        except Exception as error:
            outcomes.append(Outcome(math.nan, math.nan, describe_error(error)))
    return outcomes


class _Fitted(NamedTuple):
    comparison: Comparison
    kept: float


class _Batch:
    """Makes each sample and each estimate once, for all the trials that need it."""

    def __init__(self, setting: Setting, rtol: float) -> None:
        self._setting = setting
        self._rtol = rtol
        self._samples: dict[int, Sample] = {}
        self._fits: dict[tuple[int, str], tuple[int | None, _Fitted]] = {}
        self._shared: dict[Any, Any] = {}

    def outcome(self, trial: Trial) -> Outcome:
        comparison, kept = self._fitted(trial)
        value, error = checked(self._setting.losses[trial.loss_name], comparison, self._rtol)
        cross = self._cross(trial) if math.isfinite(value) else None
        return Outcome(value, kept, "", cross, error)

    def _cross(self, trial: Trial) -> float | None:
        loss = self._setting.losses[trial.loss_name]
        has_inner = type(loss).inner is not Loss.inner
        splits = has_inner and self._setting.procedures[trial.method].splits_error
        if trial.replicate % 2 == 0 or not splits:
            return None
        earlier = trial._replace(replicate=trial.replicate - 1)
        try:
            other = self._fitted(earlier).comparison
            return loss.inner(self._fitted(trial).comparison, other, self._rtol)
        except Exception:  # The other replicate's own trial records why.
            return math.nan

    def _fitted(self, trial: Trial) -> _Fitted:
        """Only a procedure's latest size is kept, since the trials come in that order."""
        key = trial.replicate, trial.method
        if key not in self._fits or self._fits[key][0] != trial.size:
            self._fits[key] = trial.size, self._fit(trial)
        return self._fits[key][1]

    def _fit(self, trial: Trial) -> _Fitted:
        problem = self._setting.problem
        stream = (*self._setting.stream, trial.n, trial.replicate)
        if trial.replicate not in self._samples:
            self._samples[trial.replicate] = problem.draw(trial.n, generator(*stream))
        sample = self._samples[trial.replicate]
        rng = generator(*stream, trial.method, trial.size)
        estimate, kept = self._setting.procedures[trial.method].fit(sample, trial.size, rng)
        comparison = Comparison(
            truth=problem.truth,
            estimate=problem.read(estimate),
            target=problem.target,
            n=trial.n,
            points=sample.points,
            shared=self._shared,
        )
        return _Fitted(comparison, kept)
