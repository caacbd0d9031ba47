"""The ledger of the two papers, and the tables that docs/theory.md makes of it.

``python -m theory_checks.ledger LEDGER.csv PAGE.md`` rewrites the tables in the page.
"""

import csv
import re
from pathlib import Path

import click

from kdecore._utils.files import atomic_path
from kdecore.testing import ledger
from theory_checks.statements import NUMBERED, TITLES, UNCHECKED

TABLE = re.compile(r"(?<=<!-- ledger begins -->\n).*(?=<!-- ledger ends -->)", re.DOTALL)


def number_of(statement):
    """The numbered statement that a row is about: "Lemma 28" for "Lemma 28(i), repaired"."""
    return re.split(r"[(,]", statement)[0].strip()


def missing_from(rows):
    """The numbered statements that no row is about."""
    present = {(row["paper"], number_of(row["statement"])) for row in rows}
    numbered = [(paper, name) for paper, names in NUMBERED.items() for name in names]
    return [statement for statement in numbered if statement not in present]


def completed(rows):
    """With the statements that have no check, and in each paper's own order."""
    unchecked = [
        {"paper": paper, "statement": statement, "verdict": verdict, "summary": summary}
        for paper, entries in UNCHECKED.items()
        for statement, verdict, summary in entries
    ]
    return sorted(rows + unchecked, key=_place)


def _place(row):
    """Our additions come last."""
    names, number = NUMBERED.get(row["paper"], []), number_of(row["statement"])
    position = names.index(number) if number in names else len(names)
    return list(TITLES).index(row["paper"]), position, row["statement"]


def read(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def as_markdown(rows):
    """The errata give the witnesses."""
    titled = [row | {"paper": TITLES[row["paper"]], "witness": ""} for row in rows]
    return f"\n{ledger.as_markdown(titled)}\n"


@click.command()
@click.argument("source", metavar="LEDGER", type=click.Path(exists=True, dir_okay=False))
@click.argument("page", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(source, page):
    """Rewrite the table of statements in PAGE from LEDGER."""
    rows = read(source)
    if missing := missing_from(rows):
        raise click.ClickException(
            f"{source} has no row for {missing[0][1]} of the {missing[0][0]} paper; "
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
