import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import kdecore
from kdecore.cli import main
from kdecore.domains import HeavyTailed, Periodic, Positive, Sphere

X = np.random.default_rng(0).uniform(1, 80, (200, 2))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(X, columns=["a", "b"]).to_csv("data.csv", index=False)


def run(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def density(file, flags):
    printed = run(f"evaluate {file} --at data.csv {flags}").stdout
    return pd.read_csv(io.StringIO(printed))["density"]


FLAGS = {
    "--periodic 0:90,:": {"domain": [Periodic(0, 90), None]},
    "--periodic :,0:90 --positive": {"domain": [Positive(), Periodic(0, 90)]},
    "--sphere": {"domain": Sphere()},
    "--heavy-tailed": {"domain": HeavyTailed()},
    "--domain positive,free": {"domain": [Positive(), None]},
    "--bandwidth variable:9": {"bandwidth": kdecore.Variable(9)},
}


@pytest.mark.parametrize("flags", FLAGS)
def test_a_flag_gives_the_librarys_estimate(flags):
    np.testing.assert_allclose(density("data.csv", flags), kdecore.KDE(X, **FLAGS[flags]).pdf(X))


@pytest.mark.slow
@pytest.mark.parametrize("way", ["--stream", "--no-stream"])
@pytest.mark.parametrize("flags", FLAGS)
def test_a_saved_coreset_keeps_the_flag(flags, way):
    summary = json.loads(run(f"compress data.csv {flags} {way} --tol 0.01 -o c.npz --json").stdout)
    assert "domain" in summary or summary["variable"]
    np.testing.assert_allclose(density("c.npz", ""), density("data.csv", flags), rtol=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["--sphere", "--periodic :,0:90 --heavy-tailed"])
def test_the_printed_options_restore_a_table_of_rows(flags):
    run(f"compress data.csv {flags} --size 30 -o c.npz")
    settings = run(f"compress data.csv {flags} --size 30 -o c.csv").stderr.split("with: ")[1]
    np.testing.assert_allclose(density("c.csv", settings), density("c.npz", ""))


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--periodic 0:90", 1, "each of the 2 columns"),
        ("--periodic 0:,:", 1, "finite"),
        ("--sphere --positive", 1, "give one of"),
        ("--bandwidth variable -o c.csv", 2, "save it as .npz"),
    ],
)
def test_a_refusal_names_its_cause(flags, status, message):
    assert message in run(f"compress data.csv {flags}", status).stderr
