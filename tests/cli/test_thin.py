import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import kdecore
from benchmarks.workloads import metropolis_chain
from kdecore.cli import main

X, SCORE = metropolis_chain(300, 2)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"da": SCORE[:, 0], "a": X[:, 0], "db": SCORE[:, 1], "b": X[:, 1]})
    frame.to_csv("chain.csv", index=False)


def run(line, status=0):
    result = CliRunner().invoke(main, f"thin chain.csv {line}".split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_it_prints_the_librarys_rows():
    result = run("--columns a,b --size 10 --kernel matern")
    table, core = (
        pd.read_csv(io.StringIO(result.stdout)),
        kdecore.thin(X, 10, kernel="matern", rng=0),
    )
    assert list(table) == ["index", "a", "b", "weight"]
    expected = np.column_stack([core.indices, X[core.indices], core.weights])
    np.testing.assert_allclose(table, expected)
    assert f"Kept 10 of 300 rows; the MMD is {core.mmd:.3g}." in result.stderr


@pytest.mark.parametrize(
    ("flags", "order"), [("--score da,db", [0, 1]), ("--score 2,0 --columns b,a", [1, 0])]
)
def test_a_score_comes_from_other_columns(flags, order):
    report = json.loads(run(f"{flags} --size 10 --json -o rows.csv").stdout)
    assert report["mmd"] == pytest.approx(
        kdecore.thin(X[:, order], 10, score=SCORE[:, order], rng=0).mmd
    )
    assert set(pd.read_csv("rows.csv")) == {"index", "a", "b", "weight"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--score da", "one column for each of the 3"),
        ("--score da --columns da", "chosen twice"),
        ("-o chain.csv", "also an input"),
    ],
)
def test_refusals(flags, message):
    assert message in run(flags, 1).stderr
