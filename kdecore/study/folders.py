"""A study's folder of tables."""

import json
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
    for table in _DERIVED:
        # A label on the grid tells the rows apart, and so needs all its digits.
        exact = bool(results.manifest["grid"])
        write_table(Path(folder, f"{table}.csv"), getattr(results, table), exact=exact)
    write_manifest(Path(folder, "manifest.json"), results.manifest)


def read(folder: PathLike) -> tuple[dict[Trial, Outcome], dict[Cell, list[int]], dict[str, Any]]:
    """The trials, the sizes that each search measured, and the manifest."""
    try:
        stored = json.loads(Path(folder, "manifest.json").read_bytes())
        manifest = _migrations.study_manifest(stored)
        grid = manifest["grid"]
        outcomes = dict(_trial(row, grid) for row in read_table(Path(folder, "losses.csv")))
        counts = Counter((trial.cell, trial.size) for trial in outcomes)
        complete = [place for place, count in counts.items() if count == manifest["replicates"]]
        searched = dict(
            _search(row, grid, complete) for row in read_table(Path(folder, "least_sizes.csv"))
        )
        needed = {(cell, size) for cell, sizes in searched.items() for size in sizes}
        rows = len(outcomes), len(read_table(Path(folder, "risks.csv")))
        if rows != (manifest.get("trials", rows[0]), len(complete)) or not needed <= set(complete):
            raise ValueError("losses.csv does not hold the trials behind the other tables")
    except FileNotFoundError as error:
        raise FileNotFoundError(
            f"there is no {error.filename}; give the folder of a study that has finished"
        ) from None
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"cannot read the study in {folder} ({type(error).__name__}: {error}); run it again "
            "there to write its tables anew"
        ) from None
    return outcomes, searched, manifest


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
        loss=float(row["loss"] or "nan"),
        kept=float(row["kept"] or "nan"),
        error=row["error"],
        cross=float(row["cross"]) if row["cross"] else None,
        numerical_error=float(row["numerical_error"]),
    )
    return trial, outcome


def _search(
    stored: Mapping[str, str], grid: Mapping[str, list[Any]], complete: list[tuple[Cell, Any]]
) -> tuple[Cell, list[int]]:
    def cell_of(row: Mapping[str, str]) -> Cell:
        return Cell(row["target"], int(row["n"]), row["method"], row["loss"], _point(row, grid))

    def sizes_on_ladder(row: Mapping[str, str]) -> list[int]:
        cell = cell_of(row)
        ladder = set(map(Ladder(cell.n).size, range(-8, 8 * cell.n.bit_length() + 16)))
        return sorted(size for other, size in complete if other == cell and size in ladder)

    row = _migrations.search_row(stored, sizes_on_ladder)
    return cell_of(row), list(map(int, row["sizes_tried"].split()))


def _point(row: Mapping[str, str], grid: Mapping[str, list[Any]]) -> Point:
    """The manifest says whether a label's text stands for a number."""
    return tuple(
        (name, {str(label): label for label in labels}[row[name]]) for name, labels in grid.items()
    )
