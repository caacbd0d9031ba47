"""Equal weights at evenly spaced ranks."""

from dataclasses import dataclass

import numpy as np

from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE
from kdecore.methods.hilbert import hilbert_order
from kdecore.methods.protocol import Method
from kdecore.methods.systematic import systematic_counts
from kdecore.methods.variable import problem_of


@dataclass(frozen=True)
class Quantile(Method):
    """The rows at the quantiles (j + 1/2) / size, with equal weights.

    In one dimension these are order statistics. Above it, the rows are ranked along a Hilbert
    curve in bandwidth units. The cost is one sort, and `rng` is not used. A row whose weight is
    above 1 / size may count several times.

    References
    ----------
    Zheng, Jestes, Phillips and Li (2013), Quality and efficiency for kernel density estimates in
    large data. SIGMOD.

    Examples
    --------
    >>> import kdecore
    >>> from kdecore.methods import Quantile
    >>> kde = kdecore.KDE(range(9), bandwidth=1.0)
    >>> kdecore.compress(kde, size=3, method=Quantile()).indices
    array([1, 4, 7])
    """

    def select(self, kde: KDE, size: int, rng: np.random.Generator) -> Coreset:
        points = kde.points if kde.dim == 1 else problem_of(kde, anchored=True).points
        order = hilbert_order(points)
        counts = systematic_counts(kde.weights[order], size, offset=0.5)
        chosen = counts > 0
        return Coreset(order[chosen], counts[chosen] / size)
