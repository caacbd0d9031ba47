"""The caller's side of the tasks: each is run by a process that has the caller's code."""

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
    value_of,
)

Task: TypeAlias = tuple[Work, Mapping[str, Any]]


class Dispatcher:
    """Workers outlive a run, and import modules for themselves, so their code may differ.

    Then they are replaced, and given the values that differed. If that fails, as after an edit
    that the caller has not loaded, the tasks run in the caller.
    """

    def __init__(self, values: Sequence[Any], jobs: int | None, *, is_watched: bool) -> None:
        self._jobs = jobs
        self._has_retried = False
        self._brief = Brief(uuid.uuid4().hex, is_watched)
        if not values:
            return
        found = Fingerprint(values)
        is_outdated = forget(found)
        if is_watched:
            self._brief = replace(self._brief, memory=Memory(values))
        if effective_n_jobs(jobs) > 1:
            digests = {member: digest_of(member) or "" for member in found.members}
            surroundings = Surroundings.current() if _has_own_workers() else None
            self._brief = replace(self._brief, digests=digests, surroundings=surroundings)
            if is_outdated or found.doubts:
                _replace_workers()

    def reports(self, tasks: Sequence[Task]) -> Generator[Report, None, None]:
        """One for each task, as it ends."""
        while tasks:
            refused = []
            # Closing ends the workers' tasks at once, if an interrupt comes between two results.
            with closing(self._attempt(tasks)) as reports:
                for report in reports:
                    if report.differences:
                        refused.append(report)
                    else:
                        yield report
            tasks = [tasks[report.task] for report in refused]
            if refused:
                self._remedy(sorted({each for report in refused for each in report.differences}))

    def _attempt(self, tasks: Sequence[Task]) -> Generator[Report, None, None]:
        calls = (
            (self._brief, place, Parcel(work), trials) for place, (work, trials) in enumerate(tasks)
        )
        if effective_n_jobs(self._jobs) == 1:
            yield from (perform(*call) for call in calls)
            return
        jobs = [delayed(perform)(*call) for call in calls]
        if get_active_backend()[0].supports_return_generator:
            yield from Parallel(self._jobs, return_as="generator_unordered", batch_size=1)(jobs)
            return
        # The multiprocessing back end returns only whole lists, so short ones limit what is lost.
        with Parallel(self._jobs) as workers:
            for block in blocks(len(jobs), 8 * effective_n_jobs(self._jobs)):
                yield from workers(jobs[block])

    def _remedy(self, differences: list[Member]) -> None:
        if self._has_retried:
            name = ".".join(filter(None, differences[0]))
            warnings.warn(
                f"the workers' {name} is not the one in this process, so the trials run here, one "
                "at a time; to use workers, reload what was edited, or restart Python and them",
                stacklevel=1,
            )
            self._jobs = 1
            return
        self._has_retried = True
        _replace_workers()
        values = {}
        for member in self._brief.digests.keys() & differences:
            with suppress(Exception):  # What cannot be pickled may be right on a new worker.
                values[member] = pickle.loads(pickle.dumps(Parcel(value_of(member))))
        self._brief = replace(self._brief, name=uuid.uuid4().hex, values=values)


def _has_own_workers() -> bool:
    """Whether they are children that this process keeps between runs."""
    return isinstance(get_active_backend()[0], LokyBackend)


def _replace_workers() -> None:
    if _has_own_workers():
        get_reusable_executor(reuse=True).shutdown(wait=True)
