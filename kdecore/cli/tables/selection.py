"""The chosen columns of one file, as checked numbers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from kdecore._utils.validation import Array, Indices, Mask
from kdecore.cli.tables import Reading
from kdecore.cli.tables.cells import as_labels, as_numbers, is_number
from kdecore.cli.tables.formats import TableFile
from kdecore.cli.tables.totals import Totals

CELLS_PER_CHUNK = 2**21
_TOP_ROWS = 10
"""A bad cell in so early a row may belong to a title."""


class Table(NamedTuple):
    """Finite numbers from some rows of a `Source`."""

    points: Array
    rows: Indices
    """Each row's number in the source. Dropped rows leave gaps."""
    weights: Array | None
    labels: Any


@dataclass(frozen=True)
class Selection:
    """The chosen columns of one file: the points, then any weights, then any label."""

    file: TableFile
    positions: Sequence[int]
    reading: Reading
    dim: int
    weighted: bool
    label_type: type | None
    """str for classes, float for values to predict, or None."""
    periods: Array | None = None
    """Each coordinate's low and high end, in two rows. They are infinite if it has no period."""
    dropped: Counter[str] = field(default_factory=Counter)
    """The rows that the last pass left out, by their kind."""

    def tables(self) -> Iterator[tuple[Table, int]]:
        """Each block of the file, and the number of rows so far."""
        totals = Totals(self.file.path, self.reading.totals, self.dim)
        self.dropped.clear()
        end = 0
        for cells, is_last in self._blocks():
            captions = cells.pop() if self.file.may_have_captions else None
            numbers, labels = self._numbers(cells)
            if self.positions[0] == 0 and np.isfinite(numbers[0]).all():
                captions = None  # The first cells are numbers, so there is no need to search them.
            warm_up = np.arange(end, end + len(cells[0])) < self.file.warm_up
            is_total = totals.among(numbers[: self.dim], captions, is_last)
            used = ~(warm_up | is_total)
            self._check(cells, numbers, used, end)
            keep = used & ~np.isnan(numbers).any(axis=0)
            self.dropped["of warm-up"] += int(warm_up.sum())
            self.dropped["of totals"] += int(is_total.sum())
            self.dropped["with missing values"] += int(used.sum() - keep.sum())
            table = Table(
                points=numbers[: self.dim].T.compress(keep, axis=0),
                rows=end + np.flatnonzero(keep),
                weights=numbers[self.dim][keep] if self.weighted else None,
                labels=None if labels is None else labels[keep],
            )
            end += len(keep)
            yield table, end

    def _blocks(self) -> Iterator[tuple[Any, bool]]:
        """Each block's chosen columns, then any column of captions, and whether it is the last."""
        label = self.positions[-1] if self.label_type is str else None
        columns = [*self.positions, 0] if self.file.may_have_captions else self.positions
        rows_per_block = max(1, CELLS_PER_CHUNK // len(self.positions))
        blocks = self.file.blocks(columns, label, rows_per_block)
        with_rows = (block for block in blocks if len(block[0]))
        for block, following in pairwise(chain(with_rows, [None])):
            yield block, following is None

    def _numbers(self, cells: list[Any]) -> tuple[Array, Any]:
        """The columns as the rows of a matrix, with NaN for what is missing; and the labels."""
        decimal = self.reading.decimal
        if self.label_type is str:
            labels = as_labels(cells[-1], decimal)
            columns = [as_numbers(column, decimal) for column in cells[:-1]]
            nan_if_unlabelled = np.where(labels == "", np.nan, 0)
            return np.stack([*columns, nan_if_unlabelled]), labels
        columns = [as_numbers(column, decimal) for column in cells]
        responses = columns[-1] if self.label_type is float else None
        return np.stack(columns), responses

    def _check(self, cells: list[Any], numbers: Array, used: Mask, start: int) -> None:
        """Refuse the first cell that cannot be used."""
        missing = np.isnan(numbers)
        faults = np.isinf(numbers)  # `as_numbers` makes any other text infinite too.
        has_weight = numbers[self.dim] != 0 if self.weighted else True
        if not self.reading.drop_missing:
            faults |= missing & has_weight
        if self.weighted:
            faults[self.dim] |= numbers[self.dim] < 0
        if self.periods is not None:
            low, high = self.periods[:, :, None]
            period = high - low
            points = numbers[: self.dim]
            beyond = (points < low - period) | (points > high + period)
            faults[: self.dim] |= beyond & has_weight & ~missing.any(axis=0)
        faults &= used
        if faults.any():
            row, at = np.argwhere(faults.T)[0]
            name = self.file.names()[self.positions[at]]
            cell = str(cells[at][row]).lstrip(" ")
            raise ValueError(
                f"{self.file.path}: row {start + row} (counting data rows from 0) of column "
                f"{name!r} has {self._fault(cell, numbers[at, row], at, start + row)}"
            )

    def _fault(self, cell: str, number: float, at: int, row: int) -> str:
        """What is wrong with a cell, and the option most likely to help."""
        skip = ", or --skip if the table starts further down" if row < _TOP_ROWS else ""
        quoted = repr(cell[:60])
        other_mark = "," if self.reading.decimal == "." else "."
        label_position = self.dim + 1 if self.weighted else self.dim
        is_label = at == label_position
        if np.isnan(number) and is_label and self.label_type is str and cell.strip():
            return (
                f"a missing value ({quoted}); give --drop-missing to leave such rows out, or "
                "rename it if it is a class"
            )
        if np.isnan(number):
            return f"a missing value (NaN); give --drop-missing to leave such rows out{skip}"
        if np.isfinite(number) and self.periods is not None and at < self.dim:
            low, high = self.periods[:, at]
            return (
                f"{quoted}, over a period outside {low:g}:{high:g}; if it marks a missing value, "
                "write NA and give --drop-missing, and if not, check the units or wrap the column"
            )
        if np.isfinite(number):
            return f"{quoted}, but a weight must not be negative; mend or remove that row"
        if is_number(cell.strip()) and other_mark in cell:
            return f"{quoted}; give --decimal {other_mark} or remove thousands separators"
        if is_number(cell.strip()):
            return f"{quoted}, which is infinite; mend or remove that row"
        if is_label:
            return f"{quoted}, but this loss needs a finite number; classes need --loss logistic"
        return f"{quoted}, which is not a number; mend it, or give the numeric --columns{skip}"
