"""The order of a study's trials: those that are planned, then each round of the searches."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.least_size import Search
from kdecore.study.slopes import mean_of
from kdecore.study.sweeps.fingerprint import fingerprint
from kdecore.study.sweeps.runner import Sweep
from kdecore.study.trials import FULL, Cell, Estimator, Outcome, Setting, Trial, run_trials


class Schedule:
    """A study's outcomes so far. The trials on a pair of samples go to one worker."""

    def __init__(self, settings: Mapping[tuple[str, int], Setting], sweep: Sweep) -> None:
        self.settings, self.sweep = settings, sweep
        self.outcomes: dict[Trial, Outcome] = {}
        self._code = {}
        for place, setting in settings.items():
            shared = fingerprint(replace(setting, methods={}, estimators={}, losses={}))
            losses = {name: fingerprint(loss) for name, loss in setting.losses.items()}
            for label, method in {FULL: None, **setting.methods, **setting.estimators}.items():
                own = fingerprint(method)
                for name, loss in losses.items():
                    self._code[Cell(*place, label, name)] = fingerprint([shared, own, loss])

    def run(self, trials: Iterable[Trial]) -> None:
        batches: dict[tuple[str, int, int], dict[str, Trial]] = defaultdict(dict)
        # The largest samples go first, so that no worker is left with one at the end.
        for trial in sorted(trials, key=lambda t: (-t.n, t.replicate, t.method, t.size or 0)):
            if trial not in self.outcomes:
                code = self._code[trial.cell]
                batches[trial.target, trial.n, trial.replicate // 2][f"{code} {trial}"] = trial
        found = self.sweep.run(
            (partial(run_trials, self.settings[pair[:2]]), batch) for pair, batch in batches.items()
        )
        self.outcomes |= {trial: Outcome(*row) for trial, row in found.items()}

    def finish(self, searches: Mapping[Cell, Search]) -> dict[Cell, list[int]]:
        """Advance all the searches together, so that each round can share samples and workers."""
        requests = {cell: next(steps) for cell, steps in searches.items()}
        searched: dict[Cell, list[int]] = {cell: [] for cell in searches}
        scouted: dict[Cell, dict[int, float]] = defaultdict(dict)
        while requests:
            self.run(trial for cell, asked in requests.items() for trial in cell.trials(*asked))
            for cell, (size, count) in list(requests.items()):
                losses = self._losses(cell, size, count)
                full = self._losses(cell._replace(method=FULL), cell.n, count)
                scouted[cell][size] = losses[0]
                try:
                    # Their mean is the ratio of the risks, and their spread that of paired gaps.
                    requests[cell] = searches[cell].send(1 + (losses - full) / mean_of(full))
                except StopIteration as end:
                    self._check_size_matters(cell, list(scouted[cell].values()))
                    searched[cell] = end.value
                    del requests[cell]
        return searched

    def _losses(self, cell: Cell, size: int, count: int) -> Array:
        return np.array([self.outcomes[trial].loss for trial in cell.trials(size, count)])

    def _check_size_matters(self, cell: Cell, losses: list[float]) -> None:
        is_rival = isinstance(self.settings[cell[:2]].methods[cell.method], Estimator)
        if is_rival and len(losses) > 1 and np.ptp(losses) == 0:
            raise ValueError(
                f"{cell.method!r} gives the same estimate at every size, so it has no least size; "
                "what uses the whole sample goes in estimators=, as a function of the sample"
            )
