"""The worker's side of a task. It runs nothing until it has the caller's code."""

import importlib
import json
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from joblib import wrap_non_picklable_objects

from kdecore._utils.progress import showing_progress
from kdecore._utils.threads import serial_blas
from kdecore.study.sweeps.fingerprint import Fingerprint, Member
from kdecore.study.sweeps.inputs import Input, watching
from kdecore.study.sweeps.memory import Memory, forget
from kdecore.study.sweeps.origins import packages_in_use
from kdecore.study.tables import PROVENANCE

Work: TypeAlias = Callable[[list[Any]], list[Any]]
"""Runs trials that belong on one worker, and returns a result that JSON can hold for each."""


class Parcel:
    """A value that a worker unpickles only when it is ready to, since its code may be old."""

    def __init__(self, value: Any, pickled: bytes | None = None) -> None:
        self._value = value
        self._pickled = pickled

    def __reduce__(self) -> tuple[Any, ...]:
        # Cloudpickle carries a lambda, which not every back end's own pickler does.
        pickled = self._pickled or pickle.dumps(wrap_non_picklable_objects(self._value, False))
        return Parcel, (None, pickled)

    def open(self) -> Any:
        return self._value if self._pickled is None else pickle.loads(self._pickled)


class Surroundings(NamedTuple):
    """What a child process copies when it starts, and so may have out of date."""

    folder: Path
    path: list[str]
    environment: dict[str, str]

    @classmethod
    def current(cls) -> "Surroundings":
        return cls(Path.cwd(), list(sys.path), dict(os.environ))

    def adopt(self) -> None:
        os.chdir(self.folder)
        sys.path[:] = self.path
        for name in {*os.environ, *self.environment}:
            if name.endswith("_THREADS"):  # Joblib has shared out the cores.
                continue
            if name in self.environment:
                os.environ[name] = self.environment[name]
            else:
                del os.environ[name]


@dataclass(frozen=True)
class Brief:
    """What every task of one attempt carries. The caller's `memory` does not leave its process."""

    name: str
    is_watched: bool
    digests: Mapping[Member, str] = field(default_factory=dict)
    values: Mapping[Member, Parcel] = field(default_factory=dict)
    surroundings: Surroundings | None = None
    versions: Mapping[str, str] = field(default_factory=PROVENANCE.copy)
    is_abroad: bool = False
    memory: Memory | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"is_abroad": True, "memory": None}


class Report(NamedTuple):
    """A task's results by their keys, or else what this worker has that the caller does not."""

    task: int
    results: dict[str, str]
    inputs: frozenset[Input] = frozenset()
    seconds: float = 0.0
    differences: tuple[Member, ...] = ()


def value_of(member: Member) -> Any:
    module, name = member
    return vars(__import__(module, fromlist=[name]))[name]  # The member may be a submodule.


def digest_of(member: Member) -> str | None:
    with suppress(Exception):  # A module can fail to import in any way.
        return Fingerprint(value_of(member), shallow=True).digest
    return None


_prepared: dict[str, tuple[tuple[Member, ...], Memory | None]] = {}
_lock = threading.Lock()


def _prepare(brief: Brief) -> tuple[tuple[Member, ...], Memory | None]:
    """The differences from the caller and, if there is none, this process's memory."""
    if brief.surroundings:
        brief.surroundings.adopt()
    importlib.invalidate_caches()
    for (module, name), parcel in brief.values.items():
        with suppress(Exception):  # The digests tell whether it worked.
            setattr(importlib.import_module(module), name, parcel.open())
    differences = [member for member, own in brief.digests.items() if digest_of(member) != own]
    differences += [(name, "") for name, own in brief.versions.items() if PROVENANCE[name] != own]
    if differences:
        return tuple(differences), None
    values = list(map(value_of, brief.digests))
    forget(Fingerprint(values))
    return (), Memory(values) if brief.is_watched else None


def perform(brief: Brief, task: int, parcel: Parcel, trials: Mapping[str, Any]) -> Report:
    memory = brief.memory
    if brief.is_abroad:
        with _lock:
            if brief.name not in _prepared:
                _prepared.clear()
                _prepared[brief.name] = _prepare(brief)
            differences, memory = _prepared[brief.name]
        if differences:
            return Report(task, {}, differences=differences)
    start = time.monotonic()
    work = parcel.open()
    with serial_blas(), showing_progress(False):
        if memory is None:
            return Report(task, _results(work, trials))
        with watching() as read:
            results = _results(work, trials)
    inputs = {*memory.inputs_of(read), Input("packages", packages_in_use(), "present")}
    return Report(task, results, frozenset(inputs), time.monotonic() - start)


def _results(work: Work, trials: Mapping[str, Any]) -> dict[str, str]:
    return dict(zip(trials, map(json.dumps, work(list(trials.values()))), strict=True))
