"""Measurement error, which makes the problem one of deconvolution."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array, as_floats
from kdecore.study.density.models import laws
from kdecore.study.density.models.base import CellChances, MultinomialModel
from kdecore.targets.counts import box_for, cell_chances

_MOST_SUBCELLS = 2**20
_FINEST_SPLIT = 31


@dataclass(frozen=True)
class Noise(MultinomialModel):
    """Add independent noise to every draw.

    Parameters
    ----------
    law : frozen SciPy distribution or Target
        The law of the noise. A law on the line is added to each axis independently.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy import stats
    >>> from kdecore.study import models
    >>> noisy = models.Noise(stats.laplace(scale=0.1))(np.zeros((10**5, 1)), rng=0)
    >>> round(float(abs(noisy).mean()), 2)
    0.1
    """

    law: Any

    def __post_init__(self) -> None:
        laws.check_law(self.law)

    def __call__(self, sample: ArrayLike, rng: Any = None) -> Array:
        points = as_floats(sample, "the sample")
        return points + laws.draws_like(points, self.law, np.random.default_rng(rng))

    def _chances(self, target: Any, n: int, cells: int) -> CellChances:
        from scipy.signal import fftconvolve

        law = laws.on_the_line(self.law)
        box = box_for(target, n)
        dim = len(box)
        [[low, high]] = box_for(law, n)
        grid = laws.extended(box, cells, box[:, 0] + low, box[:, 1] + high, n)

        # Convolving the cells themselves would blur by one more cell, and deconvolution would
        # magnify that. So each cell is first split into subcells.
        split = _subcells_per_cell(grid.cells, dim)
        chances = cell_chances(target, box, cells * split)
        subcell_widths = np.ptp(box, axis=1) / (cells * split)
        added_subcells = (grid.cells - cells) * split
        for axis, width in enumerate(subcell_widths):
            # The noise is rounded to a whole number of subcells, so its edges are at the halves.
            edges = np.arange(added_subcells + 2) - grid.added_below[axis] * split - 0.5
            along_axis = [1] * dim
            along_axis[axis] = -1
            noise = laws.masses(law, width * edges).reshape(along_axis)
            chances = fftconvolve(chances, noise, axes=axis)

        middle_subcells = (slice(split // 2, None, split),) * dim
        at_centres = np.maximum(chances[middle_subcells], 0)
        return CellChances(grid.box, at_centres / at_centres.sum())


def _subcells_per_cell(cells: int, dim: int) -> int:
    """The most subcells along an axis that memory allows, made odd so that one is central."""
    affordable = _MOST_SUBCELLS ** (1 / dim) // cells
    split = int(np.clip(affordable, 1, _FINEST_SPLIT))
    return split if split % 2 == 1 else split - 1
