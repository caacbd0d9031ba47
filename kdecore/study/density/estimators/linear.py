"""What a proof of an upper bound needs to know of a linear estimator."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from kdecore._utils.validation import Array


class Weights(NamedTuple):
    """What a draw adds to the estimate at one point, as a function of its offset from that point.

    Between any two `breaks` the function is analytic and nearly straight. The breaks include 0.
    They span one period if the target is periodic, and otherwise at least the whole cube.
    """

    breaks: Array
    function: Callable[[Array], Array]


class Factor(ABC):
    """One axis's factor W(x, y) of an estimate that is the mean of Π W(x_a, y_a) over the draws y.

    The factor is treated as periodic, with this `period`. For a periodic target that is the side of
    the cube [-1/2, 1/2]^d. For any other it is at least as long.
    """

    is_convolution: ClassVar[bool] = True
    """Whether W depends only on x - y. If not, it averages over equal bins of this `width`."""
    is_projection: ClassVar[bool] = True
    """Whether smoothing twice by W is the same as smoothing once."""

    period: float
    width: float
    """The scale of its finest detail."""

    @property
    @abstractmethod
    def energy(self) -> float:
        """The integral of W(x, y)² over x, which is the same for every y."""

    @abstractmethod
    def weights(self, x: float) -> Weights:
        """W(x, x + u) as a function of u."""

    @abstractmethod
    def response(self, omega: Array, x: float) -> Any:
        """∫ W(x, x + u) exp(iωu) du at each frequency ω. Its modulus is at most 1."""

    @abstractmethod
    def envelope(self, omega: float) -> float:
        """A bound on the modulus of the response at this frequency, and at all higher ones."""


def box_around_cube(support: Any, dim: int, periodic: bool) -> Array | None:
    """The support as a (dim, 2) box, if it contains the unit cube, and else None.

    On a torus it must equal the cube.
    """
    if support is None:
        return None
    box = np.atleast_2d(np.asarray(support, dtype=float))
    if box.shape != (dim, 2):
        return None
    low, high = box.T
    margins = np.concatenate([-0.5 - low, high - 0.5])
    if (margins < 0).any() or (periodic and margins.any()):
        return None
    return box


def offsets(low: float, high: float, cells: int = 256, extra: Any = ()) -> Array:
    """Sorted breaks that cut an interval into equal cells, and also at 0 and the `extra` points."""
    even = np.linspace(low, high, cells + 1)
    return np.unique(np.r_[even, 0, np.clip(extra, low, high)])
