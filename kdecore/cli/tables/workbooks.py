"""A workbook's sheet as lines of text, so that it is laid out by the rules of a text table."""

import csv
import io
from pathlib import Path
from typing import Any

from kdecore._utils.frames import positions_of
from kdecore.cli.output import note
from kdecore.cli.tables import Reading
from kdecore.cli.tables.cells import is_number
from kdecore.cli.tables.formats import listed

SUFFIXES = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"


def sheet_text(path: Path, reading: Reading) -> str:
    """One line for each row of the sheet, with tabs between the cells."""
    import pandas as pd

    try:
        sheets = pd.read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except Exception as error:  # each format has errors of its own
        raise ValueError(
            f"{path} cannot be read as a workbook ({error}); save it again without a password, or "
            "if it is text, name it *.csv"
        ) from None
    cells = sheets[_chosen(path, sheets, reading.sheet)].to_numpy()
    rows = [_as_texts(row, reading.decimal) for row in cells]
    filled_columns = (at for at, column in enumerate(zip(*rows, strict=True)) if any(column))
    margin = next(filled_columns, 0)  # The number of empty columns on the left.
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows(row[margin:] if any(row) else [] for row in rows)
    return text.getvalue()


def _chosen(path: Path, sheets: dict[str, Any], wanted: str | None) -> str:
    """The sheet that was asked for, or else the only one with numbers."""
    names = list(sheets)
    if wanted is not None:
        if found := positions_of([wanted], names):
            return names[found[0]]
        raise ValueError(f"{path} has no sheet {wanted!r}; it has {listed([*map(repr, names)])}")
    tables = [name for name in names if _holds_numbers(sheets[name])]
    if not tables:
        raise ValueError(f"{path} has no rows of numbers")
    if len(tables) > 1:
        raise ValueError(
            f"{path} has numbers in the sheets {listed([*map(repr, tables)])}; give one as --sheet"
        )
    if len(names) > 1:
        note(f"{path}: only the sheet {tables[0]!r} holds numbers.")
    return tables[0]


def _holds_numbers(sheet: Any) -> bool:
    return any(is_number(str(cell)) for cell in sheet.to_numpy().flat)


def _as_texts(row: Any, decimal: str) -> list[str]:
    return [
        repr(cell).replace(".", decimal) if isinstance(cell, float) else " ".join(str(cell).split())
        for cell in row
    ]
