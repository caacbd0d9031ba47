"""A density that is a spline. The least favourable densities of a class are given in this form."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kdecore._splines.cardinal import HIGHEST_DEGREE, Cardinal
from kdecore._splines.sampling import Sampler
from kdecore._utils.validation import Array, as_count, as_floats, check_finite
from kdecore.targets.base import Complex, Density

MOST_AXES = 3


@dataclass(frozen=True, eq=False)
class Spline(Density):
    """A density on [-1/2, 1/2]^d that is a sum of equally spaced B-splines, in up to three axes.

    A class of densities can tell whether it holds one of these, and `worst_risk` returns one.

    Parameters
    ----------
    coefficients : array_like
        The weights of the B-splines. They must not be negative, and are scaled so that the mass is
        1. Along an axis that has N of them, the B-splines are centred at the points
        ``-1/2 + np.arange(N) / N``, and the point 1/2 shares the coefficient of -1/2. At degree 1
        the coefficients are the density's values at those points.
    degree : int
        From 1, which joins the values by straight lines, to 5.
    periodic : bool
        Whether the cube is a torus. If it is not, the coefficients less than (degree + 1) / 2
        steps from an edge must be zero, so that the density comes down to zero there.
    origin : float or sequence of float
        The point from which `sample` inverts the distribution function. It changes the draws that
        a seed gives, and not their law.

    Examples
    --------
    >>> from kdecore.targets import Holder, Spline
    >>> tent = Spline([0, 1])
    >>> tent.pdf([0.0, 0.25])
    array([2., 1.])
    >>> Holder(beta=1, L=4).contains(tent)
    True
    """

    coefficients: Any
    degree: int = 1
    periodic: bool = False
    _: KW_ONLY
    origin: Any = -0.5

    def __post_init__(self) -> None:
        if as_count(self.degree, "degree") > HIGHEST_DEGREE:
            raise ValueError(f"degree must be at most {HIGHEST_DEGREE}, not {self.degree}")
        values = as_floats(self.coefficients, "coefficients", copy=True)
        if not 1 <= values.ndim <= MOST_AXES or not values.size:
            raise ValueError(f"coefficients need 1 to {MOST_AXES} axes, not shape {values.shape}")
        check_finite(values, "coefficients")
        if values.min() < 0 or values.max() == 0:
            raise ValueError("coefficients must not be negative, and one must be above zero")
        # A mass of 1 is not rescaled, since rounding could take the density out of its class.
        if abs(values.mean() - 1) > 1e-12:
            values /= values.mean()
        values.flags.writeable = False
        object.__setattr__(self, "coefficients", values)
        if not self.periodic and not self.cardinal.vanishes_on_the_seam:
            raise ValueError(
                "the coefficients at the cube's edges are not zero; make them so, or give "
                "periodic=True"
            )

    def __repr__(self) -> str:
        counts = " x ".join(map(str, self.coefficients.shape))
        return f"Spline({counts} coefficients, degree={self.degree}, periodic={self.periodic})"

    def __getstate__(self) -> dict[str, Any]:
        """Pickle only the fields, and not the cached tables for sampling."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def dim(self) -> int:  # type: ignore[override]
        """The number of axes."""
        return int(self.coefficients.ndim)

    @property
    def energy(self) -> float:
        """The integral of the squared density."""
        return self.cardinal.energy

    @cached_property
    def cardinal(self) -> Cardinal:
        """The same function as a cardinal spline, from which a class computes its radius."""
        return Cardinal(self.coefficients, self.degree)

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self.cardinal, np.full(self.dim, self.origin, dtype=float))

    def _pdf(self, x: Array) -> Array:
        values = self.cardinal(np.clip(x, -0.5, 0.5))
        values = np.maximum(values, 0)  # Rounding can take a value a little below zero.
        in_cube = np.all(np.abs(x) <= 0.5, axis=1)
        return values * in_cube

    def _characteristic(self, omega: Array) -> Complex:
        cycles = omega / (2 * np.pi)
        harmonics = np.round(cycles)
        are_whole_cycles = np.allclose(cycles, harmonics, rtol=1e-14, atol=1e-14)
        if are_whole_cycles:
            return self.cardinal.fourier_coefficients(harmonics.astype(np.int64))
        if self.periodic:
            raise ValueError("on a torus the frequencies are the multiples of 2π; give those")
        return self.cardinal.transform(omega)

    def _sample(self, n: int, rng: np.random.Generator) -> Array:
        return self._sampler(n, rng)
