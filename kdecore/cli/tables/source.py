"""Chosen columns of one or more files, whole or in blocks.

Rows and columns are numbered from 0, like the library's indices. Row 0 is the first below the
header, and the numbers run on from one file to the next.
"""

import glob
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from kdecore._utils.progress import progress_bar
from kdecore._utils.validation import Array, Indices, Mask, check_memory
from kdecore.cli.output import note, plural
from kdecore.cli.tables import Reading, workbooks
from kdecore.cli.tables.cells import as_labels, as_numbers, is_number
from kdecore.cli.tables.formats import ArrayFile, LibsvmFile, ParquetFile, TableFile, listed
from kdecore.cli.tables.layout import open_text
from kdecore.cli.tables.text import DECOMPRESSORS
from kdecore.cli.tables.totals import Totals

CELLS_PER_CHUNK = 2**21
_TYPED: dict[str, Any] = {".npy": ArrayFile, ".parquet": ParquetFile, ".pq": ParquetFile}
_OTHER_FORMATS = {
    "a NetCDF file": ".nc .nc4 .cdf .netcdf",
    "an HDF file": ".h5 .hdf5 .hdf .he5 .h5ad",
    "a FITS file": ".fits .fit .fts",
    "a GRIB file": ".grib .grib2 .grb",
    "a ROOT file": ".root",
    "a MATLAB file": ".mat",
    "an R file": ".rds .rda .rdata",
    "an SPSS, Stata or SAS file": ".sav .dta .sas7bdat .xpt",
    "an Arrow, ORC or Avro file": ".feather .arrow .orc .avro",
    "a JSON file": ".json .jsonl .ndjson .geojson",
    "a database": ".db .sqlite .sqlite3 .duckdb",
    "a pickle": ".pkl .pickle",
    "an archive": ".npz .zip .tar .tgz .7z .rar",
    "a document": ".pdf .doc .docx .numbers",
}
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
    periods: Array | None = None
    """Each coordinate's low and high end, in two rows. They are infinite if it has no period."""
    dropped: Counter[str] = field(default_factory=Counter)
    """The rows that the last pass left out, by their kind."""

    def tables(self) -> Iterator[tuple[Table, int]]:
        """Each block of the file, and the number of rows so far."""
        label = self.positions[-1] if self.label_type is str else None
        size = max(1, CELLS_PER_CHUNK // len(self.positions))
        first = [0] if self.file.may_have_captions else []
        blocks = self.file.blocks([*self.positions, *first], label, size)
        totals = Totals(self.file.path, self.reading.totals, self.dim)
        self.dropped.clear()
        end = 0
        for cells, following in pairwise(chain((b for b in blocks if len(b[0])), [None])):
            assert cells is not None
            captions = cells.pop() if first else None
            numbers, labels = self._numbers(cells)
            if self.positions[0] == 0 and np.isfinite(numbers[0]).all():
                captions = None
            warm_up = np.arange(end, end + len(cells[0])) < self.file.warm_up
            sums = totals.among(numbers[: self.dim], captions, is_last=following is None)
            used = ~(warm_up | sums)
            self._check(cells, numbers, used, end)
            keep = used & ~np.isnan(numbers).any(axis=0)
            self.dropped["of warm-up"] += int(warm_up.sum())
            self.dropped["of totals"] += int(sums.sum())
            self.dropped["with missing values"] += int(used.sum() - keep.sum())
            table = Table(
                numbers[: self.dim].T.compress(keep, 0),
                end + np.flatnonzero(keep),
                numbers[self.dim][keep] if self.weighted else None,
                None if labels is None else labels[keep],
            )
            end += len(keep)
            yield table, end

    def _numbers(self, cells: list[Any]) -> tuple[Array, Any]:
        """The columns as the rows of a matrix, with NaN for what is missing; and the labels."""
        decimal = self.reading.decimal
        labels = as_labels(cells[-1], decimal) if self.label_type is str else None
        columns = [as_numbers(part, decimal) for part in (cells if labels is None else cells[:-1])]
        if labels is not None:
            columns.append(np.where(labels == "", np.nan, 0))
        elif self.label_type is float:
            labels = columns[-1]
        return np.stack(columns), labels

    def _check(self, cells: list[Any], numbers: Array, used: Mask, start: int) -> None:
        """Refuse the first cell that cannot be used."""
        missing, faults = np.isnan(numbers), np.isinf(numbers)
        counted = numbers[self.dim] != 0 if self.weighted else True
        if not self.reading.drop_missing:
            faults |= missing & counted
        if self.weighted:
            faults[self.dim] |= numbers[self.dim] < 0
        if self.periods is not None:
            low, high = self.periods[:, :, None]
            points, period = numbers[: self.dim], high - low
            beyond = (points < low - period) | (points > high + period)
            faults[: self.dim] |= beyond & counted & ~missing.any(axis=0)
        faults &= used
        if faults.any():
            row, at = np.argwhere(faults.T)[0]
            raise ValueError(
                f"{self.file.path}: row {start + row} (counting data rows from 0) of column "
                f"{self.file.names()[self.positions[at]]!r} has "
                + self._fault(str(cells[at][row]).lstrip(" "), numbers[at, row], at, start + row)
            )

    def _fault(self, cell: str, number: float, at: int, row: int) -> str:
        """What is wrong with a cell, and the option most likely to help."""
        skip = ", or --skip if the table starts further down" * bool(row < 10)
        quoted, mark = repr(cell[:60]), "," if self.reading.decimal == "." else "."
        is_label = at == self.dim + self.weighted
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
        if is_number(cell.strip()) and mark in cell:
            return f"{quoted}; give --decimal {mark} or remove thousands separators"
        if is_number(cell.strip()):
            return f"{quoted}, which is infinite; mend or remove that row"
        if is_label:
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
        self.weights_name = None if weights is None else names[roles[0]]
        self.label_name = None if label is None else names[used[-1]]
        kind = None if label is None else self._label_type
        keys = [names[at] if first.header and first.header[at] else str(at) for at in used]
        form = self.reading, len(chosen), weights is not None, kind
        self.selections = [Selection(first, used, *form)]
        self.selections += [Selection(file, [*map(file.position, keys)], *form) for file in others]
        return self

    def set_periods(self, ends: Sequence[tuple[float, float]]) -> None:
        """Refuse values over a period outside these ends: a code such as 999 would be wrapped."""
        if np.isfinite(ends).any():
            self.selections = [replace(own, periods=np.array(ends).T) for own in self.selections]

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
            kinds = sum((own.dropped for own in self.selections), Counter[str]())
            counts = " and ".join(f"{plural(n, 'row')} {kind}" for kind, n in kinds.items())
            # A worker keeps the kinds to itself.
            dropped = f", and dropped {counts or plural(rows - kept, 'row')}"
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
        return Table._make(None if parts[0] is None else np.concatenate(parts) for parts in fields)


def _open(path: Path, reading: Reading) -> TableFile:
    if not path.is_file():
        raise OSError(f"{path} is a folder or a pipe; give a file, or a glob such as 'a/*.csv'")
    suffix = path.suffix.lower()
    inner = Path(path.stem).suffix.lower() if suffix in DECOMPRESSORS else suffix
    for kind, suffixes in _OTHER_FORMATS.items():
        if inner in suffixes.split():
            raise ValueError(f"{path} is {kind}; save its table as CSV, Parquet or .npy")
    if inner != suffix and inner in (*_TYPED, *workbooks.SUFFIXES):
        raise ValueError(f"{path} is compressed, which only text may be; decompress it")
    if suffix in _TYPED:
        return _TYPED[suffix](path)
    sheet = workbooks.sheet_text(path, reading) if suffix in workbooks.SUFFIXES else None
    return open_text(path, reading, sheet)
