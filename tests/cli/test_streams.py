import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import kdecore
from kdecore import nearconvex as nc
from kdecore.cli import main
from kdecore.streaming import compress_stream, coreset_stream

X = np.random.default_rng(0).normal(size=(7000, 2))
FRAME = pd.DataFrame({"x": X[:, 0], "w": abs(X[:, 1]), "kind": np.repeat(["b", "a"], 3500)})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("kdecore.cli.tables.selection.CELLS_PER_CHUNK", 2048)
    save(FRAME)


def save(frame):
    frame[:4500].to_csv("part0.csv", index=False)
    frame[4500:][["kind", "w", "x"]].to_parquet("part1.parquet", index=False)


def run(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_compress_streams_a_glob_as_the_library_does():
    run("compress part* --columns x --weights w --size 20 --buffer 1024 -o c.npz --plot c.png")
    core, full = kdecore.load("c.npz"), kdecore.KDE(FRAME.x, weights=FRAME.w)
    np.testing.assert_allclose(core.kde.bandwidth, full.bandwidth)
    goal = {"bandwidth": core.kde.bandwidth, "size": 20, "buffer": 1024, "rng": 0}
    expected = compress_stream([(FRAME.x, FRAME.w)], **goal)
    np.testing.assert_array_equal(core.indices, expected.indices)
    assert (core.n, core.columns, core.error) == (7000, ("x",), expected.error)


def test_subsample_streams_a_glob_as_the_library_does():
    run("subsample part* --label kind --size 40 --buffer 1024 -o out.csv")
    goal = {"loss": nc.Logistic(), "size": 40, "buffer": 1024, "rng": 0}
    expected, out = coreset_stream(FRAME[["x", "w"]], FRAME.kind, **goal), pd.read_csv("out.csv")
    np.testing.assert_array_equal(out["index"], expected.indices)
    # The two read the rows in different chunks, and their fits agree to about seven digits.
    np.testing.assert_allclose(out.weight, expected.weights, rtol=1e-6)
    assert list(out.kind) == list(expected.y)


@pytest.mark.parametrize(
    ("line", "streamed"),
    [
        ("compress part* --columns x --size 9", True),
        ("compress part0.csv --columns x --size 9", False),
        ("compress part* --columns x --size 9 --no-stream", False),
        ("compress part* --columns x --size 9 --bandwidth silverman", False),
        ("subsample part* --columns x --label w --loss lz --z 2 --size 9", True),
        ("subsample part* --columns x --loss lz --z 2 --epsilon 0.5 --delta 0.5", False),
    ],
)
def test_a_large_table_is_streamed_if_it_can_be(line, streamed, monkeypatch):
    monkeypatch.setattr("kdecore.cli.options.MOST_CELLS_LOADED", 5000)
    result = run(f"{line} --json")
    assert json.loads(result.stdout)["streamed"] == streamed
    assert result.stderr.count("Read ") == 1


@pytest.mark.parametrize("command", ["compress", "subsample --label kind"])
def test_dropped_rows_keep_their_numbers(command):
    missing = (FRAME.index < 2100) | (FRAME.index % 100 == 99)
    save(FRAME.assign(x=FRAME.x.mask(missing)))
    result = run(f"{command} part* --columns x --size 20 --buffer 1024 --drop-missing -o o.csv")
    assert f"dropped {missing.sum():,} rows" in result.stderr
    out = pd.read_csv("o.csv")
    np.testing.assert_allclose(out.x, FRAME.x[out["index"]])


def test_an_error_names_the_file_and_its_row():
    save(FRAME.assign(x=FRAME.x.mask(FRAME.index == 6900, 77).mask(FRAME.index == 6800)))
    result = run("compress part* --columns x --bounds=-9:9 --stream --drop-missing", 1)
    assert "part1.parquet: row 2400 has 77" in result.stderr
    result = run("compress part* --columns x --bounds=-9:9 --drop-missing", 1)
    assert "row 6900 has 77" in result.stderr


def test_a_row_of_totals_is_left_out():
    pd.Series([*FRAME.w, FRAME.w.sum()], name="w").to_csv("totals.csv", index=False)
    assert (
        run("compress totals.csv --stream --size 5 --bandwidth scott").stderr.count(
            "1 row of totals"
        )
        == 1
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compress part* --columns x --stream --bandwidth sj", "cannot be streamed"),
        ("compress part* --columns x --no-stream --buffer 2000", "cannot be combined"),
        ("subsample part* --label kind --stream --epsilon 0.1 --delta 0.1", "give --size"),
    ],
)
def test_what_cannot_be_streamed_is_refused(line, message):
    assert message in run(line, 2).stderr
