"""Atomic writing: a file is either whole or as it was."""

import errno
import os
import stat
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


class ReadOnlyError(PermissionError, ValueError):
    """A file was not replaced, because it is marked as one that must not change."""


def cure_for(error: OSError, otherwise: str) -> str:
    """The advice for a failure to write: to free space if the disk is full, else `otherwise`."""
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return "free some space and run again" if is_full else otherwise


def check_writable(path: PathLike) -> Path:
    """Refuse a file that `atomic_path` could not write, so that this is known before any work."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist; create it first")
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it is not a regular file; give a file name")
    # A rename would replace a read-only file, so that is refused here.
    if target.exists() and _is_read_only(target):
        raise ReadOnlyError(
            f"cannot write {path}: it is read-only; remove it, or give another name"
        )
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        cure = cure_for(error, "choose another")
        raise type(error)(
            f"cannot write {path}: its folder is not writable ({error.strerror}); {cure}"
        ) from None
    return target


def _is_read_only(path: Path) -> bool:
    # The superuser has access to everything, so the mode is read too.
    has_write_bit = path.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)
    return not (has_write_bit and os.access(path, os.W_OK))


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Write a file so that it is either whole or as it was.

    Parameters
    ----------
    path : str or path-like
        The file to make or replace. One that is replaced keeps its mode, and its new contents are
        private until then. A read-only one is refused.

    Yields
    ------
    pathlib.Path
        A scratch path with the same suffix, which is synced to disk and replaces `path` if the
        block succeeds.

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
        if target.exists():
            scratch.touch(mode=0o600, exist_ok=False)
        yield scratch
        # Unless the contents reach the disk before the name does, a crash can leave an empty file.
        _sync(scratch, os.O_RDWR)
        if target.exists():
            _copy_access(target.stat(), scratch)
        scratch.replace(target)
        with suppress(OSError):  # Windows, and some file systems, cannot sync a folder.
            _sync(target.parent, os.O_RDONLY)
    except OSError as error:
        if cure := cure_for(error, otherwise=""):
            raise OSError(error.errno, f"cannot write {path} ({error.strerror}); {cure}") from None
        raise
    finally:
        scratch.unlink(missing_ok=True)


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _copy_access(old: os.stat_result, path: Path) -> None:
    """Give a file the old one's mode and, if that is permitted, its group and owner."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            # The group goes first, since only the superuser may change the owner. -1 keeps an id.
            os.chown(path, -1, old.st_gid)
            os.chown(path, old.st_uid, -1)
    path.chmod(stat.S_IMODE(old.st_mode))
