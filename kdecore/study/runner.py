"""Runs trials on joblib, and keeps their outcomes so that a stopped study can resume."""

import sqlite3
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from joblib import Parallel, delayed
from tqdm import tqdm

from kdecore._utils.progress import progress_bar
from kdecore.study.fingerprint import fingerprint
from kdecore.study.tables import PROVENANCE
from kdecore.study.trials import FULL, Outcome, Setting, Trial, run_trials


def _work(setting: Setting, trials: Sequence[Trial]) -> tuple[str, dict[Trial, Outcome]]:
    """The hash of the source that this worker runs, and its outcomes."""
    return PROVENANCE["kdecore_source"], run_trials(setting, trials)


class Runner:
    """Only this object, in the caller's process, touches the disk: workers may be elsewhere."""

    def __init__(
        self,
        settings: Mapping[tuple[str, int], Setting],
        store: sqlite3.Connection,
        jobs: int | None,
        bar: tqdm,
    ) -> None:
        self.outcomes: dict[Trial, Outcome] = {}
        self._settings, self._store, self._jobs, self._bar = settings, store, jobs, bar
        self._fingerprints = {}
        for (name, n), setting in settings.items():
            shared = fingerprint([setting.target, setting.bandwidth, setting.kernel, setting.seed])
            for label, method in {FULL: None, **setting.methods}.items():
                self._fingerprints[name, n, label] = fingerprint([shared, method])

    def run(self, trials: Iterable[Trial]) -> None:
        """Add the outcome of each trial to `outcomes`, from the store if it is there."""
        by_sample = defaultdict(list)
        for trial in dict.fromkeys(trial for trial in trials if trial not in self.outcomes):
            query = "SELECT ifnull(loss, 'nan'), ifnull(kept, 'nan'), error FROM trials WHERE key=?"
            if found := self._store.execute(query, [self._key(trial)]).fetchone():
                self.outcomes[trial] = Outcome(float(found[0]), float(found[1]), found[2])
            else:
                by_sample[trial[:3]].append(trial)
        # The largest samples go first, so that no worker is left with one at the end.
        groups = sorted(by_sample.values(), key=lambda group: -group[0].n)
        self._bar.total = self._bar.n + sum(map(len, groups))
        tasks = (delayed(_work)(self._settings[group[0][:2]], group) for group in groups)
        workers = Parallel(self._jobs, return_as="generator_unordered", batch_size=1)
        for source, outcomes in workers(tasks):
            self._keep(source, outcomes)
            self.outcomes.update(outcomes)
            self._bar.update(len(outcomes))

    def _keep(self, source: str, outcomes: Mapping[Trial, Outcome]) -> None:
        if source != PROVENANCE["kdecore_source"]:
            warnings.warn(
                "a worker runs other kdecore code than this process, so its trials are not kept "
                "for resuming; install one version everywhere, and restart",
                stacklevel=1,
            )
            return
        rows = [(self._key(trial), *outcome) for trial, outcome in outcomes.items()]
        with self._store:
            self._store.executemany("REPLACE INTO trials VALUES (?, ?, ?, ?)", rows)

    def _key(self, trial: Trial) -> str:
        return f"{self._fingerprints[trial.target, trial.n, trial.method]} {tuple(trial)}"


@contextmanager
def running(
    settings: Mapping[tuple[str, int], Setting], folder: Path | None, jobs: int | None
) -> Iterator[Runner]:
    """A runner whose store is in `folder`, or in memory."""
    path = folder / "trials.sqlite" if folder else ":memory:"
    try:
        with closing(sqlite3.connect(path, 60)) as store, progress_bar("study", 0, "trial") as bar:
            store.execute("PRAGMA synchronous = NORMAL")
            store.execute("CREATE TABLE IF NOT EXISTS trials (key PRIMARY KEY, loss, kept, error)")
            yield Runner(settings, store, jobs, bar)
    except sqlite3.DatabaseError as error:
        raise OSError(f"cannot use {path} ({error}); delete it or choose another folder") from None
