"""What the built-in models share: their counts are multinomial, with chances that are known."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from kdecore._utils.validation import Array
from kdecore.targets.counts import Counts, box_for, cell_chances, multinomial


class CellChances(NamedTuple):
    """A box of shape (d, 2), and the chance that an observation falls in each of its cells."""

    box: Array
    chances: Array

    def draw(self, n: int, rng: np.random.Generator) -> Counts:
        return Counts(self.box.copy(), multinomial(n, self.chances, rng))


class MultinomialModel(ABC):
    """A model whose observations are independent. A subclass supplies `_chances`."""

    def draw_counts(self, target: Any, n: int, cells: int, rng: np.random.Generator) -> Counts:
        """Draw the counts of the observations at once. A `Study` with `cells` calls this.

        Parameters
        ----------
        target : Target
            The density.
        n : int
            The number of draws.
        cells : int
            The number of cells along each axis of the target's support.
        rng : numpy.random.Generator
            The source of randomness.

        Returns
        -------
        Counts
            With more cells of the same width, as far as the noise or the outliers reach.

        Examples
        --------
        >>> import numpy as np
        >>> from scipy import stats
        >>> from kdecore.study import models
        >>> from kdecore.targets import Cusp
        >>> rng = np.random.default_rng(0)
        >>> noise = models.Noise(stats.uniform(-0.25, 0.5))
        >>> noise.draw_counts(Cusp(), 2**50, 100, rng).support
        array([[-0.75,  0.75]])
        >>> mixture = models.Contamination(0.2, stats.uniform(0.5, 0.5))
        >>> sample = mixture.draw_counts(Cusp(), 10**12, 101, rng)
        >>> round(float(sample.counts[101:].sum() / sample.n), 4)
        0.2
        """
        return self._chances(target, n, cells).draw(n, rng)

    @abstractmethod
    def _chances(self, target: Any, n: int, cells: int) -> CellChances:
        """The chances on the target's cells, and on as many more as the observations need."""


def known_chances(model: Any, target: Any, n: int, cells: int) -> CellChances | None:
    """The chances that a model's counts are drawn with, so that replicates can share them.

    With no model they are the target's own. A model with its own `draw_counts` has none.
    """
    if model is None:
        box = box_for(target, n)
        return CellChances(box, cell_chances(target, box, cells))
    underlying_function = getattr(model.draw_counts, "__func__", None)
    is_inherited = underlying_function is MultinomialModel.draw_counts
    if is_inherited:
        return model._chances(target, n, cells)
    return None
