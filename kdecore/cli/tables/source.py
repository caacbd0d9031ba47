"""Chosen columns of one or more files, whole or in chunks.

Rows and columns are numbered from 0, like the library's indices. Row 0 is the first below the
header, and the numbers run on from one file to the next.
"""

import glob
import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kdecore._utils.files import PathLike
from kdecore._utils.progress import progress_bar
from kdecore._utils.validation import Array, check_memory
from kdecore.cli.output import note, plural
from kdecore.cli.tables import Reading
from kdecore.cli.tables.columns import column_name, find_column, heading
from kdecore.cli.tables.formats import ArrayFile, Block, TableFile, open_parquet
from kdecore.cli.tables.text import open_text

CELLS_PER_CHUNK = 2**21
_NOT_TABLES = (".xlsx", ".xls", ".ods", ".npz", ".zip", ".json", ".feather", ".h5", ".pkl")


@dataclass(frozen=True)
class Table:
    """Finite numbers from some rows of a `Source`."""

    points: Array
    rows: NDArray[np.int64]
    """Each row's number in the source. Dropped rows leave gaps."""
    weights: Array | None = None
    labels: NDArray[Any] | None = None


@dataclass(frozen=True)
class Selection:
    """The chosen columns of one file: the points, then any weights, then any label.

    It holds no open file, so it can be sent to a worker.
    """

    path: Path
    reading: Reading
    positions: Sequence[int]
    dim: int
    weighted: bool
    label_type: type | None
    """str for classes, float for values to predict, or None."""
    chunk_rows: int | None

    def tables(
        self, file: TableFile | None, warn: Callable[[str], Any]
    ) -> Iterator[tuple[Table, int]]:
        """Each block of the file, and the number of rows so far, less blank ones at the end."""
        file = file or _open(self.path, self.reading)
        label = self.positions[-1] if self.label_type is str else None
        columns = self.positions if label is None else self.positions[:-1]
        size = self.chunk_rows or max(1, CELLS_PER_CHUNK // len(self.positions))
        seen = end = 0
        sums, last = np.zeros(self.dim), np.zeros(self.dim)
        for block in file.blocks(columns, label, size):
            rows = np.arange(seen, seen + len(block.blank))
            complete = self._complete_rows(file, block, seen)
            filled = rows[~block.blank]
            if len(filled):
                if filled[-1] - end >= len(filled) and not self.reading.drop_missing:
                    gap = end + int(np.argmax(filled != np.arange(end, end + len(filled))))
                    raise ValueError(f"{_place(file, gap)} is blank; {_DROP}")
                end = int(filled[-1]) + 1
            seen += len(rows)
            keep = slice(None) if complete.all() else complete
            labels = block.numbers[:, -1] if block.labels is None else block.labels
            table = Table(
                np.ascontiguousarray(block.numbers[keep, : self.dim]),
                rows[keep],
                block.numbers[keep, self.dim].copy() if self.weighted else None,
                None if self.label_type is None else labels[keep].copy(),
            )
            if len(table.rows):
                sums, last = sums + np.einsum("ij->j", table.points), table.points[-1].copy()
            yield table, end
        if end > 3 and last.any() and np.allclose(last, sums - last, 1e-6, 0):
            warn(f"the last row of {file.path} is the sum of the rest; is it data?")

    def _complete_rows(self, file: TableFile, block: Block, first_row: int) -> NDArray[np.bool_]:
        """Which rows have no missing value. Refuses the first cell that cannot be used."""
        unusable = np.isinf(block.numbers)
        if self.weighted:
            unusable[:, self.dim] |= block.numbers[:, self.dim] < 0
        if unusable.any():
            row, at = np.argwhere(unusable)[0]
            cell = file.cell(first_row + row, self.positions[at])
            problem = _diagnose(cell, first_row + row, self.reading)
            if np.isfinite(block.numbers[row, at]):
                problem = "but a weight must not be negative; mend or remove that row"
            elif at == self.dim + self.weighted and "--decimal" not in problem:
                problem = "but this loss needs a finite number; for classes, use --loss logistic"
            place = _place(file, first_row + row, self.positions[at])
            raise ValueError(f"{place} has {cell[:60]!r}, {problem}")
        missing = np.isnan(block.numbers)
        if block.labels is not None:
            missing = np.column_stack([missing, block.labels == ""])
        if not missing.any():
            return np.ones(len(missing), bool)
        if not self.reading.drop_missing and (faults := missing & ~block.blank[:, None]).any():
            row, at = np.argwhere(faults)[0]
            place = _place(file, first_row + row, self.positions[at])
            above = ", or --skip if that row lies above the table" * bool(first_row + row < 3)
            raise ValueError(f"{place} has a missing value (NaN); {_DROP}{above}")
        return missing.sum(axis=1) == 0


class Source:
    """Columns of a file or a glob of files. Each iteration reads them afresh, as `Table`s.

    Attributes
    ----------
    names : tuple of str
        The chosen columns as the first file spells them; `column0`, ... if it has no header.
    named : bool
        Whether those names come from a header.
    n_rows, n_kept : int
        The number of rows, with and without dropped ones. Both are 0 until a whole pass has ended.
    """

    def __init__(
        self,
        pattern: PathLike,
        *,
        columns: Sequence[str] | None = None,
        weights: str | None = None,
        label: str | None = None,
        label_type: type = str,
        reading: Reading | None = None,
        chunk_rows: int | None = None,
    ) -> None:
        self.reading = reading or Reading()
        self.paths = matching_files(pattern)
        self.files = [_open(path, self.reading) for path in self.paths]
        self.named = self.files[0].header is not None
        self.n_rows = self.n_kept = 0
        self._label_type, self._chunk_rows = label_type, chunk_rows
        for file in self.files[1:]:
            if columns is None and file.width != self.files[0].width:
                raise ValueError(
                    f"{file.path} has {plural(file.width, 'column')} and {self.paths[0]} has "
                    f"{self.files[0].width}; choose with --columns"
                )
        self.choose(columns, weights=weights, label=label)

    def choose(
        self, columns: Sequence[str] | None, *, weights: str | None = None, label: str | None = None
    ) -> None:
        """Set the columns to read. None means all but the weights and the label."""
        first = self.files[0]
        roles = [find_column(first, name) for name in (weights, label) if name is not None]
        if columns is None:
            chosen = [at for at in range(first.width) if at not in roles]
            # A frame's saved index has no name, and nor has the gap after a last delimiter.
            chosen = [at for at in chosen if first.header is None or first.header[at]]
        else:
            chosen = [find_column(first, name) for name in columns]
        if not chosen:
            raise ValueError(f"{first.path} has no column left for the points; give --columns")
        used = chosen + roles
        if twice := [at for at in used if used.count(at) > 1]:
            raise ValueError(
                f"column {column_name(first, twice[0])!r} is chosen twice; use it once"
            )
        self.names = tuple(column_name(first, at) for at in chosen)
        if twins := [name for name in self.names if self.names.count(name) > 1]:
            raise ValueError(f"{first.path} has two columns called {twins[0]!r}; rename one")
        self.label_name = None if label is None else column_name(first, roles[-1])
        keys = [heading(first, at) or str(at) for at in used]
        positions = [used] + [[find_column(f, key) for key in keys] for f in self.files[1:]]
        label_type = None if label is None else self._label_type
        form = len(chosen), weights is not None, label_type, self._chunk_rows
        self.selections = [
            Selection(path, self.reading, own, *form)
            for path, own in zip(self.paths, positions, strict=True)
        ]

    def __iter__(self) -> Iterator[Table]:
        start = kept = 0
        for file, selection in zip(self.files, self.selections, strict=True):
            end = 0
            for table, end in selection.tables(file, warnings.warn):  # noqa: B007
                kept += len(table.rows)
                if len(table.rows):
                    yield Table(table.points, table.rows + start, table.weights, table.labels)
            start += end
        self.count(start, kept)

    def count(self, rows: int, kept: int) -> None:
        """Record what a whole pass found, and say so the first time."""
        if kept == 0:
            which = " without a missing value" if rows else ""
            raise ValueError(f"{self.paths[0]} has no rows{which}")
        if not self.n_rows:
            dropped = f", and dropped {plural(rows - kept, 'row')} with missing values"
            names = ", ".join(self.names) + ("" if self.named else " (no header)")
            note(f"Read {plural(kept, 'row')} of {names}{dropped * (rows > kept)}.")
        self.n_rows, self.n_kept = rows, kept

    def read(self) -> Table:
        """All the rows at once."""
        table = self.read_within(math.inf)
        assert table is not None
        return table

    def read_within(self, most_cells: float) -> Table | None:
        """All the rows at once, or None as soon as they prove to hold more numbers than this."""
        tables, cells = [], 0
        with progress_bar("reading", unit="row") as bar:
            for table in self:
                cells += table.points.size
                if cells > most_cells:
                    return None
                check_memory(16 * cells, f"loading {self.paths[0]}", _SHRINK)
                tables.append(table)
                bar.update(len(table.rows))
        parts = zip(*(vars(table).values() for table in tables), strict=True)
        joined: Any = [None if part[0] is None else np.concatenate(part) for part in parts]
        return Table(*joined)


_DROP = "give --drop-missing to leave such rows out"
_SHRINK = "use fewer rows or columns, or compress or subsample it with --stream"


def matching_files(pattern: PathLike) -> list[Path]:
    """The file of that name, or else the files that match it as a glob, in order."""
    matches = [pattern] if Path(pattern).exists() else glob.glob(str(pattern), recursive=True)  # noqa: PTH207
    if not matches:
        raise FileNotFoundError(f"no such file: {pattern}")
    paths = sorted(map(Path, matches))
    for path in paths:
        if not path.is_file():
            raise OSError(f"{path} is a folder or a pipe; give a file, or a glob such as 'a/*.csv'")
    return paths


def _open(path: Path, reading: Reading) -> TableFile:
    suffix = path.suffix.lower()
    if suffix in _NOT_TABLES:
        raise ValueError(f"cannot read a table from {path}; save it as CSV, Parquet or .npy")
    if suffix == ".npy":
        return ArrayFile(path)
    return open_parquet(path) if suffix in (".parquet", ".pq") else open_text(path, reading)


def _place(file: TableFile, row: int, column: int | None = None) -> str:
    where = f"{file.path}: row {row} (counting data rows from 0)"
    return where if column is None else f"{where} of column {column_name(file, column)!r}"


def _diagnose(cell: str, row: int, reading: Reading) -> str:
    """Why a cell is not a finite number, and the option most likely to help."""
    text = cell.strip().lower()
    if re.fullmatch(r"[-+]?(inf(inity)?|[\d.]+e\+?\d{3,})", text):
        return "which is infinite; mend or remove that row"
    if re.fullmatch(r"[-+−]?\d*[.,]\d+(e[-+]?\d+)?", text):
        mark = "," if reading.decimal == "." else "."
        cure = f"give --decimal {mark} if that is its decimal mark, or remove thousands separators"
    elif gap := re.fullmatch(r"[-+\d.,e]+([ ;|\t])[-+\d.,e ;|\t]+", text):
        delimiter = "tab" if gap[1] == "\t" else repr(gap[1])
        cure = f"give --delimiter {delimiter} if that separates cells, and --decimal , if needed"
    else:
        cure = "mend it, or choose the numeric columns with --columns"
        if row < 10:
            cure += ", or give --skip if the table starts further down"
    return f"which is not a number; {cure}"
