"""Where the table lies in a text file, judged from its first lines. Doubt is an error.

A title is a line above the header. Row names are a first column, as R writes it, for which the
header has no cell. docs/command-line.md states each rule.
"""

import re
from pathlib import Path

from kdecore.cli.output import note, plural
from kdecore.cli.tables import Reading
from kdecore.cli.tables.cells import NUMBER, is_number, is_word
from kdecore.cli.tables.delimiters import Lines, find_delimiter, refuse_split_numbers, rows_of
from kdecore.cli.tables.formats import LibsvmFile, TableFile
from kdecore.cli.tables.non_data import are_units, may_be_names, stan_warm_up
from kdecore.cli.tables.text import SPACES, Text, TextFile, is_comment

_LINES_SEEN = 200
_NOT_NAMES = ("", "NA", "NaN", "nan", "N/A", "#N/A", "null", "NULL", "None", "?")
# Excel's first line, such as sep=;
_declared_delimiter = re.compile(r'"?sep=(.)"?[,;\t]*$').match
# A label and index:value pairs, unless all the pairs look like times of day, such as 12:30.
_is_libsvm = re.compile(rf"\s*{NUMBER}(?!(\s+\d+:\d\d)+\s*$)(\s+\w+:[^\s:]+)+\s*(#|$)").match


def open_text(path: Path, reading: Reading, sheet: str | None = None) -> TableFile:
    """Find the format, the delimiter and the header of a text file, or of a sheet's text."""
    text = Text(path, reading.encoding, sheet)
    skip = reading.skip or 0
    given = reading.delimiter if sheet is None else "\t"
    if skip == 0 and (declared := _declared_delimiter(next(text.lines(0), ""))):
        skip = 1
        given = given or declared[1]
    lines, comments = _first_lines(text, skip)
    words = "".join(lines.values()).split()
    if not words:
        raise ValueError(f"{path} has no rows")
    if not given and is_number(words[0]) and any(map(_is_libsvm, lines.values())):
        return LibsvmFile(path, text.lines(skip))

    delimiter = given or find_delimiter(lines, reading.decimal)
    layout = _Layout(path, lines, delimiter, reading.header)
    start, header = layout.header(comments)
    may_split_numbers = not given and delimiter in (",", SPACES)
    if may_split_numbers and len(layout.numeric) > 1 and len(lines) > 1:
        refuse_split_numbers(path, [lines[n].strip() for n in lines if n > start], header)
    if reading.header is None:
        layout.refuse_numbers_as_names(below_header=header is not None)
    # Where a row may start with #, one may lie above the comment that was taken for a header.
    has_header_line = start in lines
    if layout.starts_with_text and not reading.header and not has_header_line:
        start = skip
    elif header is None:
        start = min(lines) - 1
    settings = "".join(line for number, line in comments.items() if number < start)
    has_trailing_delimiter = layout.ends_empty and header is None
    return TextFile(
        path,
        text,
        header,
        layout.width,
        delimiter,
        start,
        layout.starts_with_text,
        spare=[layout.width - 1] if has_trailing_delimiter else [],
        warm_up=stan_warm_up(path, settings, text.lines(start)),
    )


def _first_lines(text: Text, skip: int) -> tuple[Lines, Lines]:
    """The first lines that hold something and are not comments, and the comments among them."""
    lines = Lines()
    comments = Lines()
    for number, line in enumerate(text.lines(skip), skip + 1):
        if is_comment(line):
            comments[number] = line
        elif line.strip(" \n"):
            lines[number] = line
        if len(lines) == _LINES_SEEN:
            break
    if not lines:  # Every row may start with #, as colours do.
        lines = {number: line for number, line in comments.items() if re.match(r"#\w", line)}
    return lines, comments


class _Layout:
    """The first rows of a file. `has_header` is what the user says, or None."""

    def __init__(self, path: Path, lines: Lines, delimiter: str, has_header: bool | None) -> None:
        self.path = path
        self.delimiter = delimiter
        self.has_header = has_header
        self.rows, self.width = rows_of(lines, delimiter)
        data_lines = [number for number, row in self.rows.items() if self._is_data(row)]
        self.data = [self.rows[number] for number in data_lines]
        self.first_data_line = min(data_lines, default=max(lines) + 1)
        columns = enumerate(zip(*self.data, strict=False))
        self.numeric = [at for at, cells in columns if any(map(is_number, cells))]
        """The columns that hold a number."""
        self.ends_empty = bool(self.data) and not any(row[self.width - 1] for row in self.data)
        self.starts_with_text = not self.data or any(is_word(row[0]) for row in self.data)
        # Without quotes, a title or a decimal comma could pass for the sign of row names.
        is_quoted = lines.get(self.first_data_line, "").startswith('"')
        is_unmistakable = is_quoted or (self.width > 2 and delimiter != ",")
        row_names = {row[0] for row in self.data if row[0].isdigit() or not is_number(row[0])}
        self.has_row_names = is_unmistakable and len(row_names) == len(self.data)

    def _fits(self, row: list[str]) -> bool:
        """Whether the row has the table's width, apart from empty cells at its end."""
        return len(row) >= self.width and not any(row[self.width :])

    def _is_data(self, row: list[str]) -> bool:
        return self._fits(row) and any(map(is_number, row))

    def _holds_units(self, row: list[str]) -> bool:
        return self._fits(row) and are_units(self._numeric_cells(row))

    def _as_names(self, row: list[str]) -> list[str] | None:
        """A name for each column, if this row can be the header."""
        if len(row) == self.width - 1 and self.ends_empty:
            row = [*row, ""]
        elif len(row) == self.width - 1 and self.has_row_names:
            row = ["", *row]
        is_padded_title = not any(row[1:]) and any(at > 0 for at in self.numeric)
        has_stray_quote = any("\n" in cell and '"' in cell for cell in row)
        if self.has_header is False or is_padded_title or has_stray_quote or not self._fits(row):
            return None
        needing_names = self.numeric if self.numeric else range(self.width)
        has_name = any(row[at] not in _NOT_NAMES for at in needing_names)
        if self.has_header or (has_name and not any(map(is_number, row))):
            return row[: self.width]
        return None

    def header(self, comments: Lines) -> tuple[int, list[str] | None]:
        """The number of the header's last line, and its names; or 0 and None."""
        above = {n: row for n, row in self.rows.items() if n < self.first_data_line and any(row)}
        candidates = {n: names for n, row in above.items() if (names := self._as_names(row))}
        if not candidates:
            candidates = self._header_in_comments(comments)
        if not candidates and self.has_header and self.data:
            candidates = {self.first_data_line: self.data[0][: self.width]}
        if not candidates:
            self._check_start_without_header(above)
            return 0, None

        line = self._line_with_most_names(candidates)
        if titles := sum(n < line for n in above):
            note(f"{self.path}: skipped {plural(titles, 'line')} above the header.")
        following = min((n for n in above if n > line), default=None)
        if following is not None and self._holds_units(above[following]):
            note(f"{self.path}: skipped the units in line {following}.")
            return following, candidates[line]
        return line, candidates[line]

    def _line_with_most_names(self, candidates: dict[int, list[str]]) -> int:
        counts = {}
        for line, names in candidates.items():
            # Units may fill more cells than the names above them do.
            if line == min(candidates) or not self._holds_units(names):
                counts[line] = sum(name not in _NOT_NAMES for name in names)
        return max(counts, key=counts.__getitem__)

    def _header_in_comments(self, comments: Lines) -> dict[int, list[str]]:
        """The last comment above the table, or the one before it if the last holds units."""
        found = {}
        above = [line for line in comments if line < min(self.rows)]
        for line in reversed(above[-2:]):
            # A # that stands alone in its cell is the name of a column.
            text = re.sub(rf"^ *#+(?!{re.escape(self.delimiter)}) *", "", comments[line])
            rows, _ = rows_of({line: text}, self.delimiter)
            names = self._as_names(rows[line]) if self._fits(rows[line]) else None
            if not names:
                break
            found = {line: names}
            if not self._holds_units(names):
                break
        return found

    def _check_start_without_header(self, above: dict[int, list[str]]) -> None:
        """Refuse titles, and a first row of data that may have been meant as a header."""
        if misfits := [line for line, row in above.items() if not self._fits(row)]:
            raise ValueError(
                f"{self.path} starts with {plural(len(misfits), 'line')} of another width; give "
                f"--skip {misfits[-1]} if the data start below, or --decimal , for decimal commas"
            )
        words = [self.data[0][at] for at in self.numeric if is_word(self.data[0][at])]
        if words and self.has_header is None:
            raise ValueError(
                f"the first row of {self.path} has both numbers and the text {words[0]!r}; give "
                "--header if it names the columns, --skip if it is a title, or mend that cell"
            )

    def refuse_numbers_as_names(self, below_header: bool) -> None:
        """Refuse a first row of numbers, such as years, that may name the columns."""
        rows = [*map(self._numeric_cells, self.data)]
        if rows and may_be_names(rows, below_header=below_header):
            line = self.first_data_line
            cure = "--no-header if it is data, or --header if it names the columns"
            if below_header:
                cure = f"--header if it is data, and --skip {line - 1} too if it is not"
            raise ValueError(f"line {line} of {self.path} may be a header; give {cure}")

    def _numeric_cells(self, row: list[str]) -> list[str]:
        return [row[at] for at in self.numeric]
