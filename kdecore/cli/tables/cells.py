"""Cells as numbers and as labels."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

MISSING = ("", "na", "n/a", "#n/a", "nan", "-nan", "-nan(ind)", "null", "none", "?")
# Fortran writes 1.5D+03, but 1d3 is more likely a code.
NUMBER = r"(?ai:[-+−]?((\d+[.,]?\d*|[.,]\d+)((e[-+]?|d[-+])\d+)?|inf(inity)?))"
is_number = re.compile(NUMBER).fullmatch
"""Whether a cell looks like a number, with either decimal mark."""
_PYTHON_SPELLING = str.maketrans("−dD,", "-ee.")


def as_numbers(cells: Any, decimal: str) -> Any:
    """A column as floats. A missing value is NaN, and any other text is infinite."""
    if not isinstance(cells, list):
        return np.asarray(cells if cells.dtype.kind in "biuf" else [np.inf] * len(cells), float)
    # NumPy is quicker, but would take 2020_01, or digits of any script, for a number.
    if decimal == "." and (text := "".join(cells)).isascii() and "_" not in text:
        with suppress(ValueError):
            return np.array(cells, float)
    return np.array([_number(cell.strip(), decimal) for cell in cells])


def _number(text: str, decimal: str) -> float:
    # The other mark may separate thousands.
    if is_number(text) and ("," if decimal == "." else ".") not in text:
        return float(text.translate(_PYTHON_SPELLING))
    return np.nan if text.lower() in MISSING else np.inf


def as_labels(cells: Any, decimal: str) -> Any:
    """A column as text without its padding, which is empty where the label is missing."""
    cells = cells if isinstance(cells, list) else cells.astype(str).tolist()
    labels = {cell: _label(cell.strip(), decimal) for cell in set(cells)}
    return np.array([labels[cell] for cell in cells], object)


def _label(text: str, decimal: str) -> str:
    if is_number(text):
        return text.replace(decimal, ".")
    # Python writes None for a missing value, but "none" is a usual class.
    return "" if text.lower() in MISSING and text not in ("none", "NONE") else text
