"""Columns of cells as numbers and as labels. A column is a NumPy array or an Arrow array of text.

Arrow is given no Python values, and returns arrays through DLPack. Its other conversions would
import pandas, which takes longer than reading most tables.
"""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kdecore._utils.validation import Array, Mask

MISSING = ("", "na", "n/a", "#n/a", "nan", "-nan", "-nan(ind)", "null", "none", "?")
# Fortran writes 1.5D+03, but 1d3 is more likely a code.
NUMBER = r"(?i:[-+−]?(([0-9]+[.,]?[0-9]*|[.,][0-9]+)((e[-+]?|d[-+])[0-9]+)?|inf(inity)?))"
is_number = re.compile(NUMBER).fullmatch
"""Whether a cell looks like a number, with either decimal mark."""
USUAL_SPELLING = {"−": "-", "d": "e", "D": "e", ",": "."}
"""What Python and Arrow need in place of each unusual character of a number."""
_MISSING_PATTERN = "(?i:" + "|".join(map(re.escape, MISSING)) + ")"


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number nor a missing value."""
    return not is_number(cell) and cell.lower() not in MISSING


def _as_array(column: Any, kind: Any) -> Any:
    """An Arrow array without nulls, as a NumPy array of this Arrow type."""
    return np.from_dlpack(column.cast(kind))


def matches(cells: Any, pattern: str) -> Mask:
    """Which cells of text match a regular expression from end to end."""
    found = pc.match_substring_regex(cells, f"^(?:{pattern})$")
    return _as_array(found, pa.uint8()).astype(bool)


def as_numbers(cells: Any, decimal: str) -> Array:
    """A column as floats. A missing value is NaN, and any other text is infinite."""
    if isinstance(cells, np.ndarray):
        is_numeric = cells.dtype.kind in "biuf"
        return np.asarray(cells, float) if is_numeric else np.full(len(cells), np.inf)
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return _as_array(cells, pa.float64())
    cells = pc.utf8_trim_whitespace(cells)
    numbers = np.where(matches(cells, _MISSING_PATTERN), np.nan, np.inf)
    # A number has only the chosen decimal mark, since the other may separate thousands.
    pattern = NUMBER.replace("[.,]", f"[{decimal}]")
    numeric = pc.match_substring_regex(cells, f"^{pattern}$")
    digits = cells.filter(numeric)
    for unusual, usual in USUAL_SPELLING.items():
        digits = pc.replace_substring(digits, unusual, usual)
    rows = _as_array(pc.indices_nonzero(numeric), pa.int64())
    numbers[rows] = _as_array(digits, pa.float64())
    return numbers


def as_labels(cells: Any, decimal: str) -> Any:
    """A column as text without its padding, which is empty where the label is missing."""
    texts = cells.astype(str).tolist() if isinstance(cells, np.ndarray) else cells.tolist()
    labels = {text: _label(text.strip(), decimal) for text in set(texts)}
    return np.array([labels[text] for text in texts], object)


def _label(text: str, decimal: str) -> str:
    if is_number(text):
        return text.replace(decimal, ".")
    # Python writes None for a missing value, but "none" is a usual class.
    is_missing = text.lower() in MISSING and text not in ("none", "NONE")
    return "" if is_missing else text
