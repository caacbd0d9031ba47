"""What `compress` asks of a method."""

from typing import Protocol, runtime_checkable

import numpy as np

from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE


@runtime_checkable
class Method(Protocol):
    """A way to choose rows: any object with a `select` function will do.

    Examples
    --------
    >>> import numpy as np
    >>> import kdecore
    >>> class Heaviest:
    ...     def select(self, kde, size, rng):
    ...         rows = np.argsort(kde.weights)[-size:]
    ...         return kdecore.Coreset(rows, kde.weights[rows])
    >>> kde = kdecore.KDE([0.0, 1.0, 2.0], bandwidth=1.0, weights=[5, 1, 4])
    >>> kdecore.compress(kde, size=2, method=Heaviest()).indices
    array([0, 2])
    """

    def select(self, kde: KDE, size: int, rng: np.random.Generator) -> Coreset:
        """Choose at most `size` rows, and their weights.

        Parameters
        ----------
        kde : KDE
            The estimate to compress. Every row has a positive weight. It is given in smoothing
            coordinates: logarithms for a `Positive` axis, say, or unit vectors for the `Sphere`.
        size : int
            The most rows to keep, which is below their number.
        rng : numpy.random.Generator
            The source of any random choices.

        Returns
        -------
        Coreset
            Rows of `kde.points`. `compress` scales their weights to sum to 1.

        Examples
        --------
        >>> import numpy as np
        >>> import kdecore
        >>> kde = kdecore.KDE(np.linspace(0, 1, 200), bandwidth=0.1)
        >>> kdecore.methods.Quantile().select(kde, 3, np.random.default_rng(0)).indices
        array([ 33, 100, 166])
        """


@runtime_checkable
class ErrorDriven(Protocol):
    """A method that can aim at an error, which spares `compress` a search over sizes."""

    def select_for_error(self, kde: KDE, l2: float, rng: np.random.Generator) -> Coreset:
        """Choose as few rows as the method can for a relative L2 error.

        Parameters
        ----------
        kde : KDE
            The estimate to compress. Every row has a positive weight.
        l2 : float
            The error to aim at.
        rng : numpy.random.Generator
            The source of any random choices.

        Returns
        -------
        Coreset
            Rows whose error is about `l2` or less. `compress` checks the result.

        Examples
        --------
        >>> import numpy as np
        >>> import kdecore
        >>> kde = kdecore.KDE(np.linspace(0, 1, 200), bandwidth=0.1)
        >>> core = kdecore.methods.Adaptive().select_for_error(kde, 0.01, np.random.default_rng(0))
        >>> core.size < 10
        True
        """


@runtime_checkable
class SelfSizing(Protocol):
    """A method whose options can fix the size, in which case `size` and `tol` are refused."""

    @property
    def fixes_size(self) -> bool: ...

    def select_fixed(self, kde: KDE, rng: np.random.Generator) -> Coreset:
        """Choose the rows that the method's own options describe.

        Parameters
        ----------
        kde : KDE
            The estimate to compress. Every row has a positive weight.
        rng : numpy.random.Generator
            The source of any random choices.

        Returns
        -------
        Coreset
            Rows of `kde.points`, and their weights.

        Examples
        --------
        >>> import numpy as np
        >>> import kdecore
        >>> kde = kdecore.KDE(np.linspace(0, 1, 200), bandwidth=0.1)
        >>> method = kdecore.methods.Caratheodory(cutoff=2 * np.pi, period=2.0)
        >>> method.select_fixed(kde, np.random.default_rng(0)).size  # as many as frequencies
        5
        """


def fixes_size(method: Method) -> bool:
    """Whether the method's own options fix the size, so that it takes no `size` or `tol`."""
    return isinstance(method, SelfSizing) and method.fixes_size
