"""Atomic writing: a file is either whole or as it was."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Write a file so that it is either whole or as it was.

    Parameters
    ----------
    path : str or path-like
        The file to make or replace.

    Yields
    ------
    pathlib.Path
        A scratch path with the same suffix, which replaces `path` if the block succeeds.

    Examples
    --------
    >>> from pathlib import Path
    >>> from kdecore.study import atomic_path
    >>> with atomic_path("note.txt") as scratch:
    ...     _ = scratch.write_text("whole")
    >>> Path("note.txt").read_text()
    'whole'
    """
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist; create it first")
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it is not a regular file; give a file name")
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
