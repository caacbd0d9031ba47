"""The fifteen normal mixtures of Marron and Wand (1992), Annals of Statistics 20, table 1."""

from dataclasses import dataclass, field

import numpy as np

from kdecore._utils.validation import Array, as_count
from kdecore.targets.base import Complex, Product

# Each component is (weight, mean, standard deviation).
_MIXTURES: dict[str, list[tuple[float, float, float]]] = {
    "Gaussian": [(1, 0, 1)],
    "skewed unimodal": [(1 / 5, 0, 1), (1 / 5, 1 / 2, 2 / 3), (3 / 5, 13 / 12, 5 / 9)],
    "strongly skewed": [(1 / 8, 3 * ((2 / 3) ** k - 1), (2 / 3) ** k) for k in range(8)],
    "kurtotic unimodal": [(2 / 3, 0, 1), (1 / 3, 0, 1 / 10)],
    "outlier": [(1 / 10, 0, 1), (9 / 10, 0, 1 / 10)],
    "bimodal": [(1 / 2, side, 2 / 3) for side in (-1, 1)],
    "separated bimodal": [(1 / 2, side * 3 / 2, 1 / 2) for side in (-1, 1)],
    "skewed bimodal": [(3 / 4, 0, 1), (1 / 4, 3 / 2, 1 / 3)],
    "trimodal": [(9 / 20, side * 6 / 5, 3 / 5) for side in (-1, 1)] + [(1 / 10, 0, 1 / 4)],
    "claw": [(1 / 2, 0, 1)] + [(1 / 10, k / 2, 1 / 10) for k in range(-2, 3)],
    "double claw": [
        *[(49 / 100, side, 2 / 3) for side in (-1, 1)],
        *[(1 / 350, k / 2, 1 / 100) for k in range(-3, 4)],
    ],
    "asymmetric claw": [
        (1 / 2, 0, 1),
        *[(2 ** (1 - k) / 31, k + 1 / 2, 2**-k / 10) for k in range(-2, 3)],
    ],
    "asymmetric double claw": [
        *[(46 / 100, side, 2 / 3) for side in (-1, 1)],
        *[(1 / 300, -k / 2, 1 / 100) for k in (1, 2, 3)],
        *[(7 / 300, k / 2, 7 / 100) for k in (1, 2, 3)],
    ],
    "smooth comb": [(2 ** (5 - k) / 63, (65 - 96 / 2**k) / 21, 32 / 63 / 2**k) for k in range(6)],
    "discrete comb": [
        *[(2 / 7, (12 * k - 15) / 7, 2 / 7) for k in range(3)],
        *[(1 / 21, 2 * k / 7, 1 / 21) for k in (8, 9, 10)],
    ],
}


_SUPPORT_SDS = 9
"""A normal density has less than 1e-18 of its mass beyond this many standard deviations."""


def _normal_pdf(x: Array, sd: Array) -> Array:
    z = x / sd
    return np.exp(-(z**2) / 2) / (np.sqrt(2 * np.pi) * sd)


@dataclass(frozen=True)
class MarronWand(Product):
    """One of the fifteen normal mixtures of Marron and Wand.

    Parameters
    ----------
    number : int
        The mixture's row in table 1 of [1]_, from 1 to 15.

    References
    ----------
    .. [1] Marron and Wand (1992), "Exact mean integrated squared error", Annals of Statistics 20.

    Examples
    --------
    >>> from kdecore.targets import MarronWand
    >>> MarronWand(10).name
    'claw'
    """

    number: int
    dim: int = field(default=1, init=False, repr=False)

    def __post_init__(self) -> None:
        if as_count(self.number, "number") > len(_MIXTURES):
            raise ValueError(f"number must be from 1 to {len(_MIXTURES)}, not {self.number}")

    @property
    def name(self) -> str:
        """The mixture's usual name."""
        return list(_MIXTURES)[self.number - 1]

    @property
    def components(self) -> Array:
        """One row (weight, mean, standard deviation) for each normal component."""
        return np.array(_MIXTURES[self.name], dtype=float)

    @property
    def support(self) -> Array:
        """An interval that leaves out less than 1e-18 of the mass, with shape `(1, 2)`."""
        _, means, sds = self.components.T
        low = np.min(means - _SUPPORT_SDS * sds)
        high = np.max(means + _SUPPORT_SDS * sds)
        return np.array([[low, high]])

    def _axis_energy(self) -> float:
        weights, means, sds = self.components.T
        # The integral of two normal densities' product is the density of their difference at 0.
        overlaps = _normal_pdf(np.subtract.outer(means, means), np.hypot.outer(sds, sds))
        return float(weights @ overlaps @ weights)

    def _axis_pdf(self, x: Array) -> Array:
        terms = [weight * _normal_pdf(x - mean, sd) for weight, mean, sd in self.components]
        return np.sum(terms, axis=0)

    def _axis_characteristic(self, omega: Array) -> Complex:
        weights, means, sds = self.components.T
        exponents = 1j * np.outer(omega, means) - np.outer(omega, sds) ** 2 / 2
        return np.exp(exponents) @ weights

    def _axis_sample(self, n: int, rng: np.random.Generator) -> Array:
        weights, means, sds = self.components.T
        chosen = rng.choice(len(weights), n, p=weights)
        return rng.normal(means[chosen], sds[chosen])
