"""Huber's contamination: a share of the draws come from another law."""

from dataclasses import dataclass
from functools import reduce
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array, as_floats
from kdecore.study.density.models import laws
from kdecore.study.density.models.base import CellChances, MultinomialModel
from kdecore.targets.counts import box_for, cell_chances


@dataclass(frozen=True)
class Contamination(MultinomialModel):
    """Replace each draw, independently and with the chance `share`, by one from another law.

    Parameters
    ----------
    share : float
        The chance, from 0 to 1.
    law : frozen SciPy distribution or Target
        The law of the outliers. A law on the line is drawn for each axis independently.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy import stats
    >>> from kdecore.study import models
    >>> mixed = models.Contamination(0.2, stats.norm(9))(np.zeros((10**5, 1)), rng=0)
    >>> round(float((mixed != 0).mean()), 2)
    0.2
    """

    share: float
    law: Any

    def __post_init__(self) -> None:
        if not isinstance(self.share, Real) or not 0 <= float(self.share) <= 1:
            raise ValueError(f"share must be a number from 0 to 1, not {self.share!r}")
        laws.check_law(self.law)

    def __call__(self, sample: ArrayLike, rng: Any = None) -> Array:
        rng = np.random.default_rng(rng)
        points = as_floats(sample, "the sample", copy=True)
        outliers = laws.draws_like(points, self.law, rng)
        replaced = rng.random(len(points)) < self.share
        points[replaced] = outliers[replaced]
        return points

    def _chances(self, target: Any, n: int, cells: int) -> CellChances:
        law = laws.on_the_line(self.law)
        box = box_for(target, n)
        [[low, high]] = box_for(law, n)
        grid = laws.extended(box, cells, low, high, n)

        added_above = grid.cells - cells - grid.added_below
        padding = np.column_stack([grid.added_below, added_above])
        target_chances = np.pad(cell_chances(target, box, cells), padding)

        edges_by_axis = [np.linspace(start, end, grid.cells + 1) for start, end in grid.box]
        masses_by_axis = [laws.masses(law, edges) for edges in edges_by_axis]
        outlier_chances = reduce(np.multiply.outer, masses_by_axis)

        chances = (1 - self.share) * target_chances + self.share * outlier_chances
        return CellChances(grid.box, chances / chances.sum())
