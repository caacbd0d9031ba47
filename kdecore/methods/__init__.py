"""Ways to choose a KDE's coreset. Each is a small frozen object that holds its own options."""

from kdecore._utils.validation import look_up
from kdecore.methods.adaptive import Adaptive
from kdecore.methods.adaptive.relative import RelativeLeastSquares
from kdecore.methods.caratheodory import Caratheodory
from kdecore.methods.halving import Halving
from kdecore.methods.herding import Herding
from kdecore.methods.protocol import Method
from kdecore.methods.quantile import Quantile
from kdecore.methods.random import Random

__all__ = ["Adaptive", "Caratheodory", "Halving", "Herding", "Method", "Quantile", "Random"]

METHODS: dict[str, Method] = {
    "adaptive": Adaptive(),
    "caratheodory": Caratheodory(),
    "halving": Halving(),
    "herding": Herding(),
    "quantile": Quantile(),
    "random": Random(),
}


def resolve(method: str | Method) -> Method:
    """The method with this name and default options, or the given object if it is a method."""
    if isinstance(method, str):
        return look_up(method, METHODS, "method")
    if isinstance(method, type) or not isinstance(method, Method):
        raise ValueError(
            f"a method is one of {', '.join(map(repr, METHODS))}, or an object with "
            f"`select(kde, size, rng)`, not {method!r}"
        )
    return method


def for_relative_error(method: Method, floor: float) -> Method:
    """The method to use under the relative norm. Only the adaptive method has a version for it."""
    if type(method) is not Adaptive:
        return method
    return RelativeLeastSquares(floor, thorough=method.effort == "default")
