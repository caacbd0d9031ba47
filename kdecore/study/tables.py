"""Files of tidy tables, and the manifest that says what made them."""

import json
import math
import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

from kdecore._utils.files import PathLike, atomic_path
from kdecore._utils.tables import Table, csv, latex, markdown

Row: TypeAlias = dict[str, Any]

_TYPESETTERS = {".tex": latex.tabular, ".md": markdown.table}
_NUMBER = re.compile(r"[-−]?[\d.,]+(e[-+]\d+)?")
_PACKAGES = ("kdecore", "numpy", "scipy", "numba", "finufft", "statsmodels", "joblib")


def _hash_of_source() -> str:
    source_files = sorted(Path(__file__).parents[1].rglob("*.py"))
    source = b"".join(path.read_bytes() for path in source_files)
    return sha256(source).hexdigest()[:16]


# This is taken on import, since a later edit to the files would not change the running code.
PROVENANCE = {
    "python": platform.python_version(),
    **{package: version(package) for package in _PACKAGES},
    "kdecore_source": _hash_of_source(),
}


def _cell(value: Any, exact: bool) -> Any:
    """Return the value to write: None for NaN, and a float with ten digits unless `exact`."""
    if not isinstance(value, float):
        return value
    if math.isnan(value):
        return None
    return float(value) if exact else f"{value:.10g}"


def write_table(path: PathLike, rows: Sequence[Mapping[str, Any]], *, exact: bool = False) -> None:
    """Write rows as CSV, LaTeX or Markdown, atomically. NaN and missing entries are empty cells.

    Parameters
    ----------
    path : path
        The file to write. It is CSV, unless its name ends in ".tex" or ".md". LaTeX is a `tabular`
        for the package booktabs. Text is escaped to suit the format.
    rows : sequence of dict
        The columns are their keys, in order of appearance.
    exact : bool
        Write every digit of a number, and not just ten.

    Examples
    --------
    >>> from kdecore.study import write_table
    >>> write_table("risks.csv", [{"n": 100, "risk": 0.25}, {"n": 400, "risk": 0.16}])
    """
    columns = list(dict.fromkeys(chain.from_iterable(rows)))

    def cells_of(row: Mapping[str, Any]) -> list[Any]:
        return [_cell(row.get(column), exact) for column in columns]

    typeset = _TYPESETTERS.get(Path(path).suffix)
    with atomic_path(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        if typeset is None:
            csv.write(file, columns, map(cells_of, rows))
        else:
            file.write(typeset(_as_text(columns, map(cells_of, rows))))


def _as_text(columns: list[str], rows: Iterable[list[Any]]) -> Table:
    """Turn the cells into text. A column is numeric if all its cells are numbers or empty."""
    text_rows = []
    for row in rows:
        texts = ["" if cell is None else str(cell) for cell in row]
        text_rows.append(texts)
    numeric = []
    for cells in zip(*text_rows, strict=True):
        numeric.append(all(_NUMBER.fullmatch(cell) for cell in cells if cell))
    return Table(list(map(str, columns)), text_rows, numeric)


def read_table(path: PathLike) -> list[dict[str, str]]:
    """Read a CSV file that `write_table` wrote, as a dict of text for each row."""
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return csv.read(file)


def write_manifest(path: PathLike, parameters: Mapping[str, Any]) -> None:
    """Write `parameters` as JSON, with the packages' versions and a hash of kdecore's source.

    Parameters
    ----------
    path : path
        The file to write.
    parameters : dict
        A value that JSON cannot hold is written as text.

    Examples
    --------
    >>> from kdecore.study import write_manifest
    >>> write_manifest("manifest.json", {"replicates": 50, "seed": 0})
    """
    manifest = dict(parameters)
    manifest.setdefault("versions", PROVENANCE)
    text = json.dumps(manifest, indent=1, default=str)
    with atomic_path(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")
