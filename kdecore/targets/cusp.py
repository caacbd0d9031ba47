"""A density that is rough only at its edges."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from kdecore._utils.validation import Array, as_count
from kdecore.targets.base import Product
from kdecore.targets.smoothness import check_beta


@dataclass(frozen=True)
class Cusp(Product):
    """A multiple of (1 - 4x²)^β on each axis of [-1/2, 1/2]^dim.

    Its Hölder smoothness is `beta`, but only the edges are that rough, so a KDE's bias in L2
    falls like h^(β+1/2). It shows why a rate study needs a density such as `Lacunary`.

    Examples
    --------
    >>> round(float(Cusp(beta=1.0).pdf(0.0)), 6)
    1.5
    """

    beta: float = 1.0
    dim: int = 1

    def __post_init__(self) -> None:
        check_beta(self.beta)
        as_count(self.dim, "dim")

    def _axis_energy(self) -> float:
        once, twice = self.beta + 1, 2 * self.beta + 1
        return math.exp(special.betaln(twice, twice) - 2 * special.betaln(once, once))

    def _axis_pdf(self, x: Array) -> Array:
        parabola = 0.25 - np.clip(x, -0.5, 0.5) ** 2
        return parabola**self.beta / special.beta(self.beta + 1, self.beta + 1)

    def _axis_characteristic(self, omega: Array) -> Array:
        return special.hyp0f1(self.beta + 1.5, -((omega / 4) ** 2))

    def _axis_sample(self, n: int, rng: np.random.Generator) -> Array:
        return rng.beta(self.beta + 1, self.beta + 1, n) - 0.5
