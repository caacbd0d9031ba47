"""Random sampling, the baseline."""

from dataclasses import dataclass

import numpy as np

from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE


@dataclass(frozen=True)
class Random:
    """A uniform sample without replacement; with unequal weights, draws in proportion to them."""

    def select(self, kde: KDE, size: int, rng: np.random.Generator) -> Coreset:
        if np.ptp(kde.weights) == 0:
            rows = rng.choice(kde.n, size, replace=False)
        else:
            rows = rng.choice(kde.n, size, p=kde.weights)
        return Coreset(rows, np.full(size, 1 / size))
