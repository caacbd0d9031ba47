"""Rows of totals, which are recognised by their caption or by their sums.

A row's caption is its first cell. A row is called named if its caption is a word such as "Total".
"""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from kdecore._utils.validation import Array, Mask
from kdecore.cli.tables.cells import matches

_WORDS = "total", "totals", "grand total", "subtotal", "sum"
_CASES = str.lower, str.upper, str.title, str.capitalize
_SPELLINGS = [case(word) for word, case in product(_WORDS, _CASES)]
_CAPTION = f" *({'|'.join(_SPELLINGS)})[ :]?"
_LEAST_ROWS = 10
"""Among fewer rows, a sum may be chance."""


class Totals:
    """Finds the totals of one file, block by block. `present` is what the user says of them."""

    def __init__(self, path: Path, present: bool | None, width: int) -> None:
        self._path = path
        self._present = present
        self._sums = np.zeros(width)
        self._largest = np.zeros(width)
        self._rows = 0
        self._any_named = False

    def among(self, numbers: Array, captions: Any, is_last: bool) -> Mask:
        """Which rows are totals, given a block's columns and first cells. Doubt is an error."""
        found = np.zeros(numbers.shape[1], bool)
        if self._present is False or not len(found):
            return found
        if captions is not None:
            found = matches(captions, _CAPTION)
        if self._present:
            self._any_named |= bool(found.any())
            if is_last and not self._any_named:
                found[-1] = True
            return found
        body = numbers[:, :-1] if is_last else numbers
        named = np.flatnonzero(found[: body.shape[1]])
        if named.size:
            raise self._doubt(self._rows + named[0])
        self._add(body)
        if is_last:
            found[-1] = self._is_total(numbers[:, -1], named=found[-1])
        return found

    def _add(self, numbers: Array) -> None:
        finite = np.isfinite(numbers)
        values = numbers if finite.all() else np.where(finite, numbers, 0)
        with np.errstate(over="ignore", invalid="ignore"):
            self._sums += values.sum(axis=1)
        self._largest = np.maximum(self._largest, np.abs(values).max(axis=1, initial=0))
        self._rows += values.shape[1]

    def _is_total(self, last: Array, named: bool) -> bool:
        """Whether the file's last row holds the sums of the rows above. Doubt is an error."""
        given = np.isfinite(last)
        last = last[given]
        sums = self._sums[given]
        largest = self._largest[given]
        all_add_up = np.isclose(last, sums, rtol=1e-6, atol=0).all()
        # The rows may have been rounded, and another column may hold a mean.
        nearly_adds_up = np.isclose(last, sums, rtol=0.01, atol=0)
        is_over_twice_any_row = np.abs(last) / 2 > largest
        has_large_sum = (nearly_adds_up & is_over_twice_any_row).any()
        # A column of mostly zeros can end in its own sum by chance.
        has_many_terms = self._rows >= _LEAST_ROWS and (np.abs(last) > 5 * largest).any()
        if has_large_sum and (named or (all_add_up and has_many_terms)):
            return True
        has_several_fractions = np.count_nonzero(last % 1) > 1
        fractions_add_up = all_add_up and self._rows > 2 and has_several_fractions
        if named or has_large_sum or fractions_add_up:
            raise self._doubt(self._rows)
        return False

    def _doubt(self, row: int) -> ValueError:
        return ValueError(
            f"{self._path}: row {row} (counting data rows from 0) may hold totals; give --totals "
            "to leave it out, or --no-totals if it is data"
        )
