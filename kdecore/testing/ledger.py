"""The ledger, a row for each claim, as CSV, Markdown and LaTeX."""

import io
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from kdecore._utils.files import PathLike, atomic_path, check_writable
from kdecore._utils.tables import Table, csv, latex, markdown

Row = dict[str, Any]
PROPERTY = "kdecore claim"
"""The name under which a test's report carries its row."""
COLUMNS = [
    "paper",
    "statement",
    "verdict",
    "grade",
    "formula",
    "rejects",
    "examples",
    "tightest_ratio",
    "kind",
    "witness",
    "summary",
]
_HEADINGS = {
    "statement": "Statement",
    "summary": "What it says",
    "formula": "Formula",
    "verdict": "Verdict",
    "rejects": "Rejects",
    "examples": "Examples",
    "tightest_ratio": "Largest ratio",
}
_NUMERIC = "examples", "tightest_ratio"
_WIDTHS = {"What it says": 2.5, "Statement": 1.2, "Formula": 1.2, "Verdict": 1.3}
"""Relative to the other columns of a LaTeX table."""


def claim_of(item: Any) -> Any:
    """The `Claim` behind one of pytest's items, if it has one."""
    return getattr(getattr(item, "function", None), "kdecore_claim", None)


def row_in(properties: Sequence[Any]) -> Row | None:
    """Other projects put anything among a test's `user_properties`, and not only pairs."""
    for entry in properties:
        match entry:
            case (str(name), dict() as row) if name == PROPERTY:
                return row
    return None


def _text(row: Row, column: str) -> str:
    value = row.get(column)
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def as_csv(rows: Sequence[Row]) -> str:
    file = io.StringIO()
    csv.write(file, COLUMNS, ([_text(row, column) for column in COLUMNS] for row in rows))
    return file.getvalue()


def verdict(row: Row) -> str:
    """With the grade, and the witness where there is one."""
    grade = f" ({row['grade']})" if row.get("grade") else ""
    witness = f" at {row['witness']}" if row.get("witness") else ""
    return f"{row['verdict']}{grade}{witness}"


def as_text(rows: Sequence[Row]) -> str:
    """A line for each claim, for a terminal."""
    width, lines = max(len(row["statement"]) for row in rows), []
    for row in rows:
        notes = {"ratio": _text(row, "tightest_ratio"), "rejects": _text(row, "rejects")}
        parts = [verdict(row), *(f"{name} {note}" for name, note in notes.items() if note)]
        lines.append(f"{row['statement']:{width}}  {'; '.join(parts)}")
    return "\n".join(lines)


def _tables(rows: Sequence[Row]) -> Iterator[tuple[str, Table]]:
    """For each paper: its name, and its table without the empty columns."""
    for paper in dict.fromkeys(row["paper"] for row in rows):
        own = [row | {"verdict": verdict(row)} for row in rows if row["paper"] == paper]
        columns = [column for column in _HEADINGS if any(_text(row, column) for row in own)]
        header = [_HEADINGS[column] for column in columns]
        cells = [[_text(row, column) for column in columns] for row in own]
        yield paper, Table(header, cells, [column in _NUMERIC for column in columns])


def as_markdown(rows: Sequence[Row]) -> str:
    parts = []
    for paper, table in _tables(rows):
        title = f"### {markdown.text(paper)}\n\n" if paper else ""
        parts.append(title + markdown.table(table))
    return "\n".join(parts)


def as_latex(rows: Sequence[Row]) -> str:
    parts = ["% Needs \\usepackage{amssymb,array,booktabs,longtable}.\n"]
    for paper, table in _tables(rows):
        widths = [_WIDTHS.get(heading, 1.0) for heading in table.header]
        parts.append(latex.longtable(table, widths, caption=paper))
    return "".join(parts)


FORMATS: dict[str, Callable[[Sequence[Row]], str]] = {
    ".csv": as_csv,
    ".md": as_markdown,
    ".tex": as_latex,
}


def check(path: Path) -> None:
    """Refuse a file that `write` could not write, so that this is known before any search."""
    suffix = path.suffix.lower()
    if suffix not in FORMATS:
        raise ValueError(f"cannot write {path}: a ledger is a .csv, .md or .tex file")
    check_writable(path)


def would_shrink(path: Path, rows: Sequence[Row]) -> bool:
    """Whether the file has more rows than these. Every format gives a row one line."""
    return FORMATS[path.suffix.lower()](rows).count("\n") < path.read_bytes().count(b"\n")


def write(path: PathLike, rows: Sequence[Row]) -> None:
    """In the format that the suffix names."""
    with atomic_path(path) as scratch:
        scratch.write_text(FORMATS[Path(path).suffix.lower()](rows), encoding="utf-8", newline="")
