"""Writes a study's tables to a folder, and reads its trials back."""

import json
import math
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kdecore import _migrations
from kdecore._utils.files import PathLike
from kdecore.study.core.places import Cell, Point, Trial
from kdecore.study.core.trials import Outcome
from kdecore.study.coresets.least_size import Ladder
from kdecore.study.sweeps import ownership
from kdecore.study.tables import read_table, write_manifest, write_table

_DERIVED = ("risks", "comparisons", "least_sizes", "slopes", "local_slopes", "bias_variance")
FILES = [f"{table}.csv" for table in ("losses", *_DERIVED)]


def write(folder: PathLike, results: Any) -> None:
    ownership.claim(folder, FILES, results.manifest)
    write_table(Path(folder, "losses.csv"), results.losses, exact=True)
    # The values of a grid's parameters tell the rows apart, and so need all their digits.
    exact = bool(results.manifest["grid"])
    for table in _DERIVED:
        write_table(Path(folder, f"{table}.csv"), getattr(results, table), exact=exact)
    write_manifest(Path(folder, "manifest.json"), results.manifest)


def read(folder: PathLike) -> tuple[dict[Trial, Outcome], dict[Cell, list[int]], dict[str, Any]]:
    """The trials, the sizes that each search measured, and the manifest."""
    try:
        return _read(folder)
    except FileNotFoundError as error:
        raise FileNotFoundError(
            f"there is no {error.filename}; give the folder of a study that has finished"
        ) from None
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"cannot read the study in {folder} ({type(error).__name__}: {error}); run it again "
            "there to write its tables anew"
        ) from None


def _read(folder: PathLike) -> tuple[dict[Trial, Outcome], dict[Cell, list[int]], dict[str, Any]]:
    stored = json.loads(Path(folder, "manifest.json").read_bytes())
    manifest = _migrations.study_manifest(stored)
    grid = manifest["grid"]
    trial_rows = read_table(Path(folder, "losses.csv"))
    outcomes = dict(_trial(row, grid) for row in trial_rows)

    # A cell has a risk at each size that all the replicates measured.
    replicates = Counter((trial.cell, trial.size) for trial in outcomes)
    with_risk = [key for key, count in replicates.items() if count == manifest["replicates"]]
    search_rows = read_table(Path(folder, "least_sizes.csv"))
    searched = dict(_search(row, grid, with_risk) for row in search_rows)

    risk_rows = read_table(Path(folder, "risks.csv"))
    in_searches = {(cell, size) for cell, sizes in searched.items() for size in sizes}
    has_all_trials = len(outcomes) == manifest.get("trials", len(outcomes))
    has_all_risks = len(with_risk) == len(risk_rows) and in_searches.issubset(with_risk)
    if not (has_all_trials and has_all_risks):
        raise ValueError("losses.csv does not hold the trials behind the other tables")
    return outcomes, searched, manifest


def _float_or_nan(text: str) -> float:
    return float(text) if text else math.nan


def _trial(stored: Mapping[str, str], grid: Mapping[str, list[Any]]) -> tuple[Trial, Outcome]:
    row = _migrations.trial_row(stored)
    trial = Trial(
        target=row["target"],
        n=int(row["n"]),
        replicate=int(row["replicate"]),
        method=row["method"],
        size=int(row["size"]) if row["size"] else None,
        loss_name=row["loss_name"],
        point=_point(row, grid),
    )
    outcome = Outcome(
        loss=_float_or_nan(row["loss"]),
        kept=_float_or_nan(row["kept"]),
        error=row["error"],
        cross=float(row["cross"]) if row["cross"] else None,
        numerical_error=float(row["numerical_error"]),
    )
    return trial, outcome


def _search(
    stored: Mapping[str, str], grid: Mapping[str, list[Any]], with_risk: list[tuple[Cell, Any]]
) -> tuple[Cell, list[int]]:
    """The cell of a row of least_sizes.csv, and the sizes that its search measured."""

    def cell_of(row: Mapping[str, str]) -> Cell:
        point = _point(row, grid)
        return Cell(row["target"], int(row["n"]), row["method"], row["loss"], point)

    def sizes_on_ladder(row: Mapping[str, str]) -> list[int]:
        cell = cell_of(row)
        ladder = Ladder(cell.n)
        # These rungs span odds from 1/(4n) to over n, and so every size from 1 to n.
        lowest_rung = -2 * ladder.rungs
        highest_rung = 2 * ladder.rungs * (cell.n.bit_length() + 2)
        rungs = range(lowest_rung, highest_rung)
        on_ladder = {ladder.size(rung) for rung in rungs}
        return sorted(size for other, size in with_risk if other == cell and size in on_ladder)

    row = _migrations.search_row(stored, sizes_on_ladder)
    sizes = [int(size) for size in row["sizes_tried"].split()]
    return cell_of(row), sizes


def _point(row: Mapping[str, str], grid: Mapping[str, list[Any]]) -> Point:
    """A row's point of the grid, with each text turned back into the manifest's label."""
    point = []
    for name, labels in grid.items():
        labels_by_text = {str(label): label for label in labels}
        point.append((name, labels_by_text[row[name]]))
    return tuple(point)
