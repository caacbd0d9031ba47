import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numba import njit

import kdecore
from kdecore.cli import main
from kdecore.cli.output import announcing_compilation
from kdecore.kernels import KERNELS
from kdecore.methods import METHODS

POINTS = np.random.default_rng(0).gamma(2, size=(400, 2)) * [1, 10]
COUNTS = np.random.default_rng(1).integers(1, 4, 400)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"x": POINTS[:, 0], "y": POINTS[:, 1], "n": COUNTS})
    frame.to_csv("all.csv", index=False)
    frame[["x", "y"]].to_csv("data.csv", index=False)
    frame[["n", "y", "x"]][:5].rename(columns=str.upper).to_csv("at.csv", index=False)
    return tmp_path


def run(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def printed(line):
    return pd.read_csv(io.StringIO(run(line).stdout))


def test_compress_gives_the_librarys_coreset():
    report = json.loads(run("compress data.csv --size 30 --seed 3 -o core.npz --json").stdout)
    expected = kdecore.compress(kdecore.KDE(POINTS), size=30, rng=3)
    core = kdecore.load("core.npz")
    assert np.array_equal(core.indices, expected.indices)
    assert core.columns == ("x", "y")
    assert (report["n"], report["size"]) == (400, expected.size)
    assert report["bandwidth"] == expected.kde.bandwidth.tolist()
    assert report["error"] == {"l2": core.error.l2, "sup": core.error.sup, "certified": True}


@pytest.mark.parametrize(
    ("flags", "goal"),
    [
        ("--tol noise", {"tol": "noise"}),
        ("--norm relative --floor 0.01", {"norm": "relative", "floor": 0.01}),
    ],
)
def test_compress_takes_the_librarys_goals(flags, goal):
    expected = kdecore.compress(kdecore.KDE(POINTS[:, 0]), rng=0, **goal).error
    error = json.loads(run(f"compress data.csv --columns x {flags} --json").stdout)["error"]
    assert (error["l2"], error.get("relative")) == (expected.l2, expected.relative)
    assert "neither a number" in run("compress data.csv --tol auto", 2).stderr


@pytest.mark.slow
def test_compress_meets_a_tolerance_in_the_sup_norm():
    line = "compress data.csv --columns x --tol 1e-4 --norm sup --json"
    assert json.loads(run(line).stdout)["error"]["sup"] <= 1e-4


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("--bandwidth 0.5", {"bandwidth": 0.5}),
        ("--bandwidth 0.5,4 --kernel biweight", {"bandwidth": [0.5, 4], "kernel": "biweight"}),
        ("--bandwidth minimax:1", {"bandwidth": "minimax:1"}),
        ("--covariance scott", {"covariance": "scott"}),
        ("--covariance 1,2,2,9", {"covariance": [[1, 2], [2, 9]]}),
        ("--bounds 0:20,0:", {"bounds": [(0, 20), (0, np.inf)]}),
        ("--weights n", {"weights": COUNTS}),
        ("--weights n --counts", {"weights": COUNTS, "counts": True}),
    ],
)
def test_every_option_reaches_the_estimate_and_survives_saving(options, arguments):
    data = f"all.csv --columns x,y {options}"
    expected = kdecore.KDE(POINTS, **arguments).pdf(POINTS[:5])
    assert printed(f"evaluate {data} --at at.csv")["density"].to_numpy() == pytest.approx(expected)
    run(f"compress {data} --size 400 -o core.npz")
    saved = printed("evaluate core.npz --at at.csv")
    assert saved["density"].to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("options", ["", "--covariance scott", "--bounds 0:,: --kernel triweight"])
def test_a_coresets_table_is_evaluated_only_with_its_own_settings(options):
    for name in "data.csv", "at.csv":
        pd.read_csv(name).rename(columns={"y": "weight", "Y": "WEIGHT"}).to_csv(name, index=False)
    line = f"compress data.csv --columns x,weight --size 30 --method random {options} -o core"
    run(f"{line}.npz")
    settings = run(f"{line}.csv").stderr.split("Read it with:")[1].splitlines()[0]
    assert list(pd.read_csv("core.csv")) == ["index", "x", "weight", "weight_"]
    assert "new bandwidth" in run("evaluate core.csv --at at.csv", 1).stderr
    from_table = printed(f"evaluate core.csv --at at.csv {settings}")
    assert from_table.to_numpy() == pytest.approx(printed("evaluate core.npz --at at.csv").values)


def test_dropped_rows_keep_the_others_numbers(folder):
    (folder / "gaps.csv").write_text("x\nNA\n1\nnan\n5\n9\n")
    report = json.loads(run("compress gaps.csv --drop-missing --size 3 -o c.npz --json").stdout)
    assert (report["n"], report["dropped"]) == (3, 2)
    assert kdecore.load("c.npz").indices.tolist() == [1, 3, 4]
    assert printed("evaluate c.npz --at gaps.csv --drop-missing")["index"].tolist() == [1, 3, 4]


def test_skipping_a_title_leaves_the_queries_whole(folder):
    (folder / "titled.csv").write_text("Title,\n,\n" + (folder / "data.csv").read_text())
    assert len(printed("evaluate titled.csv --skip 2 --at at.csv")) == 5


def test_queries_without_names_or_with_other_names():
    np.save("at.npy", POINTS[:5])
    pd.DataFrame(POINTS[:5], columns=["a", "b"]).to_parquet("at.parquet")
    expected = kdecore.KDE(POINTS).logpdf(POINTS[:5])
    for at in "at.npy", "at.parquet --at-columns a,b":
        values = printed(f"evaluate data.csv --log --at {at}")["log_density"]
        assert values.to_numpy() == pytest.approx(expected)
    assert "--at-columns" in run("evaluate data.csv --at at.parquet", 1).stderr


def test_a_grid_lists_each_node_with_its_density():
    run("evaluate data.csv --grid 7 --extent 0:6,-5:25 -o grid.npy")
    grid = np.load("grid.npy")
    assert grid[[0, 1, -1], :2].tolist() == [[0, -5], [0, 0], [6, 25]]
    assert grid[:, 2] == pytest.approx(kdecore.KDE(POINTS).pdf(grid[:, :2]), abs=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize(
    "line", ["compress data.csv --size 20", "evaluate data.csv --columns x --grid 9"]
)
def test_plots_are_written(folder, line):
    run(f"{line} --plot picture.png")
    assert (folder / "picture.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compress absent.csv", "no such file"),
        ("compress data.csv --size 5 --tol 0.1", "not both"),
        ("compress data.csv --tol -1", "above zero"),
        ("compress data.csv --bandwidth 0", "bandwidth"),
        ("compress data.csv --bandwidth 1x", "neither a rule nor numbers"),
        ("compress data.csv --covariance 1,2", "needs 4 numbers"),
        ("compress data.csv --bounds 0,1", "LOW:HIGH"),
        ("compress data.csv --bounds 0:", "each of the 2 columns"),
        ("compress data.csv --kernel cosine", "'epanechnikov'"),
        ("compress data.csv --method best", "'adaptive'"),
        ("compress data.csv --counts", "--weights"),
        ("compress data.csv -o data.csv", "also an input"),
        ("compress data.csv -o nowhere/core.npz", "does not exist"),
        ("compress data.csv -o core.xlsx", "must end in"),
        ("compress all.csv --plot p.png", "one or two columns"),
        ("evaluate data.csv", "--at FILE or --grid N"),
        ("evaluate data.csv --grid 1000000", "GiB"),
        ("evaluate core.npz --grid 5 --bandwidth 1", "its own weights, kernel, bandwidth"),
    ],
)
def test_a_bad_request_gets_a_message_and_no_traceback(line, message):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code in (1, 2)
    assert message in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    "line",
    ["compress absent.csv -o a.npz", "evaluate absent.csv --plot a.png", "demo --out ."],
)
def test_an_unwritable_folder_is_found_before_any_work(monkeypatch, line):
    def refuse(**_):  # a folder's mode would not stop root
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    result = run(line, status=1)
    assert "its folder is not writable" in result.stderr
    assert result.stdout == ""


def test_help_lists_every_kernel_and_method():
    text = "".join(run("compress --help").stdout.split())
    assert all(name in text for name in [*KERNELS, *METHODS])


def in_a_process(line):
    """What a command prints, and the modules that it loads."""
    command = [sys.executable, "-X", "importtime", "-m", "kdecore", *line.split()]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return result.stdout, {line.split("|")[-1].strip() for line in result.stderr.splitlines()}


@pytest.mark.slow
def test_compressing_text_loads_only_what_it_needs():
    _, loaded = in_a_process("compress data.csv --size 20 --method random -o rows.csv")
    assert len(pd.read_csv("rows.csv")) == 20
    assert "numba" in loaded
    assert not loaded & {"pandas", "matplotlib", "sklearn", "scipy.spatial"}
    assert not loaded & {"kdecore.streaming", "kdecore.nearconvex", "kdecore.study"}


def test_help_loads_no_heavy_library():
    text, loaded = in_a_process("--help")
    assert "compress" in text
    assert "click" in loaded
    assert not loaded & {"numpy", "numba", "scipy", "matplotlib", "pyarrow", "pandas"}


def test_compilation_is_announced_once(capsys):
    functions = [njit(lambda x: x + 1), njit(lambda x: x + 2)]
    for announcements in 1, 0:
        with announcing_compilation():
            assert [function(1) for function in functions] == [2, 3]
        assert capsys.readouterr().err.count("Compiling") == announcements


@pytest.mark.slow
def test_the_demo(folder, monkeypatch):
    studies = []
    # The study has tests of its own.
    monkeypatch.setattr("kdecore.cli.commands.rates.demonstrate", studies.append)
    text = run("demo --out shown").stdout
    core = kdecore.load("shown/cities.npz")
    assert core.error.certified
    assert core.error.l2 <= 0.01
    assert all(part in text for part in (f"{core.size:,} of 34,006", "speed-up", "GeoNames"))
    assert (folder / "shown" / "cities.png").exists()
    assert [path.name for path in studies] == ["shown"]
