"""Sends tasks to worker processes, and makes sure that they run the same code as the caller."""

import pickle
import uuid
import warnings
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any, TypeAlias

from joblib import Parallel, delayed, effective_n_jobs
from joblib.externals.loky import get_reusable_executor
from joblib.parallel import LokyBackend, get_active_backend

from kdecore._utils.threads import blocks
from kdecore.study.sweeps.fingerprint import Fingerprint, Member
from kdecore.study.sweeps.memory import Memory, forget
from kdecore.study.sweeps.workers import (
    Brief,
    Parcel,
    Report,
    Surroundings,
    Work,
    digest_of,
    perform,
    run_task,
    trial_conditions,
    value_of,
)

Task: TypeAlias = tuple[Work, Mapping[str, Any]]
"""A function, and the batch of trials to call it on, by their keys."""

_TASKS_PER_WORKER = 8
"""Tasks are sent in blocks of this many per worker, if the back end returns only whole lists."""


class Dispatcher:
    """Sends tasks to workers whose code is the same as the caller's.

    Workers outlive a run and import modules for themselves, so their code may differ. They are
    then restarted, and sent the values that differed. If their code still differs, as after an
    edit that the caller has not loaded, the tasks run in the caller.
    """

    def __init__(self, values: Sequence[Any], jobs: int | None, *, is_watched: bool) -> None:
        """`values` are the user's objects that the trials use. With none, nothing is checked."""
        self._jobs = jobs
        self._has_retried = False
        self._brief = Brief(uuid.uuid4().hex, is_watched)
        if not values:
            return
        fingerprint = Fingerprint(values)
        had_outdated_code = forget(fingerprint)
        if is_watched:
            self._brief = replace(self._brief, memory=Memory(values))
        if effective_n_jobs(jobs) > 1:
            digests = {member: digest_of(member) or "" for member in fingerprint.members}
            surroundings = Surroundings.current() if _has_own_workers() else None
            self._brief = replace(self._brief, digests=digests, surroundings=surroundings)
            if had_outdated_code or fingerprint.doubts:
                _restart_workers()

    def reports(self, tasks: Sequence[Task]) -> Generator[Report, None, None]:
        """Yield each task's report as that task ends."""
        while tasks:
            refused = []
            differences: set[Member] = set()
            run = self._run_here if effective_n_jobs(self._jobs) == 1 else self._run_on_workers
            # Closing ends the workers' tasks at once, if an interrupt comes between two results.
            with closing(run(tasks)) as reports:
                for report in reports:
                    if report.differences:
                        refused.append(tasks[report.task])
                        differences.update(report.differences)
                    else:
                        yield report
            if refused:
                self._remedy(differences)
            tasks = refused

    def _run_here(self, tasks: Sequence[Task]) -> Generator[Report, None, None]:
        with trial_conditions(is_watched=self._brief.is_watched):
            for index, (work, trials) in enumerate(tasks):
                yield run_task(index, work, trials, self._brief.memory)

    def _run_on_workers(self, tasks: Sequence[Task]) -> Generator[Report, None, None]:
        calls = [
            delayed(perform)(self._brief, index, Parcel(work), trials)
            for index, (work, trials) in enumerate(tasks)
        ]
        backend, _ = get_active_backend()
        if backend.supports_return_generator:
            yield from Parallel(self._jobs, return_as="generator_unordered", batch_size=1)(calls)
            return
        # The multiprocessing back end returns only whole lists, so short ones limit what is lost.
        block_size = _TASKS_PER_WORKER * effective_n_jobs(self._jobs)
        with Parallel(self._jobs) as workers:
            for block in blocks(len(calls), block_size):
                yield from workers(calls[block])

    def _remedy(self, differences: set[Member]) -> None:
        """Restart the workers with the caller's values, or stop using them if that was tried."""
        if self._has_retried:
            module, name = min(differences)
            full_name = f"{module}.{name}" if name else module
            warnings.warn(
                f"the workers' {full_name} is not the one in this process, so the trials run here, "
                "one at a time; to use workers, reload what was edited, or restart Python and them",
                stacklevel=1,
            )
            self._jobs = 1
            return
        self._has_retried = True
        _restart_workers()
        values = {}
        for member in differences.intersection(self._brief.digests):
            with suppress(Exception):  # An unpicklable value is left to the new worker's import.
                pickled = pickle.dumps(Parcel(value_of(member)))
                values[member] = pickle.loads(pickled)
        self._brief = replace(self._brief, name=uuid.uuid4().hex, values=values)


def _has_own_workers() -> bool:
    """Whether the workers are child processes that this process keeps between runs."""
    backend, _ = get_active_backend()
    return isinstance(backend, LokyBackend)


def _restart_workers() -> None:
    if _has_own_workers():
        get_reusable_executor(reuse=True).shutdown(wait=True)
