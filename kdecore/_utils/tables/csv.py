"""CSV that is safe to open in a spreadsheet: text like a formula gets a leading apostrophe."""

import csv
import re
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

# The pattern allows leading apostrophes, so that the escape can be undone: =x is written as '=x,
# '=x is written as ''=x, and reading always removes exactly one apostrophe.
_FORMULA = re.compile(r"'*(\s*[-+=@]|[\t\r])")
_SIGNED_NUMBER = re.compile(r"[-+]([\d.]+([eE][-+]?\d+)?|inf)")
_SAFE_TYPES = frozenset({int, float, bool, type(None)})
_ROWS_AT_ONCE = 2**14


def _escaped(value: Any) -> Any:
    """Return the value to write in a cell, with an apostrophe in front if it needs one."""
    if type(value) in _SAFE_TYPES:
        return value
    text = str(value)
    if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text):
        return f"'{text}"
    return text


def _unescaped(text: str) -> str:
    if text.startswith("'") and _FORMULA.match(text):
        return text[1:]
    return text


class _LineFeedFile:
    """Wraps a file, and changes the CR LF at the end of each row to LF.

    Python's CSV writer quotes a cell that holds CR or LF only if that character is in its line
    terminator. So the writer is given both, and the CR is removed here.
    """

    def __init__(self, file: TextIO) -> None:
        self.file = file

    def write(self, row: str) -> None:
        self.file.write(row.removesuffix("\r\n") + "\n")


def _start_table(file: TextIO, header: Iterable[Any]) -> Any:
    """Write the header, and return the writer for the rows."""
    writer = csv.writer(_LineFeedFile(file), lineterminator="\r\n")
    writer.writerow(map(_escaped, header))
    return writer


def write(file: TextIO, header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> None:
    """Write rows to a file opened with `newline=""`. Floats keep every digit, and None is empty."""
    writer = _start_table(file, header)
    writer.writerows(map(_escaped, row) for row in rows)


def write_columns(file: TextIO, columns: Mapping[str, Any]) -> None:
    """Write arrays of equal length as columns. For numbers this is faster than `write`."""
    writer = _start_table(file, columns)
    row_count = max(map(len, columns.values()))
    for start in range(0, row_count, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        cells = [_cells_of(column[rows]) for column in columns.values()]
        writer.writerows(zip(*cells, strict=True))


def _cells_of(column: Any) -> Iterable[Any]:
    may_hold_text = column.dtype.kind in "OU"
    if may_hold_text:
        return map(_escaped, column)
    return column.tolist()


def read(file: TextIO) -> list[dict[str, str]]:
    """Read a table that `write` wrote, as a dict of text for each row."""
    rows = (list(map(_unescaped, row)) for row in csv.reader(file))
    header = next(rows, [])
    return [dict(zip(header, row, strict=True)) for row in rows]
