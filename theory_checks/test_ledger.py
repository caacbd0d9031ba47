"""The ledger and its table leave out no statement, and say what happened."""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest

from kdecore.testing import Verdict
from simulations.__main__ import STUDIES
from theory_checks import ledger
from theory_checks.statements import NUMBERED

ROOT = Path(__file__).parents[1]
CLAIMS = [
    test.kdecore_claim
    for path in sorted(ROOT.glob("theory_checks/*/test_*.py"))
    for test in vars(
        importlib.import_module(f"theory_checks.{path.parent.name}.{path.stem}")
    ).values()
    if hasattr(test, "kdecore_claim")
]
ROWS = ledger.completed([claim.blank_row() for claim in CLAIMS])


def names(rows):
    return sorted((row["paper"], row["statement"]) for row in rows)


def test_every_numbered_statement_has_a_row():
    assert {paper: len(set(numbered)) for paper, numbered in NUMBERED.items()} == {
        "near-convex": 40,
        "density": 20,
    }
    assert ledger.missing_from(ROWS) == []
    assert len(set(names(ROWS))) == len(ROWS)


def test_a_missing_statement_is_noticed():
    rest = [row for row in ROWS if not row["statement"].startswith("Lemma 28")]
    assert ledger.missing_from(rest) == [("near-convex", "Lemma 28")]


def test_each_false_statement_is_graded_in_the_errata_and_has_a_repair():
    errata = (ROOT / "docs/errata.md").read_text(encoding="utf-8")
    sections = dict(section.split("\n", 1) for section in errata.split("\n## "))
    # These two grades have a section each. The others share a table, which has a column for them.
    headings = {"substantive": "Errors of substance", "misprint": "Misprints"}
    statements = {claim.statement for claim in CLAIMS}
    for claim in CLAIMS:
        if claim.false and claim.paper == "near-convex":
            if claim.false in headings:
                assert f"| {claim.statement} |" in sections[headings[claim.false]]
            else:
                assert f"| {claim.statement} | {claim.false} |" in errata
            assert f"{claim.statement}, repaired" in statements


def test_no_check_counts_a_deeper_cut_than_a_half():
    """Any bound falls to a deep enough cut, which would show nothing about its check."""
    assert max(claim.cut or 0 for claim in CLAIMS) <= 0.5


def test_named_simulations_exist():
    named = {row["verdict"].split("`")[1] for row in ROWS if "`" in row["verdict"]}
    assert named
    assert named <= set(STUDIES)
    for name in named:
        assert callable(importlib.import_module(f"simulations.{name}").run)


def test_the_committed_ledger_is_current(pytestconfig):
    """After adding or renaming a check, `make theory` brings it up to date."""
    if pytestconfig.getoption("claims_ledger"):
        pytest.skip("this run writes a new ledger")
    rows = ledger.read(ROOT / "simulations/results/ledger.csv")
    assert names(rows) == names(ROWS)
    assert {"CHECK FAILED", "unconfirmed"}.isdisjoint(row["verdict"] for row in rows)
    assert all(row["rejects"] for row in rows if row["verdict"] == Verdict.NO_COUNTEREXAMPLE)
    assert sum(row["verdict"] == Verdict.PROVED for row in rows) >= 20


def test_the_table_refuses_part_of_a_ledger():
    assert "| Lemma 32 |" in ledger.as_markdown(ROWS)
    with pytest.raises(ValueError, match="has no row for"):
        ledger.as_markdown(ledger.completed([]))


@pytest.mark.slow
def test_the_ledger_option_records_a_longer_search(tmp_path):
    path = tmp_path / "ledger.csv"
    checks = "theory_checks/near_convex/test_elementary.py"
    options = ["-k", "bernoulli or transpose", "--claims-minutes=0.0001", f"--claims-ledger={path}"]
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", checks, *options]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    rows = {row["statement"]: row for row in ledger.read(path)}
    assert (rows["Lemma 24"]["verdict"], rows["Lemma 24"]["tightest_ratio"]) == ("proved", "1")
    assert int(rows["Lemma 24"]["examples"]) > 100
    assert rows["Claim 33"]["verdict"] == "refuted"
    assert rows["Definition 2"]["verdict"] == "not checkable"
