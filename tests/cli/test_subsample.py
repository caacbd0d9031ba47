import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.datasets import dump_svmlight_file

from kdecore import nearconvex as nc
from kdecore.cli import main
from tests.nearconvex import naive
from tests.nearconvex.test_sampling import Distance

OWN_LOSS, UNFITTED = naive.two_part_loss(1), Distance()


@pytest.fixture
def frame(tmp_path, monkeypatch):
    X, y, w = naive.two_classes(400, d=2)
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": np.where(y > 0, "=cat", "dog")})
    table["count"] = w
    table.to_csv(tmp_path / "rows.csv", index=False)
    monkeypatch.chdir(tmp_path)
    return table


def subsample(options):
    return CliRunner().invoke(main, ["subsample", "rows.csv", *options.split()])


def test_it_writes_the_librarys_coreset(frame):
    result = subsample("--label kind --weights count --loss hinge --C 3 --size 40 -o out.csv")
    assert "Kept 40 of 400 rows" in result.stderr
    out, rows = pd.read_csv("out.csv"), frame[["a", "b"]]
    core = nc.coreset(rows, frame.kind, loss=nc.Hinge(3), size=40, weights=frame["count"], rng=0)
    assert list(out) == ["index", "a", "b", "kind", "weight"]
    np.testing.assert_array_equal(out["index"], core.indices)
    np.testing.assert_allclose(out[["a", "b", "weight"]], np.c_[core.X, core.weights])
    assert list(out.kind) == [label.replace("=", "'=") for label in core.y]


@pytest.mark.parametrize(
    ("options", "loss", "label"),
    [
        ("--label kind", nc.Logistic(), "kind"),
        ("--loss lz --z 0.5 --label count", nc.Lz(0.5), "count"),
        ("--loss lz", nc.Lz(1), None),
        ("--loss resistant --z 2", nc.Resistant(2), None),
        ("--loss squared-distance", nc.SquaredDistance(), None),
        ("--loss tests.cli.test_subsample:OWN_LOSS", OWN_LOSS, None),
    ],
)
def test_every_loss(frame, options, loss, label):
    out = pd.read_csv(io.StringIO(subsample(f"{options} --columns a,b --size 30").stdout))
    core = nc.coreset(frame[["a", "b"]], frame.get(label), loss=loss, size=30, rng=0)
    np.testing.assert_array_equal(out["index"], core.indices)


def test_json_and_a_guarantee(frame):
    options = "--loss squared-distance --columns a --epsilon 0.5 --delta 0.1 --json"
    result = json.loads(subsample(options).stdout)
    assert (result["n"], result["total_sensitivity"]) == (400, pytest.approx(2))
    assert 20 < result["size"] == len(result["indices"]) <= 30


def test_a_regression_label_with_a_decimal_comma(frame):
    frame.to_csv("rows.csv", index=False, sep=";", decimal=",")
    result = subsample("--loss lz --label count --columns a --size 20 --decimal ,")
    out = pd.read_csv(io.StringIO(result.stdout))
    np.testing.assert_allclose(out["count"], frame["count"][out["index"]])


def test_standard_output_is_utf8_in_any_locale(frame):
    frame.replace("dog", "chièn").to_csv("rows.csv", index=False)
    words = ["subsample", "rows.csv", "--label", "kind", "--size", "20"]
    assert "chièn".encode() in CliRunner(charset="ascii").invoke(main, words).stdout_bytes


def test_row_numbers_count_the_dropped_rows(frame):
    frame.loc[:99, "a"] = np.nan
    frame.to_csv("rows.csv", index=False)
    out = pd.read_csv(io.StringIO(subsample("--label kind --size 20 --drop-missing").stdout))
    np.testing.assert_allclose(out.a, frame.a[out["index"]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--label kind", "either --size"),
        ("--size 9", "needs --label"),
        ("--size 9 --label count --columns a", "more than two classes"),
        ("--size 9 --label kind --loss lz", "needs a finite number"),
        ("--size 9 --label kind --loss squared-distance", "takes no --label"),
        ("--size 9 --label kind --z 2", "--z does not apply"),
        ("--size 9 --label kind --C 0", "above zero"),
        ("--size 9 --label kind --loss huber", "choose from logistic"),
        ("--size 9 --label kind --loss math:nothing", "cannot load"),
        ("--size 9 --label kind --method best", "unknown method"),
        ("--size 9 --label kind -o rows.csv", "also an input"),
    ],
)
def test_mistakes_get_a_message(frame, options, message):
    result = subsample(options)
    assert result.exit_code != 0
    assert message in result.stderr


@pytest.mark.parametrize("options", ["", "--label label", "--stream"])
def test_a_libsvm_file_brings_its_label(frame, options):
    X, y = frame[["a", "b"]].clip(lower=0).round(6), np.where(frame.kind == "dog", -1, 1)
    dump_svmlight_file(X.to_numpy(), y, "rows.csv", zero_based=False)
    out = pd.read_csv(io.StringIO(subsample(f"--size 30 {options}").stdout))
    assert list(out) == ["index", "feature1", "feature2", "label", "weight"]
    np.testing.assert_allclose(out[["feature1", "feature2"]], X.iloc[out["index"]])
    np.testing.assert_array_equal(out.label, y[out["index"]])
    if "stream" not in options:
        expected = nc.coreset(X, y, loss=nc.Logistic(), size=30, rng=0)
        np.testing.assert_array_equal(out["index"], expected.indices)


@pytest.mark.parametrize(
    ("options", "loss", "label"),
    [
        ("--loss softmax --C 2 --label kind", nc.Softmax(2), "kind"),
        ("--loss poisson --label count", nc.Poisson(), "count"),
        ("--loss pinball --tau 0.9 --label count", nc.Pinball(0.9), "count"),
    ],
)
def test_matched_rows_come_with_the_librarys_assessment(frame, options, loss, label):
    result = subsample(f"{options} --columns a,b --size 40 --method matched")
    X, y = frame[["a", "b"]], frame[label]
    core = nc.coreset(X, y, loss=loss, size=40, method="matched", rng=0)
    np.testing.assert_array_equal(pd.read_csv(io.StringIO(result.stdout))["index"], core.indices)
    assert str(nc.assess(core, X, y, loss=loss, rng=0)) in result.stderr


def test_matched_takes_a_file_of_queries_and_an_epsilon(frame):
    np.save("queries.npy", np.random.default_rng(0).normal(size=(1000, 2)))
    options = "--label kind --columns a --method matched --queries queries.npy --json"
    result = json.loads(subsample(f"{options} --epsilon 0.001").stdout)
    assert result["size"] < 60
    assert result["relative_error"] < 0.002
    assert result["coverage"] == 100 / 101


def test_queries_are_matched_to_the_columns_by_name(frame):
    queries = np.random.default_rng(0).normal(size=(50, 3))
    np.save("plain.npy", queries)
    pd.DataFrame(queries[:, ::-1], columns=["intercept", "B", "a"]).to_csv("named.csv", index=False)
    options = "--label kind --columns a,b --size 30 --method uniform --json --queries"
    plain, named = (subsample(f"{options} {file}").stdout for file in ("plain.npy", "named.csv"))
    assert json.loads(named)["relative_error"] == json.loads(plain)["relative_error"] > 0


def test_a_streamed_table_is_matched_and_assessed(frame):
    pd.concat([frame] * 10).to_csv("rows.csv", index=False)
    options = "--label kind --columns a --size 30 --buffer 1024 --json"
    matched, sampled = (
        json.loads(subsample(f"{options} {o}").stdout)
        for o in ("--method matched", "--method sensitivity")
    )
    assert matched["relative_error"] < 1e-9 < 1e-3 < sampled["relative_error"] < 0.5
    assert (matched["streamed"], matched["excess"]) == (True, None)


def test_the_rows_are_written_without_an_assessment(frame):
    assert "within" not in subsample("--label kind --size 20 --no-assess").stderr
    result = subsample("--loss tests.cli.test_subsample:UNFITTED --columns a --size 20")
    assert (result.exit_code, len(result.stdout.splitlines())) == (0, 21)
    assert "not measured: Distance has no `solve`" in result.stderr
