"""The ledger, a row for each claim, as CSV, Markdown and LaTeX."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from kdecore._utils.files import PathLike, atomic_path, check_writable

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
_WIDTHS = {"summary": 2.5, "statement": 1.2, "formula": 1.2, "verdict": 1.3}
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
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(COLUMNS)
    for row in rows:
        cells = {column: _text(row, column) for column in COLUMNS}
        writer.writerow(
            "'" + cell if column not in _NUMERIC and cell.startswith(tuple("=+-@")) else cell
            for column, cell in cells.items()
        )
    return file.getvalue()


def verdict(row: Row) -> str:
    """With the grade, and the witness where there is one."""
    grade = f" ({row['grade']})" if row.get("grade") else ""
    return row["verdict"] + grade + (f" at {row['witness']}" if row.get("witness") else "")


def as_text(rows: Sequence[Row]) -> str:
    """A line for each claim, for a terminal."""
    width, lines = max(len(row["statement"]) for row in rows), []
    for row in rows:
        notes = {"ratio": _text(row, "tightest_ratio"), "rejects": _text(row, "rejects")}
        parts = [verdict(row), *(f"{name} {note}" for name, note in notes.items() if note)]
        lines.append(f"{row['statement']:{width}}  {'; '.join(parts)}")
    return "\n".join(lines)


def _tables(rows: Sequence[Row]) -> Iterator[tuple[str, list[str], list[list[str]]]]:
    """For each paper: its name, the columns that are not empty, and their cells."""
    for paper in dict.fromkeys(row["paper"] for row in rows):
        own = [row | {"verdict": verdict(row)} for row in rows if row["paper"] == paper]
        columns = [column for column in _HEADINGS if any(_text(row, column) for row in own)]
        yield paper, columns, [[_text(row, column) for column in columns] for row in own]


def _plain_markdown(text: str) -> str:
    """Formulas must not be read as emphasis, cells, tags or, like F[f](ω), links. `Names` stay."""
    marks = r"(`[\w.]+`)|[\\|*_<`$]|(?<=\])\("
    return re.sub(marks, lambda mark: mark[1] or "\\" + mark[0], " ".join(text.split()))


def as_markdown(rows: Sequence[Row]) -> str:
    parts = []
    for paper, columns, cells in _tables(rows):
        lines = [
            [_HEADINGS[column] for column in columns],
            ["--:" if column in _NUMERIC else "---" for column in columns],
            *(map(_plain_markdown, line) for line in cells),
        ]
        title = f"### {_plain_markdown(paper)}\n\n" if paper else ""
        parts.append(title + "".join(f"| {' | '.join(line)} |\n" for line in lines))
    return "\n".join(parts)


def _plain_latex(text: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex

    # The encoder has no transpose sign, and leaves a bar that some fonts print as a dash.
    pieces = [unicode_to_latex(piece, unknown_char_policy="unihex") for piece in text.split("ᵀ")]
    return " ".join(r"\ensuremath{^T}".join(pieces).replace("|", r"\textbar{}").split())


def as_latex(rows: Sequence[Row]) -> str:
    lines = [r"% Needs \usepackage{amssymb,array,booktabs,longtable}."]
    for paper, columns, cells in _tables(rows):
        shares = [_WIDTHS.get(column, 1.0) for column in columns]
        layout = "".join(
            r">{\raggedright\arraybackslash}"
            rf"p{{\dimexpr{share / sum(shares):.3f}\linewidth-2\tabcolsep}}"
            for share in shares
        )
        lines += [rf"\begin{{longtable}}{{{layout}}}"]
        lines += [rf"\caption{{{_plain_latex(paper)}}} \\"] if paper else []
        lines += [r"\toprule", " & ".join(_HEADINGS[column] for column in columns) + r" \\"]
        lines += [r"\midrule", r"\endhead"]
        lines += ["{}" + " & ".join(map(_plain_latex, line)) + r" \\" for line in cells]
        lines += [r"\bottomrule", r"\end{longtable}"]
    return "\n".join(lines) + "\n"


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
    if suffix == ".tex" and not find_spec("pylatexenc"):
        raise ValueError(f'cannot write {path} without pylatexenc; pip install "kdecore[testing]"')
    check_writable(path)


def would_shrink(path: Path, rows: Sequence[Row]) -> bool:
    """Whether the file has more rows than these. Every format gives a row one line."""
    return FORMATS[path.suffix.lower()](rows).count("\n") < path.read_bytes().count(b"\n")


def write(path: PathLike, rows: Sequence[Row]) -> None:
    """In the format that the suffix names."""
    with atomic_path(path) as scratch:
        scratch.write_text(FORMATS[Path(path).suffix.lower()](rows), encoding="utf-8", newline="")
