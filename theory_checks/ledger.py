"""The ledger, a CSV with a row for each statement, and the table that docs/theory.md makes of it.

``python -m theory_checks.ledger LEDGER.csv PAGE.md`` rewrites the table in the page.
"""

import csv
import re
from pathlib import Path

import click
import pytest

from kdecore._utils.files import atomic_path
from theory_checks.statements import NUMBERED, TITLES, UNCHECKED

COLUMNS = ["paper", "statement", "verdict", "examples", "tightest_ratio", "kind", "summary"]
TABLE = re.compile(r"(?<=<!-- ledger begins -->\n).*(?=<!-- ledger ends -->)", re.DOTALL)


def row_for(check, passed, ratio):
    verdict = "false as printed" if check.kind == "counterexample" else "holds"
    return {
        "paper": check.paper,
        "statement": check.statement,
        "verdict": verdict if passed else "CHECK FAILED",
        "examples": check.tried,
        "tightest_ratio": "" if ratio is None else f"{ratio:.4g}",
        "kind": check.kind,
        "summary": check.summary,
    }


def number_of(statement):
    """The numbered statement that a row is about: "Lemma 28" for "Lemma 28(i), repaired"."""
    return re.split(r"[(,]", statement)[0].strip()


def missing_from(rows):
    """The numbered statements that no row is about."""
    present = {(row["paper"], number_of(row["statement"])) for row in rows}
    numbered = [(paper, name) for paper, names in NUMBERED.items() for name in names]
    return [statement for statement in numbered if statement not in present]


def unchecked_rows():
    return [
        {"paper": paper, "statement": statement, "verdict": verdict, "summary": summary}
        for paper, entries in UNCHECKED.items()
        for statement, verdict, summary in entries
    ]


def _place(row):
    """The paper's own order, with our additions last."""
    names, number = NUMBERED[row["paper"]], number_of(row["statement"])
    position = names.index(number) if number in names else len(names)
    return list(NUMBERED).index(row["paper"]), position, row["statement"]


def check_destination(path):
    """Refuse a bad path before the search, not after it."""
    if Path(path).is_dir() or not Path(path).resolve().parent.is_dir():
        raise pytest.UsageError(f"--ledger {path}: give a file name in a folder that exists")


def write(path, checked_rows):
    with atomic_path(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(sorted(checked_rows + unchecked_rows(), key=_place))


def read(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _as_plain_text(text):
    """Formulas must not be read as emphasis, cells, tags or, like F[f](ω), links."""
    return re.sub(r"([|*_<]|(?<=\])\()", r"\\\1", text)


def _markdown_row(row):
    name, summary = _as_plain_text(row["statement"]), _as_plain_text(row["summary"])
    examples = f"{int(row['examples']):,}" if row["examples"] else ""
    cells = [name, summary, row["verdict"], examples, row["tightest_ratio"]]
    return f"| {' | '.join(cells)} |"


def as_markdown(rows):
    lines = []
    for paper, title in TITLES.items():
        lines += ["", f"### {title}", ""]
        lines += ["| Statement | What it says | Verdict | Examples | Largest lhs/rhs |"]
        lines += ["|---|---|---|--:|--:|"]
        lines += [_markdown_row(row) for row in rows if row["paper"] == paper]
    return "\n".join(lines) + "\n\n"


@click.command()
@click.argument("ledger", type=click.Path(exists=True, dir_okay=False))
@click.argument("page", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(ledger, page):
    """Rewrite the table of statements in PAGE from LEDGER."""
    rows = read(ledger)
    if missing := missing_from(rows):
        raise click.ClickException(
            f"{ledger} has no row for {missing[0][1]} of the {missing[0][0]} paper; "
            "write it from a run of all of theory_checks"
        )
    text, found = TABLE.subn(lambda _: as_markdown(rows), page.read_text(encoding="utf-8"))
    if not found:
        raise click.ClickException(
            f"{page} needs the lines <!-- ledger begins --> and <!-- ledger ends -->"
        )
    with atomic_path(page) as scratch:
        scratch.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
