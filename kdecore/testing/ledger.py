"""Writing the ledger, a table with a row for each claim, as CSV, Markdown or LaTeX."""

import io
from collections import defaultdict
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
"""The widths of these columns in a LaTeX table, where every other column has width 1."""


def claim_of(item: Any) -> Any:
    """Return the `Claim` that a pytest item tests, or None for any other item."""
    function = getattr(item, "function", None)
    return getattr(function, "kdecore_claim", None)


def row_in(properties: Sequence[Any]) -> Row | None:
    """Return the ledger row among a test's `user_properties`, if there is one."""
    for entry in properties:
        # Other plugins may add entries that are not (name, value) pairs.
        match entry:
            case (str(name), dict() as row) if name == PROPERTY:
                return row
    return None


def _text(row: Row, column: str) -> str:
    """Return the text of one cell."""
    value = row.get(column)
    if value is None:
        return ""
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _cells(row: Row, columns: Sequence[str]) -> list[str]:
    return [_text(row, column) for column in columns]


def as_csv(rows: Sequence[Row]) -> str:
    file = io.StringIO()
    csv.write(file, COLUMNS, [_cells(row, COLUMNS) for row in rows])
    return file.getvalue()


def verdict(row: Row) -> str:
    """Return a row's verdict, followed by its grade and its witness if it has them."""
    grade = f" ({row['grade']})" if row.get("grade") else ""
    witness = f" at {row['witness']}" if row.get("witness") else ""
    return f"{row['verdict']}{grade}{witness}"


def as_text(rows: Sequence[Row]) -> str:
    """Return a line for each claim, to print in a terminal."""
    width = max(len(row["statement"]) for row in rows)
    lines = []
    for row in rows:
        parts = [verdict(row)]
        if ratio := _text(row, "tightest_ratio"):
            parts.append(f"ratio {ratio}")
        if rejected := _text(row, "rejects"):
            parts.append(f"rejects {rejected}")
        statement = row["statement"].ljust(width)
        lines.append(statement + "  " + "; ".join(parts))
    return "\n".join(lines)


def _tables(rows: Sequence[Row]) -> Iterator[tuple[str, Table]]:
    """Yield each paper's name, with the table of its claims. Empty columns are left out."""
    rows_by_paper = defaultdict(list)
    for row in rows:
        rows_by_paper[row["paper"]].append(row | {"verdict": verdict(row)})
    for paper, own_rows in rows_by_paper.items():
        columns = [column for column in _HEADINGS if _has_text(own_rows, column)]
        header = [_HEADINGS[column] for column in columns]
        cells = [_cells(row, columns) for row in own_rows]
        is_numeric = [column in _NUMERIC for column in columns]
        yield paper, Table(header, cells, is_numeric)


def _has_text(rows: Sequence[Row], column: str) -> bool:
    return any(_text(row, column) for row in rows)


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
    """Return whether the file has more rows than these. In every format, a row is one line."""
    new_lines = _formatted(path, rows).count("\n")
    old_lines = path.read_bytes().count(b"\n")
    return new_lines < old_lines


def write(path: PathLike, rows: Sequence[Row]) -> None:
    """Write the rows in the format that the path's suffix names."""
    with atomic_path(path) as scratch:
        scratch.write_text(_formatted(Path(path), rows), encoding="utf-8", newline="")


def _formatted(path: Path, rows: Sequence[Row]) -> str:
    as_format = FORMATS[path.suffix.lower()]
    return as_format(rows)
