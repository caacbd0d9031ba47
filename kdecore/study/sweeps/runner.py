"""The runner that reuses a trial's stored result or runs it anew, and the trials' seeds."""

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
"""Stands in for a fingerprint that cannot be trusted. A key that contains it is never stored."""
_DIGEST_LENGTH = 32


def generator(*names: Any) -> np.random.Generator:
    """A generator whose seed depends on these names and numbers alone."""
    seed = sha256(repr(names).encode()).digest()
    # NumPy would split the seed, as a big-endian integer, into these same words, but more slowly.
    # They are 32-bit words, least significant first, without leading zeros.
    words = np.frombuffer(seed[::-1], "<u4").astype(np.uint32)
    if words[-1] == 0:
        words = np.trim_zeros(words, "b")
    return np.random.Generator(np.random.PCG64(words))


def describe(value: Any) -> str:
    """The value's name or repr, without a memory address, so the same in every process."""
    if hasattr(value, "__name__"):
        return value.__name__
    text = repr(value)
    return type(value).__name__ if " at 0x" in text else text


def describe_error(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


class Sweep:
    """Runs the trials that have no result yet. Only this object uses the store, never a worker."""

    def __init__(self, store: Store | None, jobs: int | None, bar: tqdm) -> None:
        self._store = store
        self._jobs = jobs
        self._bar = bar
        self._versions = repr(PROVENANCE)
        self._values: list[Any] = []
        """All that has been fingerprinted. Holding these keeps their ids from being reused."""
        self._digests_by_id: dict[int, str] = {}
        self._results: dict[str, Any] = {}
        self._warned_of: set[str] = set()
        self._dispatcher: Dispatcher | None = None

    @property
    def is_stored(self) -> bool:
        return self._store is not None

    def fingerprint(self, value: Any) -> str:
        """A hash for a trial's key. Call this on each object of the user's that a trial uses."""
        if id(value) not in self._digests_by_id:
            self._digests_by_id[id(value)] = self._digest(value)
            self._values.append(value)
            self._dispatcher = None
        return self._digests_by_id[id(value)]

    def run(self, tasks: Iterable[Task], failed: Callable[[Any], bool]) -> dict[Any, Any]:
        """The result of each trial in the tasks. A result that has `failed` is not stored."""
        tasks = list(tasks)
        trials: dict[str, Any] = {}
        for _, batch in tasks:
            trials |= batch
        self._load(trials)
        unfinished = self._unfinished(tasks)
        self._bar.total = self._bar.n + sum(len(batch) for _, batch in unfinished)
        try:
            with closing(self._reports(unfinished)) as reports:
                for report in reports:
                    self._results |= report.results
                    self._keep(report, failed)
                    self._bar.update(len(report.results))
        finally:
            if self._store:
                self._store.save()
        return {trial: self._results[key] for key, trial in trials.items()}

    def _load(self, keys: Iterable[str]) -> None:
        """Read whichever of these results the store holds."""
        if self._store:
            stored = self._store.find([key for key in keys if key not in self._results])
            self._results |= {key: json.loads(text) for key, text in stored.items()}

    def _unfinished(self, tasks: list[Task]) -> list[Task]:
        """The tasks, cut down to the trials that have no result."""
        if not self._results:
            return tasks
        unfinished: list[Task] = []
        for work, batch in tasks:
            missing = {key: trial for key, trial in batch.items() if key not in self._results}
            if missing:
                unfinished.append((work, missing))
        return unfinished

    def _digest(self, value: Any) -> str:
        if self._store:
            fingerprint = Fingerprint([self._versions, value])
            if not fingerprint.doubts:
                return fingerprint.digest[:_DIGEST_LENGTH]
            self._warn_once(fingerprint.doubts[0])
        return f"{_UNKNOWN}{len(self._values)}"  # The number keeps different values' keys apart.

    def _reports(self, tasks: list[Task]) -> Generator[Report, None, None]:
        if not tasks:
            return
        if self._dispatcher is None:
            must_check_code = self.is_stored or effective_n_jobs(self._jobs) > 1
            values = self._values if must_check_code else []
            self._dispatcher = Dispatcher(values, self._jobs, is_watched=self.is_stored)
        yield from self._dispatcher.reports(tasks)

    def _keep(self, report: Report, failed: Callable[[Any], bool]) -> None:
        """Store the results that succeeded, unless their code or their inputs are in doubt."""
        if not self._store:
            return
        reusable = {
            key: json.dumps(result)
            for key, result in report.results.items()
            if _UNKNOWN not in key and not failed(result)
        }
        doubts = [each.name for each in report.inputs if each.question == "doubt"]
        if not doubts:
            self._store.keep(reusable, report.inputs, report.seconds)
        elif reusable:
            self._warn_once(min(doubts))

    def _warn_once(self, doubt: str) -> None:
        if doubt not in self._warned_of:
            self._warned_of.add(doubt)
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
