"""What a study asks of a rival to the coreset methods."""

from typing import Any, Protocol, runtime_checkable

import numpy as np

from kdecore.density.estimator import KDE


@runtime_checkable
class Estimator(Protocol):
    """A rival to the coreset methods, which may change the bandwidth or be no KDE.

    It goes among a study's `methods`, since it is given a size. A rule for the whole sample goes
    among the `estimators`, as a plain function.

    Examples
    --------
    >>> from kdecore import KDE
    >>> from kdecore.study import Estimator
    >>> class Widened:
    ...     def estimate(self, kde, size, rng):
    ...         return KDE(kde.points[:size], bandwidth=size**-0.2)
    >>> isinstance(Widened(), Estimator)
    True
    """

    def estimate(self, kde: KDE, size: int, rng: np.random.Generator) -> Any:
        """Estimate the density from at most `size` of the sample's points.

        Parameters
        ----------
        kde : KDE
            The KDE on the whole sample.
        size : int
            The most points that the estimate may rest on.
        rng : numpy.random.Generator
            The source of any random choice.

        Returns
        -------
        object
            Anything with `pdf(x)`, or a function of x.

        Examples
        --------
        >>> def estimate(self, kde, size, rng):
        ...     return kde.with_points(rng.choice(kde.points, size, replace=False))
        """
        ...
