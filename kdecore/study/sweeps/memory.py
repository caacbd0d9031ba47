"""State that the user's code carries from one trial to the next, in caches and in compiled code."""

import threading
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from kdecore.study.sweeps.fingerprint import Fingerprint
from kdecore.study.sweeps.inputs import Input

_digest_when_compiled: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


def forget(fingerprint: Fingerprint) -> bool:
    """Clear the user's caches, recompile changed Numba functions, and say if any had changed.

    A cache may hold the old contents of a file, and Numba compiles a global in as a constant.
    """
    for function in fingerprint.caches:
        function.cache_clear()
    had_outdated_code = False
    # Callees go first, because a caller compiles in a copy of each.
    for function in reversed(fingerprint.compiled):
        digest = Fingerprint(function).digest
        if _digest_when_compiled.get(function) == digest:
            continue
        if function in _digest_when_compiled:
            had_outdated_code = True
        if getattr(function, "signatures", None):
            function.recompile()
        _digest_when_compiled[function] = digest
    return had_outdated_code


class Memory:
    """Tracks the inputs that earlier trials read, and that later ones may use without reading.

    A trial may keep a file's contents, as in a cache. That shows as a change in the state of the
    user's objects, and the file then counts as an input of every later trial.
    """

    def __init__(self, values: Iterable[Any]) -> None:
        self._values = list(values)
        self._state = self._current_state()
        self._last_read: set[Input] = set()
        self._carried: set[Input] = set()
        self._lock = threading.Lock()

    def inputs_of(self, read: set[Input]) -> set[Input]:
        """The inputs of a trial that has just ended: those it `read`, and those carried over."""
        with self._lock:
            not_read_again = self._last_read - read - self._carried
            # Fingerprinting is needed only if this trial skipped an input of the previous one.
            if not_read_again:
                state = self._current_state()
                if state != self._state:
                    self._carried |= self._last_read | read
                self._state = state
            self._last_read = read
            # A doubtful input, such as an imported module, may leave state that cannot be seen.
            self._carried |= {each for each in read if each.question == "doubt"}
            return read | self._carried

    def _current_state(self) -> object:
        """A value that changes whenever the user's objects or caches may have changed."""
        fingerprint = Fingerprint(self._values)
        if fingerprint.doubts:
            return object()  # Some state is hidden, so this must equal no other value.
        cache_misses = [function.cache_info().misses for function in fingerprint.caches]
        return fingerprint.digest, cache_misses
