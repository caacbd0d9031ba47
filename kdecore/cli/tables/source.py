"""Chosen columns of one or more files, whole or in blocks.

Rows and columns are numbered from 0, like the library's indices. Row 0 is the first below the
header, and the numbers run on from one file to the next.
"""

import glob
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from kdecore._utils.progress import progress_bar
from kdecore._utils.validation import Array, Indices, check_memory
from kdecore.cli.output import note, plural
from kdecore.cli.tables import Reading
from kdecore.cli.tables.cells import as_labels, as_numbers, is_number
from kdecore.cli.tables.formats import ArrayFile, LibsvmFile, ParquetFile, TableFile, listed
from kdecore.cli.tables.layout import open_text

CELLS_PER_CHUNK = 2**21
_TYPED: dict[str, Any] = {".npy": ArrayFile, ".parquet": ParquetFile, ".pq": ParquetFile}
_NOT_TABLES = (".xlsx", ".xls", ".ods", ".npz", ".zip", ".json", ".feather", ".h5", ".pkl")
_SHRINK = "use fewer rows or columns, or compress or subsample it with --stream"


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

    def tables(self, warn: Callable[[str], Any] = warnings.warn) -> Iterator[tuple[Table, int]]:
        """Each block of the file, and the number of rows so far."""
        label = self.positions[-1] if self.label_type is str else None
        size = max(1, CELLS_PER_CHUNK // len(self.positions))
        end, sums, last = 0, 0, np.zeros(self.dim)
        for cells in self.file.blocks(self.positions, label, size):
            table = self._table(cells, end)
            end += len(cells[0])
            if len(table.rows):
                sums, last = sums + np.einsum("ij->j", table.points), table.points[-1].copy()
            yield table, end
        if end > 3 and last.any() and np.allclose(last, sums - last, 1e-6, 0):
            warn(f"the last row of {self.file.path} is the sum of the rest; is it data?")

    def _table(self, cells: list[Any], start: int) -> Table:
        """The rows that have no missing value. Refuses the first cell that cannot be used."""
        decimal = self.reading.decimal
        labels = as_labels(cells[-1], decimal) if self.label_type is str else None
        columns = [as_numbers(part, decimal) for part in (cells if labels is None else cells[:-1])]
        if labels is not None:
            columns.append(np.where(labels == "", np.nan, 0))
        elif self.label_type is float:
            labels = columns[-1]
        numbers, weights = np.stack(columns), columns[self.dim] if self.weighted else None
        missing, faults = np.isnan(numbers), np.isinf(numbers)
        if not self.reading.drop_missing:
            faults |= missing if weights is None else missing & (weights != 0)
        if weights is not None:
            faults[self.dim] |= weights < 0
        if faults.any():
            row, at = np.argwhere(faults.T)[0]
            raise ValueError(
                f"{self.file.path}: row {start + row} (counting data rows from 0) of column "
                f"{self.file.names()[self.positions[at]]!r} has "
                + self._fault(str(cells[at][row]), numbers[at, row], at, start + row)
            )
        keep = ~missing.any(axis=0)
        rest = [None if part is None else part[keep] for part in (weights, labels)]
        return Table(numbers[: self.dim].T.compress(keep, 0), start + np.flatnonzero(keep), *rest)

    def _fault(self, cell: str, number: float, at: int, row: int) -> str:
        """What is wrong with a cell, and the option most likely to help."""
        skip = ", or --skip if the table starts further down" * bool(row < 10)
        quoted, mark = repr(cell[:60]), "," if self.reading.decimal == "." else "."
        if np.isnan(number):
            return f"a missing value (NaN); give --drop-missing to leave such rows out{skip}"
        if np.isfinite(number):
            return f"{quoted}, but a weight must not be negative; mend or remove that row"
        if is_number(cell.strip()) and mark in cell:
            return f"{quoted}; give --decimal {mark} or remove thousands separators"
        if is_number(cell.strip()):
            return f"{quoted}, which is infinite; mend or remove that row"
        if at == self.dim + self.weighted:
            return f"{quoted}, but this loss needs a finite number; classes need --loss logistic"
        return f"{quoted}, which is not a number; mend it, or give the numeric --columns{skip}"


class Source:
    """Columns of a file or a glob of files. Each iteration reads them afresh, as `Table`s.

    A name is a glob only if no file has it. Call `choose` before reading.

    Attributes
    ----------
    names : tuple of str
        The chosen columns as the first file spells them; `column0`, ... if it has no header.
    named : bool
        Whether those names come from a header.
    n_rows, n_kept : int
        The number of rows, with and without dropped ones. Both are 0 until a whole pass has ended.
    """

    def __init__(self, pattern: str | Path, reading: Reading, label_type: type = str) -> None:
        found = [pattern] if Path(pattern).exists() else glob.glob(str(pattern), recursive=True)  # noqa: PTH207
        if not found:
            raise FileNotFoundError(f"no such file: {pattern}")
        self.paths, self.reading, self._label_type = sorted(map(Path, found)), reading, label_type
        self.files = [_open(path, reading) for path in self.paths]
        self.is_libsvm = isinstance(self.files[0], LibsvmFile)
        self.named = self.files[0].header is not None and not self.is_libsvm
        self.n_rows = self.n_kept = 0

    def choose(
        self, columns: Sequence[str] | None, weights: str | None = None, label: str | None = None
    ) -> Self:
        """Set the columns to read. None means all but the weights and the label."""
        first, *others = self.files
        names = first.names()
        roles = [first.position(name) for name in (weights, label) if name is not None]
        chosen = [first.position(name) for name in columns or ()]
        if columns is None:
            if odd := [file.path for file in others if file.width != first.width]:
                raise ValueError(f"{odd[0]} and {first.path} differ in width; give --columns")
            # A frame's saved index has no name, and nor has the gap after a last delimiter.
            named = [at for at, name in enumerate(first.header or names) if name]
            chosen = [at for at in named if at not in (*roles, *first.spare)]
        if not chosen:
            raise ValueError(f"{first.path} has no column left for the points; give --columns")
        used = chosen + roles
        [(name, count)] = Counter(names[at] for at in used).most_common(1)
        if count > 1:
            raise ValueError(f"{name!r} is chosen twice, or names two columns of {first.path}")
        self.names = tuple(names[at] for at in chosen)
        self.label_name = None if label is None else names[used[-1]]
        kind = None if label is None else self._label_type
        keys = [names[at] if first.header and first.header[at] else str(at) for at in used]
        form = self.reading, len(chosen), weights is not None, kind
        self.selections = [Selection(first, used, *form)]
        self.selections += [Selection(file, [*map(file.position, keys)], *form) for file in others]
        return self

    def __iter__(self) -> Iterator[Table]:
        start = kept = 0
        for selection in self.selections:
            end = 0
            for table, end in selection.tables():  # noqa: B007
                kept += len(table.rows)
                yield table._replace(rows=table.rows + start)
            start += end
        self.count(start, kept)

    def count(self, rows: int, kept: int) -> None:
        """Record what a whole pass found, and say so the first time."""
        if kept == 0:
            raise ValueError(f"{self.paths[0]} has no {'complete rows' if rows else 'rows'}")
        if not self.n_rows:
            dropped = f", and dropped {plural(rows - kept, 'row')} with missing values"
            names = listed(self.names) + " (no header)" * (self.files[0].header is None)
            note(f"Read {plural(kept, 'row')} of {names}{dropped * (rows > kept)}.")
        self.n_rows, self.n_kept = rows, kept

    def read(self, most_cells: float = np.inf) -> Any:
        """All the rows as one `Table`, or None as soon as they hold more numbers than this."""
        tables, cells = [], 0
        with progress_bar("reading", unit="row") as bar:
            for table in self:
                if (cells := cells + table.points.size) > most_cells:
                    return None
                check_memory(16 * cells, f"loading {self.paths[0]}", _SHRINK)
                tables.append(table)
                bar.update(len(table.rows))
        fields = zip(*tables, strict=True)
        return Table._make(None if field[0] is None else np.concatenate(field) for field in fields)


def _open(path: Path, reading: Reading) -> TableFile:
    if not path.is_file():
        raise OSError(f"{path} is a folder or a pipe; give a file, or a glob such as 'a/*.csv'")
    if (suffix := path.suffix.lower()) in _NOT_TABLES:
        raise ValueError(f"cannot read a table from {path}; save it as CSV, Parquet or .npy")
    return _TYPED[suffix](path) if suffix in _TYPED else open_text(path, reading)
