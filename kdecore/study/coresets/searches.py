"""All of a study's searches for m*, in rounds that share samples and workers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.core.places import Cell
from kdecore.study.core.schedule import Schedule
from kdecore.study.coresets.least_size import Ladder, Search, search
from kdecore.study.coresets.theory import FULL


def search_sizes(schedule: Schedule, manifest: Mapping[str, Any]) -> dict[Cell, list[int]]:
    """Run every search for m*, and return the sizes that each one measured."""
    if not manifest["factor"]:
        return {}
    searches = dict(_searches(schedule, manifest))
    requests = {cell: next(steps) for cell, steps in searches.items()}
    searched: dict[Cell, list[int]] = {cell: [] for cell in searches}
    # The first replicate's loss at each size that a cell's search has tried.
    first_losses: dict[Cell, dict[int, float]] = defaultdict(dict)
    while requests:
        trials = []
        for cell, (size, count) in requests.items():
            trials += cell.trials(size, count)
        schedule.run(trials)
        for cell, (size, count) in list(requests.items()):
            losses = schedule.losses(cell, size, count)
            full_losses = schedule.losses(cell._replace(method=FULL), cell.n, count)
            first_losses[cell][size] = losses[0]
            try:
                requests[cell] = searches[cell].send(_ratios(losses, full_losses))
            except StopIteration as end:
                procedure: Any = schedule.settings[cell.place].procedures[cell.method]
                procedure.check_search(cell.method, list(first_losses[cell].values()))
                searched[cell] = end.value
                del requests[cell]
    return searched


def _searches(schedule: Schedule, manifest: Mapping[str, Any]) -> Iterator[tuple[Cell, Search]]:
    """A new search for each cell whose method has a least size."""
    for (target, n, point), setting in schedule.settings.items():
        procedure: Any
        for method, procedure in setting.procedures.items():
            if "least_size" not in procedure.quantities:
                continue
            ladder = Ladder(n, manifest["rungs"])
            guess = procedure.first_guess(setting.problem.example, n)
            for loss in setting.losses:
                steps = search(ladder, guess, manifest["factor"], manifest["replicates"])
                yield Cell(target, n, method, loss, point), steps


def _ratios(losses: Array, full_losses: Array) -> Array:
    """Values whose mean is the ratio of the two risks, and which vary as the paired differences."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return 1 + (losses - full_losses) / full_losses.mean()
