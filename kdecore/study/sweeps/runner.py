"""Trials' seeds, and the choice between a stored result and a new run."""

import json
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager, nullcontext
from hashlib import sha256
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from tqdm import tqdm

from kdecore._utils.files import PathLike
from kdecore._utils.progress import progress_bar, showing_progress
from kdecore.study.sweeps.dispatch import Dispatcher, Task
from kdecore.study.sweeps.fingerprint import Fingerprint
from kdecore.study.sweeps.store import Store, opened
from kdecore.study.sweeps.workers import Report
from kdecore.study.tables import PROVENANCE

_UNKNOWN = "<unknown>"
"""A key that holds this is not stored."""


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


class Sweep:
    """Only this object, in the caller's process, touches the store: workers may be elsewhere."""

    def __init__(self, store: Store | None, jobs: int | None, bar: tqdm) -> None:
        self._store = store
        self._jobs = jobs
        self._bar = bar
        self._versions = repr(PROVENANCE)
        self._digests: dict[int, tuple[Any, str]] = {}
        self._results: dict[str, Any] = {}
        self._doubts: set[str] = set()
        self._dispatcher: Dispatcher | None = None

    def fingerprint(self, value: Any) -> str:
        """Part of a key. All of the user's that a trial uses must pass through here first."""
        if id(value) not in self._digests:
            self._digests[id(value)] = value, self._digest(value)
            self._dispatcher = None
        return self._digests[id(value)][1]

    def run(self, batches: Iterable[Task], failed: Callable[[Any], bool]) -> dict[Any, Any]:
        """The result of each trial. A batch has its trials by their keys. No failure is stored."""
        batches = list(batches)
        trials = {key: trial for _, batch in batches for key, trial in batch.items()}
        results = self._results
        if self._store:
            stored = self._store.find([key for key in trials if key not in results])
            results |= {key: json.loads(text) for key, text in stored.items()}
        tasks: list[Task] = [
            (work, missing)
            for work, batch in batches
            if (missing := {key: trial for key, trial in batch.items() if key not in results})
        ]
        self._bar.total = self._bar.n + sum(len(missing) for _, missing in tasks)
        try:
            with closing(self._reports(tasks)) as reports:
                for report in reports:
                    results |= {key: json.loads(text) for key, text in report.results.items()}
                    self._keep(report, [key for key in report.results if not failed(results[key])])
                    self._bar.update(len(report.results))
        finally:
            if self._store:
                self._store.save()
        return {trial: results[key] for key, trial in trials.items()}

    def _digest(self, value: Any) -> str:
        if self._store:
            found = Fingerprint([self._versions, value])
            if not found.doubts:
                return found.digest[:32]
            self._explain(found.doubts[0])
        return f"{_UNKNOWN}{len(self._digests)}"

    def _reports(self, tasks: list[Task]) -> Generator[Report, None, None]:
        if tasks and self._dispatcher is None:
            is_checked = self._store or effective_n_jobs(self._jobs) > 1
            values = [value for value, _ in self._digests.values()] if is_checked else []
            self._dispatcher = Dispatcher(values, self._jobs, is_watched=bool(self._store))
        if self._dispatcher:
            yield from self._dispatcher.reports(tasks)

    def _keep(self, report: Report, keys: list[str]) -> None:
        if not self._store:
            return
        known = {key: report.results[key] for key in keys if _UNKNOWN not in key}
        doubts = [name for question, name, _ in report.inputs if question == "doubt"]
        if not doubts:
            self._store.keep(known, report.inputs, report.seconds)
        elif known:
            self._explain(min(doubts))

    def _explain(self, doubt: str) -> None:
        if doubt not in self._doubts:
            self._doubts.add(doubt)
            warnings.warn(
                f"{doubt}. A change could go unnoticed, so such trials are not reused, and are "
                "run again every time",
                stacklevel=1,
            )


@contextmanager
def sweeping(out: PathLike | None, jobs: int | None, progress: bool) -> Iterator[Sweep]:
    """A sweep that resumes from the folder `out`, if there is one."""
    if jobs is not None and (jobs == 0 or not isinstance(jobs, int | np.integer)):
        raise ValueError(f"jobs must be a number of workers, or -1 for all cores, not {jobs!r}")
    try:
        with (
            nullcontext() if out is None else opened(out) as store,
            showing_progress(progress),
            progress_bar("study", 0, "trial") as bar,
        ):
            yield Sweep(store, jobs, bar)
    except BrokenProcessPool as error:
        raise OSError(
            "a worker ended early, perhaps for lack of memory, or could not load a trial; run "
            "again with fewer jobs, and the finished trials are kept if there is a folder"
        ) from error
