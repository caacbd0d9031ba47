"""The delimiter of a text file, judged from its first lines."""

import re
import statistics
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from kdecore.cli.tables.cells import NUMBER, is_number
from kdecore.cli.tables.text import SEPARATOR, SPACES, split

_holds_several_numbers = re.compile(rf"{NUMBER}( +{NUMBER})+").fullmatch
# The second form has spaces between its thousands, as in 1 234.5.
_may_be_one_number = re.compile(rf"{NUMBER}|[-+−]?\d\d?\d?( \d\d\d)+([.,]\d+)?").fullmatch

Lines = dict[int, str]
"""Text by line number."""


class _Score(NamedTuple):
    """How well a delimiter cuts the lines. Scores are compared by the first field first."""

    rows_of_one_width: int = 0
    characters_in_numbers: int = 0


def rows_of(lines: Lines, delimiter: str) -> tuple[dict[int, list[str]], int]:
    """The rows, by the numbers of their last lines, and the table's width."""
    reader = split(lines.values(), delimiter)
    numbers = list(lines)
    rows = {}
    for row in reader:
        rows[numbers[reader.line_num - 1]] = [cell.strip() for cell in row]
    widths = [len(row) for row in rows.values() if re.search(r"\d", "".join(row))]
    if not widths:
        return rows, max(1, *map(len, rows.values()))
    # Titles come first, so the later half of the rows that hold digits decides.
    return rows, statistics.mode(widths[len(widths) // 2 :])


def find_delimiter(lines: Lines, decimal: str) -> str:
    """The delimiter that cuts the most lines to one width, and then leaves the most numbers."""
    scores = {SEPARATOR: _Score()}  # This delimiter leaves one column.
    for mark in "\t", ";", "|", ",", SPACES:
        rows, width = rows_of(lines, mark)
        cells = [*chain.from_iterable(rows.values())]
        # Where a comma marks both decimals and cells, the decimals must be quoted.
        if width > 1 and (mark != decimal or "," in "".join(cells)):
            alike = sum(len(row) == width for row in rows.values())
            scores[mark] = _Score(alike, sum(len(cell) for cell in cells if is_number(cell)))
    score_of_spaces = scores.pop(SPACES, _Score())
    best = max(scores, key=scores.__getitem__)
    rows, _ = rows_of(lines, best)
    # A row is undivided if one of its cells still holds several numbers with spaces between them.
    is_undivided = [any(map(_holds_several_numbers, row)) for row in rows.values()]
    # Names hold spaces, so spaces are the delimiter only where the best mark fails to find numbers.
    mark_fails = any(is_undivided) or scores[best].characters_in_numbers == 0
    if mark_fails and score_of_spaces > scores[best]:
        return SPACES
    if best == "\t" and all(is_undivided):
        return SPACES
    return best


def refuse_split_numbers(path: Path, lines: list[str], header: list[str] | None) -> None:
    """Refuse lines in which the commas or spaces, taken for delimiters, may lie within numbers."""
    # A header of that many names settles the doubt, unless a zero leads the digits after a mark.
    is_doubtful = header is None or any(re.search(r"\d[, ]0\d", line) for line in lines)
    fields = chain.from_iterable(line.split("\t") for line in lines)
    if is_doubtful and all(map(_may_be_one_number, fields)):
        raise ValueError(
            f"{path}: {lines[0]!r} may be split within a number; give --delimiter , or --delimiter "
            "spaces if it is not, --decimal , for decimal commas, or remove thousands separators"
        )
