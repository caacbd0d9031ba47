"""The time that a proof may take. "Patience" is the seconds that Z3 has for one question."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from kdecore.testing.proof.goals import PATIENCE

FIRST_PATIENCE = 0.3
"""A long search raises the patience from this."""


class OutOfTime(BaseException):
    """The time is up. It is a BaseException, so that a claim's `except Exception` lets it pass."""


class Clock:
    """A deadline, some seconds from now."""

    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return self._deadline - time.monotonic()

    def tick(self) -> float:
        """Return the seconds that are left, or raise `OutOfTime` if there are none."""
        left = self.left
        if left <= 0:
            raise OutOfTime
        return left

    @contextmanager
    def allowing(self, seconds: float) -> Iterator[None]:
        """Inside the block, give Z3 `seconds` for each question, and enforce the deadline."""
        token = PATIENCE.set(lambda: min(seconds, self.tick()))
        try:
            yield
        finally:
            PATIENCE.reset(token)
