"""What `compress` asks of a method."""

from typing import Protocol, runtime_checkable

import numpy as np

from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE


@runtime_checkable
class Method(Protocol):
    """A way to choose rows. Any object with this one function will do."""

    def select(self, kde: KDE, size: int, rng: np.random.Generator) -> Coreset:
        """At most `size` rows of `kde.points`. `compress` scales their weights to sum to 1.

        Every row of `kde` has a positive weight, and `size` is below the number of rows.
        """
        ...


@runtime_checkable
class ErrorDriven(Protocol):
    """A method that can aim at an error, which spares `compress` a search over sizes."""

    def select_for_error(self, kde: KDE, l2: float, rng: np.random.Generator) -> Coreset:
        """Few rows whose relative L2 error is about `l2` or less. `compress` checks the result."""
        ...


@runtime_checkable
class SelfSizing(Protocol):
    """A method whose options can fix the size, in which case `size` and `tol` are refused."""

    @property
    def fixes_size(self) -> bool: ...

    def select_fixed(self, kde: KDE, rng: np.random.Generator) -> Coreset:
        """The coreset that the method's own options describe."""
        ...
