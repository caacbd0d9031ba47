"""One file of CSV, Parquet or .npy as blocks of numbers. `source` checks what they hold."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from kdecore._utils.validation import Array
from kdecore.cli.database import database, literal_path

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?")
_MISSING_LABELS = ("", "na", "nan")
_DUCKDB_VECTOR = 2048
_NUMERIC_TYPE = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|BOOLEAN|DECIMAL\(.*\)")


@dataclass(frozen=True)
class Block:
    """Consecutive rows. A missing cell is NaN, and one that is not a number is infinite."""

    numbers: Array
    labels: NDArray[np.object_] | None
    """Text, which is empty where the label is missing."""
    blank: NDArray[np.bool_]
    """Rows with nothing in any cell, chosen or not."""


class TableFile(Protocol):
    path: Path
    header: Sequence[str] | None
    width: int

    def blocks(self, columns: Sequence[int], label: int | None, rows: int) -> Iterator[Block]: ...

    def cell(self, row: int, column: int) -> str: ...


def number_sql(cell: str, decimal: str) -> str:
    """SQL for a text cell's number, which is null if it holds none."""
    if decimal == ",":
        # Swapping the marks makes 1.234 an error: its point may separate thousands.
        cell = f"translate({cell}, ',.', '.,')"
    tidied = f"replace(trim({cell}), '−', '-')"
    return f"coalesce(try_cast({cell} AS DOUBLE), try_cast({tidied} AS DOUBLE))"


@dataclass
class QueriedFile:
    """A file that DuckDB reads. SQL knows its columns by position, so names never enter it."""

    path: Path
    header: Sequence[str] | None
    width: int
    call: str
    parameters: Mapping[str, Any]
    first_row: int = 0
    decimal: str = "."
    numeric: Sequence[int] = ()
    scratch: Any = field(default=None, repr=False)
    """Keeps a temporary copy of the file alive."""

    def query(self, selection: str, first_row: int = 0, rows: int | None = None) -> str:
        positions = ", ".join(f"c{column}" for column in range(self.width))
        limit = "" if rows is None else f"LIMIT {rows}"
        offset = f"OFFSET {start}" if (start := self.first_row + first_row) else ""
        return f"SELECT {selection} FROM {self.call} AS cells({positions}) {limit} {offset}"

    def _number(self, column: int) -> str:
        if column in self.numeric:
            return f"coalesce(c{column}::DOUBLE, 'nan')"
        text = f"c{column}::VARCHAR"
        unread = f"CASE WHEN {_among(text, MISSING)} THEN 'nan' ELSE 'inf' END::DOUBLE"
        return f"coalesce({number_sql(text, self.decimal)}, {unread})"

    def blocks(self, columns: Sequence[int], label: int | None, rows: int) -> Iterator[Block]:
        selection = [f"{self._number(column)} AS n{at}" for at, column in enumerate(columns)]
        cells = ", ".join(f"c{column}" for column in range(self.width))
        # Only text has blank rows: in a typed file, a row of nulls is a row of missing values.
        # Trimming is slow, so it is done only where a row starts with no number.
        empty = f"trim(concat({cells})) = ''"
        blank = (
            "false"
            if self.numeric
            else f"if(try_cast(c{columns[0]} AS DOUBLE) IS NULL, {empty}, false)"
        )
        selection.append(f"{blank} AS blank")
        if label is not None:
            text = f"c{label}::VARCHAR"
            if self.decimal == ",":
                text = f"if({number_sql(text, ',')} IS NULL, {text}, replace({text}, ',', '.'))"
            selection.append(f"if({_among(text, _MISSING_LABELS)}, '', trim({text})) AS label")
        with database(self.path) as connection:
            result = connection.execute(self.query(", ".join(selection)), self.parameters)
            while len(frame := result.fetch_df_chunk(max(1, rows // _DUCKDB_VECTOR))):
                yield Block(
                    frame.iloc[:, : len(columns)].to_numpy(np.float64),
                    None if label is None else frame["label"].to_numpy(object),
                    frame["blank"].to_numpy(bool),
                )

    def cell(self, row: int, column: int) -> str:
        with database(self.path) as connection:
            query = self.query(f"c{column}::VARCHAR", row, 1)
            return connection.execute(query, self.parameters).fetchall()[0][0] or ""


def _among(text: str, words: Sequence[str]) -> str:
    return f"lower(trim(coalesce({text}, ''))) IN ({', '.join(map(repr, words))})"


def open_parquet(path: Path) -> QueriedFile:
    call = "read_parquet($path, hive_partitioning = false)"
    parameters = {"path": literal_path(path)}
    with database(path) as connection:
        schema = connection.execute(f"DESCRIBE FROM {call}", parameters).fetchall()
    # pandas stores a frame's unnamed index under this name.
    header = ["" if name.startswith("__index_level_") else name for name, *_ in schema]
    numeric = [at for at, (_, kind, *_) in enumerate(schema) if _NUMERIC_TYPE.fullmatch(kind)]
    return QueriedFile(path, header, len(header), call, parameters, numeric=numeric)


class ArrayFile:
    """A .npy file: a vector, a matrix, or records whose fields are the columns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.header: Sequence[str] | None = self._map().dtype.names
        self.width = len(self._columns())

    def _map(self) -> NDArray[Any]:
        try:
            return np.lib.format.open_memmap(self.path, mode="r")
        except (ValueError, EOFError) as error:
            raise ValueError(f"{self.path} is not a whole .npy file of numbers: {error}") from None

    def _columns(self) -> list[NDArray[Any]]:
        array = self._map()
        if self.header:
            columns = [array[name] for name in self.header]
        else:
            columns = list(array.T) if array.ndim == 2 else [array]
        if not columns or any(column.ndim != 1 for column in columns):
            raise ValueError(f"{self.path} must have shape (n,) or (n, d), not {array.shape}")
        return columns

    def blocks(self, columns: Sequence[int], label: int | None, rows: int) -> Iterator[Block]:
        for start in range(0, len(self._map()), rows):
            # A fresh map for each block lets go of the pages already read.
            cells = [column[start : start + rows] for column in self._columns()]
            numbers = np.full((len(cells[0]), len(columns)), np.inf)
            for at, column in enumerate(columns):
                if cells[column].dtype.kind in "biuf":
                    numbers[:, at] = cells[column]
            labels = None
            if label is not None:
                text = cells[label].astype(str)
                labels = np.where(np.isin(text, _MISSING_LABELS), "", text).astype(object)
            yield Block(numbers, labels, np.zeros(len(numbers), bool))

    def cell(self, row: int, column: int) -> str:
        return str(self._columns()[column][row])
