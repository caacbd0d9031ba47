"""Trials on a family of targets: choosing the hardest target, and measuring the losses on it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kdecore.study.core.places import Cell, Trial
from kdecore.study.core.problem import Choice
from kdecore.study.core.trials import Outcome, Setting, run_trials
from kdecore.study.sweeps.runner import describe_error, generator


def choose(
    setting: Setting, cells_and_sizes: Sequence[tuple[Cell, int | None]], effort: int
) -> list[Choice]:
    """The hardest target for each cell and size, found on samples that no replicate uses."""
    problem: Any = setting.problem
    choices = []
    for cell, size in cells_and_sizes:
        procedure = setting.procedures[cell.method]
        loss = setting.losses[cell.loss]
        seed = int(generator(*setting.stream, cell.n, "search").integers(2**63))
        try:
            choices.append(problem.hardest(procedure, size, loss, cell.n, effort, seed))
        except Exception as error:
            choices.append(Choice("", error=describe_error(error)))
    return choices


def run_on_choice(
    setting: Setting, choice: Choice, trials: Sequence[Trial], rtol: float
) -> list[Outcome]:
    """The outcomes on the chosen target. The trials must all have the same n and loss."""
    if choice.error:
        return [Outcome(math.nan, math.nan, choice.error)] * len(trials)
    family: Any = setting.problem
    first = trials[0]
    member = family.member(choice, first.n, setting.losses[first.loss_name])
    return run_trials(replace(setting, problem=member), trials, rtol, shared={})
