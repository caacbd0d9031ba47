"""Where the table lies in a text file. DuckDB proposes; an ambiguous file is refused."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kdecore.cli.database import database, literal_path
from kdecore.cli.output import note, plural
from kdecore.cli.tables import Reading
from kdecore.cli.tables.formats import MISSING, QueriedFile

_ROWS_SEEN = 200
_NUMBER = re.compile(r"[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[-+−]?\d+,\d+(e[-+]?\d+)?", re.IGNORECASE)
_DIALECT = """
    header = false, comment = '', quote = '"', escape = '"', hive_partitioning = false
"""

Rows = Sequence[Sequence[str]]


def open_text(path: Path, reading: Reading) -> QueriedFile:
    """Find the delimiter and the header of a CSV file."""
    scratch = TemporaryDirectory() if reading.encoding else None
    source = _as_utf8(path, reading.encoding, Path(scratch.name)) if scratch else path
    delimiter = "\t" if reading.delimiter in ("tab", r"\t") else reading.delimiter
    try:
        file, rows = _sniff(path, source, delimiter, reading.skip)
    except ValueError:
        file, rows = _sniff(path, source, delimiter, reading.skip, ragged=True)
    if delimiter is None and file.parameters["delimiter"] == ",":
        if reading.decimal == "," and not any("," in cell for row in rows for cell in row):
            file, rows = _sniff(path, source, ";", reading.skip)
        elif reading.decimal == ".":
            _refuse_split_numbers(path, rows)
    marks = set(",;\t") - {reading.decimal}
    if file.width == 1 and len(rows) > 1 and marks & set(rows[0][0]) & set(rows[1][0]):
        # One ragged row makes the sniffer see a single column.
        file, rows = _sniff(path, source, delimiter, reading.skip, ragged=True)

    top = next((at for at, row in enumerate(rows) if any(row)), None)
    if top is None:
        raise ValueError(f"{path} has no rows")
    has_header = _has_header(path, rows[top:]) if reading.header is None else reading.header
    if skipped := file.parameters["skip"] - (reading.skip or 0):
        if not has_header:
            raise ValueError(
                f"{path} starts with {plural(skipped, 'line')} of another width than the rest; "
                f"give --skip {file.parameters['skip']} if the data start below, or --decimal , "
                "if its numbers have decimal commas. If its first column holds row names, as R's "
                "write.table writes, also leave that out, as in --columns 1,2"
            )
        note(f"{path}: skipped {plural(skipped, 'line')} above the header.")
    return replace(
        file,
        header=rows[top] if has_header else None,
        first_row=top + 1 if has_header else 0,
        decimal=reading.decimal,
        scratch=scratch,
    )


def _as_utf8(path: Path, encoding: str | None, folder: Path) -> Path:
    """A copy for DuckDB, which knows few encodings without an extension."""
    copy = folder / "table.csv"
    try:
        with path.open(encoding=encoding) as text, copy.open("w", encoding="utf-8") as target:
            shutil.copyfileobj(text, target)
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"{path}: {error}; give another --encoding") from None
    return copy


def _sniff(
    path: Path, source: Path, delimiter: str | None, skip: int | None, *, ragged: bool = False
) -> tuple[QueriedFile, Rows]:
    """The file as rows of text with no header, and the first of those rows.

    With `ragged`, the sniffer looks past rows of another length, and reading names their line.
    """
    given = {"delim": delimiter, "skip": skip}
    given = {name: value for name, value in given.items() if value is not None}
    parameters: dict[str, Any] = {"path": literal_path(source)}
    with database(path) as connection:
        [(delimiter, skip, width)] = connection.execute(
            f"""SELECT Delimiter, SkipRows, len(Columns) FROM sniff_csv(
                $path, {"".join(f"{name} = ${name}, " for name in given)}
                sample_size = -1, all_varchar = true, ignore_errors = {ragged}, {_DIALECT})""",
            parameters | given,
        ).fetchall()
        types = ", ".join(f"'c{column}': 'VARCHAR'" for column in range(width))
        call = f"""read_csv($path, delim = $delimiter, skip = $skip, columns = {{{types}}},
            auto_detect = false, strict_mode = true, {_DIALECT})"""
        parameters |= {"delimiter": delimiter, "skip": skip}
        file = QueriedFile(path, None, width, call, parameters)
        rows = connection.execute(file.query("*", rows=_ROWS_SEEN), parameters).fetchall()
    return file, [[(cell or "").strip() for cell in row] for row in rows]


def _has_header(path: Path, rows: Rows) -> bool:
    """A first row with no number in it is a header; with no word above a number, it is data."""
    first, below = rows[0], rows[1:]
    words = [at for at, cell in enumerate(first) if not _NUMBER.fullmatch(cell)]
    if len(words) == len(first):
        return not set(first) <= {"", "NA", "NaN", "nan"}
    if list(first) == [str(at) for at in range(len(first))] and any("." in row[0] for row in below):
        note(f"Warning: the first row of {path} is read as data; if it is a header, give --header.")
    for at in words:
        if first[at].lower() not in MISSING and any(_NUMBER.fullmatch(row[at]) for row in below):
            raise ValueError(
                f"the first row of {path} has both numbers and the text {first[at]!r}; give "
                "--header if it names the columns, --skip if it is a title, or mend that cell"
            )
    return False


def _refuse_split_numbers(path: Path, rows: Rows) -> None:
    """The commas that the sniffer took for delimiters may be decimal commas."""
    lines = [",".join(row) for row in rows if any(row)]
    if lines and all(re.search(r"[;\t]\s*-?\d+,\d|\d,\d+\s*[;\t]", line) for line in lines):
        raise ValueError(
            f"a line of {path} such as {lines[0]!r} can be split in two ways; give --delimiter, "
            "and --decimal , if its numbers have decimal commas"
        )
    if len(lines) < 2 or len(rows[0]) != 2 or not all(map(_DECIMAL_COMMA.fullmatch, lines[1:])):
        return
    # Two names speak for two columns, unless a zero leads the digits after a comma.
    if _DECIMAL_COMMA.fullmatch(lines[0]) or any(re.search(r",0\d", line) for line in lines):
        raise ValueError(
            f"a line of {path} such as {lines[1]!r} may be one number or two; give --decimal , "
            "for one column with decimal commas, or --delimiter , for two columns"
        )
