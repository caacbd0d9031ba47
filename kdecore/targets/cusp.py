"""A density that is rough only at its edges."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from kdecore._utils.validation import Array
from kdecore.targets.base import Product
from kdecore.targets.holder import HolderDensity


@dataclass(frozen=True)
class Cusp(HolderDensity, Product):
    """A multiple of (1 - 4x²)^β on each axis of [-1/2, 1/2]^dim.

    Its Hölder smoothness is `beta`, but only the edges are that rough, so a KDE's bias in L2
    falls like h^(β+1/2). It shows why a rate study needs a density such as `Lacunary`.

    Parameters
    ----------
    beta : float
        The smoothness, with 0 < beta ≤ 4.
    dim : int
        The number of axes.

    Examples
    --------
    >>> from kdecore.targets import Cusp
    >>> round(float(Cusp(beta=1.0).pdf(0.0)), 6)
    1.5
    """

    def _axis_energy(self) -> float:
        # The density is Beta(a, a) with a = β + 1. Its square has the shape of Beta(2a-1, 2a-1).
        log_normaliser = special.betaln(self.beta + 1, self.beta + 1)
        log_integral_of_square = special.betaln(2 * self.beta + 1, 2 * self.beta + 1)
        return math.exp(log_integral_of_square - 2 * log_normaliser)

    def _axis_pdf(self, x: Array) -> Array:
        parabola = 0.25 - np.clip(x, -0.5, 0.5) ** 2
        return parabola**self.beta / special.beta(self.beta + 1, self.beta + 1)

    def _axis_characteristic(self, omega: Array) -> Array:
        # The symmetric beta law's transform is a Bessel function, written here as ₀F₁.
        return special.hyp0f1(self.beta + 1.5, -((omega / 4) ** 2))

    def _axis_sample(self, n: int, rng: np.random.Generator) -> Array:
        return rng.beta(self.beta + 1, self.beta + 1, n) - 0.5
