"""Tidy CSV tables, and the manifest that says what made them."""

import csv
import json
import math
import platform
from collections.abc import Mapping, Sequence
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

from kdecore._utils.files import PathLike, atomic_path

Row: TypeAlias = dict[str, Any]


def _provenance() -> dict[str, str]:
    source = sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source.update(path.read_bytes())
    packages = ("kdecore", "numpy", "scipy", "numba", "finufft", "statsmodels", "joblib")
    return {
        "python": platform.python_version(),
        **{package: version(package) for package in packages},
        "kdecore_source": source.hexdigest()[:16],
    }


# Taken on import: after a later edit, the files no longer describe the code that is running.
PROVENANCE = _provenance()


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.10g}"
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"  # A spreadsheet would run it as a formula.
    return value


def write_table(path: PathLike, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write rows as CSV, atomically. NaN and missing entries are empty cells."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    with atomic_path(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows({column: _cell(value) for column, value in row.items()} for row in rows)


def write_manifest(path: PathLike, parameters: Mapping[str, Any]) -> None:
    """Write `parameters` as JSON, with the packages' versions and a hash of kdecore's source."""
    text = json.dumps({**parameters, "versions": PROVENANCE}, indent=1, default=str)
    with atomic_path(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")
