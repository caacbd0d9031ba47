import bz2
import gzip
import lzma
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from kdecore.cli.output import write_table
from kdecore.cli.tables import Reading
from kdecore.cli.tables.source import Source

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

COMPRESSORS = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}
NOT_NUMBERS = ["2020_01", "+-1", "0x10", "1d3", "١"]
CLEAN = [[1.5, -2.0], [3.25, 4.0], [0.05, 6e-7]]
BODY = "1.5,-2\n3.25,4\n0.05,6e-7\n"
TEXT = "x,y\n" + BODY
EUROPEAN = TEXT.replace(",", ";").replace(".", ",")
SPACED = TEXT.replace(",", " ")


def opened(path, columns=None, weights=None, label=None, **reading):
    return Source(path, Reading(**reading)).choose(columns, weights, label)


@pytest.fixture
def source(tmp_path):
    def make(content, *roles, suffix=".csv", **options):
        path = tmp_path / f"data[1]{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return opened(path, *roles, **options)

    return make


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (TEXT, {}),
        (TEXT.replace(",", ";"), {}),
        (TEXT.replace(",", "\t"), {}),
        (TEXT.replace(",", "\t"), {"delimiter": "\t"}),
        (TEXT.replace(",", " "), {"delimiter": " "}),
        (TEXT.replace(",", " , "), {"columns": ["X ", " y"]}),
        (TEXT.replace("\n", "\r\n"), {}),
        (TEXT.replace("\n", "\n\n"), {}),
        (TEXT.replace("\n", "\r\n", 2), {}),
        (TEXT.replace("\n", "\r"), {}),
        (TEXT.replace("\n", "\n  \n"), {}),
        ("\n \n" + BODY, {}),
        (TEXT.replace(",", "::"), {"delimiter": "::"}),
        ('"x" , "y" \n' + BODY, {"columns": ["x", "y"]}),
        ("x,y\n" + BODY.replace("\n", ",\n"), {}),
        (BODY.replace(",", "\t").replace("\n", "\t\n"), {}),
        (TEXT.replace("6e-7", "6.0D-07"), {}),
        (SPACED, {}),
        (SPACED.replace(".", ","), {"decimal": ","}),
        ("    x     y\n  1.5    -2\n 3.25     4 \n 0.05  6e-7\n", {}),
        ("7  1.5\t-2\t\n8  3.25\t4\t\n9  0.05\t6e-7\t\n", {"columns": ["1", "2"]}),
        ("Room 1\t1.5\t-2\nRoom 2\t3.25\t4\nRoom 3\t0.05\t6e-7\n", {"columns": ["1", "2"]}),
        ("t;u,x,y\na;b,1.5,-2\nc;d,3.25,4\ne;f,0.05,6e-7\n", {"columns": ["x", "y"]}),
        ("# a note\n#   " + SPACED, {"columns": ["x", "y"]}),
        ("# 2020,2021\n" + BODY, {"header": True}),
        ('# n = 3, "fast\nx,y\n# 1.0, 1.0\n#9\n' + BODY + "#\n# done\n", {}),
        ('"x" "y"\n"1" 1.5 -2\n"2" 3.25 4\n"7" 0.05 6e-7\n', {}),
        ('"x","y"\n"a b",1.5,-2\n"b",3.25,4\n"c",0.05,6e-7\n', {}),
        ("x\ty\n1\t1.5\t-2\n2\t3.25\t4\n3\t0.05\t6e-7\n", {}),
        ("Survey,\n,\n" + TEXT, {}),
        ("Survey,\n2020,2021\n" + BODY, {"header": True}),
        ("EU,NA\n" + BODY, {"columns": ["EU", "NA"]}),
        ("Survey,,\n" + pd.DataFrame(CLEAN, columns=["x", "y"]).to_csv(), {}),
        ("sep=,\n" + TEXT, {}),
        ("sep=;\n" + BODY.replace(",", ";"), {}),
        ("c,x,y\n#f00,1.5,-2\n# no row\n#0f0,3.25,4\n#00f,0.05,6e-7\n", {"columns": ["x", "y"]}),
        ("#f00 1.5 -2\n# not a row\nred 3.25 4\nblue 0.05 6e-7\n", {"columns": ["1", "2"]}),
        ("# c x y\n#f00 1.5 -2\nred 3.25 4\nblue 0.05 6e-7\n", {"columns": ["1", "2"]}),
        (
            "#c,2020,2021\na,1.5,-2\nb,3.25,4\nc,0.05,6e-7\n",
            {"header": True, "columns": ["1", "2"]},
        ),
        ("#f00,1.5,-2\n#0f0,3.25,4\n#00f,0.05,6e-7\n", {"columns": ["1", "2"]}),
        ('x,y,n\n1.5,-2,"a\n\n# b"\n3.25,4,5" pipe\n0.05,6e-7,\n', {"columns": ["x", "y"]}),
        ("1.5 12:30 -2\n3.25 13:00 4\n0.05 9:15 6e-7\n", {"columns": ["0", "2"]}),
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
        ("x,y\n1,NA\n", {"drop_missing": True}, "no complete rows"),
        (EUROPEAN, {}, "row 0 .* 'x' has '1,5'.*--decimal ,"),
        ("x;y\n1.234;2,5\n", {"decimal": ","}, r"'1\.234'.*thousands"),
        (TEXT + "7,abc\n", {"drop_missing": True}, "row 3 .* 'y' has 'abc'.*--columns"),
        (TEXT + "7,-inf\n", {}, "row 3 .*infinite"),
        (TEXT + "7,\n", {}, "row 3 .* 'y' has a missing value.*--drop-missing"),
        (TEXT + ",\n7,8\n", {}, "row 3 .*missing.*--drop-missing"),
        ("x\n1\n\n2\n", {}, "row 1 .*missing"),
        ("1,NA\n" + BODY, {}, "row 0 .*missing"),
        ("1,abc\n" + BODY, {}, "both numbers and the text 'abc'"),
        ("NA\n1\n2\n", {}, "row 0 .*missing"),
        ("a;1,5\nb;2,5\n", {"columns": ["1"]}, "--decimal ,"),
        ("7\n" + BODY, {}, "1 line of another width"),
        (TEXT + "7,8,9\n1,2\n", {}, "line 5 has more cells"),
        (TEXT + "Total\n", {}, "line 5 has fewer cells"),
        ("Survey,\n" + BODY, {}, "--skip"),
        ("x,y\nleft,right\n" + BODY, {}, "'left'.*--skip"),
        ("x,y\n1,2,5\n2,3,25\n", {}, "another width.*--decimal ,"),
        ("x y\n1.5 2 3\n2.5 3 4\n", {}, "another width"),
        ("x\n1 234\n5 678\n", {}, "another width"),
        ("1 234\n5 678\n", {}, "split within a number"),
        ("1 234.5\t2\n5 678.5\t3\n", {}, "split within a number"),
        ("1  2\t3\t4\n5  6\t\t8\n1  3\t4\t5\n2  3\t4\t5\n", {}, "line 2 has fewer cells"),
        (SPACED + "7\n", {}, "line 5 has fewer cells"),
        (TEXT + '7,"8\n9,10\n', {}, "line 5 has a stray quotation mark"),
        ('x,"y\n1,2\n3,"4"\n5,6\n7,8\n', {}, "line 1 has a stray quotation mark"),
        ("k,x\na,1\n# b,2\nc,3\n", {"columns": ["x"]}, "line 3 may be a comment or a row"),
        ("n,x\n1,1\n#2,2\n3,3\n", {"columns": ["x"]}, "line 3 may be a comment or a row"),
        (TEXT + "#N/A,1\n", {}, "row 3 .*missing"),
        (TEXT + "#DIV/0!,1\n", {}, "row 3 .* has '#DIV/0!'"),
        *[(f"{TEXT}7,{cell}\n", {}, "row 3 .*not a number") for cell in NOT_NUMBERS],
        ("1 1:2 2000000000:1\n", {}, "fewer features"),
        ("1 1:2\n-1 2:x\n", {}, "LIBSVM"),
        ("1 1:2\n-1 1:nan\n", {}, "row 1 .* 'feature1' has a missing value"),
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


@pytest.mark.parametrize("label", ["N/A", "?", "null", "None", "#N/A", "NaN"])
def test_a_missing_label_is_no_class(source, label):
    content = f"x,kind\n1,none\n2,{label}\n4,mild\n"
    assert source(content, label="kind", drop_missing=True).read().rows.tolist() == [0, 2]
    with pytest.raises(ValueError, match=r"row 1 .*missing.*--drop-missing"):
        source(content, label="kind").read()


def test_numeric_labels_follow_the_decimal_mark(source):
    table = source("x;y\n1;2,5\n3;a,b\n", label="y", decimal=",").read()
    assert table.labels.tolist() == ["2.5", "a,b"]


def test_a_late_surprise_is_neither_rounded_nor_missed(source, monkeypatch):
    monkeypatch.setattr("kdecore.cli.tables.selection.CELLS_PER_CHUNK", 4096)
    content = "x\n" + "1\n" * 50_000
    assert source(content + "0.5\n").read().points[-1] == 0.5
    with pytest.raises(ValueError, match=r"row 50000 .* has 'oops'"):
        source(content + "oops\n").read()


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".npy"])
def test_a_glob_is_read_in_chunks_and_more_than_once(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("kdecore.cli.tables.selection.CELLS_PER_CHUNK", 4096)
    points = np.random.default_rng(0).normal(size=(11_000, 2)) * [1e-300, 1e15]
    points[7000, 1] = np.nan
    for part, rows in enumerate(np.split(points, [5000])):
        write_table(tmp_path / f"part{part}{suffix}", {"x": rows[:, 0], "y": rows[:, 1]})
    data = opened(tmp_path / "part*", drop_missing=True)
    kept = np.delete(np.arange(11_000), 7000)
    for _ in range(2):
        chunks = list(data)
        assert max(len(chunk.rows) for chunk in chunks) <= 2048
        assert np.array_equal(np.concatenate([chunk.rows for chunk in chunks]), kept)
        assert np.array_equal(np.concatenate([chunk.points for chunk in chunks]), points[kept])


def test_the_files_of_a_glob_are_matched_by_name(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1.5,2\n")
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(b"Y;X\n4;3\n"))
    assert opened(tmp_path / "*").read().points.tolist() == [[1.5, 2], [3, 4]]


def test_typed_files(tmp_path):
    records = np.array([(1, 0.5, "a"), (2, 0.25, "b")], [("n", "u1"), ("x", ">f4"), ("k", "U1")])
    np.save(tmp_path / "records.npy", records)
    frame = pd.DataFrame({"n": [1, 2], "x": [0.5, 0.25], "k": ["a", "b"]}, index=[7, 3])
    frame.to_parquet(tmp_path / "frame.parquet", index=True)
    for name in "records.npy", "frame.parquet":
        table = opened(tmp_path / name, label="k").read()
        assert (table.points.tolist(), table.labels.tolist()) == ([[1, 0.5], [2, 0.25]], ["a", "b"])
        with pytest.raises(ValueError, match="'k' has 'a', which is not a number"):
            opened(tmp_path / name).read()


def test_unreadable_files(tmp_path):
    np.save(tmp_path / "cube.npy", np.zeros((2, 2, 2)))
    np.save(tmp_path / "objects.npy", np.array([{}]), allow_pickle=True)
    for name in "cut.npy", "cut.parquet", "book.xlsx":
        (tmp_path / name).write_bytes(b"PK")
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=path.name):
            opened(path)
    with pytest.raises(OSError, match="no such file"):
        opened(tmp_path / "absent.csv")
    with pytest.raises(OSError, match="folder"):
        opened(tmp_path)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.nc", "is a NetCDF file"),
        ("a.HDF5", "is an HDF file"),
        ("a.fits.gz", "is a FITS file"),
        ("a.parquet.gz", "decompress it"),
    ],
)
def test_other_formats_are_refused_by_name(tmp_path, name, message):
    (tmp_path / name).write_bytes(b"\x89\xff\x00")
    with pytest.raises(ValueError, match=message):
        opened(tmp_path / name)


def test_written_text_is_not_a_formula_and_reads_back(tmp_path):
    path = tmp_path / "out.csv"
    write_table(path, {"=1+1": np.array([-1.0, 2]), "k": np.array(["@A1", "-1"], object)})
    assert path.read_text() == "'=1+1,k\n-1.0,'@A1\n2.0,-1\n"
    assert opened(path, columns=["=1+1"]).read().points.tolist() == [[-1], [2]]


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_compressed_file_is_read_only_if_it_is_whole(source, suffix):
    text = "é,y\n" + "".join(f"{row},0.5\n" for row in range(40_000))
    options = {"options": {zstd.CompressionParameter.checksum_flag: 1}} if suffix == ".zst" else {}
    whole = COMPRESSORS[suffix].compress(text.encode("cp1252"), **options)
    reading = {"suffix": f".csv{suffix}", "encoding": "cp1252"}
    assert source(whole, ["é"], **reading).read().points.ravel().tolist() == list(range(40_000))
    checksum = len(whole) - (8 if suffix == ".gz" else 3)
    flipped = whole[:checksum] + bytes([whole[checksum] ^ 1]) + whole[checksum + 1 :]
    for damaged in whole[: len(whole) // 2], whole[:-1], flipped:
        with pytest.raises(OSError, match="cut short, damaged"):
            source(damaged, **reading).read()


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize(("name", "other"), [("a\\b[1]", "a/b[1]"), ("a[1]", "a1"), ("a*", "ab")])
def test_a_name_is_no_pattern_if_the_file_exists(tmp_path, name, other, suffix):
    (tmp_path / "a").mkdir()
    for value, stem in enumerate([name, other]):
        write_table(tmp_path / f"{stem}{suffix}", {"x": np.array([value])})
    assert opened(tmp_path / f"{name}{suffix}").read().points.tolist() == [[0]]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_names_that_differ_by_case(tmp_path, suffix):
    path = tmp_path / f"table{suffix}"
    write_table(path, {"t": np.array([1.0]), "T": np.array([2.0]), "T_1": np.array([3.0])})
    assert opened(path).names == ("t", "T", "T_1")
    assert opened(path, ["T", "T_1", "t"]).read().points.tolist() == [[2, 3, 1]]


def test_parquet_with_nested_columns_and_text(tmp_path):
    columns = {"s": {"T": [9]}, "t": " 1.5", "list": [1], "T": 2, "flag": True, "code": "2020_01"}
    pd.DataFrame([columns]).to_parquet(tmp_path / "a.parquet")
    table = opened(tmp_path / "a.parquet", ["t", "T"], label="flag").read()
    assert (table.points.tolist(), table.labels.tolist()) == ([[1.5, 2]], ["true"])
    with pytest.raises(ValueError, match="'2020_01', which is not a number"):
        opened(tmp_path / "a.parquet", ["code"]).read()


@pytest.mark.parametrize(
    "kind", [pa.bool_(), pa.uint8(), pa.int64(), pa.float32(), pa.decimal128(22, 2), pa.string()]
)
def test_a_null_in_parquet_is_a_missing_value(tmp_path, kind):
    path = tmp_path / "a.parquet"
    columns = {"x": pa.array([1, None, 0]).cast(kind), "k": pa.nulls(3, pa.string())}
    parquet.write_table(pa.table(columns), path)
    table = opened(path, ["x"], drop_missing=True).read()
    assert (table.rows.tolist(), table.points.tolist()) == ([0, 2], [[1], [0]])
    with pytest.raises(ValueError, match=r"row 0 .* 'k' has a missing value"):
        opened(path, label="k").read()


def test_parquet_dates_are_no_numbers(tmp_path):
    pd.DataFrame({"day": pd.to_datetime(["2020-01-02"])}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(ValueError, match=r"'2020-01-02.*not a number"):
        opened(tmp_path / "a.parquet").read()


def test_parquet_columns_of_one_name_are_chosen_by_number(tmp_path):
    parquet.write_table(pa.table([[1], [2], [3], [4]], ["x", "a.b", "x", "a"]), tmp_path / "a.pq")
    assert opened(tmp_path / "a.pq", ["2", "a", "a.b"]).read().points.tolist() == [[3, 4, 2]]


def test_every_digit_of_a_number_counts(source):
    rng = np.random.default_rng(0)
    values = rng.normal(size=2000) * 10.0 ** rng.integers(-320, 300, 2000)
    cells = [*map(repr, values.tolist()), *map("{:.25e}".format, values), "9007199254740993"]
    expected = [float(cell) for cell in cells]
    content = "x\n" + "\n".join(cells)
    assert source(content).read().points.ravel().tolist() == expected
    assert source(content.replace(".", ","), decimal=",").read().points.ravel().tolist() == expected


@pytest.mark.parametrize("cells_per_chunk", [3, 10, 25, 2**21])
@pytest.mark.parametrize(
    ("last", "message"),
    [("3,c\n", "fewer cells"), ("3,c,4,5\n", "more cells"), ('3,"c,4\n5,d,6\n', "a stray quot")],
)
def test_where_blocks_end_changes_no_row_or_line(
    source, monkeypatch, cells_per_chunk, last, message
):
    monkeypatch.setattr("kdecore.cli.tables.selection.CELLS_PER_CHUNK", cells_per_chunk)
    content = "x,kind,y\n" + '1, "a,\n\n# b" ,2,,\n# a "note\n\n,\n1,"",2\n' * 5
    table = source(content + ",,\n# end\n", label="kind", drop_missing=True).read()
    assert table.rows.tolist() == [0, 3, 6, 9, 12]
    assert set(table.labels) == {"a,\n\n# b"}
    with pytest.raises(ValueError, match=f"line 37 has {message}"):
        source(content + last, label="kind", drop_missing=True).read()


def test_a_row_of_weight_zero_may_have_missing_values(source, capsys):
    content = "x,w,kind\n1,2,a\nNaN,0,a\n3,0,b\n4,0,\n5,1,b\n"
    assert source(content, weights="w", label="kind").read().rows.tolist() == [0, 2, 4]
    assert "dropped 2 rows" in capsys.readouterr().err
    with pytest.raises(ValueError, match=r"row 5 .*missing"):
        source(content + "NaN,1,a\n", weights="w", label="kind").read()


@pytest.mark.parametrize("first", [0, 1])
def test_libsvm(source, first):
    content = f"# made up\n-1 \n+1 {first}:1.5 {first + 2}:-2 # a note\n0.5 qid:3 {first + 1}:4\n"
    points = [[0, 0, 0], [1.5, 0, -2], [0, 4, 0]]
    assert source(content).read().points.tolist() == points
    data = source(bz2.compress(content.encode()), label="0", suffix=".bz2")
    assert data.names == tuple(f"feature{first + at}" for at in range(3))
    assert (data.read().points.tolist(), data.read().labels.tolist()) == (
        points,
        ["-1", "1", "0.5"],
    )


def test_libsvm_without_scikit_learn(source, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.datasets", None)
    with pytest.raises(ValueError, match=r"pip install 'kdecore\[sklearn\]'"):
        source("1 1:2\n")


def test_written_numbers_read_back_with_their_values_and_types(tmp_path, monkeypatch):
    monkeypatch.setattr("kdecore.cli.output._ROWS_AT_ONCE", 4)
    floats = np.array([0.1, -0.0, 1e22, 5e-324, 1e-7, 2.0**53, -np.inf, 1 / 3, 7])
    columns = {"=n": np.arange(9) - 2**62, "whole, too": np.arange(9.0), "x": floats[::-1]}
    write_table(tmp_path / "out.csv", columns)
    header, *rows = (tmp_path / "out.csv").read_text().splitlines()
    assert header == '\'=n,"whole, too",x'
    assert rows[0] == f"{-(2**62)},0.0,7.0"
    assert [float(row.split(",")[2]) for row in rows] == columns["x"].tolist()


@pytest.mark.parametrize("cells_per_chunk", [3, 2**21])
@pytest.mark.parametrize("cell", ["a\x1fb", '"a\x1fb"', "a\uffff1\x1f0", '"a,\n\x1fb"'])
def test_a_unit_separator_within_a_cell_is_text(source, monkeypatch, cells_per_chunk, cell):
    monkeypatch.setattr("kdecore.cli.tables.selection.CELLS_PER_CHUNK", cells_per_chunk)
    content = f"x,y,name\n1.5,-2,p\n3.25,4,{cell}\n0.05,6e-7,q"
    table = source(content, ["x", "y"], None, "name").read()
    assert table.points.tolist() == CLEAN
    assert table.labels.tolist() == ["p", cell.strip('"'), "q"]


def test_a_unit_separator_delimits_only_if_it_is_the_delimiter(source):
    assert source(TEXT.replace(",", "\x1f")).read().points.tolist() == CLEAN
    with pytest.raises(ValueError, match="line 5 has fewer cells"):
        source(TEXT + "7\x1f8\n").read()
