"""Chosen columns of one or more files, whole or in blocks.

Rows and columns are numbered from 0, like the library's indices. Row 0 is the first below the
header, and the numbers run on from one file to the next.
"""

import glob
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from kdecore._utils.progress import progress_bar
from kdecore._utils.validation import check_memory
from kdecore.cli.output import note, plural
from kdecore.cli.tables import Reading, workbooks
from kdecore.cli.tables.formats import ArrayFile, ParquetFile, TableFile, listed
from kdecore.cli.tables.layout import open_text
from kdecore.cli.tables.selection import Selection, Table
from kdecore.cli.tables.text import DECOMPRESSORS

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
_PEAK_BYTES_PER_CELL = 16
_SHRINK = "use fewer rows or columns, or compress or subsample it with --stream"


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
        self.paths = sorted(map(Path, found))
        self.reading = reading
        self._label_type = label_type
        self.files = [_open(path, reading) for path in self.paths]
        first = self.files[0]
        self.named = first.header is not None and first.label_name is None
        self.n_rows = 0
        self.n_kept = 0

    def choose(
        self, columns: Sequence[str] | None, weights: str | None = None, label: str | None = None
    ) -> Self:
        """Set the columns to read. None means all but the weights and the label."""
        first, *others = self.files
        names = first.names()
        roles = [first.position(name) for name in (weights, label) if name is not None]
        chosen = self._all_but(roles) if columns is None else [*map(first.position, columns)]
        if not chosen:
            raise ValueError(f"{first.path} has no column left for the points; give --columns")
        used = chosen + roles
        [(name, count)] = Counter(names[at] for at in used).most_common(1)
        if count > 1:
            raise ValueError(f"{name!r} is chosen twice, or names two columns of {first.path}")
        self.names = tuple(names[at] for at in chosen)
        self.weights_name = None if weights is None else names[roles[0]]
        self.label_name = None if label is None else names[used[-1]]
        selection = partial(
            Selection,
            reading=self.reading,
            dim=len(chosen),
            weighted=weights is not None,
            label_type=None if label is None else self._label_type,
        )
        # The other files' columns are found by name, or by number where the first has no name.
        named = {at for at, name in enumerate(first.header or ()) if name}
        keys = [names[at] if at in named else str(at) for at in used]
        self.selections = [selection(first, used)]
        self.selections += [selection(file, [*map(file.position, keys)]) for file in others]
        return self

    def _all_but(self, roles: Sequence[int]) -> list[int]:
        """The default columns of the points. `roles` are those of the weights and the label."""
        first, *others = self.files
        if odd := [file.path for file in others if file.width != first.width]:
            raise ValueError(f"{odd[0]} and {first.path} differ in width; give --columns")
        # A frame's saved index has no name, and nor has the gap after a last delimiter.
        named = [at for at in range(first.width) if first.header is None or first.header[at]]
        return [at for at in named if at not in (*roles, *first.spare)]

    def set_periods(self, ends: Sequence[tuple[float, float]]) -> None:
        """Make later reads refuse a value that is more than one period beyond its column's ends.

        Otherwise a code for a missing value, such as 999, would be wrapped like an angle.
        """
        if np.isfinite(ends).any():
            self.selections = [replace(own, periods=np.array(ends).T) for own in self.selections]

    def __iter__(self) -> Iterator[Table]:
        start = 0
        kept = 0
        for selection in self.selections:
            end = 0  # After the loop, this is the number of rows in the file.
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
            note(self._summary(rows, kept))
        self.n_rows = rows
        self.n_kept = kept

    def _summary(self, rows: int, kept: int) -> str:
        summary = f"Read {plural(kept, 'row')} of {listed(self.names)}"
        if self.files[0].header is None:
            summary += " (no header)"
        if rows == kept:
            return summary + "."
        kinds = sum((own.dropped for own in self.selections), Counter[str]())
        counts = [f"{plural(n, 'row')} {kind}" for kind, n in kinds.items()]
        if not counts:  # The workers of a cluster do not report the kinds.
            counts = [plural(rows - kept, "row")]
        return f"{summary}, and dropped {' and '.join(counts)}."

    def read(self, most_cells: float = np.inf) -> Any:
        """All the rows as one `Table`, or None as soon as they hold more numbers than this."""
        tables = []
        cells = 0
        with progress_bar("reading", unit="row") as bar:
            for table in self:
                cells += table.points.size
                if cells > most_cells:
                    return None
                check_memory(_PEAK_BYTES_PER_CELL * cells, f"loading {self.paths[0]}", _SHRINK)
                tables.append(table)
                bar.update(len(table.rows))
        return Table._make(map(_joined, zip(*tables, strict=True)))


def _joined(parts: Sequence[Any]) -> Any:
    """One field of all the tables. Weights and labels are None in all or in none."""
    return None if parts[0] is None else np.concatenate(parts)


def _open(path: Path, reading: Reading) -> TableFile:
    if not path.is_file():
        raise OSError(f"{path} is a folder or a pipe; give a file, or a glob such as 'a/*.csv'")
    suffix = path.suffix.lower()
    is_compressed = suffix in DECOMPRESSORS
    inner = Path(path.stem).suffix.lower() if is_compressed else suffix
    for kind, suffixes in _OTHER_FORMATS.items():
        if inner in suffixes.split():
            raise ValueError(f"{path} is {kind}; save its table as CSV, Parquet or .npy")
    if is_compressed and inner in (*_TYPED, *workbooks.SUFFIXES):
        raise ValueError(f"{path} is compressed, which only text may be; decompress it")
    if suffix in _TYPED:
        return _TYPED[suffix](path)
    sheet = workbooks.sheet_text(path, reading) if suffix in workbooks.SUFFIXES else None
    return open_text(path, reading, sheet)
