"""Silencing warnings in one thread. `warnings.catch_warnings` would silence every thread."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np


@contextmanager
def quietly() -> Iterator[None]:
    """Ignore this thread's warnings, since a search tries extreme values on purpose."""
    thread = threading.get_ident()

    # A filter applies to a warning if issubclass(its category, the filter's category). With this
    # metaclass, that test is true for every warning in this thread, and for none in any other.
    class MatchesThisThread(type):
        def __subclasscheck__(cls, subclass: type) -> bool:
            return threading.get_ident() == thread

    class AnyWarningInThisThread(Warning, metaclass=MatchesThisThread):
        pass

    warnings.simplefilter("ignore", AnyWarningInThisThread)
    # The entry that this makes in `warnings.filters`: (action, message, category, module, line).
    added_filter = ("ignore", None, AnyWarningInThisThread, None, 0)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        with suppress(ValueError):  # Other code may already have reset the filters.
            warnings.filters.remove(added_filter)  # type: ignore[attr-defined]
