"""The time that a proof may take."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from kdecore.testing.proof.goals import PATIENCE


class OutOfTime(BaseException):
    """No handler of errors on the way may catch this, not even one in the user's function."""


class Clock:
    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return self._deadline - time.monotonic()

    def tick(self) -> float:
        """The seconds left. Raises `OutOfTime` if there are none."""
        if (left := self.left) <= 0:
            raise OutOfTime
        return left

    @contextmanager
    def allowing(self, seconds: float) -> Iterator[None]:
        """Inside the block, Z3 has so long for each question, and all work ends on time."""
        token = PATIENCE.set(lambda: min(seconds, self.tick()))
        try:
            yield
        finally:
            PATIENCE.reset(token)
