"""What a process remembers from one trial to the next, and what it must first forget."""

import threading
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from kdecore.study.sweeps.fingerprint import Fingerprint
from kdecore.study.sweeps.inputs import Input

_compiled_from: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


def forget(found: Fingerprint) -> bool:
    """Drop what the user's functions hold from before, and say if machine code was out of date.

    A cache may hold the old contents of a file, and Numba takes a global for a constant.
    """
    for function in found.caches:
        function.cache_clear()
    is_outdated = False
    for function in reversed(found.compiled):  # A caller holds a copy of its callee.
        digest = Fingerprint(function).digest
        if _compiled_from.get(function) != digest:
            is_outdated |= function in _compiled_from
            if getattr(function, "signatures", None):
                function.recompile()
            _compiled_from[function] = digest
    return is_outdated


class Memory:
    """A trial that keeps a file's contents, as in a cache, hands that input on to later trials."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._values = list(values)
        self._state = self._look()
        self._recent: set[Input] = set()
        self._kept: set[Input] = set()
        self._lock = threading.Lock()

    def inputs_of(self, read: set[Input]) -> set[Input]:
        """All that bears on a trial that has just read these."""
        with self._lock:
            if self._recent - read - self._kept:
                state = self._look()
                if state != self._state:
                    self._kept |= self._recent | read
                self._state = state
            self._recent = read
            # What is in doubt, such as an imported module, may be kept where it cannot be seen.
            self._kept |= {each for each in read if each.question == "doubt"}
            return read | self._kept

    def _look(self) -> tuple[Any, ...]:
        found = Fingerprint(self._values)
        hidden = object() if found.doubts else None  # It equals no other state.
        return found.digest, hidden, [function.cache_info().misses for function in found.caches]
