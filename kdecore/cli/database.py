"""Connections to DuckDB, which reads and writes Parquet."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba


@contextmanager
def database(path: Path) -> Iterator[Any]:
    """A connection that fetches no extensions, and whose errors speak of `path`."""
    import duckdb

    settings: dict[str, Any] = {
        "threads": numba.config.NUMBA_NUM_THREADS,  # type: ignore[attr-defined]
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "enable_external_file_cache": False,  # it would keep a streamed file in memory
        "temp_directory": "",  # by default, .tmp in the working folder
    }
    try:
        with duckdb.connect(config=settings) as connection:
            yield connection.execute("SET enable_progress_bar = false")
    except duckdb.Error as error:
        raise ValueError(f"{path}: {str(error).splitlines()[0]}") from None


@contextmanager
def query(sql: str, path: Path) -> Iterator[Any]:
    """The result of a query in which $1 is this file and no other.

    DuckDB takes brackets and stars in a name for a pattern, and a backslash for a folder's end.
    """
    name = glob.escape(path.absolute().as_posix())
    with path.open("rb") as file, database(path) as connection:
        yield connection.execute(sql, [f"/dev/fd/{file.fileno()}" if "\\" in name else name])
