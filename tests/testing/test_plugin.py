"""The plugin, as a user meets it: pytest in a folder of their own."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CLAIMS = """
import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.special import j0

from kdecore.testing import Discrete, Reals, Simplex, assert_probability_at_most, claim

REAL = {"x": Reals(), "examples": 200}

@claim("true", proving=0, **REAL)
def sharp(x):
    "2x ≤ 1 + x², |50%| of a_b & `c_d` ℓ₂ᵀ"
    return 2 * x, 1 + x**2

@claim("proved", **REAL)
def proved(x):
    return x, 1 + x**2

@claim("pole", x=Reals())
def pole(x):
    return 0, 1 / x**2

@claim("narrow", x=Reals(), examples=50)
def narrow(x):
    return 1e-16, (x - 7 / 13) ** 2

@claim("loose", proving=0, **REAL)
def loose(x):
    "=1+1"
    return x, 1 + x**2

@claim("false", **REAL)
def false(x):
    return 3 * x, 1 + x**2

@claim("known", false="misprint", n=st.integers(0, 9))
def known(n):
    return n**2, 2**n

@claim("not false after all", false=True, **REAL)
def after_all(x):
    return x, 1 + x**2

@claim("floats", false=True, **REAL)
def floats(x):
    return j0(x), 0.5

@claim("swapped", wrong={"a cube": {"power": 3}}, cut=0.01, x=st.integers(-5, 5),
       where=lambda x, **_: x != 1)
def swapped(x, power=2):
    return -(x**power), -1 if x else 1

@claim("weak", cut=0.1, **REAL)
def weak(x):
    return x, 1 + x**2

@claim("coin")
def coin(rng):
    assert_probability_at_most(lambda u: u < 0.9, 0.5, u=lambda rng: rng.random(), rng=rng)

@claim("undecided")
def undecided(rng):
    uniform = lambda rng: rng.random()
    assert_probability_at_most(lambda u: u < 0.104, 0.1, u=uniform, trials=1000, rng=rng)

@claim("unbounded", p=Simplex(2), q=Simplex(2))
def unbounded(p, q):
    return p @ np.log(p / q), 75 * abs(p - q).sum()

@claim("broken", **REAL)
def broken(x):
    return undefined_name

@claim("skipped")
def skipped():
    pytest.skip("later")

@pytest.mark.skip
@claim("marked")
def marked():
    return 2, 1
"""
VERDICTS = {
    "true": "no counterexample found",
    "proved": "proved",
    "pole": "proved",
    "narrow": "refuted",
    "loose": "not refutable at this scale",
    "false": "refuted",
    "known": "refuted",
    "not false after all": "CHECK FAILED",
    "floats": "unconfirmed",
    "swapped": "no counterexample found",
    "weak": "CHECK FAILED",
    "coin": "rejected by a test",
    "undecided": "unconfirmed",
    "unbounded": "unconfirmed",
    "broken": "CHECK FAILED",
    "skipped": "not checked",
    "marked": "not checked",
}


def run_pytest(folder, source, *options):
    (folder / "test_paper.py").write_text(source, encoding="utf-8")
    path = os.pathsep.join([str(ROOT), *sys.path])
    isolated = {"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONUTF8": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "kdecore.testing.plugin", *options]
    return subprocess.run(
        command, cwd=folder, env=os.environ | isolated, capture_output=True, encoding="utf-8"
    )


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return {row["statement"]: row for row in csv.DictReader(file)}


@pytest.mark.slow
@pytest.mark.parametrize("workers", [[], ["-p", "xdist.plugin", "-n", "2"]], ids=["alone", "xdist"])
def test_every_verdict_in_every_format(tmp_path, workers):
    files = [f"--claims-ledger=ledger.{suffix}" for suffix in ("csv", "md", "tex")]
    output = run_pytest(tmp_path, CLAIMS, *files, *workers).stdout
    rows = read(tmp_path / "ledger.csv")
    assert [(name, row["verdict"]) for name, row in rows.items()] == list(VERDICTS.items())
    assert "9 failed, 6 passed, 2 skipped" in output
    assert "refuted (misprint) at n=3; ratio 1.125" in output
    assert "does not reject a cut of 10%" in output
    assert rows["swapped"]["rejects"] == "a cube; a cut of 1%"
    assert rows["loose"]["summary"] == "'=1+1"
    markdown = (tmp_path / "ledger.md").read_text(encoding="utf-8")
    assert (
        r"| true | 2x ≤ 1 + x², \|50%\| of a\_b & `c_d` ℓ₂ᵀ | no counterexample found |" in markdown
    )
    assert "| proved (where defined) |" in markdown
    assert "| refuted at x=1 |" in markdown
    assert r"\textbar{}50\%\textbar{} of a\_b \&" in (tmp_path / "ledger.tex").read_text("ascii")


@pytest.mark.slow
def test_the_example_in_the_manual(tmp_path):
    page = (ROOT / "docs/inequalities.md").read_text(encoding="utf-8")
    source, command, printed = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)[-3:]
    assert printed in run_pytest(tmp_path, source, *command.split()[1:]).stdout
    assert len(list(tmp_path.glob("ledger.*"))) == 3


@pytest.mark.slow
def test_a_run_that_is_cut_short_keeps_the_old_ledger(tmp_path):
    (tmp_path / "ledger.csv").write_text("old")
    assert "cut short" in run_pytest(tmp_path, CLAIMS, "-x", "--claims-ledger=ledger.csv").stdout
    assert (tmp_path / "ledger.csv").read_text() == "old"


TWO_CLAIMS = """
from kdecore.testing import claim

@claim("first")
def first():
    return 1, 1

@claim("second")
def second():
    return 1, 1
"""
XDIST = ["-p", "xdist.plugin", "-n", "1"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "other_module"),
    [
        (["-k", "first", *XDIST], ""),
        (["test_paper.py::first"], ""),
        (["test_paper.py"], ""),
        (XDIST, "import missing_module"),
        ([], "import pytest; pytest.importorskip('missing_module')"),
    ],
)
def test_only_a_whole_run_replaces_a_ledger(tmp_path, options, other_module):
    old = "heading\nfirst\nsecond\nthird\n"
    (tmp_path / "ledger.csv").write_text(old)
    (tmp_path / "test_other.py").write_text(other_module)
    output = run_pytest(tmp_path, TWO_CLAIMS, "--claims-ledger=ledger.csv", *options).stdout
    assert "did not write" in output
    assert (tmp_path / "ledger.csv").read_text() == old


def test_a_whole_run_may_drop_a_row_and_ignores_the_properties_of_others(tmp_path):
    (tmp_path / "ledger.csv").write_text("heading\nfirst\nsecond\nthird\n")
    foreign = """
def test_foreign(request):
    request.node.user_properties.extend([{"a": 1}, 3, ([], 1), ("a", "b", "c")])
"""
    done = run_pytest(tmp_path, TWO_CLAIMS + foreign, "--claims-ledger=ledger.csv")
    assert done.returncode == 0, done.stdout
    assert list(read(tmp_path / "ledger.csv")) == ["first", "second"]


def test_unused_it_imports_nothing_and_prints_nothing(tmp_path):
    source = """
import sys

def test_nothing_is_loaded():
    assert {"numpy", "hypothesis", "flint"}.isdisjoint(sys.modules)
"""
    done = run_pytest(tmp_path, source)
    assert done.returncode == 0, done.stdout
    assert "claims" not in done.stdout


@pytest.mark.parametrize("path", ["ledger.xlsx", "missing/ledger.csv"])
def test_a_bad_path_is_refused_before_the_search(tmp_path, path):
    assert "ERROR: cannot write" in run_pytest(tmp_path, "", f"--claims-ledger={path}").stderr
