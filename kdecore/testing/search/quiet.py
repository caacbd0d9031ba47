"""Silence for one thread, since `warnings.catch_warnings` would change the filters of all."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np


@contextmanager
def quietly() -> Iterator[None]:
    """A search goes to extremes on purpose, so the overflows that it causes are no news."""
    thread = threading.get_ident()

    class InThisThread(type):
        def __subclasscheck__(cls, subclass: type) -> bool:
            return threading.get_ident() == thread

    class RaisedHere(Warning, metaclass=InThisThread):
        pass

    warnings.simplefilter("ignore", RaisedHere)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        with suppress(ValueError):  # Something else has restored the filters.
            warnings.filters.remove(("ignore", None, RaisedHere, None, 0))  # type: ignore[attr-defined]
