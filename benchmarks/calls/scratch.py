"""A folder for the files that the cases read and write, which is removed on exit."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory


@cache
def _folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory()


def path(name: str) -> Path:
    return Path(_folder().name, name)
