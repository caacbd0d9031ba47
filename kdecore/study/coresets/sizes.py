"""The table of least sizes, and the curves of least sizes and of the points kept."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from kdecore import _migrations
from kdecore.study.core.curves import Height, Heights, mean_height
from kdecore.study.core.places import Cell, Curve, Trial
from kdecore.study.core.replicates import Troubles
from kdecore.study.core.results import Risks, interval_columns
from kdecore.study.core.slopes import bootstrap_means, standard_error
from kdecore.study.core.trials import Outcome
from kdecore.study.coresets.least_size import crossing
from kdecore.study.coresets.theory import FULL
from kdecore.study.tables import Row


class Sizes:
    """Computes least sizes from a study's risks, and the sizes that each search measured."""

    def __init__(
        self, risks: Risks, searched: Mapping[Cell, list[int]], outcomes: Mapping[Trial, Outcome]
    ) -> None:
        self._risks = risks
        self._searched = searched
        self._outcomes = outcomes

    def rows(self) -> Iterator[Row]:
        count = self._risks.count
        for cell, least in self._least_sizes.items():
            row = cell.columns() | interval_columns(least.resampled, count, "least_size")
            row |= {"loss": cell.loss, "se": standard_error(least.resampled, count)}
            row["sizes_tried"] = " ".join(map(str, self._searched[cell]))
            yield row | least.troubles._asdict()

    def heights(self) -> Heights:
        """The curves of least sizes, and of the points kept by methods that fix their own size."""
        manifest = self._risks.manifest
        curves: Heights = defaultdict(dict)
        for (cell, size), group in self._risks.groups.items():
            fixes_own_size = size is None and cell.method not in manifest["estimators"]
            if fixes_own_size:
                resampling = manifest["slope_intervals"]
                curve = Curve("kept", cell.target, cell.method, cell.loss)
                curves[curve][cell.place] = mean_height(
                    group.kept, resampling, group.troubles, error=0.0
                )
        for cell, least in self._least_sizes.items():
            curve = Curve("least_size", cell.target, cell.method, cell.loss)
            curves[curve][cell.place] = least
        return curves

    @cached_property
    def _least_sizes(self) -> dict[Cell, Height]:
        """Each cell's m*. It is bootstrapped, as the jackknife needs a smooth function of means."""
        manifest = self._risks.manifest
        last = _migrations.takes_last_crossing(manifest)
        found = {}
        for cell, sizes in self._searched.items():
            ratios: Any = {size: self._risks.ratio(cell, size) for size in sizes}
            if ratios:
                resampled = crossing(ratios, cell.n, manifest["factor"], last=last)
            else:  # The search found no size.
                resampled = bootstrap_means(np.array([math.nan]))
            troubles = [self._troubles[cell], self._troubles[cell._replace(method=FULL)]]
            found[cell] = Height(resampled, "bootstrap", Troubles.total(troubles))
        return found

    @cached_property
    def _troubles(self) -> dict[Cell, Troubles]:
        """Each cell's failed and infinite trials, over all the sizes that any replicate tried."""
        losses = defaultdict(list)
        for trial, outcome in self._outcomes.items():
            losses[trial.cell].append(outcome.loss)
        return {cell: Troubles.of(np.array(values)) for cell, values in losses.items()}
