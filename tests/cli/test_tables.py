import gzip

import numpy as np
import pandas as pd
import pytest

from kdecore.cli.output import write_table
from kdecore.cli.tables import Reading
from kdecore.cli.tables.source import Source

CLEAN = [[1.5, -2.0], [3.25, 4.0], [0.05, 6e-7]]
BODY = "1.5,-2\n3.25,4\n0.05,6e-7\n"
TEXT = "x,y\n" + BODY
EUROPEAN = TEXT.replace(",", ";").replace(".", ",")


@pytest.fixture
def source(tmp_path):
    def make(content, columns=None, weights=None, label=None, chunk_rows=None, **reading):
        path = tmp_path / "data[1].csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        roles = {"columns": columns, "weights": weights, "label": label}
        return Source(path, **roles, reading=Reading(**reading), chunk_rows=chunk_rows)

    return make


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (TEXT, {}),
        (TEXT.replace(",", ";"), {}),
        (TEXT.replace(",", "\t"), {}),
        (TEXT.replace(",", "\t"), {"delimiter": "tab"}),
        (TEXT.replace(",", " "), {"delimiter": " "}),
        (TEXT.replace(",", " , "), {"columns": ["X ", " y"]}),
        (TEXT.replace("\n", "\r\n"), {}),
        (TEXT.replace("\n", "\n\n"), {}),
        (TEXT.replace("\n", "\r\n", 2), {"encoding": "utf-8"}),
        (TEXT.replace("\n", ",\n"), {}),
        (TEXT.replace("-2", "−2"), {}),
        (TEXT + ",\n,\n", {}),
        (",\n" + TEXT, {}),
        ("\ufeff" + TEXT, {"columns": ["x", "y"]}),
        ("\ufeff" + BODY, {}),
        ("Survey of 2020\n" + TEXT, {}),
        ("Survey,\n,\n" + TEXT, {"skip": 2}),
        ("# " + TEXT, {"columns": ["x", "y"]}),
        (BODY, {}),
        (BODY, {"columns": ["0", "-1"]}),
        ("0,1\n" + BODY, {"header": True}),
        (EUROPEAN, {"decimal": ","}),
        (EUROPEAN.removeprefix("x;y\n"), {"decimal": ","}),
        ('x,y\n"1,5",-2\n"3,25",4\n"0,05",6e-7\n', {"decimal": ","}),
        ('"Größe, m","a""; --"\n' + BODY, {"columns": ["GRÖSSE, M", 'a"; --']}),
        (("é €,y\n" + BODY).encode("cp1252"), {"encoding": "cp1252", "columns": ["é €", "y"]}),
        (TEXT.encode("utf-16"), {"encoding": "utf-16"}),
        (pd.DataFrame(CLEAN, columns=["x", "y"]).to_csv(), {}),
        ("n,x,y\n#1,1.5,-2\n'b,3.25,4\nc',0.05,6e-7\n", {"columns": ["x", "y"]}),
    ],
)
def test_files_as_people_save_them(source, content, options):
    table = source(content, **options).read()
    assert table.points.tolist() == CLEAN
    assert table.rows.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no rows"),
        ("x,y\n", {}, "no rows"),
        ("x,y\n1,NA\n", {"drop_missing": True}, "no rows without a missing value"),
        (EUROPEAN, {}, "row 0 .* 'x' has '1,5'.*--decimal ,"),
        ("x;y\n1.234;2,5\n", {"decimal": ","}, r"'1\.234'.*thousands"),
        (TEXT + "7,abc\n", {"drop_missing": True}, "row 3 .* 'y' has 'abc'.*--columns"),
        (TEXT + "7,-inf\n", {}, "row 3 .*infinite"),
        (TEXT + "7,\n", {}, "row 3 .* 'y' has a missing value.*--drop-missing"),
        (TEXT + ",\n7,8\n", {}, "row 3 .*blank.*--drop-missing"),
        ("x\n1\n\n2\n", {}, "row 1 .*blank"),
        ("1,NA\n" + BODY, {}, "row 0 .*missing"),
        ("1,abc\n" + BODY, {}, "both numbers and the text 'abc'"),
        ("NA\n1\n2\n", {}, "row 0 .*missing"),
        ("a;1,5\nb;2,5\n", {"columns": ["1"]}, "--decimal ,"),
        ("7\n" + BODY, {}, "1 line of another width"),
        (TEXT + "7,8,9\n1,2\n", {}, "line 5 has more cells"),
        (TEXT + "Total\n", {}, "line 5 has fewer cells"),
        ("Survey,\n" + TEXT, {}, "--skip"),
        (TEXT.replace(",", " "), {}, "--delimiter ' '"),
        (("é,y\n" + BODY).encode("cp1252"), {}, "--encoding"),
        (TEXT.encode("utf-16"), {}, "--encoding"),
        (TEXT, {"encoding": "nonsense"}, "unknown encoding"),
        (TEXT, {"columns": ["z"]}, "no column 'z'; it has 'x', 'y'"),
        (BODY, {"columns": ["2"]}, "numbers from 0 to 1"),
        ("x,x\n" + BODY, {"columns": ["x"]}, "several columns"),
        (TEXT, {"columns": ["x"], "weights": "X"}, "chosen twice"),
        (TEXT, {"weights": "y"}, "row 0 .* '-2'.*negative"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(source, content, options, message):
    with pytest.raises(ValueError, match=message):
        source(content, **options).read()


@pytest.mark.parametrize("header", ["", "x\n", "length, mm\n"])
@pytest.mark.parametrize("last", ["4,05", "4"])
def test_one_column_of_decimal_commas_is_never_two(source, header, last):
    content = f"{header}1,5\n-2,25\n{last}\n"
    with pytest.raises(ValueError, match="--decimal ,"):
        source(content).read()
    expected = [[1.5], [-2.25], [float(last.replace(",", "."))]]
    assert source(content, decimal=",").read().points.tolist() == expected


def test_two_columns_of_whole_numbers(source):
    assert source("1,5\n2,25\n", delimiter=",").read().points.tolist() == [[1, 5], [2, 25]]
    assert source("a,b\n1,5\n2,25\n").read().points.tolist() == [[1, 5], [2, 25]]


def test_dropped_rows_are_counted_and_keep_their_numbers(source, capsys):
    content = "x,w,kind,note\n1,2,cat,\nNA,1,dog,\n,,,\n3,,dog,\n4,5, 007 ,\n6,7,,\n"
    data = source(content, ["x"], weights="w", label="kind", drop_missing=True)
    table = data.read()
    assert (table.rows.tolist(), table.points.tolist()) == ([0, 4], [[1], [4]])
    assert (table.weights.tolist(), table.labels.tolist()) == ([2, 5], ["cat", "007"])
    assert data.n_rows == 6
    assert "dropped 4 rows" in capsys.readouterr().err


def test_a_row_that_may_not_be_data_is_pointed_out(source, capsys):
    with pytest.warns(UserWarning, match="sum of the rest"):
        assert len(source(TEXT + "4.8,2.0000006\n").read().rows) == 4
    assert len(source("0,1\n" + BODY).read().rows) == 4
    assert "--header" in capsys.readouterr().err


def test_numeric_labels_follow_the_decimal_mark(source):
    table = source("x;y\n1;2,5\n3;a,b\n", label="y", decimal=",").read()
    assert table.labels.tolist() == ["2.5", "a,b"]


def test_a_late_surprise_is_neither_rounded_nor_missed(source):
    content = "x\n" + "1\n" * 50_000
    assert source(content + "0.5\n").read().points[-1] == 0.5
    with pytest.raises(ValueError, match=r"row 50000 .* has 'oops'"):
        source(content + "oops\n", chunk_rows=4096).read()


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".npy"])
def test_a_glob_is_read_in_chunks_and_more_than_once(tmp_path, suffix):
    points = np.random.default_rng(0).normal(size=(11_000, 2)) * [1e-300, 1e15]
    points[7000, 1] = np.nan
    for part, rows in enumerate(np.split(points, [5000])):
        write_table(tmp_path / f"part{part}{suffix}", {"x": rows[:, 0], "y": rows[:, 1]})
    data = Source(tmp_path / "part*", reading=Reading(drop_missing=True), chunk_rows=2048)
    kept = np.delete(np.arange(11_000), 7000)
    for _ in range(2):
        chunks = list(data)
        assert max(len(chunk.rows) for chunk in chunks) <= 2048
        assert np.array_equal(np.concatenate([chunk.rows for chunk in chunks]), kept)
        assert np.array_equal(np.concatenate([chunk.points for chunk in chunks]), points[kept])


def test_the_files_of_a_glob_are_matched_by_name(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1.5,2\n")
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(b"Y;X\n4;3\n"))
    assert Source(tmp_path / "*").read().points.tolist() == [[1.5, 2], [3, 4]]


def test_typed_files(tmp_path):
    records = np.array([(1, 0.5, "a"), (2, 0.25, "b")], [("n", "u1"), ("x", ">f4"), ("k", "U1")])
    np.save(tmp_path / "records.npy", records)
    frame = pd.DataFrame({"n": [1, 2], "x": [0.5, 0.25], "k": ["a", "b"]}, index=[7, 3])
    frame.to_parquet(tmp_path / "frame.parquet", index=True)
    for name in "records.npy", "frame.parquet":
        table = Source(tmp_path / name, label="k").read()
        assert (table.points.tolist(), table.labels.tolist()) == ([[1, 0.5], [2, 0.25]], ["a", "b"])
        with pytest.raises(ValueError, match="'k' has 'a', which is not a number"):
            Source(tmp_path / name).read()


def test_unreadable_files(tmp_path):
    np.save(tmp_path / "cube.npy", np.zeros((2, 2, 2)))
    np.save(tmp_path / "objects.npy", np.array([{}]), allow_pickle=True)
    for name in "cut.npy", "cut.parquet", "book.xlsx":
        (tmp_path / name).write_bytes(b"PK")
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=path.name):
            Source(path)
    with pytest.raises(OSError, match="no such file"):
        Source(tmp_path / "absent.csv")
    with pytest.raises(OSError, match="folder"):
        Source(tmp_path)


def test_written_text_is_not_a_formula_and_reads_back(tmp_path):
    path = tmp_path / "out.csv"
    write_table(path, {"=1+1": np.array([-1.0, 2]), "k": np.array(["@A1", "-1"], object)})
    assert path.read_text() == "'=1+1,k\n-1.0,'@A1\n2.0,-1\n"
    assert Source(path, columns=["=1+1"]).read().points.tolist() == [[-1], [2]]
