"""Truths that are functions on the line other than the density, such as its derivative."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array, as_floats
from kdecore.targets.protocol import support_of

WHOLE_LINE = (-np.inf, np.inf)


@dataclass(frozen=True, eq=False)
class TrueFunction:
    """The value of an estimand that is a function on the line."""

    function: Callable[[Array], Array]
    support: Array
    """Where a loss compares the function with an estimate, in shape (1, 2)."""
    name: str
    plug_in: str | None
    """The method of an estimated density, such as "cdf", that estimates this function."""

    @classmethod
    def of(
        cls, target: Any, function: Callable[[Array], Array], name: str, plug_in: str | None
    ) -> "TrueFunction":
        """The truth on the target's torus if it is periodic, and else on the whole line."""
        periodic = getattr(target, "periodic", False)
        support = support_of(target) if periodic else np.array([WHOLE_LINE])
        return cls(function, support, name, plug_in)

    def __call__(self, x: ArrayLike) -> Array:
        return self.function(np.ravel(as_floats(x, "x")))

    def read(self, estimate: Any) -> Any:
        """The estimate, as a function of x."""
        method = getattr(estimate, self.plug_in, None) if self.plug_in else None
        if method is not None:
            # The `cdf` of scipy.stats.ecdf is an object with a method `evaluate`.
            method = getattr(method, "evaluate", method)
            return lambda x: np.ravel(method(np.ravel(x)))
        if hasattr(estimate, "pdf"):
            raise ValueError(
                f"the estimator returned a density, but the estimand is {self.name}; return that, "
                "as a function of x"
            )
        return estimate


def ends_of(target: Any, what: str) -> tuple[float, float]:
    """The ends of a target's support, which must be on the line."""
    check_on_line(target, what)
    [[low, high]] = support_of(target, bounded=False)
    return low, high


def check_on_line(target: Any, what: str) -> None:
    """Refuse a target with several axes. `what` names the estimand."""
    box = support_of(target, bounded=False)
    if len(box) != 1:
        raise ValueError(
            f"{what} is for a target on the line, and this has {len(box)} axes; give a function "
            "of the target as the estimand"
        )
