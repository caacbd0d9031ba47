"""A study's folder of tables."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kdecore import _migrations
from kdecore._utils.files import PathLike
from kdecore.study.least_size import Ladder
from kdecore.study.tables import read_table, write_manifest, write_table
from kdecore.study.trials import Cell, Outcome, Trial

_DERIVED = ("risks", "least_sizes", "slopes", "local_slopes", "bias_variance")


def write(folder: PathLike, results: Any) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    write_table(Path(folder, "losses.csv"), results.losses, exact=True)
    for table in _DERIVED:
        write_table(Path(folder, f"{table}.csv"), getattr(results, table))
    write_manifest(Path(folder, "manifest.json"), results.manifest)


def read(folder: PathLike) -> tuple[dict[Trial, Outcome], dict[Cell, list[int]], dict[str, Any]]:
    """The trials, the sizes that each search measured, and the manifest."""
    try:
        manifest = json.loads(Path(folder, "manifest.json").read_bytes())
        outcomes = dict(map(_trial, read_table(Path(folder, "losses.csv"))))
        counts = Counter((trial.cell, trial.size) for trial in outcomes)
        complete = [place for place, count in counts.items() if count == manifest["replicates"]]
        searched = dict(
            _search(row, complete) for row in read_table(Path(folder, "least_sizes.csv"))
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


def _trial(stored: Mapping[str, str]) -> tuple[Trial, Outcome]:
    row = _migrations.trial_row(stored)
    size = int(row["size"]) if row["size"] else None
    cross = float(row["cross"]) if row["cross"] else None
    place = row["target"], int(row["n"]), int(row["replicate"]), row["method"], size
    numbers = float(row["loss"] or "nan"), float(row["kept"] or "nan")
    return Trial(*place, row["loss_name"]), Outcome(*numbers, row["error"], cross)


def _search(stored: Mapping[str, str], complete: list[tuple[Cell, Any]]) -> tuple[Cell, list[int]]:
    def sizes_on_ladder(row: Mapping[str, str]) -> list[int]:
        cell = _cell(row)
        ladder = set(map(Ladder(cell.n).size, range(-8, 8 * cell.n.bit_length() + 16)))
        return sorted(size for other, size in complete if other == cell and size in ladder)

    row = _migrations.search_row(stored, sizes_on_ladder)
    return _cell(row), list(map(int, row["sizes_tried"].split()))


def _cell(row: Mapping[str, str]) -> Cell:
    return Cell(row["target"], int(row["n"]), row["method"], row["loss"])
