"""A truth that is a function on the line, and is no density."""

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
    """A loss compares it with an estimate on `support`.

    An estimator may return a density in its place, if that has the method `plug_in`.
    """

    function: Callable[[Array], Array]
    support: Array
    name: str
    plug_in: str | None

    @classmethod
    def of(
        cls, target: Any, function: Callable[[Array], Array], name: str, plug_in: str | None
    ) -> "TrueFunction":
        """Off the torus it counts on the whole line, wherever an estimate may stray."""
        periodic = getattr(target, "periodic", False)
        support = support_of(target) if periodic else np.array([WHOLE_LINE])
        return cls(function, support, name, plug_in)

    def __call__(self, x: ArrayLike) -> Array:
        return self.function(np.ravel(as_floats(x, "x")))

    def read(self, estimate: Any) -> Any:
        """The estimate, as a function of x."""
        method = getattr(estimate, self.plug_in or "", None)
        if method is not None:
            method = getattr(method, "evaluate", method)  # That of scipy.stats.ecdf is an object.
            return lambda x: np.ravel(method(np.ravel(x)))
        if hasattr(estimate, "pdf"):
            raise ValueError(
                f"the estimator returned a density, but the estimand is {self.name}; return that, "
                "as a function of x"
            )
        return estimate


def ends_of(target: Any, what: str) -> tuple[float, float]:
    """The ends of a target's support, which must be on the line."""
    box = support_of(target, bounded=False)
    if len(box) != 1:
        raise ValueError(
            f"{what} is for a target on the line, and this has {len(box)} axes; give a function "
            "of the target as the estimand"
        )
    return box[0, 0], box[0, 1]
