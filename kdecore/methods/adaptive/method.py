"""The adaptive method's options, and the order of its steps."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE
from kdecore.density.objective import Objective
from kdecore.methods.adaptive import growth
from kdecore.methods.adaptive.fit import reweighted
from kdecore.methods.adaptive.pool import Pool


@dataclass(frozen=True, kw_only=True)
class Adaptive:
    """Rows and weights that minimise the L2 error itself."""

    effort: Literal["fast", "default"] = "default"

    def select(self, kde: KDE, size: int, rng: np.random.Generator) -> Coreset:
        pool = Pool(Objective(kde), max(2048, 8 * size))
        fit = growth.grown(growth.first_point(pool), pool, size, 0.0, rng)
        fit = reweighted(growth.exchanged(fit, pool, size, 6, rng), rng, 3)
        return Coreset(fit.rows, fit.weights / fit.weights.sum())

    def select_for_error(self, kde: KDE, l2: float, rng: np.random.Generator) -> Coreset:
        pool = Pool(Objective(kde), 2048)
        fit = growth.grown(growth.first_point(pool), pool, kde.n, l2, rng)
        return Coreset(fit.rows, fit.weights / fit.weights.sum())
