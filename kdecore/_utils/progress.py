"""Progress bars for long work. The library is silent unless the caller turns them on."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_shown: ContextVar[bool] = ContextVar("progress_shown", default=False)


@contextmanager
def showing_progress(shown: bool = True) -> Iterator[None]:
    """Show bars on standard error for the work done inside this block."""
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def progress_bar(description: str, total: int | None = None, unit: str = "it") -> tqdm:
    """A bar to use in a `with` block. It appears only once the work has taken two seconds."""
    shown = _shown.get()
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        delay=2.0,
        leave=False,
        disable=not shown,
        mininterval=0.1 if shown and sys.stderr.isatty() else 5.0,  # a log keeps every update
    )
