"""Rows of totals, which are known by their name or by their sums."""

from pathlib import Path
from typing import Any

import numpy as np

from kdecore._utils.validation import Array, Mask
from kdecore.cli.tables.cells import matches

_WORDS = "total", "totals", "grand total", "subtotal", "sum"
_CASES = str.lower, str.upper, str.title, str.capitalize
_CAPTION = " *(" + "|".join(case(word) for word in _WORDS for case in _CASES) + ")[ :]?"
_LEAST_ROWS = 10
"""Among fewer rows, a sum may be chance."""


class Totals:
    """Finds the totals of one file, block by block. `present` is what the user says of them."""

    def __init__(self, path: Path, present: bool | None, width: int) -> None:
        self._path, self._present = path, present
        self._sums, self._largest = np.zeros(width), np.zeros(width)
        self._rows, self._any_named = 0, False

    def among(self, numbers: Array, captions: Any, is_last: bool) -> Mask:
        """Which rows are totals, given a block's columns and first cells. Doubt is an error."""
        found = np.zeros(numbers.shape[1], bool)
        if self._present is False or not len(found):
            return found
        if captions is not None:
            found = matches(captions, _CAPTION)
        if self._present:
            self._any_named |= bool(found.any())
            found[-1] |= is_last and not self._any_named
            return found
        body = numbers[:, :-1] if is_last else numbers
        if (named := np.flatnonzero(found[: body.shape[1]])).size:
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
        given = np.isfinite(last)
        last, sums, largest = last[given], self._sums[given], self._largest[given]
        exact = np.isclose(last, sums, rtol=1e-6, atol=0).all()
        # The rows may have been rounded, and another column may hold a mean.
        near = np.isclose(last, sums, rtol=0.01, atol=0)
        towers = (near & (np.abs(last) / 2 > largest)).any()
        # A column of mostly zeros can end in its own sum by chance.
        beyond_chance = exact and self._rows >= _LEAST_ROWS and (np.abs(last) > 5 * largest).any()
        if towers and (named or beyond_chance):
            return True
        if named or towers or (exact and self._rows > 2 and np.count_nonzero(last % 1) > 1):
            raise self._doubt(self._rows)
        return False

    def _doubt(self, row: int) -> ValueError:
        return ValueError(
            f"{self._path}: row {row} (counting data rows from 0) may hold totals; give --totals "
            "to leave it out, or --no-totals if it is data"
        )
