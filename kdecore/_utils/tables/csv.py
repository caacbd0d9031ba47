"""CSV in which a spreadsheet finds no formula: such text gets an apostrophe in front."""

import csv
import re
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

# Text that already has apostrophes in front gets one more, so that reading can undo it.
_FORMULA = re.compile(r"'*(\s*[-+=@]|[\t\r])")
_NUMBER = re.compile(r"[-+]([\d.]+([eE][-+]?\d+)?|inf)")
_PLAIN = frozenset({int, float, bool, type(None)})
_ROWS_AT_ONCE = 2**14


def _escaped(value: Any) -> Any:
    """A cell as it is written."""
    if type(value) in _PLAIN:
        return value
    text = str(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


class _Lines:
    """Ends rows with a line feed. A writer quotes only the line ends that it would itself write."""

    def __init__(self, file: TextIO) -> None:
        self.file = file

    def write(self, row: str) -> None:
        self.file.write(row[:-2] + "\n")


def _writer(file: TextIO, header: Iterable[Any]) -> Any:
    writer = csv.writer(_Lines(file), lineterminator="\r\n")
    writer.writerow(map(_escaped, header))
    return writer


def write(file: TextIO, header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> None:
    """A float keeps every digit, and None is an empty cell. Open the file with `newline=""`."""
    _writer(file, header).writerows(map(_escaped, row) for row in rows)


def write_columns(file: TextIO, columns: Mapping[str, Any]) -> None:
    """The same for equally long arrays, whose numbers need no look."""
    writer = _writer(file, columns)
    for start in range(0, max(map(len, columns.values())), _ROWS_AT_ONCE):
        parts = [column[start : start + _ROWS_AT_ONCE] for column in columns.values()]
        cells = [map(_escaped, p) if p.dtype.kind in "OU" else p.tolist() for p in parts]
        writer.writerows(zip(*cells, strict=True))


def read(file: TextIO) -> list[dict[str, str]]:
    """The text of each cell that `write` wrote."""
    rows = (list(map(_unescaped, row)) for row in csv.reader(file))
    header = next(rows, [])
    return [dict(zip(header, row, strict=True)) for row in rows]
