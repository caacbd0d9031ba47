"""Results go to files or standard output; notes go to standard error."""

import io
import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, TextIO

import click

from kdecore._utils.files import atomic_path
from kdecore._utils.tables import csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS_AT_ONCE = 2**16


def note(message: str) -> None:
    click.echo(message, err=True)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_json(result: Mapping[str, Any]) -> None:
    """One object on standard output. It may hold arrays."""
    click.echo(json.dumps(result, default=lambda value: value.tolist()))


def finite_or_none(value: Any) -> Any:
    """The value, or None in place of infinity, which JSON cannot hold."""
    return None if value == math.inf else value


def print_fields(fields: Mapping[str, str]) -> None:
    """Labelled lines on standard output, with the values aligned."""
    width = max(map(len, fields))
    for label, value in fields.items():
        click.echo(f"{label:<{width}}  {value}")


def unused_name(name: str, taken: Iterable[str]) -> str:
    """`name`, with underscores added if one of the user's columns is already called that."""
    names = {other.casefold() for other in taken}
    while name in names:
        name += "_"
    return name


def refuse_overwriting(outputs: Iterable[Path | None], inputs: Sequence[Path]) -> None:
    for output in outputs:
        if output is not None and output.exists() and any(map(output.samefile, inputs)):
            raise ValueError(f"{output} is also an input; write to another file")


def write_table(path: Path | None, columns: Mapping[str, Any]) -> None:
    """Write equally long arrays as .csv, .parquet or .npy. With no path, print them as CSV."""
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        _write_csv(sys.stdout, columns)
        return
    with atomic_path(path) as scratch:
        if path.suffix.lower() == ".parquet":
            _write_parquet(scratch, columns)
        elif path.suffix.lower() == ".npy":
            _write_npy(scratch, columns)
        else:
            with scratch.open("w", encoding="utf-8", newline="") as file:
                _write_csv(file, columns)


def write_rows(path: Path | None, indices: Any, columns: Mapping[str, Any], weights: Any) -> None:
    """A coreset as a table: each row's `index`, its columns and its `weight`."""
    index = unused_name("index", columns)
    weight = unused_name("weight", columns)
    write_table(path, {index: indices, **columns, weight: weights})


def _write_csv(file: TextIO, columns: Mapping[str, Any]) -> None:
    """Write CSV. A table of numbers needs no escaping, so Arrow's faster writer takes it."""
    if any(column.dtype.kind not in "if" for column in columns.values()):
        csv.write_columns(file, columns)
        return
    import pyarrow as pa
    import pyarrow.csv

    csv.write(file, header=columns, rows=[])
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    for start in range(0, max(map(len, columns.values())), _ROWS_AT_ONCE):
        cells = [_spelled(column[start : start + _ROWS_AT_ONCE]) for column in columns.values()]
        lines = io.BytesIO()
        pyarrow.csv.write_csv(pa.Table.from_arrays(cells, list(columns)), lines, options)
        file.write(lines.getvalue().decode())


def _spelled(numbers: Any) -> Any:
    """Numbers as an Arrow array of their shortest text. A whole float keeps its `.0`."""
    import pyarrow as pa
    import pyarrow.compute as pc

    is_float = numbers.dtype.kind == "f"
    numbers = numbers.astype(float if is_float else "int64")
    kind = pa.from_numpy_dtype(numbers.dtype)
    # `pa.array` would import pandas.
    text = pa.Array.from_buffers(kind, len(numbers), [None, pa.py_buffer(numbers)]).cast("string")
    if is_float and (numbers == numbers.round()).any():
        return pc.replace_substring_regex(text, r"^-?[0-9]+$", r"\0.0")
    return text


def _write_parquet(path: Path, columns: Mapping[str, Any]) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    with path.open("wb") as file:
        parquet.write_table(pa.table(dict(columns)), file)


def _write_npy(path: Path, columns: Mapping[str, Any]) -> None:
    import numpy as np

    with path.open("wb") as file:
        np.save(file, np.column_stack([column.astype(float) for column in columns.values()]))


def write_figure(path: Path, figure: "Figure") -> None:
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=130)


def check_drawable(path: Path | None, dim: int) -> None:
    if path is not None and dim > 2:
        raise ValueError(
            f"--plot needs one or two columns, not {dim}; choose fewer or leave it out"
        )


@contextmanager
def drawing(path: Path) -> Iterator[ModuleType]:
    """Yield `kdecore.plot`, and save the figure that the block draws, without opening a window."""
    import matplotlib.pyplot as plt

    from kdecore import plot

    plt.switch_backend("agg")
    with plt.rc_context({"figure.constrained_layout.use": True}):
        try:
            yield plot
            write_figure(path, plt.gcf())
        finally:
            plt.close()


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Say once why the work in this block is slow, if Numba has no cached code for it."""
    from numba.core import event

    class Announcer(event.Listener):
        said = False

        def on_start(self, _: event.Event) -> None:
            if not self.said:
                note("Compiling for this machine; later runs reuse the result.")
            self.said = True

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
