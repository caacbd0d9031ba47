"""Whatever an earlier release saved still opens, and gives the same values."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from kdecore import plot
from tests import saved

FIXTURES = Path(__file__).parent / "fixtures"
FILES = [
    record.with_name(name)
    for record in sorted(FIXTURES.glob("*/values.json"))
    for name in json.loads(record.read_bytes())
]


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_saved_file_gives_the_values_that_its_release_gave(path):
    expected = json.loads(path.with_name("values.json").read_bytes())[path.name]
    assert saved.read(path) == pytest.approx(expected, rel=1e-7, abs=1e-12, nan_ok=True)


def test_a_pickle_opens_before_kdecore_is_imported():
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer))"
    content = (FIXTURES / "1d9b932" / "coreset.pickle").read_bytes()
    printed = subprocess.check_output([sys.executable, "-X", "utf8", "-c", script], input=content)
    assert printed.startswith(b"KDECoreset(8 of 60 points")


@pytest.mark.parametrize("release", ["1d9b932", "4b52dbb"])
def test_a_saved_ledger_is_drawn_with_its_verdicts_and_ratios(release):
    ledger = pd.read_csv(FIXTURES / release / "ledger.csv")
    marks = {line.get_label(): line.get_xdata() for line in plot.tightness(ledger).lines}
    [holding] = ledger.query("verdict == 'holds'").tightest_ratio
    assert marks["not refuted"] == pytest.approx([holding])
    assert len(marks.get("refuted", marks.get("misprint"))) == 1
