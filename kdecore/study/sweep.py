"""The one runner of trials: their seeds, their workers, and a store to resume from."""

import json
import sqlite3
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from kdecore._utils.files import PathLike
from kdecore._utils.progress import progress_bar, showing_progress
from kdecore._utils.threads import serial_blas
from kdecore.study.tables import PROVENANCE

Work: TypeAlias = Callable[[list[Any]], list[Any]]
"""Runs trials that belong on one worker, and returns a result that JSON can hold for each."""


def generator(*names: Any) -> np.random.Generator:
    """Random numbers that depend on these names and numbers alone."""
    return np.random.default_rng(int.from_bytes(sha256(repr(names).encode()).digest()))


def _on_worker(work: Work, trials: dict[str, Any]) -> tuple[str, dict[str, str]]:
    """The hash of the source that this worker runs, and its results by their keys."""
    with serial_blas(), showing_progress(False):
        results = map(json.dumps, work(list(trials.values())))
        return PROVENANCE["kdecore_source"], dict(zip(trials, results, strict=True))


@dataclass(frozen=True)
class Sweep:
    """Only this object, in the caller's process, touches the disk: workers may be elsewhere."""

    store: sqlite3.Connection
    jobs: int | None
    bar: tqdm

    def run(self, batches: Iterable[tuple[Work, Mapping[str, Any]]]) -> dict[Any, Any]:
        """The result of each trial. A batch has its trials by their keys in the store."""
        trials: dict[str, Any] = {}
        texts: dict[str, str] = {}
        tasks = []
        for work, batch in batches:
            trials.update(batch)
            for key in batch:
                texts.update(self.store.execute("SELECT * FROM results WHERE key = ?", [key]))
            if missing := {key: trial for key, trial in batch.items() if key not in texts}:
                tasks.append(delayed(_on_worker)(work, missing))
        self.bar.total = self.bar.n + len(trials) - len(texts)
        workers = Parallel(self.jobs, return_as="generator_unordered", batch_size=1)
        for source, finished in workers(tasks):
            texts.update(finished)
            self.bar.update(len(finished))
            if source == PROVENANCE["kdecore_source"]:
                with self.store:
                    self.store.executemany("REPLACE INTO results VALUES (?, ?)", finished.items())
            else:
                warnings.warn(
                    "a worker runs other kdecore code than this process, so its trials are not "
                    "kept for resuming; install one version everywhere, and restart",
                    stacklevel=1,
                )
        return {trial: json.loads(texts[key]) for key, trial in trials.items()}


@contextmanager
def sweeping(out: PathLike | None, jobs: int | None, progress: bool) -> Iterator[Sweep]:
    """A sweep whose store is in the folder `out`, or in memory."""
    if out is not None:
        Path(out).mkdir(parents=True, exist_ok=True)
    path = ":memory:" if out is None else Path(out, "trials.sqlite")
    try:
        with closing(sqlite3.connect(path, 60)) as store, showing_progress(progress):
            store.execute("PRAGMA synchronous = NORMAL")
            store.execute("CREATE TABLE IF NOT EXISTS results (key PRIMARY KEY, result)")
            with progress_bar("study", 0, "trial") as bar:
                yield Sweep(store, jobs, bar)
    except sqlite3.DatabaseError as error:
        raise OSError(f"cannot use {path} ({error}); delete it or choose another folder") from None
