"""Tidy CSV tables, and the manifest that says what made them."""

import json
import math
import platform
from collections.abc import Mapping, Sequence
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

from kdecore._utils.files import PathLike, atomic_path
from kdecore._utils.tables import csv

Row: TypeAlias = dict[str, Any]


_SOURCE = sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py")))))
_PACKAGES = ("kdecore", "numpy", "scipy", "numba", "finufft", "statsmodels", "joblib")
# Taken on import: after a later edit, the files no longer describe the code that is running.
PROVENANCE = {
    "python": platform.python_version(),
    **{package: version(package) for package in _PACKAGES},
    "kdecore_source": _SOURCE.hexdigest()[:16],
}


def _cell(value: Any, exact: bool) -> Any:
    if not isinstance(value, float):
        return value
    if math.isnan(value):
        return None
    return float(value) if exact else f"{value:.10g}"


def write_table(path: PathLike, rows: Sequence[Mapping[str, Any]], *, exact: bool = False) -> None:
    """Write rows as CSV, atomically. NaN and missing entries are empty cells.

    Parameters
    ----------
    path : path
        The file to write.
    rows : sequence of dict
        The columns are their keys, in order of appearance.
    exact : bool
        Write every digit of a number, and not just ten.

    Examples
    --------
    >>> from kdecore.study import write_table
    >>> write_table("risks.csv", [{"n": 100, "risk": 0.25}, {"n": 400, "risk": 0.16}])
    """
    columns = list(dict.fromkeys(column for row in rows for column in row))
    cells = ([_cell(row.get(column), exact) for column in columns] for row in rows)
    with atomic_path(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        csv.write(file, columns, cells)


def read_table(path: PathLike) -> list[dict[str, str]]:
    """The text of each cell that `write_table` wrote."""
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
    text = json.dumps(
        {**parameters, "versions": parameters.get("versions", PROVENANCE)}, indent=1, default=str
    )
    with atomic_path(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")
