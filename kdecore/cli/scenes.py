"""What `kdecore rates` draws from, and the bandwidth of its full KDE."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from kdecore.study.minimax.upper import safest_bandwidth
from kdecore.targets import Holder, Lacunary, Plateau, Sobolev, best_bandwidth


class Scene(NamedTuple):
    """What a study draws from, and its bandwidth as a function of the sample's size."""

    title: str
    target: Any
    bandwidth: Callable[[int], float]


def over_class(name: str, beta: float, dim: int, radius: float | None, kernel: str) -> Scene:
    """The scene of a Hölder or Sobolev class, over which each risk is the worst."""
    kind: Any = Holder if name == "holder" else Sobolev
    unit = kind(beta, 1.0, dim)  # This refuses a bad beta before the default radius uses it.
    smoothness_class = replace(unit, L=_roomy_radius(beta, dim) if radius is None else radius)

    def bandwidth(n: int) -> float:
        return safest_bandwidth(smoothness_class, n, kernel)

    title = f"{kind.__name__} class, L = {smoothness_class.L:g}"
    return Scene(title, smoothness_class, bandwidth)


def on_density(name: str, beta: float, dim: int, middle: int, kernel: str) -> Scene:
    """The scene of one density. `middle` is the middle one of the study's sample sizes."""
    lacunary = Lacunary(beta, dim)  # One object, so that its truth is computed once.

    def density(n: int) -> Lacunary | Plateau:
        return Plateau.for_sample(n, beta=beta, dim=dim) if name == "plateau" else lacunary

    best_at_middle = best_bandwidth(density(middle), middle, kernel=kernel)

    def bandwidth(n: int) -> float:
        """The best bandwidth for a sample of size `middle`, scaled at the minimax rate."""
        return best_at_middle * (n / middle) ** (-1 / (2 * beta + dim))

    return Scene(f"{name.capitalize()} density", density, bandwidth)


def _roomy_radius(beta: float, dim: int) -> float:
    """A round radius, well above the least at which a density can fall to zero at the edges."""
    least_on_a_line = 4**beta * math.gamma(beta + 1)
    room = max(4, 1.5 * (1 + beta) ** (dim - 1))
    return float(f"{room * least_on_a_line:.2g}")  # Two significant digits.
