"""Random sampling, the baseline."""

from dataclasses import dataclass

import numpy as np

from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE
from kdecore.methods.protocol import Method


@dataclass(frozen=True)
class Random(Method):
    """A uniform sample without replacement; with unequal weights, draws in proportion to them.

    Notes
    -----
    Its KDE is an unbiased estimate of the full one, with an L2 error of order 1 / √size.

    Examples
    --------
    >>> import kdecore
    >>> from kdecore.methods import Random
    >>> kde = kdecore.KDE(range(100), bandwidth=25.0)
    >>> kdecore.compress(kde, size=4, method=Random(), rng=0).weights
    array([0.25, 0.25, 0.25, 0.25])
    """

    def select(self, kde: KDE, size: int, rng: np.random.Generator) -> Coreset:
        if np.ptp(kde.weights) == 0:
            rows = rng.choice(kde.n, size, replace=False)
        else:
            rows = rng.choice(kde.n, size, p=kde.weights)
        return Coreset(rows, np.full(size, 1 / size))
