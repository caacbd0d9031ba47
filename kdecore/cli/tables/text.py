"""The rows of a text file whose layout is known.

Each block of lines is rewritten in the one dialect that Arrow's CSV reader takes, and then read by
it. The rewriting keeps every line in its place, so that an error can name the line.
"""

import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kdecore.cli.tables.cells import MISSING, is_number
from kdecore.cli.tables.formats import Blocks, TableFile

SPACES = "spaces"
"""The delimiter that stands for any run of spaces and tabs."""
SEPARATOR = "\x1f"
"""The delimiter after rewriting. Text seldom holds it, and Python counts it as white space."""
_ESCAPE = "\uffff"
"""Unicode reserves this character for the internal use of programs."""
_ESCAPES = {_ESCAPE: _ESCAPE + "0", SEPARATOR: _ESCAPE + "1"}
"""What stands for each of these characters within a cell, until Arrow has split the rows."""
# A comment starts with #, but a spreadsheet's error values, such as #N/A and #DIV/0!, are cells.
is_comment = re.compile(r" *#(?!N/A|[A-Z/0]+[!?])").match

_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
DECOMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": _ZSTD}
_BYTE_ORDER_MARK = "\ufeff"
_LONGEST_CELL = 2**26
"""In characters. A quote that stays open for longer is taken for a stray one."""
csv.field_size_limit(_LONGEST_CELL)

# In these patterns, \x1f is SEPARATOR.
_QUOTED_CELL = r"""
    (?P<before>[\n\x1f])
    (?!"[^"\s][^"\n\x1f]*+"[\n\x1f])  # A plain word in quotes needs no rewriting.
    [ ]*"(?P<content>(?:[^"]++|"")*+)(?P<closed>"?)[ ]*
"""
_quoted_cells = re.compile(_QUOTED_CELL, re.VERBOSE)
# Quoted cells are matched too, so that a # inside one starts no comment.
_comments = re.compile(r"\n(?P<line>[ \x1f]*\#.*) |" + _QUOTED_CELL, re.VERBOSE)


@dataclass(frozen=True)
class Text:
    """A text file, which may be compressed, or the text of a workbook's sheet."""

    path: Path
    encoding: str | None
    sheet: str | None = None

    def pieces(self, skip: int, characters: int) -> Iterator[str]:
        """The text after `skip` lines, in pieces of about this length that end with a newline."""
        try:
            with self._open() as file:
                for _ in islice(file, skip):
                    pass
                first_line = file.readline().removeprefix(_BYTE_ORDER_MARK)
                piece = first_line + file.read(characters) + file.readline()
                while piece:
                    yield piece if piece.endswith("\n") else piece + "\n"
                    piece = file.read(characters) + file.readline()
        except (LookupError, UnicodeError) as error:
            raise ValueError(
                f"{self.path}: {error}; give an --encoding, such as cp1252 or utf-16, or if the "
                "file is not text, save it as CSV"
            ) from None
        except Exception as error:  # each decompressor has errors of its own
            raise OSError(f"{self.path} is cut short, damaged or unreadable: {error}") from None

    def lines(self, skip: int) -> Iterator[str]:
        """Each line after the first `skip`."""
        for piece in self.pieces(skip, io.DEFAULT_BUFFER_SIZE):
            yield from io.StringIO(piece)

    def _open(self) -> Any:
        if self.sheet is not None:
            return io.StringIO(self.sheet)
        # Each of these modules has an `open` like that of `io`.
        module = import_module(DECOMPRESSORS.get(self.path.suffix.lower(), "io"))
        return module.open(self.path, "rt", encoding=self.encoding or "utf-8")


def split(lines: Iterable[str], delimiter: str) -> Any:
    """A lenient `csv.reader`, for judging a few lines."""
    if delimiter == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        return csv.reader(lines, delimiter=" ", skipinitialspace=True)
    if len(delimiter) > 1:
        return split((line.replace(delimiter, SEPARATOR) for line in lines), SEPARATOR)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")


class _LineError(Exception):
    """A fault in the line that holds `text[position]`, where the text starts with a newline."""

    def __init__(self, text: str, position: int, cause: str, is_open_quote: bool = False) -> None:
        super().__init__(cause)
        self.line = text.count("\n", 0, position + 1)
        self.is_open_quote = is_open_quote


@dataclass
class TextFile(TableFile):
    """A table whose rows follow the first `start` lines."""

    path: Path
    text: Text
    header: Sequence[str] | None
    width: int
    delimiter: str
    start: int
    starts_with_text: bool
    """Whether the first column holds text, so that a row may start with #."""
    spare: Sequence[int] = ()
    warm_up: int = 0
    may_have_captions = True

    def blocks(self, columns: Sequence[int], label: int | None, rows: int) -> Blocks:
        """Those columns, block by block. Rows of empty cells count, unless they end the file."""
        lines_read = self.start
        try:
            for text in self._texts(rows * self.width):
                last_bytes = _last_bytes_of_lines(text)
                may_end_in_empty_cell = np.isin(last_bytes, [ord(SEPARATOR), ord(" ")])
                if may_end_in_empty_cell.any():
                    text = self._with_empty_cells_fitted(text)
                yield self._parsed(text, columns)
                lines_read += len(last_bytes)
        except _LineError as error:
            raise ValueError(f"{self.path}: line {lines_read + error.line} {error}") from None

    def _texts(self, characters: int) -> Iterator[str]:
        """Rewritten blocks of whole rows, each with a newline in front."""
        waiting = "\n"  # The text that has been read but not yielded.
        # On a cluster, `path` has been made absolute.
        for piece in replace(self.text, path=self.path).pieces(self.start, characters):
            waiting += piece
            try:
                text = self._rewritten(waiting)
            except _LineError as error:
                if error.is_open_quote and len(waiting) < _LONGEST_CELL:
                    continue  # The next piece may close the quote.
                raise
            # Blank lines at the end wait, as they were written, until a row follows them.
            end = text.find("\n", len(text.rstrip()))
            last_newlines = text.count("\n", end)
            blank_lines = waiting.rsplit("\n", last_newlines)[1:]
            waiting = "\n" + "\n".join(blank_lines)
            if end:
                yield text[: end + 1]
        self._rewritten(waiting)  # This refuses a quote that is still open.

    def _parsed(self, text: str, columns: Sequence[int]) -> list[Any]:
        """These columns of rewritten lines, as Arrow arrays of text."""
        content = text.encode()
        misfits = []

        def on_other_width(row: Any) -> str:
            if row.text.isspace():
                return "skip"
            misfits.append(row)
            return "error"

        names = [str(at) for at in range(self.width)]
        wanted = {names[at]: pa.string() for at in columns}
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(content),
                pyarrow.csv.ReadOptions(
                    column_names=names, skip_rows=1, block_size=len(content), use_threads=False
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=SEPARATOR,
                    ignore_empty_lines=self.width > 1,
                    invalid_row_handler=on_other_width,
                ),
                pyarrow.csv.ConvertOptions(column_types=wanted, include_columns=list(wanted)),
            )
        except pa.ArrowInvalid:
            if not misfits:
                raise
            [row] = misfits
            comparison = "more" if row.actual_columns > self.width else "fewer"
            cause = (
                f"has {comparison} cells than the table's {self.width}; mend it, or give --skip "
                "for lines above the table, --decimal , for decimal commas, or --delimiter"
            )
            raise _LineError(text, text.find(f"\n{row.text}\n"), cause) from None
        arrays = [table[names[at]].combine_chunks() for at in columns]
        return [*map(_unescaped, arrays)] if _ESCAPE in text else arrays

    def _rewritten(self, text: str) -> str:
        """The lines with SEPARATOR between cells, no comments and no padding around quotes."""
        for character, escaped in _ESCAPES.items():
            if character in text and character not in self.delimiter:
                text = text.replace(character, escaped)
        mark = self.delimiter
        if self.delimiter == SPACES:
            mark = " "
            lines = text.replace("\t", " ").split("\n")
            text = "\n".join(map(str.strip, lines))
        text = text.replace(mark, SEPARATOR)
        if "#" in text:
            text = _comments.sub(partial(self._blanked_comment, mark), text)
        if '"' in text:
            text = _quoted_cells.sub(partial(_unpadded_cell, mark), text)
        while self.delimiter == SPACES and 2 * SEPARATOR in text:
            text = text.replace(2 * SEPARATOR, SEPARATOR)
        return text

    def _blanked_comment(self, mark: str, match: re.Match[str]) -> str:
        """The replacement for a match of `_comments`: a line that is skipped, if it is a comment.

        Any other match is left as it is. Among colours, for example, `#ff0000,1.5` is a row.
        """
        if match["line"] is None:  # This is a quoted cell.
            return match[0]
        line = match["line"].replace(SEPARATOR, mark)
        if not is_comment(line):
            return match[0]
        cells = [cell.strip().lower() for cell in next(split([line], self.delimiter))]
        has_values = any(is_number(cell) or cell in MISSING for cell in cells if cell)
        if has_values and len(cells) == self.width:
            looks_like_prose = bool(re.match(" *#+ ", line))
            # Two cases are in doubt: "# a,1" in a column of text, and "#2,1" in one of numbers.
            if self.starts_with_text == looks_like_prose:
                cause = "may be a comment or a row; remove it, or quote its first cell"
                raise _LineError(match.string, match.start(), cause)
            if self.starts_with_text:
                return match[0]
        # `on_other_width` skips this row of form feeds, which has one cell too many.
        return "\n" + SEPARATOR.join("\f" * (self.width + 1))

    def _with_empty_cells_fitted(self, text: str) -> str:
        """The lines without empty cells beyond the width, and with blank rows at full width."""
        cell = r'(?:"(?:[^"]|"")*+"|[^\n\x1f]*+)'
        row = rf"\n(?:{cell}\x1f){{{self.width - 1}}}{cell}"
        surplus_empty_cells = r"\x1f[\x1f ]*(?=\n)"
        text = re.sub(f"({row}){surplus_empty_cells}", r"\1", text)
        blank_row = r"\n[ \t]*\x1f[\x1f \t]*(?=\n)"
        return re.sub(blank_row, "\n" + SEPARATOR * (self.width - 1), text)


def _unpadded_cell(mark: str, match: re.Match[str]) -> str:
    """A quoted cell with its own delimiters restored. An empty one becomes a space."""
    if not match["closed"] or match.string[match.end()] not in "\n" + SEPARATOR:
        cause = "has a stray quotation mark"
        raise _LineError(match.string, match.start(), cause, is_open_quote=not match["closed"])
    content = match["content"].replace(SEPARATOR, mark)
    cell = f'"{content}"' if content.strip(" ") else " "
    return match["before"] + cell


def _unescaped(cells: Any) -> Any:
    """An Arrow array of text with the characters of `_ESCAPES` restored."""
    for character, escaped in reversed(_ESCAPES.items()):
        cells = pc.replace_substring(cells, escaped, character)
    return cells


def _last_bytes_of_lines(text: str) -> Any:
    """The byte before each newline but the one in front. NumPy finds them quicker than `re`."""
    codes = np.frombuffer(text.encode(), np.uint8)
    return codes[np.flatnonzero(codes[1:] == ord("\n"))]
