"""The error at one point."""

import math
import re
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array, as_floats, as_positive, check_finite
from kdecore.study.core.loss import Comparison, LossValue
from kdecore.study.density.integration.estimate import malformed
from kdecore.study.density.integration.residual import Residual
from kdecore.study.density.integration.truth import Truth
from kdecore.study.density.losses.base import FunctionDistance

_NAME_PATTERN = re.compile(r"pointwise\((?P<x>[-+.e\d, ]+)\)(?:\^(?P<power>[.\d]+))?")


class _TruthAtPoint(NamedTuple):
    """A cache's entry under the id of `loss`. Holding the loss keeps that id from being reused."""

    loss: "Pointwise"
    row: Array
    value: float


@dataclass(frozen=True)
class Pointwise(FunctionDistance):
    """The absolute error at one point, or a power of it.

    Parameters
    ----------
    x : float or sequence of float
        The point. One number stands for that value on every axis.
    power : float
        With 2, the risk is the mean squared error.

    Examples
    --------
    >>> from kdecore.study import Pointwise
    >>> from kdecore.targets import Cusp
    >>> round(Pointwise(0.0, power=2)(Cusp(beta=1.0), lambda x: 1.0 * (abs(x) < 0.5)), 3)
    0.25
    """

    x: Any
    _: KW_ONLY
    power: float = 1
    against: ClassVar[str | None] = "n"
    _name: ClassVar[str] = "pointwise(X)"

    def __post_init__(self) -> None:
        check_finite(np.atleast_1d(as_floats(self.x, "x")), "x")
        as_positive(self.power, "power")

    def __str__(self) -> str:
        point = ", ".join(f"{value:.10g}" for value in np.ravel(self.x))
        exponent = "" if self.power == 1 else f"^{self.power:g}"
        return f"pointwise({point}){exponent}"

    @property
    def focus(self) -> Any:
        """The point x."""
        return np.ravel(self.x)

    @classmethod
    def _named(cls, name: str) -> Self | None:
        match = _NAME_PATTERN.fullmatch(name)
        if match is None:
            return None
        coordinates = tuple(float(text) for text in match["x"].split(","))
        x = coordinates[0] if len(coordinates) == 1 else coordinates
        power = 1.0 if match["power"] is None else float(match["power"])
        return cls(x, power=power)

    def check(self, truth: Any, target: Any) -> None:
        super().check(truth, target)
        function = Truth(truth, target)
        box = function.support if function.is_density else function.domain
        has_right_size = np.size(self.x) in (1, function.dim)
        if not has_right_size or not boxes.inside(self._row(function), box):
            raise ValueError(f"the loss {self} needs a point in the support {box.T.tolist()}")

    def _measure(self, residual: Residual, rtol: float) -> LossValue:
        try:
            return LossValue(abs(self._error(residual)) ** float(self.power))
        except OverflowError:
            return LossValue(math.inf)

    def inner(self, first: Comparison, second: Comparison, rtol: float) -> float:
        return self._error(Residual.of(first)) * self._error(Residual.of(second))

    def _row(self, truth: Truth) -> Array:
        """The point, in shape (1, d)."""
        return np.full((1, truth.dim), np.ravel(self.x), dtype=float)

    def _error(self, residual: Residual) -> float:
        """The estimate minus the truth, at the point."""
        key = Pointwise, id(self)  # The loss itself may hold a list, and so be unhashable.
        if key not in residual.shared:
            row = self._row(residual.truth)
            residual.shared[key] = _TruthAtPoint(self, row, residual.truth(row).item())
        if key not in residual.cache:
            truth = residual.shared[key]
            estimate = residual.estimate.at_point(truth.row)
            if math.isnan(estimate):
                raise malformed()
            residual.cache[key] = estimate - truth.value
        return residual.cache[key]
