"""A sheet is read as the text table with the same cells would be."""

import datetime

import openpyxl
import pytest

from kdecore.cli.tables import Reading
from kdecore.cli.tables.source import Source

ROWS = [[1 / 8, -2], [3.25, 4], [1e-30, 6e7]]
TABLE = [["x", "y"], *ROWS]


@pytest.fixture
def book(tmp_path):
    def make(sheets, columns=None, label=None, **reading):
        workbook = openpyxl.Workbook(write_only=True)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "book.XLSX")
        return Source(tmp_path / "book.XLSX", Reading(**reading)).choose(columns, None, label)

    return make


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (TABLE, {}),
        (ROWS, {}),
        (TABLE, {"decimal": ","}),
        ([["Survey"], [], *TABLE], {}),
        ([[], [None, "Survey"], *([None, *row] for row in TABLE)], {}),
        ([["Survey", 7], *TABLE], {"skip": 1}),
        ([*TABLE[:2], [], *TABLE[2:], []], {}),
        ([["x", "y"], ["m", "kg"], *ROWS], {}),
        ([["x", "y"], *([str(cell) for cell in row] for row in ROWS)], {}),
        ([['wind\n"speed"', "a\tb"], *ROWS], {"columns": ['wind "speed"', "a b"]}),
        ([[2011, 2012], *ROWS], {"header": True, "columns": ["2011", "2012"]}),
        ([*TABLE, [9, 9]], {"totals": True}),
    ],
)
def test_sheets_as_people_lay_them_out(book, rows, options):
    table = book({"Sheet1": rows}, **options).read()
    assert table.points.tolist() == ROWS
    assert table.rows.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (None, "a missing value"),
        ("#DIV/0!", "a missing value"),
        ("=A2", "a missing value"),
        (datetime.date(2020, 1, 2), "not a number"),
    ],
)
def test_a_cell_without_a_number_is_named(book, cell, message):
    with pytest.raises(ValueError, match=f"row 3 .* 'y' has .*{message}"):
        book({"Sheet1": [*TABLE, [1, cell]]}).read()


def test_labels_are_as_typed(book):
    rows = [["x", "kind"], [1.5, 1], [2, "007"], [4, 0]]
    assert book({"Sheet1": rows}, label="kind").read().labels.tolist() == ["1", "007", "0"]


def test_the_sheet_is_the_only_one_with_numbers_or_is_named(book):
    sheets = {"Notes": [["Ask Ann"]], "Data": TABLE, "Sheet3": []}
    assert book(sheets).read().points.tolist() == ROWS
    sheets["Old"] = [["x"], [7]]
    with pytest.raises(ValueError, match="'Data', 'Old'; give one as --sheet"):
        book(sheets)
    assert book(sheets, sheet="old").read().points.tolist() == [[7]]
    with pytest.raises(ValueError, match="no sheet 'New'; it has 'Notes'"):
        book(sheets, sheet="New")
    with pytest.raises(ValueError, match="no rows"):
        book(sheets, sheet="Sheet3")
