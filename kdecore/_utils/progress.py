"""Progress bars for long work. The library is silent unless the caller turns them on."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_DELAY_SECONDS = 2.0
_SECONDS_BETWEEN_UPDATES = 0.1
_SECONDS_BETWEEN_LOGGED_UPDATES = 5.0
"""A log file keeps every update, so it gets fewer than a terminal does."""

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
    is_on_terminal = shown and sys.stderr.isatty()
    interval = _SECONDS_BETWEEN_UPDATES if is_on_terminal else _SECONDS_BETWEEN_LOGGED_UPDATES
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        delay=_DELAY_SECONDS,
        leave=False,
        disable=not shown,
        mininterval=interval,
    )
