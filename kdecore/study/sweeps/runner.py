"""Trials' seeds, their workers, and a store to resume from."""

import json
import sqlite3
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeAlias

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs, wrap_non_picklable_objects
from joblib.parallel import get_active_backend
from tqdm import tqdm

from kdecore._utils.files import PathLike
from kdecore._utils.progress import progress_bar, showing_progress
from kdecore._utils.threads import blocks, serial_blas
from kdecore.study.sweeps.fingerprint import fingerprint
from kdecore.study.tables import PROVENANCE

Work: TypeAlias = Callable[[list[Any]], list[Any]]
"""Runs trials that belong on one worker, and returns a result that JSON can hold for each."""


def generator(*names: Any) -> np.random.Generator:
    """Random numbers that depend on these names and numbers alone."""
    return np.random.default_rng(int.from_bytes(sha256(repr(names).encode()).digest()))


def describe(value: Any) -> str:
    """Text for a value that is the same in every process, so without its address."""
    if hasattr(value, "__name__"):
        return value.__name__
    return type(value).__name__ if " at 0x" in (text := repr(value)) else text


def describe_error(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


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

    def fingerprint(self, value: Any) -> str:
        return fingerprint(value)

    def run(
        self, batches: Iterable[tuple[Work, Mapping[str, Any]]], failed: Any = None
    ) -> dict[Any, Any]:
        """The result of each trial. A batch has its trials by their keys in the store."""
        trials: dict[str, Any] = {}
        texts: dict[str, str] = {}
        tasks = []
        for work, batch in batches:
            trials.update(batch)
            for key in batch:
                texts.update(self.store.execute("SELECT * FROM results WHERE key = ?", [key]))
            if missing := {key: trial for key, trial in batch.items() if key not in texts}:
                # Cloudpickle carries a lambda, which not every back end's own pickler does.
                tasks.append(delayed(_on_worker)(wrap_non_picklable_objects(work, False), missing))
        self.bar.total = self.bar.n + len(trials) - len(texts)
        # Closing ends the workers' tasks at once, if an interrupt comes between two results.
        with closing(self._finished(tasks)) as results:
            for source, finished in results:
                texts.update(finished)
                self._keep(source, finished)
                self.bar.update(len(finished))
        return {trial: json.loads(texts[key]) for key, trial in trials.items()}

    def _finished(self, tasks: list[Any]) -> Generator[Any, None, None]:
        if not tasks:
            return
        if get_active_backend()[0].supports_return_generator:
            yield from Parallel(self.jobs, return_as="generator_unordered", batch_size=1)(tasks)
            return
        # The multiprocessing back end returns only whole lists, so short ones limit what is lost.
        with Parallel(self.jobs) as workers:
            for block in blocks(len(tasks), 8 * effective_n_jobs(self.jobs)):
                yield from workers(tasks[block])

    def _keep(self, source: str, finished: Mapping[str, str]) -> None:
        if source == PROVENANCE["kdecore_source"]:
            with self.store:
                self.store.executemany("REPLACE INTO results VALUES (?, ?)", finished.items())
        else:
            warnings.warn(
                "a worker runs other kdecore code than this process, so its trials are not kept "
                "for resuming; install one version everywhere, and restart",
                stacklevel=1,
            )


@contextmanager
def sweeping(out: PathLike | None, jobs: int | None, progress: bool) -> Iterator[Sweep]:
    """A sweep whose store is in the folder `out`, or in memory."""
    if jobs is not None and (jobs == 0 or not isinstance(jobs, int | np.integer)):
        raise ValueError(f"jobs must be a number of workers, or -1 for all cores, not {jobs!r}")
    if out is not None:
        try:
            Path(out).mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=out).close()
        except OSError as error:
            raise OSError(
                f"cannot write in {out} ({error.strerror}); choose another folder"
            ) from None
    path = ":memory:" if out is None else Path(out, "trials.sqlite")
    try:
        with closing(sqlite3.connect(path, timeout=60)) as store, showing_progress(progress):
            store.execute("PRAGMA synchronous = NORMAL")
            store.execute("CREATE TABLE IF NOT EXISTS results (key PRIMARY KEY, result)")
            with progress_bar("study", 0, "trial") as bar:
                yield Sweep(store, jobs, bar)
    except sqlite3.DatabaseError as error:
        raise OSError(f"cannot use {path} ({error}); delete it or choose another folder") from None
    except BrokenProcessPool as error:
        raise OSError(
            "a worker ended early, perhaps for lack of memory, or could not load a trial; run "
            "again with fewer jobs, and the finished trials are kept if there is a folder"
        ) from error
