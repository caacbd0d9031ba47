"""The ledger of the two papers, and its tables in the site."""

import csv
import re
from pathlib import Path

from kdecore.testing import ledger
from theory_checks.statements import NUMBERED, TITLES, UNCHECKED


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
    if missing := missing_from(rows):
        raise ValueError(
            f"the ledger has no row for {missing[0][1]} of the {missing[0][0]} paper; "
            "write it from a run of all of theory_checks"
        )
    titled = [row | {"paper": TITLES[row["paper"]], "witness": ""} for row in rows]
    return ledger.as_markdown(titled)
