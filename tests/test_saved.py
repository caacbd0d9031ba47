"""Whatever an earlier release saved still opens, and gives the same values."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests import saved

FIXTURES = Path(__file__).parent / "fixtures"
FILES = sorted([*FIXTURES.glob("*/*.npz"), *FIXTURES.glob("*/*.pickle")])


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
