"""Rows and columns that are not data are left out, or the table is refused."""

import io
import json
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from kdecore.cli import main
from kdecore.cli.tables import Reading
from kdecore.cli.tables.source import Source

RNG = np.random.default_rng(0)
COUNTS = RNG.integers(40, 160, (30, 2))
ROWS = "".join(f"{a},{b}\n" for a, b in COUNTS)
NAMED_ROWS = "".join(f"town {at},{a},{b}\n" for at, (a, b) in enumerate(COUNTS))
SUMS = "{},{}\n".format(*COUNTS.sum(axis=0))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(text):
    Path("t.csv").write_text(text, encoding="utf-8")


def read(text, columns=None, **reading):
    write(text)
    return Source("t.csv", Reading(**reading)).choose(columns).read()


def run(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.mark.parametrize(
    "top",
    [
        "#a,b\n#degT,m/s\n",
        "# a buoy\n# a,b\n# [count],-\n",
        "a,b\nkg,%\n",
        "a,b\n-,-\n",
        "a,b\n(sheep),\n",
        "Survey\na,b\n°C,furlongs\n",
        "a,b\n#m,s\n",
    ],
)
def test_units_are_neither_names_nor_data(top):
    table = read(top + ROWS, ["a", "b"])
    assert np.array_equal(table.points, COUNTS)
    assert table.rows[0] == 0


def test_what_resembles_units_is_kept():
    assert np.array_equal(read("# m,s\n" + ROWS, ["m", "s"]).points, COUNTS)
    with pytest.raises(ValueError, match=r"row 0 .*missing"):
        read("a,b\nN/A,N/A\n" + ROWS)


@pytest.mark.parametrize(
    "text",
    [
        "place,1995,2000\n" + NAMED_ROWS,
        "place,2021,2020\n" + NAMED_ROWS,
        "place,450.5,700\n" + NAMED_ROWS,
        ("0,1\n" + ROWS).replace(",", ";"),
        pd.DataFrame(COUNTS).to_csv(),
    ],
)
def test_a_header_of_numbers_needs_a_flag(text):
    with pytest.raises(ValueError, match=r"line 1 .*--no-header.*--header"):
        read(text, ["-2", "-1"], drop_missing=True)
    assert np.array_equal(read(text, ["-2", "-1"], header=True).points, COUNTS)
    assert len(read(text, ["-1"], header=False).rows) == 31


def test_years_below_a_header_need_a_flag():
    text = "place,sheep,goats\n,2011,2012\n" + NAMED_ROWS
    with pytest.raises(ValueError, match="--header if it is data, and --skip 1 too"):
        read(text, ["1", "2"])
    assert np.array_equal(read(text, ["2011", "2012"], header=True, skip=1).points, COUNTS)
    assert len(read(text, ["1", "2"], header=True).rows) == 31


@pytest.mark.parametrize("last", [SUMS, f"Total,{SUMS}", f"TOTAL:,{COUNTS[:, 0].sum()},\n"])
def test_plain_totals_are_left_out(last, capsys):
    top = "a,b\n" + ROWS if last == SUMS else "place,a,b\n" + NAMED_ROWS
    assert np.array_equal(read(top + last + "\n", ["a", "b"]).points, COUNTS)
    assert "dropped 1 row of totals" in capsys.readouterr().err
    assert len(read(top + last, ["a"], totals=False).rows) == 31


@pytest.mark.parametrize(
    "text",
    [
        f"a,b\n{ROWS}{COUNTS[:, 0].sum() + 2},100\n",
        f"place,a,b\nTotal,{SUMS}{NAMED_ROWS}",
        f"place,a,b\n{NAMED_ROWS}Total,100,100\n",
    ],
)
def test_doubtful_totals_need_a_flag(text):
    with pytest.raises(ValueError, match=r"--totals .* --no-totals"):
        read(text, ["a", "b"])
    assert np.array_equal(read(text, ["a", "b"], totals=True).points, COUNTS)
    assert len(read(text, ["a", "b"], totals=False).rows) == 31


@pytest.mark.parametrize("cells", [2, 20, 62, 1000])
def test_totals_are_found_across_blocks_and_missing_values(cells, monkeypatch):
    monkeypatch.setattr("kdecore.cli.tables.selection.CELLS_PER_CHUNK", cells)
    a, b = COUNTS.sum(axis=0)
    table = read(f"a,b\n{ROWS}7,\n{a + 7},{b}\n", drop_missing=True)
    assert np.array_equal(table.points, COUNTS)


def test_ordinary_first_and_last_rows_are_data():
    rng = np.random.default_rng(1)
    for _ in range(30):
        shape = rng.choice([4, 12, 50]), rng.integers(1, 4)
        ramp = np.arange(shape[0])[:, None] * np.arange(1, shape[1] + 1)
        for table in rng.normal(size=shape), rng.integers(-1, 2, shape), ramp, ramp + 2000:
            text = pd.DataFrame(table).to_csv(index=False, header=False)
            assert np.array_equal(read(text, delimiter=",").points, table)


def stan(setting, end="# Adaptation terminated\n# 1.5, 2\n"):
    return f"# num_warmup = 3\n#   {setting}\nlp__,mu\n-inf,900\n-9,90\n-5,9\n{end}{ROWS}# Time\n"


@pytest.mark.parametrize("setting", ["save_warmup = 1", "save_warmup = true", "save_warmup=1"])
def test_stans_warm_up_is_left_out(setting, capsys):
    table = read(stan(setting))
    assert np.array_equal(table.points, COUNTS)
    assert table.rows.tolist() == list(range(3, 33))
    assert "dropped 3 rows of warm-up" in capsys.readouterr().err
    with pytest.raises(ValueError, match="Adaptation terminated"):
        read(stan(setting, end=""))


def test_a_stream_leaves_out_the_same_rows():
    line = "compress t.csv --columns mu --bandwidth 9 --size 40 --json"
    write(stan("save_warmup = 1"))
    report = json.loads(run(f"{line} --stream").stdout)
    assert (report["n"], report["dropped"]) == (30, 3)


def thinned_mean(options):
    rows = pd.read_csv(io.StringIO(run(f"thin {options} --size 8").stdout))
    return rows.iloc[:, -1] @ rows.x, list(rows)


def test_a_chains_weights_are_used():
    x = np.linspace(0, 1, 50)
    chain = np.c_[1 + 9 * (x > 0.5), x**2, x]
    np.savetxt("chain.txt", chain, header="weight minuslogpost x")
    expected = pytest.approx(np.average(x, weights=chain[:, 0]), abs=0.01)
    assert thinned_mean("chain.txt") == (expected, ["index", "minuslogpost", "x", "weight"])
    assert thinned_mean("chain.txt --columns x")[0] == expected
    run("thin chain.txt --columns x --size 12 -o rows.csv")
    assert thinned_mean("rows.csv") == (expected, ["index", "x", "weight"])


@pytest.mark.parametrize("command", ["thin", "compress", "subsample --loss squared-distance"])
@pytest.mark.parametrize("name", ["Weight", "sample_weight"])
def test_a_column_that_may_be_weights_needs_a_flag(command, name):
    write(f"x,{name}\n{ROWS}")
    assert "--weights" in run(f"{command} t.csv --size 5", 1).stderr


def test_either_flag_decides():
    write(f"x,weight\n{ROWS}")
    assert thinned_mean("t.csv --columns x,weight")[1] == ["index", "x", "weight", "weight_"]
    write("index,x,weight\n" + NAMED_ROWS.replace("town ", ""))
    assert thinned_mean("t.csv --weights weight")[1] == ["index", "x", "weight"]


@pytest.mark.parametrize(
    "options",
    [
        "--columns a --periodic 0:360",
        "--domain periodic:0:360,free --stream",
        "--columns b,a --periodic :,-180:180",
        "--sphere",
    ],
)
def test_a_value_over_a_period_outside_is_refused(options):
    line = f"compress t.csv --bandwidth 9 --size 9 {options}"
    write("a,b\n10,1\n-20,2\n365,4\n")
    run(line)
    write("a,b\n10,1\n999,2\n30,4\n")
    assert "row 1 (counting data rows from 0) of column 'a' has '999'" in run(line, 1).stderr


def test_a_glob_is_not_expanded_on_windows(monkeypatch):
    monkeypatch.setattr(click.Group, "main", lambda _, **options: options)
    assert main.main()["windows_expand_args"] is False
