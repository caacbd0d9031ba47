"""Connections to DuckDB, which reads text and Parquet files and writes Parquet."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import duckdb


@cache
def _instance() -> duckdb.DuckDBPyConnection:
    """One for the process, since starting it takes longer than reading a small file."""
    off = (
        "autoinstall_known_extensions",
        "autoload_known_extensions",
        "enable_external_file_cache",
    )
    return duckdb.connect(config=dict.fromkeys(off, False))


@contextmanager
def database(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection that fetches no extensions, and whose errors speak of `path`."""
    try:
        with _instance().cursor() as connection:
            connection.execute("SET enable_progress_bar = false")
            yield connection
    except duckdb.Error as error:
        raise ValueError(f"{path}: {_explain(str(error))}") from None


def _explain(error: str) -> str:
    """DuckDB's complaint, with our options as the cure in place of its own."""
    line = re.search(r"Error on Line: (\d+)", error)
    where = f"line {line[1]}" if line else "a line"
    if "Invalid unicode" in error:
        return f"{where} is not UTF-8 text; name the encoding, as in --encoding cp1252 or utf-16"
    if cells := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", error):
        return (
            f"{where} has {'more' if int(cells[2]) > int(cells[1]) else 'fewer'} cells than the "
            f"table's {cells[1]}; mend or remove it, or give --skip for lines above the table, "
            "--decimal , for decimal commas, or --delimiter"
        )
    if "unterminated quote" in error:
        return f"{where} has a stray quotation mark; mend or remove it"
    if "sniffing" in error or "state machine" in error:
        return (
            "its rows do not form one table; look for stray quotation marks, or give --delimiter "
            "or --skip. If its line endings are mixed, --encoding utf-8 evens them out"
        )
    return error.splitlines()[0]


def literal_path(path: Path) -> str:
    """DuckDB would take brackets and stars in a file's name for a pattern."""
    return glob.escape(str(path.absolute()))
