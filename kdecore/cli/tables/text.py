"""The rows of a text file whose layout is known, through Python's `csv` reader."""

import csv
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import Any

from kdecore.cli.tables.cells import MISSING, is_number
from kdecore.cli.tables.formats import Blocks, TableFile

SPACES = "spaces"
"""The delimiter that stands for any run of spaces and tabs."""
UNIT_SEPARATOR = "\x1f"
"""A delimiter that no text holds."""
# A spreadsheet's error values, such as #N/A and #DIV/0!, are cells.
is_comment = re.compile(r" *#(?!N/A|[A-Z/0]+[!?])").match

_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
DECOMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": _ZSTD}
_CELLS_AT_ONCE = 2**16  # as text, which takes ten times the room of numbers
csv.field_size_limit(2**26)


def lines_of(
    path: Path, encoding: str | None, skip: int, sheet: Sequence[str] | None = None
) -> Iterator[tuple[int, str]]:
    """Each line after the first `skip`, with its number. Any line ending becomes a newline."""
    if sheet is not None:
        yield from enumerate(sheet[skip:], skip + 1)
        return
    opener = import_module(DECOMPRESSORS.get(path.suffix.lower(), "io")).open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8") as file:
            first = file.readline().removeprefix("\ufeff")
            yield from islice(enumerate(chain([first], file), 1), skip, None)
    except (LookupError, UnicodeError) as error:
        raise ValueError(
            f"{path}: {error}; give an --encoding, such as cp1252 or utf-16, or if the file is "
            "not text, save it as CSV"
        ) from None
    except Exception as error:  # each decompressor has errors of its own
        raise OSError(f"{path} is cut short, damaged or unreadable: {error}") from None


def split(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Any:
    """A `csv.reader`, which itself takes only one character between cells."""
    mark = delimiter
    if delimiter == SPACES:
        mark, lines = " ", (line.replace("\t", " ").strip() + "\n" for line in lines)
    elif len(delimiter) > 1:
        mark, lines = UNIT_SEPARATOR, (line.replace(delimiter, UNIT_SEPARATOR) for line in lines)
    return csv.reader(lines, delimiter=mark, skipinitialspace=delimiter != " ", strict=strict)


@dataclass
class TextFile(TableFile):
    """A table whose rows follow the first `start` lines."""

    path: Path
    header: Sequence[str] | None
    width: int
    encoding: str | None
    delimiter: str
    start: int
    text_first: bool
    """Whether the first column holds text, so that a row may start with #."""
    spare: Sequence[int] = ()
    sheet: Sequence[str] | None = None
    """The lines, if they come from a workbook."""
    warm_up: int = 0

    def blocks(self, columns: Sequence[int], label: int | None, rows: int) -> Blocks:
        """Empty lines are no rows. Rows of empty cells count, unless they end the file."""
        number, within_row, blank, width = 0, False, 0, self.width
        padding = re.compile(rf'" +(?={re.escape(self.delimiter)}|$)(?! )')

        def lines() -> Iterator[str]:
            nonlocal number, within_row
            for at, line in lines_of(self.path, self.encoding, self.start, self.sheet):
                if not within_row:
                    number = at
                    within_row = "#" not in line or not is_comment(line) or self._is_row(line)
                if within_row:
                    yield padding.sub('"', line) if '" ' in line else line

        cells, size = list[str](), min(rows * width, _CELLS_AT_ONCE)
        try:
            for row in split(lines(), self.delimiter, strict=True):
                within_row = False
                if len(row) == width and not blank and row[0].strip():
                    cells += row
                elif not "".join(row).strip():
                    blank += len(row) > 1 or width == 1
                elif len(row) < width or any(row[width:]):
                    raise csv.Error(
                        f"has {'more' if row[width:] else 'fewer'} cells than the table's {width}; "
                        "mend it, or give --skip for lines above the table, --decimal , for "
                        "decimal commas, or --delimiter"
                    )
                else:
                    cells += [""] * (width * blank) + row[:width]
                    blank = 0
                if len(cells) >= size:
                    yield [cells[at::width] for at in columns]
                    cells = []
            yield [cells[at::width] for at in columns]
        except csv.Error as error:
            cause = "has a stray quotation mark" if "expected" in str(error) else error
            raise ValueError(f"{self.path}: line {number} {cause}") from None

    def _is_row(self, line: str) -> bool:
        """Whether a line that starts with # is a row, as `#ff0000,1.5` is among colours."""
        cells = [cell.strip().lower() for cell in next(split([line], self.delimiter))]
        fits = len(cells) == self.width and any(is_number(c) or c in MISSING[1:] for c in cells)
        if fits and self.text_first == bool(re.match(" *#+ ", line)):
            raise csv.Error("may be a comment or a row; remove it, or quote its first cell")
        return fits and self.text_first
