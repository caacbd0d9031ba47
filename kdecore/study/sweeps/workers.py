"""The worker's side of a task: check that its code is the caller's, and then run the trials."""

import importlib
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from joblib import wrap_non_picklable_objects

from kdecore._utils.progress import showing_progress
from kdecore._utils.threads import serial_blas
from kdecore.study.sweeps.fingerprint import Fingerprint, Member
from kdecore.study.sweeps.inputs import Input, Watch, hooks_installed
from kdecore.study.sweeps.memory import Memory, forget
from kdecore.study.sweeps.origins import packages_in_use
from kdecore.study.tables import PROVENANCE

Work: TypeAlias = Callable[[list[Any]], list[Any]]
"""A function from a batch of trials to their results, each of which JSON can hold."""


class Parcel:
    """A value that a worker unpickles only on `open`, after it has checked its own code."""

    def __init__(self, value: Any, pickled: bytes | None = None) -> None:
        self._value = value
        self._pickled = pickled

    def __reduce__(self) -> tuple[Any, ...]:
        # Cloudpickle carries a lambda, which not every back end's own pickler does.
        pickled = self._pickled
        if pickled is None:
            pickled = pickle.dumps(wrap_non_picklable_objects(self._value, keep_wrapper=False))
        return Parcel, (None, pickled)

    def open(self) -> Any:
        return self._value if self._pickled is None else pickle.loads(self._pickled)


class Surroundings(NamedTuple):
    """The state that a child process copies when it starts, and that may since have changed."""

    folder: Path
    path: list[str]
    environment: dict[str, str]

    @classmethod
    def current(cls) -> "Surroundings":
        return cls(Path.cwd(), list(sys.path), dict(os.environ))

    def adopt(self) -> None:
        """Give this process the same working folder, import path and environment."""
        os.chdir(self.folder)
        sys.path[:] = self.path
        for name in {*os.environ, *self.environment}:
            if name.endswith("_THREADS"):  # Joblib sets these, to divide the cores among workers.
                continue
            if name in self.environment:
                os.environ[name] = self.environment[name]
            else:
                del os.environ[name]


@dataclass(frozen=True)
class Brief:
    """What the caller sends with every task, so that a worker can check its code."""

    name: str
    """A random id. A worker checks its code only once for each id."""
    is_watched: bool
    """Whether to record the files and environment variables that the trials read."""
    digests: Mapping[Member, str] = field(default_factory=dict)
    """The caller's fingerprint of each member of the user's modules that the trials use."""
    values: Mapping[Member, Parcel] = field(default_factory=dict)
    """The caller's value of each member that was found to differ on a worker."""
    surroundings: Surroundings | None = None
    versions: Mapping[str, str] = field(default_factory=PROVENANCE.copy)
    was_pickled: bool = False
    """Whether this is a copy in another process."""
    memory: Memory | None = None
    """The caller's `Memory`. It is not pickled, since a worker process makes its own."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"was_pickled": True, "memory": None}


class Report(NamedTuple):
    """A task's results by their keys. If the worker's code has `differences`, there are none."""

    task: int
    results: dict[str, Any]
    inputs: frozenset[Input] = frozenset()
    seconds: float = 0.0
    differences: tuple[Member, ...] = ()


def value_of(member: Member) -> Any:
    module_name, name = member
    module = __import__(module_name, fromlist=[name])  # The member may be a submodule.
    return vars(module)[name]


def digest_of(member: Member) -> str | None:
    """The member's fingerprint in this process, or None if it cannot be imported."""
    with suppress(Exception):  # A module can fail to import in any way.
        return Fingerprint(value_of(member), shallow=True).digest
    return None


class _Preparation(NamedTuple):
    """The members that differ from the caller's, and this process's memory if none does."""

    differences: tuple[Member, ...] = ()
    memory: Memory | None = None


_preparations: dict[str, _Preparation] = {}
"""The latest preparation, under the name of its brief."""
_lock = threading.Lock()


def _prepare(brief: Brief) -> _Preparation:
    """Adopt the caller's surroundings and values, and find where this process's code differs."""
    if brief.surroundings:
        brief.surroundings.adopt()
    importlib.invalidate_caches()
    for (module, name), parcel in brief.values.items():
        with suppress(Exception):  # The digests tell whether it worked.
            setattr(importlib.import_module(module), name, parcel.open())
    differences = [
        member for member, digest in brief.digests.items() if digest_of(member) != digest
    ]
    for package, version in brief.versions.items():
        if PROVENANCE[package] != version:
            differences.append((package, ""))
    if differences:
        return _Preparation(tuple(differences))
    values = [value_of(member) for member in brief.digests]
    forget(Fingerprint(values))
    return _Preparation(memory=Memory(values) if brief.is_watched else None)


def _prepare_once(brief: Brief) -> _Preparation:
    with _lock:
        if brief.name not in _preparations:
            _preparations.clear()
            _preparations[brief.name] = _prepare(brief)
        return _preparations[brief.name]


def perform(brief: Brief, task: int, parcel: Parcel, trials: Mapping[str, Any]) -> Report:
    """Run a task on a worker, unless that worker's code differs from the caller's."""
    memory = brief.memory
    if brief.was_pickled:
        differences, memory = _prepare_once(brief)
        if differences:
            return Report(task, {}, differences=differences)
    work = parcel.open()
    with trial_conditions(is_watched=brief.is_watched):
        return run_task(task, work, trials, memory)


@contextmanager
def trial_conditions(*, is_watched: bool) -> Iterator[None]:
    """The conditions for `run_task`: BLAS on one thread, no progress bars, and any hooks."""
    hooks = hooks_installed() if is_watched else nullcontext()
    with serial_blas(), showing_progress(False), hooks:
        yield


def run_task(task: int, work: Work, trials: Mapping[str, Any], memory: Memory | None) -> Report:
    """Run the trials. With a `memory`, also record their time and the inputs that they read."""
    if memory is None:
        return Report(task, _results(work, trials))
    start = time.monotonic()
    with Watch() as watch:
        results = _results(work, trials)
    packages = Input("packages", packages_in_use(), "present")
    inputs = frozenset({*memory.inputs_of(watch.inputs), packages})
    return Report(task, results, inputs, time.monotonic() - start)


def _results(work: Work, trials: Mapping[str, Any]) -> dict[str, Any]:
    results = work(list(trials.values()))
    return dict(zip(trials, results, strict=True))
