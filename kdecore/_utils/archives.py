"""Versioned .npz archives of plain arrays, without pickle."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from kdecore._utils.files import PathLike, atomic_path
from kdecore._utils.validation import check_memory

_DAMAGE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    TokenError,
    ValueError,
)
"""What zipfile and NumPy raise on bytes that are not what they expect."""


def write_archive(path: PathLike, kind: str, version: int, arrays: Mapping[str, Any]) -> None:
    """Write the arrays that are not None, atomically, under exactly this name."""
    if Path(path).suffix.lower() in (".csv", ".tsv", ".txt", ".parquet", ".npy"):
        raise ValueError(f"a {kind} is saved as a NumPy archive, not as {path}; name it *.npz")
    present: dict[str, Any] = {name: value for name, value in arrays.items() if value is not None}
    header: dict[str, Any] = {"format": kind, "format_version": version, "contents": list(present)}
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **header, **present)


def read_archive(path: PathLike, kind: str, newest: int) -> dict[str, Any]:
    """Every array of an archive of this kind, whose version is at most `newest`."""
    with Path(path).open("rb") as file:
        try:
            members = zipfile.ZipFile(file)
        except _DAMAGE_ERRORS as error:
            raise _damaged(path, kind, "it is not a whole .npz file") from error
        size = sum(entry.file_size for entry in members.infolist())
        check_memory(size, f"reading {path}", "check that it is whole, and the file that you meant")
        with blaming(path, kind):
            # NumPy may stop before the end of a member, where its checksum would be compared.
            if (name := members.testzip()) is not None:
                raise ValueError(f"the checksum of {name!r} is wrong")
            file.seek(0)
            arrays = dict(np.load(file, allow_pickle=False))
            found_kind = str(arrays["format"])
            version = int(arrays["format_version"])
    if found_kind != kind or version < 1:
        raise ValueError(f"{path} holds a {found_kind} of version {version}, not a {kind}")
    if version > newest:
        raise ValueError(
            f"{path} has format version {version}, but this kdecore reads up to {newest}; "
            "upgrade kdecore"
        )
    # A zip file's checksums do not cover its directory, where damage can hide an optional array.
    with blaming(path, kind):
        return {str(name): arrays[name] for name in arrays["contents"].tolist()}


@contextmanager
def blaming(path: PathLike, kind: str) -> Iterator[None]:
    """Report a missing or malformed array as damage to the file."""
    try:
        yield
    except KeyError as error:
        raise _damaged(path, kind, f"it has no {error.args[0]!r}") from error
    except (TypeError, IndexError, MemoryError, *_DAMAGE_ERRORS) as error:
        raise _damaged(path, kind, str(error)) from error


def _damaged(path: PathLike, kind: str, cause: str) -> ValueError:
    return ValueError(f"{path} is damaged or is not a {kind} ({cause}); save or copy it again")
