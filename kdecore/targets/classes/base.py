"""`DensityClass`, the base of the Hölder, Sobolev and Besov classes, and its test of membership."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from kdecore._splines.cardinal import Cardinal
from kdecore._splines.function import Function
from kdecore._utils.validation import Array
from kdecore.targets.classes.charts import as_spline
from kdecore.targets.classes.profiles import Profile
from kdecore.targets.classes.spaces import member_strategy
from kdecore.targets.distributions import as_target
from kdecore.targets.protocol import support_of
from kdecore.targets.spline import MOST_AXES

_ROUNDING = 1e-9
"""A radius may exceed L by this fraction and still count as inside."""

_PROBES = 4096
"""The number of draws, and of uniform points, at which mass outside the cube is looked for."""


class DensityClass(ABC):
    """A ball of densities on [-1/2, 1/2]^dim: those whose seminorm, or "radius", is at most L."""

    L: float
    dim: int
    periodic: bool

    _radius_is_largest_quotient = False
    """Whether the radius is a maximum of difference quotients, as Hölder's is."""

    @property
    def support(self) -> Array:
        """The cube, with shape `(dim, 2)`."""
        return np.tile([-0.5, 0.5], (self.dim, 1))

    def contains(self, density: Any) -> bool:
        """Tell whether a density is in the class. The answer is never a guess.

        Parameters
        ----------
        density : Target, or a function drawn from a class
            The radius of a `Spline` is computed, to within rounding on a line. That of any other
            target is bracketed, as far as what is known of it allows.

        Returns
        -------
        bool
            True if a proved upper bound on its radius is at most L, and False if a lower bound is
            above L.

        Raises
        ------
        ValueError
            If L lies between the two. Values alone can show that a density is outside the class,
            but not that it is inside, since a spike could hide between them.

        Examples
        --------
        >>> from kdecore.targets import Holder, Lacunary, Spline
        >>> zigzag = Spline([0, 2, 0, 2], periodic=True)
        >>> [Holder(beta=1, L=L, periodic=True).contains(zigzag) for L in (7.9, 8)]
        [False, True]
        >>> Holder(beta=1, L=16).contains(Lacunary(beta=0.5))
        False
        """
        density = as_spline(density) if isinstance(density, Function) else as_target(density)
        box = support_of(density, bounded=False)
        if len(box) != self.dim or _leaves_the_cube(density, box):
            return False
        self._check_axes()
        limit = self.L * (1 + _ROUNDING)

        upper = math.inf
        is_spline = hasattr(density, "cardinal")
        if is_spline:
            upper = self._radius(density.cardinal)
            if upper <= limit:
                return True
            if self._is_exact_for(density.cardinal):
                return False
        if _is_in_the_cube(box):
            upper = min(upper, self._radius_at_most(density))
        if upper <= limit:
            return True

        lower = max(self._radius_at_least(density), 0)
        if lower > limit:
            return False
        raise ValueError(
            f"the radius of this density is between {lower:.6g} and {upper:.6g}, so whether it is "
            f"in {self} cannot be proved; give it as {self._decidable_spline}"
        )

    def strategy(self) -> Any:
        """Draw members of a class on a line in a Hypothesis test.

        Returns
        -------
        SearchStrategy
            It draws a `kdecore.testing.Function`, as `kdecore.testing.worst_case` does.

        Examples
        --------
        >>> import numpy as np
        >>> from hypothesis import given, settings
        >>> from kdecore.targets import Holder
        >>> @settings(max_examples=10, deadline=None)
        ... @given(f=Holder(beta=1, L=16).strategy())
        ... def test_height(f):
        ...     assert f.norm(np.inf) <= 4
        >>> test_height()
        """
        return member_strategy(self)

    def _check_axes(self) -> None:
        """Raise if the class has more dimensions than a `Spline` can have."""
        if self.dim > MOST_AXES:
            raise ValueError(
                f"members of a class are built and tested in up to {MOST_AXES} dimensions, not "
                f"{self.dim}; lower dim, or give a list of targets"
            )

    @abstractmethod
    def _radius(self, spline: Cardinal) -> float:
        """Return a proved upper bound on a spline's radius.

        The bound must itself be a seminorm of the coefficients, since searches rely on that.
        """

    @abstractmethod
    def _is_exact_for(self, spline: Cardinal) -> bool:
        """Whether `_radius` gives this spline's radius exactly."""

    def _radius_at_most(self, density: Any) -> float:
        """Return a proved upper bound on the radius of a target that `_radius` did not settle."""
        return math.inf

    def _radius_at_least(self, density: Any) -> float:
        """Return a proved lower bound on the radius of any target."""
        return 0.0

    @property
    @abstractmethod
    def _degree(self) -> int:
        """The degree of the splines that are built as members of this class."""

    @property
    @abstractmethod
    def _smoothness(self) -> tuple[float, ...]:
        """The smoothness β along each axis."""

    @abstractmethod
    def _profiles(self, smoothness: float) -> tuple[Profile, ...]:
        """Return the outlines of the bumps that are tallest for a given radius."""

    @property
    def _decidable_spline(self) -> str:
        """A phrase for the splines whose membership `contains` can best decide."""
        return f"a kdecore.targets.Spline of degree {self._degree}"

    def _is_bounded_in(self, p: float) -> bool:
        """Whether one bound on the Lp norm holds for all the densities in the class."""
        return True

    def _has_usual_rate(self, p: float) -> bool:
        """Whether the minimax rate under Lp is n^(-β/(2β+d)), up to logarithms."""
        return False


def embeds_in_lp(p: float, *, smoothness: float, dim: int, own_p: float, own_q: float) -> bool:
    """Whether the Besov space B(smoothness, own_p, own_q) lies in Lp, by the embedding theorem."""
    smoothness_needed = dim * (1 / own_p - 1 / p)
    margin = round(smoothness - smoothness_needed, 12)  # Rounding makes the borderline exact.
    if margin != 0:
        return margin > 0
    # On the borderline, spikes of all scales can be stacked, and q decides whether they add up.
    if p == math.inf:
        return own_q == 1
    return own_q <= p


def _is_in_the_cube(box: Array) -> bool:
    return bool(np.abs(box).max() <= 0.5)


def _leaves_the_cube(density: Any, box: Array) -> bool:
    """Whether the pdf is found to be positive outside the cube.

    A support that sticks out does not prove this, since it may be only a loose box.
    """
    if _is_in_the_cube(box):
        return False
    dim = len(box)
    rng = np.random.default_rng(0)
    draws = np.reshape(density.sample(_PROBES, rng=rng), (-1, dim))
    low, high = np.clip(box, -1, 1).T  # A finite box that still reaches beyond the cube.
    uniform_points = rng.uniform(low, high, (_PROBES, dim))
    probes = np.concatenate([draws, uniform_points])
    outside = probes[np.abs(probes).max(axis=1) > 0.5]
    if len(outside) == 0:
        return False
    return bool(np.max(density.pdf(outside)) > 0)
