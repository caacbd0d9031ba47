"""Atomic writing: a file is either whole or as it was."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


def check_writable(path: PathLike) -> Path:
    """Refuse a file that `atomic_path` could not write, so that this is known before any work."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist; create it first")
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it is not a regular file; give a file name")
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise type(error)(
            f"cannot write {path}: its folder is not writable ({error.strerror}); choose another"
        ) from None
    return target


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Write a file so that it is either whole or as it was.

    Parameters
    ----------
    path : str or path-like
        The file to make or replace. One that is replaced keeps its mode.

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
    target = check_writable(path)
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
