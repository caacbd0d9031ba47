"""What every kind of file provides, and the kinds whose columns have types."""

import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from kdecore._utils.validation import check_memory
from kdecore.cli.database import query

Blocks = Iterator[list[Any]]
"""Consecutive rows, as a list of columns. Each is an array, or a list of text."""

_DUCKDB_VECTOR = 2048


class TableFile(Protocol):
    """One file. It holds nothing open, so it can be sent to a worker."""

    path: Path
    header: Sequence[str] | None
    width: int
    spare: Sequence[int] = ()
    """Columns that are read only on request, as those with no name under a header are."""
    warm_up: int = 0
    """The number of rows at the start that are no draws."""

    def blocks(self, columns: Sequence[int], label: int | None, rows: int) -> Blocks:
        """Those columns, at most about `rows` rows at a time. `label` is wanted as text."""

    def names(self) -> list[str]:
        """Each column's name, which is `column0`, `column1`, ... where the file gives none."""
        header = self.header or [""] * self.width
        return [name.strip() or f"column{at}" for at, name in enumerate(header)]

    def position(self, wanted: str) -> int:
        """The position of a column, by its name or else its number; -1 is the last."""
        names = self.names()
        found = [at for at, name in enumerate(names) if name == wanted.strip()]
        found = found or [at for at, name in enumerate(names) if _key(name) == _key(wanted)]
        if len(found) > 1:
            raise ValueError(f"{self.path} has several columns {wanted!r}; give one of {found}")
        if found:
            return found[0]
        if re.fullmatch(r"\s*-?\d+\s*", wanted) and -self.width <= int(wanted) < self.width:
            return int(wanted) % self.width
        known = f"{listed([*map(repr, names)])}. If not, give --skip for a title, or --delimiter"
        if self.header is None:
            known = f"no header, so give numbers from 0 to {self.width - 1}, or --header"
        raise ValueError(f"{self.path} has no column {wanted!r}; it has {known}")


def _key(name: str) -> str:
    """A name without its case, its padding, NumPy's leading # or a spreadsheet's apostrophe."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).lstrip("'# ")


def listed(names: Sequence[str]) -> str:
    """Names for a message. A long list shows only its ends."""
    return ", ".join(names if len(names) <= 30 else [*names[:10], "...", *names[-2:]])


class ParquetFile(TableFile):
    """A Parquet file. SQL knows its columns by position, so names never enter it."""

    def __init__(self, path: Path) -> None:
        # DESCRIBE would rename a column T that follows a t. The schema is a tree, in preorder.
        names, nested = [], 0
        with query("SELECT name, num_children FROM parquet_schema($1)", path) as result:
            for name, children in result.fetchall()[1:]:
                if not nested:
                    # pandas stores a frame's unnamed index under this name.
                    names.append("" if name.startswith("__index_level_") else name)
                nested = max(nested - 1, 0) + (children or 0)
        self.path, self.header, self.width = path, names, len(names)

    def blocks(self, columns: Sequence[int], label: int | None, rows: int) -> Blocks:
        cells = ", ".join(f"#{at + 1}{'::TEXT' * (at == label)}" for at in columns)
        with query(f"SELECT {cells} FROM read_parquet($1, hive_partitioning = 0)", self.path) as q:
            while len(frame := q.fetch_df_chunk(max(1, rows // _DUCKDB_VECTOR))):
                yield [_cells(column) for _, column in frame.items()]


def _cells(c: Any) -> Any:
    """A pandas column as floats, or else as text."""
    return c.astype(float).values if c.dtype.kind in "biuf" else [*c.astype("string").fillna("")]


class ArrayFile(TableFile):
    """A .npy file: a vector, a matrix, or records whose fields are the columns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.header, columns = self._map()
        self.width, self._length = len(columns), len(columns[0])

    def _map(self) -> tuple[Any, list[Any]]:
        try:
            array = np.lib.format.open_memmap(self.path, mode="r")
        except (ValueError, EOFError) as error:
            raise ValueError(f"{self.path} is not a whole .npy file of numbers: {error}") from None
        fields = [array[name] for name in array.dtype.names or ()]
        columns = fields or (list(array.T) if array.ndim == 2 else [array])
        if not columns or any(column.ndim != 1 for column in columns):
            raise ValueError(f"{self.path} must have shape (n,) or (n, d), not {array.shape}")
        return array.dtype.names, columns

    def blocks(self, columns: Sequence[int], label: int | None, rows: int) -> Blocks:
        for start in range(0, self._length, rows):
            _, mapped = self._map()  # a fresh map lets go of the pages already read
            yield [mapped[at][start : start + rows] for at in columns]


class LibsvmFile(TableFile):
    """Lines of a label and `index:value` pairs, as the columns `label`, `feature1`, and so on."""

    spare = (0,)

    def __init__(self, path: Path, lines: Iterable[str]) -> None:
        try:
            from sklearn.datasets import load_svmlight_file

            X, y = load_svmlight_file(io.BytesIO("".join(lines).encode()), zero_based=True)
        except ImportError:
            raise ValueError(f"to read LIBSVM's {path}, pip install 'kdecore[sklearn]'") from None
        except (ValueError, OverflowError) as error:
            raise ValueError(f"{path} cannot be read in LIBSVM's format: {error}") from None
        check_memory(8 * X.shape[1] ** 2, f"a covariance matrix of {path}", "use fewer features")
        first = int(X.indices.all())  # most files number their features from 1
        self.header = ["label", *(f"feature{index}" for index in range(first, X.shape[1]))]
        self.path, self.width, self._X, self._y = path, len(self.header), X[:, first:], y

    def blocks(self, columns: Sequence[int], label: int | None, rows: int) -> Blocks:
        for start in range(0, len(self._y), rows):
            X, y = self._X[start : start + rows].toarray("F"), self._y[start : start + rows]
            labels = [repr(value).removesuffix(".0") for value in y.tolist()]
            yield [X[:, at - 1] if at else labels for at in columns]
