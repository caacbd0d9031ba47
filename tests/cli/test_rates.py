import pandas as pd
import pytest
from click.testing import CliRunner

from kdecore.cli import main
from kdecore.methods import Quantile


def rates(options, out):
    line = f"rates --max-n 4096 --replicates 2 --jobs 1 {options} --out".split()
    return CliRunner().invoke(main, [*line, str(out)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("options", "theory"),
    [("--beta 1", ["-0.333", "0.667"]), ("--beta 3 --dim 2", ["-0.375", "0.625"])],
)
def test_the_saved_slopes_are_printed_beside_the_theory(options, theory, tmp_path):
    result = rates(f"{options} --methods Quantile,quantile", tmp_path)
    assert result.exit_code == 0
    printed = [line[26:].split()[:2] for line in result.stdout.splitlines()[2:4]]
    saved = pd.read_csv(tmp_path / "slopes.csv").slope
    assert printed == [[t, f"{slope:.3f}"] for t, slope in zip(theory, saved, strict=True)]
    assert saved[0] < 0 < saved[1]
    assert (tmp_path / "rates.png").read_bytes().startswith(b"\x89PNG")


def test_failed_trials_end_with_an_error_that_names_their_table(tmp_path, monkeypatch):
    monkeypatch.setattr(Quantile, "select", lambda *_: 1 / 0)
    result = rates("--methods quantile", tmp_path)
    assert result.exit_code == 1
    assert "losses.csv" in result.stderr
    assert "ZeroDivisionError" in (tmp_path / "losses.csv").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--beta 5", "at most 4"),
        ("--beta 0", "beta"),
        ("--dim 4", "--dim"),
        ("--methods random,halvign", "halving"),
        ("--kernel gauss", "gaussian"),
        ("--jobs 0", "jobs"),
        (f"--max-n {10**13}", "lower n"),
    ],
)
def test_a_bad_request_is_named(options, message, tmp_path):
    result = rates(options, tmp_path)
    assert result.exit_code != 0
    assert message in result.stderr
