"""What every kind of file provides, and the kinds whose columns have types."""

import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from kdecore._utils.validation import check_memory

Blocks = Iterator[list[Any]]
"""Consecutive rows, as a list of columns. Each is a NumPy array or an Arrow array of text."""


class TableFile(Protocol):
    """One file. It holds nothing open, so it can be sent to a worker."""

    path: Path
    header: Sequence[str] | None
    width: int
    spare: Sequence[int] = ()
    """Columns that are left out unless the user asks for them."""
    warm_up: int = 0
    """The number of rows at the start that are a sampler's warm-up."""
    label_name: str | None = None
    """The label's column, in a format that fixes one and makes up the columns' names."""
    may_have_captions: bool = False
    """Whether people edit such files, so that a row's first cell may say that it holds totals."""

    def blocks(self, columns: Sequence[int], label: int | None, rows: int) -> Blocks:
        """Those columns, at most about `rows` rows at a time. Column `label` holds classes."""

    def names(self) -> list[str]:
        """Each column's name, which is `column0`, `column1`, ... where the file gives none."""
        header = [""] * self.width if self.header is None else self.header
        return [name.strip() or f"column{at}" for at, name in enumerate(header)]

    def position(self, wanted: str) -> int:
        """The position of a column, by its name or else its number; -1 is the last."""
        names = self.names()
        found = [at for at, name in enumerate(names) if name == wanted.strip()]
        if not found:
            found = [at for at, name in enumerate(names) if _key(name) == _key(wanted)]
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
    words = unicodedata.normalize("NFKC", name).casefold().split()
    return " ".join(words).lstrip("'# ")


def listed(names: Sequence[str]) -> str:
    """Names for a message. A long list shows only its ends."""
    return ", ".join(names if len(names) <= 30 else [*names[:10], "...", *names[-2:]])


class ParquetFile(TableFile):
    """A Parquet file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as file:
            self._stored = file.schema_arrow.names
        # pandas stores a frame's unnamed index under this name.
        self.header = ["" if name.startswith("__index_level_") else name for name in self._stored]
        self.width = len(self._stored)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        from pyarrow import parquet

        try:
            # Without a buffer, Arrow would hold a whole row group in memory.
            with self.path.open("rb") as file:
                yield parquet.ParquetFile(file, buffer_size=2**16, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{self.path}: {str(error).splitlines()[0]}") from None

    def blocks(self, columns: Sequence[int], label: int | None, rows: int) -> Blocks:
        names = {self._stored[at] for at in columns}
        with self._opened() as file:
            for batch in file.iter_batches(rows, columns=sorted(names), use_threads=False):
                yield [_typed_cells(self._column(batch, at), at == label) for at in columns]

    def _column(self, batch: Any, at: int) -> Any:
        """The file's column `at`, from a batch that has every column of that name."""
        name = self._stored[at]
        earlier_namesakes = self._stored[:at].count(name)
        return batch.column(batch.schema.get_all_field_indices(name)[earlier_namesakes])


def _typed_cells(column: Any, is_label: bool) -> Any:
    """An Arrow column as floats, or else as text. A null becomes a missing value."""
    is_whole = pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)
    if pa.types.is_floating(column.type):
        return column.to_numpy(zero_copy_only=False)
    if is_whole and not is_label:
        return np.array(column, float)
    if pa.types.is_nested(column.type):
        return np.array([*map(str, column.tolist())])
    return column.cast(pa.string()).fill_null("")


class ArrayFile(TableFile):
    """A .npy file: a vector, a matrix, or records whose fields are the columns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.header, columns = self._map()
        self.width = len(columns)
        self._length = len(columns[0])

    def _map(self) -> tuple[Any, list[Any]]:
        try:
            array = np.lib.format.open_memmap(self.path, mode="r")
        except (ValueError, EOFError) as error:
            raise ValueError(f"{self.path} is not a whole .npy file of numbers: {error}") from None
        if array.dtype.names:
            columns = [array[name] for name in array.dtype.names]
        else:
            columns = list(array.T) if array.ndim == 2 else [array]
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
    label_name = "label"

    def __init__(self, path: Path, lines: Iterable[str]) -> None:
        try:
            from sklearn.datasets import load_svmlight_file

            X, y = load_svmlight_file(io.BytesIO("".join(lines).encode()), zero_based=True)
        except ImportError:
            raise ValueError(f"to read LIBSVM's {path}, pip install 'kdecore[sklearn]'") from None
        except (ValueError, OverflowError) as error:
            raise ValueError(f"{path} cannot be read in LIBSVM's format: {error}") from None
        check_memory(8 * X.shape[1] ** 2, f"a covariance matrix of {path}", "use fewer features")
        # Most files number their features from 1, and so have no feature 0.
        first = 1 if X.indices.all() else 0
        self.header = ["label", *(f"feature{index}" for index in range(first, X.shape[1]))]
        self.path = path
        self.width = len(self.header)
        self._X = X[:, first:]
        self._y = y

    def blocks(self, columns: Sequence[int], label: int | None, rows: int) -> Blocks:
        for start in range(0, len(self._y), rows):
            X = self._X[start : start + rows].toarray("F")
            y = self._y[start : start + rows]
            if label == 0:
                y = np.array([repr(value).removesuffix(".0") for value in y.tolist()])
            every_column = [y, *X.T]
            yield [every_column[at] for at in columns]
