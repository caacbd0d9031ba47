"""Where the table lies in a text file, judged from its first lines. Doubt is an error.

docs/command-line.md states each rule.
"""

import re
import statistics
from pathlib import Path

from kdecore.cli.output import note, plural
from kdecore.cli.tables import Reading
from kdecore.cli.tables.cells import MISSING, NUMBER, is_number
from kdecore.cli.tables.formats import LibsvmFile, TableFile
from kdecore.cli.tables.non_data import are_units, may_be_names, stan_warm_up
from kdecore.cli.tables.text import SEPARATOR, SPACES, Text, TextFile, is_comment, split

_LINES_SEEN = 200
_NOT_NAMES = ("", "NA", "NaN", "nan", "N/A", "#N/A", "null", "NULL", "None", "?")
_are_numbers = re.compile(rf"{NUMBER}( +{NUMBER})+").fullmatch
_may_be_one_number = re.compile(rf"{NUMBER}|[-+−]?\d\d?\d?( \d\d\d)+([.,]\d+)?").fullmatch
# Times of day, such as 12:30, are no sign of LIBSVM.
_is_libsvm = re.compile(rf"\s*{NUMBER}(?!(\s+\d+:\d\d)+\s*$)(\s+\w+:[^\s:]+)+\s*(#|$)").match

Lines = dict[int, str]
"""Text by line number."""


def open_text(path: Path, reading: Reading, sheet: str | None = None) -> TableFile:
    """Find the format, the delimiter and the header of a text file, or of a sheet's lines."""
    skip, text = reading.skip or 0, Text(path, reading.encoding, sheet)
    given = reading.delimiter if sheet is None else "\t"
    asked, lines, comments = reading.header, Lines(), Lines()
    for number, line in enumerate(text.lines(skip), skip + 1):
        if number == 1 and (declared := re.match(r'"?sep=(.)"?[,;\t]*$', line)):
            skip, given = 1, given or declared[1]
        elif line.strip(" \n"):
            (comments if is_comment(line) else lines)[number] = line
        if len(lines) == _LINES_SEEN:
            break
    # Every row may start with #, as colours do.
    lines = lines or {n: line for n, line in comments.items() if re.match(r"#\w", line)}
    if not (words := "".join(lines.values()).split()):
        raise ValueError(f"{path} has no rows")
    if not given and is_number(words[0]) and any(map(_is_libsvm, lines.values())):
        return LibsvmFile(path, text.lines(skip))

    delimiter = given or _delimiter(lines, reading.decimal)
    layout = _Layout(path, lines, delimiter)
    start, header = layout.header(asked, comments)
    if not given and delimiter in (",", SPACES) and len(layout.numeric) > 1 and len(lines) > 1:
        _refuse_split_numbers(path, [lines[n].strip() for n in lines if n > start], header)
    if asked is None:
        layout.refuse_numbers_as_names(below_header=header is not None)
    text_first = not layout.data or any(_is_word(row[0]) for row in layout.data)
    # Where a row may start with #, one may lie above the comment that was taken for a header.
    if text_first and not asked and start not in lines:
        start = skip
    elif not start:
        start = min(lines) - 1
    spare = [layout.width - 1] if layout.ends_empty and header is None else []
    settings = "".join(line for number, line in comments.items() if number < start)
    warm_up = stan_warm_up(path, settings, text.lines(start))
    return TextFile(path, text, header, layout.width, delimiter, start, text_first, spare, warm_up)


def _rows(lines: Lines, delimiter: str) -> tuple[dict[int, list[str]], int]:
    """The rows, by the numbers of their last lines, and the table's width.

    That is the usual width of the later rows that hold digits, since titles come first.
    """
    reader, numbers = split(lines.values(), delimiter), list(lines)
    rows = {numbers[reader.line_num - 1]: [*map(str.strip, row)] for row in reader}  # noqa: B035
    widths = [len(row) for row in rows.values() if re.search(r"\d", "".join(row))]
    return rows, statistics.mode(widths[len(widths) // 2 :] or [max(1, *map(len, rows.values()))])


def _is_word(cell: str) -> bool:
    return not is_number(cell) and cell.lower() not in MISSING


def _delimiter(lines: Lines, decimal: str) -> str:
    """The one that cuts the most lines to one width, and then leaves the most text in numbers."""
    scores, spaced = {SEPARATOR: (0, 0)}, {SEPARATOR: [False]}
    for mark in [*"\t;|,", SPACES]:
        rows, width = _rows(lines, mark)
        cells = [cell for row in rows.values() for cell in row]
        # Where a comma marks both decimals and cells, the decimals must be quoted.
        if width > 1 and (mark != decimal or "," in "".join(cells)):
            alike = sum(len(row) == width for row in rows.values())
            scores[mark] = alike, sum(map(len, filter(is_number, cells)))
            spaced[mark] = [any(map(_are_numbers, row)) for row in rows.values()]
    by_spaces = scores.pop(SPACES, (0, 0))
    best = max(scores, key=scores.__getitem__)
    # Names hold spaces, so spaces part cells only where a mark leaves numbers unparted.
    if (any(spaced[best]) or scores[best][1] == 0) and by_spaces > scores[best]:
        return SPACES
    return SPACES if best == "\t" and all(spaced[best]) else best


class _Layout:
    """The first rows of a file. `data` are those that fit the table and hold a number."""

    def __init__(self, path: Path, lines: Lines, delimiter: str) -> None:
        self.path, self.delimiter = path, delimiter
        self.rows, self.width = _rows(lines, delimiter)
        data = {n: r for n, r in self.rows.items() if self._fits(r) and any(map(is_number, r))}
        self.data, self.first = list(data.values()), min(data, default=max(lines) + 1)
        self.numeric = {at for row in self.data for at, cell in enumerate(row) if is_number(cell)}
        self.ends_empty = bool(data) and not any(row[self.width - 1] for row in self.data)
        names = {row[0] for row in self.data if row[0].isdigit() or not is_number(row[0])}
        # Without quotes, a title or a decimal comma could pass for the sign of row names.
        clear = lines.get(self.first, "").startswith('"') or (self.width > 2 and delimiter != ",")
        self.has_row_names = clear and len(names) == len(data)

    def _fits(self, row: list[str]) -> bool:
        return len(row) >= self.width and not any(row[self.width :])

    def _names(self, row: list[str], asked: bool | None) -> list[str] | None:
        """A row's cells set above their columns, if they can be the header."""
        if len(row) == self.width - 1 and (self.ends_empty or self.has_row_names):
            row = [*row, ""] if self.ends_empty else ["", *row]
        title = not any(row[1:]) and self.numeric - {0}  # padded with commas
        swallows_rows = any("\n" in cell and '"' in cell for cell in row)  # after a stray quote
        if asked is False or title or swallows_rows or not self._fits(row):
            return None
        named = any(row[at] not in _NOT_NAMES for at in self.numeric or range(self.width))
        return row[: self.width] if asked or (named and not any(map(is_number, row))) else None

    def header(self, asked: bool | None, comments: Lines) -> tuple[int, list[str] | None]:
        """The number of the header's last line, and its names; or 0 and None."""
        above = {n: row for n, row in self.rows.items() if n < self.first and any(row)}
        found = {n: names for n, row in above.items() if (names := self._names(row, asked))}
        found = found or self._header_in_comments(asked, comments)
        if asked and self.data and not found:
            found = {self.first: self.data[0][: self.width]}
        if found:
            # Units may fill more cells than the names above them do.
            units = [n for n in found if n > min(found) and self._holds_units(found[n])]
            counts = {n: sum(name not in _NOT_NAMES for name in found[n]) for n in found}
            line = max((n for n in found if n not in units), key=counts.__getitem__)
            if titles := sum(n < line for n in above):
                note(f"{self.path}: skipped {plural(titles, 'line')} above the header.")
            following = min((n for n in above if n > line), default=None)
            if following is not None and self._holds_units(above[following]):
                note(f"{self.path}: skipped the units in line {following}.")
                return following, found[line]
            return line, found[line]
        if other := [n for n, row in above.items() if not self._fits(row)]:
            raise ValueError(
                f"{self.path} starts with {plural(len(other), 'line')} of another width; give "
                f"--skip {other[-1]} if the data start below, or --decimal , for decimal commas"
            )
        if asked is None and self.data:
            self._check_first_row(self.data[0])
        return 0, None

    def _header_in_comments(self, asked: bool | None, comments: Lines) -> dict[int, list[str]]:
        """The last comment above the table, or the one before it if the last holds units."""
        found = {}
        for n in [n for n in comments if n < min(self.rows)][:-3:-1]:
            # A # that stands alone in its cell is the name of a column.
            text = re.sub(rf"^ *#+(?!{re.escape(self.delimiter)}) *", "", comments[n])
            row = _rows({n: text}, self.delimiter)[0][n]
            if not (self._fits(row) and (names := self._names(row, asked))):
                break
            found = {n: names}
            if not self._holds_units(names):
                break
        return found

    def _holds_units(self, row: list[str]) -> bool:
        return self._fits(row) and are_units([row[at] for at in self.numeric])

    def refuse_numbers_as_names(self, below_header: bool) -> None:
        rows = [[row[at] for at in sorted(self.numeric)] for row in self.data]
        if rows and may_be_names(rows, below_header=below_header):
            cure = "--no-header if it is data, or --header if it names the columns"
            if below_header:
                cure = f"--header if it is data, and --skip {self.first - 1} too if it is not"
            raise ValueError(f"line {self.first} of {self.path} may be a header; give {cure}")

    def _check_first_row(self, first: list[str]) -> None:
        """A row with numbers is data, but it may have been meant as a header."""
        if words := [first[at] for at in sorted(self.numeric) if _is_word(first[at])]:
            raise ValueError(
                f"the first row of {self.path} has both numbers and the text {words[0]!r}; give "
                "--header if it names the columns, --skip if it is a title, or mend that cell"
            )


def _refuse_split_numbers(path: Path, lines: list[str], header: list[str] | None) -> None:
    """The commas or spaces that were taken for delimiters may lie within numbers."""
    # Names speak for their columns, unless a zero leads the digits after a mark.
    doubtful = header is None or any(re.search(r"\d[, ]0\d", line) for line in lines)
    if doubtful and all(_may_be_one_number(part) for line in lines for part in line.split("\t")):
        raise ValueError(
            f"{path}: {lines[0]!r} may be split within a number; give --delimiter , or --delimiter "
            "spaces if it is not, --decimal , for decimal commas, or remove thousands separators"
        )
