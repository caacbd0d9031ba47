"""A study's trials, sent to the workers in batches, and redone where a loss was too coarse."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.core.choices import choose, run_on_choice
from kdecore.study.core.places import Cell, Place, Trial
from kdecore.study.core.problem import Choice
from kdecore.study.core.replicates import Replicates, grouped
from kdecore.study.core.trials import Outcome, Setting, run_trials
from kdecore.study.sweeps.dispatch import Task
from kdecore.study.sweeps.runner import Sweep
from kdecore.study.sweeps.workers import Work

_FIRST_RTOL = 5e-3
"""The relative numerical error to which every loss is first computed."""
_FINER_RTOLS = (2e-3, 1e-3, 5e-4, 2e-4, 1e-4, 3e-5, 1e-5)
"""The tolerances at which losses are measured again while their numerical error matters."""
_SEARCH_TRIALS_PER_REPLICATE = 64
"""A search for the worst target may try one candidate this many times for each replicate."""
_FEWEST_SEARCH_TRIALS = 512


class Schedule:
    """Runs a study's trials, and holds their outcomes."""

    def __init__(self, settings: Mapping[Place, Setting], sweep: Sweep, replicates: int) -> None:
        self.settings = settings
        self.outcomes: dict[Trial, Outcome] = {}
        self.choices: dict[tuple[Cell, int | None], Choice] = {}
        """The worst target for each cell and size, where the problem is a family."""
        self._effort = max(_SEARCH_TRIALS_PER_REPLICATE * replicates, _FEWEST_SEARCH_TRIALS)
        self._sweep = sweep
        self._fingerprints: dict[Cell, str] = {}
        for place, setting in settings.items():
            self._fingerprints |= _fingerprints(sweep, place, setting)

    def run_planned(self, sizes: list[int], replicates: int) -> None:
        """Measure every procedure under every loss, at the sizes that it takes."""
        planned = []
        for cell in self._fingerprints:
            procedure = self.settings[cell.place].procedures[cell.method]
            for size in procedure.sizes(cell.n, sizes):
                planned += cell.trials(size, replicates)
        self.run(planned)

    def run(self, trials: Iterable[Trial]) -> None:
        """Measure those of the trials that have no outcome yet."""
        new_trials = [trial for trial in trials if trial not in self.outcomes]
        self.outcomes |= self._measure(new_trials, _FIRST_RTOL)

    def losses(self, cell: Cell, size: int | None, count: int) -> Array:
        """The losses of the first `count` replicates, which must have been run."""
        return np.array([self.outcomes[trial].loss for trial in cell.trials(size, count)])

    def refined(self, replicates: int) -> dict[Trial, Outcome]:
        """The outcomes, remeasured where numerical error is not small beside Monte Carlo error."""
        outcomes = dict(self.outcomes)
        if not any(outcome.numerical_error for outcome in outcomes.values()):
            return outcomes
        groups = grouped(outcomes, replicates)
        coarse = {key: group for key, group in groups.items() if _is_coarse(group)}
        for rtol in _FINER_RTOLS:
            trials = []
            for (cell, size), group in coarse.items():
                if _is_worth_trying(rtol, group):
                    trials += cell.trials(size, replicates)
            finer = self._measure(trials, rtol)
            outcomes |= finer
            for key, group in grouped(finer, replicates).items():
                previous = coarse.pop(key)
                has_improved = group.numerical_error < previous.numerical_error
                if has_improved and _is_coarse(group):
                    coarse[key] = group
        return outcomes

    def _measure(self, trials: list[Trial], rtol: float) -> dict[Trial, Outcome]:
        """Run the trials, with losses to the relative tolerance `rtol`."""
        by_cell_and_size = defaultdict(list)
        for trial in trials:
            by_cell_and_size[trial.cell, trial.size].append(trial)
        self._choose_targets(by_cell_and_size)

        # Each trial gets the key under which its outcome is stored. Trials are grouped by place,
        # chosen target, and the loss for which that target was chosen.
        by_problem: dict[tuple[Place, Choice | None, str], dict[Trial, str]] = defaultdict(dict)
        for (cell, size), own_trials in by_cell_and_size.items():
            choice = self.choices.get((cell, size))
            # A chosen target is rebuilt from the loss that it was chosen for.
            chosen_for = cell.loss if choice else ""
            store_keys = by_problem[cell.place, choice, chosen_for]
            prefix = f"{self._fingerprints[cell]} {rtol} {cell} {size} {choice}"
            for trial in own_trials:
                store_keys[trial] = f"{prefix} {trial.replicate}"

        tasks: list[Task] = []
        cache = _TruthCache()
        for (place, choice, _), store_keys in by_problem.items():
            work = self._work(self.settings[place], choice, rtol, cache)
            tasks += [(work, batch) for batch in _batches(store_keys)]
        # The largest samples go first, so that no worker is left with one at the end.
        tasks.sort(key=_sample_size, reverse=True)
        rows = self._sweep.run(tasks, failed=_is_incomplete)
        return {trial: _outcome(row) for trial, row in rows.items()}

    def _work(
        self, setting: Setting, choice: Choice | None, rtol: float, cache: "_TruthCache"
    ) -> Work:
        """The function that runs one batch of trials."""
        if choice is not None:
            return partial(run_on_choice, setting, choice, rtol=rtol)
        # A stored batch records the files that it reads, and a cache would hide some of them.
        batch_cache = None if self._sweep.is_stored else cache
        return partial(_run_batch, setting, rtol, batch_cache)

    def _choose_targets(self, cells_and_sizes: Iterable[tuple[Cell, int | None]]) -> None:
        """Search for the worst target wherever the problem is a family, and none is chosen yet."""
        tasks: list[Task] = []
        for cell, size in cells_and_sizes:
            setting = self.settings[cell.place]
            if setting.problem.is_family and (cell, size) not in self.choices:
                key = f"{self._fingerprints[cell]} search {self._effort} {cell} {size}"
                work = partial(choose, setting, effort=self._effort)
                tasks.append((work, {key: (cell, size)}))
        if tasks:
            rows = self._sweep.run(tasks, failed=lambda row: bool(Choice(*row).error))
            self.choices |= {key: Choice(*row) for key, row in rows.items()}


class _TruthCache(threading.local):
    """The losses' work on the truth, kept from batch to batch while the setting stays the same."""

    def __init__(self) -> None:
        self._setting: Setting | None = None
        self._shared: dict[Any, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _TruthCache, ()  # A worker gets an empty one.

    def shared_for(self, setting: Setting) -> dict[Any, Any]:
        if setting is not self._setting:
            self._setting = setting
            self._shared = {}
        return self._shared


def _run_batch(
    setting: Setting, rtol: float, cache: _TruthCache | None, trials: Sequence[Trial]
) -> list[Outcome]:
    shared = {} if cache is None else cache.shared_for(setting)
    return run_trials(setting, trials, rtol, shared)


def _fingerprints(sweep: Sweep, place: Place, setting: Setting) -> dict[Cell, str]:
    """For each cell of a setting, a hash of the code and data that its trials use."""
    problem_hash = sweep.fingerprint([setting.problem, setting.stream])
    loss_hashes = {name: sweep.fingerprint(loss) for name, loss in setting.losses.items()}
    fingerprints = {}
    for method, procedure in setting.procedures.items():
        procedure_hash = sweep.fingerprint(procedure)
        for loss, loss_hash in loss_hashes.items():
            cell = Cell(place.target, place.n, method, loss, place.point)
            fingerprints[cell] = f"{problem_hash} {procedure_hash} {loss_hash}"
    return fingerprints


def _batches(keys: Mapping[Trial, str]) -> Iterable[dict[str, Trial]]:
    """One batch for each pair of replicates. A batch is a dict from store keys to trials."""
    by_pair: dict[int, dict[str, Trial]] = defaultdict(dict)
    for trial in sorted(keys, key=_order_in_batch):
        pair = trial.replicate // 2
        by_pair[pair][keys[trial]] = trial
    return by_pair.values()


def _order_in_batch(trial: Trial) -> tuple[int, str, int]:
    size = 0 if trial.size is None else trial.size
    return trial.replicate, trial.method, size


def _sample_size(task: Task) -> int:
    _, batch = task
    first_trial = next(iter(batch.values()))
    return first_trial.n


def _outcome(row: Sequence[Any]) -> Outcome:
    """The outcome in a row of results. An inner product that is not finite becomes None."""
    outcome = Outcome._make(row)
    if outcome.cross is None or math.isfinite(outcome.cross):
        return outcome
    return outcome._replace(cross=None)


def _is_incomplete(row: Sequence[Any]) -> bool:
    """Whether a trial must be tried again: it failed, or the one that it is paired with did."""
    outcome = Outcome._make(row)
    partner_failed = outcome.cross is not None and math.isnan(outcome.cross)
    return bool(outcome.error) or partner_failed


def _is_worth_trying(rtol: float, group: Replicates) -> bool:
    """Whether to remeasure at `rtol`: it must lower the error, and suffice or be the finest."""
    is_enough = rtol <= group.wanted_error or rtol == _FINER_RTOLS[-1]
    return is_enough and group.relative_error > rtol


def _is_coarse(group: Replicates) -> bool:
    """Whether the losses vary, and their numerical error matters beside that Monte Carlo error."""
    return bool(group.unresolved and np.ptp(group.losses) > 0)
