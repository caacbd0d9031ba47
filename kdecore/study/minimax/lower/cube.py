"""The Bayes risk of a block of bumps with independent signs, on a base density.

The hypotheses are the densities g / ∫g, where g is the base plus or minus each bump. The risk is
found for a Poisson process whose intensity is a multiple of g. There the cells are independent, so
each sign has its own Bayes risk.

The process nearly always has at least n points, so an estimator of the density from n points gives
an estimator of g. Two terms are subtracted for that step: one for the chance of too few points,
and one because ∫g is not quite 1.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.minimax.lower.bases import Base
from kdecore.study.minimax.lower.outlines import Outline
from kdecore.study.minimax.lower.radii import Row
from kdecore.study.minimax.lower.signs import Levels, bayes_risk, levels_of

_Z_SCORES = np.linspace(-6, 4, 81)
"""A binomial count's tail probabilities are evaluated this many deviations from its mean."""
_SHORTFALL_CONSTANT = 0.15
"""The Poisson process may have fewer than n points with a chance of this over √n.

Any value is valid. This one balances the cost of too few points with that of extra points.
"""
_KNEE_FRACTION = 0.85
"""Sets the free parameter `knee` of `Cube._mean_l2_norm`, as a share of the error's typical norm.

Any positive value is valid.
"""
_LARGE_P = 16
"""From this p on, only the number of wrong signs is used to bound an Lp norm."""


@dataclass(frozen=True)
class Cube:
    """The prior base ± height × bump, with a sign for each bump of the block, for n points."""

    base: Base
    block: list[Row]
    height: float
    n: int

    @cached_property
    def cells(self) -> float:
        """The number of bumps."""
        return math.prod(float(row.count) for row in self.block)

    @cached_property
    def _bump_mass(self) -> float:
        return self.height * math.prod(row.mass for row in self.block)

    @property
    def _least_mass(self) -> float:
        """The value of ∫g when every bump points down."""
        return 1 - self.cells * self._bump_mass

    @property
    def _normalising_error(self) -> float:
        """A bound on the root mean square of 1 - 1 / ∫g, under the prior."""
        return self._bump_mass * math.sqrt(self.cells) / self._least_mass

    @property
    def _shortfall_chance(self) -> float:
        """The chance that the Poisson process is allowed to have fewer than n points."""
        return _SHORTFALL_CONSTANT / math.sqrt(self.n)

    @cached_property
    def _intensity(self) -> float:
        """A λ such that the process of intensity λg seldom has fewer than n points.

        The chance of that is at most `_shortfall_chance`.
        """
        from scipy.special import gammainccinv

        n = float(self.n)
        # Two values of λ are valid, and the smaller is used. The first suits the g of least mass.
        for_least_mass = gammainccinv(n, self._shortfall_chance) / self._least_mass
        # The second is from Chernoff's bound over the random signs. It is the larger root of
        # (λ - n)² = z² (λ + λ² Var ∫g), where exp(-z² / 2) is the shortfall chance.
        z_squared = -2 * math.log(self._shortfall_chance)
        mass_variance = self.cells * self._bump_mass**2
        leading_coefficient = 1 - z_squared * mass_variance
        if leading_coefficient <= 0:
            return float(for_least_mass)
        discriminant = z_squared * (n + z_squared / 4 + n**2 * mass_variance)
        by_chernoff = (n + z_squared / 2 + math.sqrt(discriminant)) / leading_coefficient
        return float(min(for_least_mass, by_chernoff))

    def _sign_risk(self, power: float) -> float:
        """Return a lower bound on the mean of |guess - sign|^power, for one bump."""
        # The base is taken to be at its least. Any more of it only adds noise, and so risk.
        least_base = self.base.least_under(self.block)
        cell_volume = math.prod(row.width for row in self.block)
        points_in_cell = self._intensity * least_base * cell_volume
        levels = _levels(tuple(row.outline for row in self.block))
        return bayes_risk(levels, points_in_cell, self.height / least_base, power)

    def _bump_norm(self, p: float) -> float:
        """Return a lower bound on the Lp norm of one bump."""
        norms = (row.outline.norm(p) * row.width ** (1 / p) for row in self.block)
        return self.height * math.prod(norms)

    def at_the_point(self, power: float) -> float:
        """Bound (E |error|^power)^(1/power) from below, at the centre of a single bump."""
        peak = self.height * math.prod(row.outline.peak for row in self.block)
        # The two densities there are (base ± peak) / (1 ± bump mass).
        half_difference = (peak - self.base.greatest * self._bump_mass) / (1 - self._bump_mass**2)
        sign_risk = self._sign_risk(power) - self._shortfall_chance
        return max(half_difference, 0) * max(sign_risk, 0) ** (1 / power)

    def root_mise(self) -> float:
        """Bound the root of the mean integrated squared error from below."""
        # The errors are in units of one bump's norm.
        squared_error = self.cells * (self._sign_risk(2) - self._shortfall_chance)
        if self._bump_mass > 0:
            # Bumps that have mass change ∫g, and dividing by ∫g moves g in the direction of the
            # base. So the error in that one direction is not counted. In these units, its mean
            # square is at most 1.
            squared_error -= 1
        error = math.sqrt(max(squared_error, 0))
        error -= self._normalising_error * math.sqrt(self.cells)
        return self._bump_norm(2) * error

    def mean_norm(self, p: float) -> float:
        """Bound the mean Lp norm of the error from below. The p may be infinite."""
        # These bounds are in units of one bump's norm.
        bounds = []
        if p < _LARGE_P:
            # Each cell adds between 0 and 2^p to the norm's p-th power. The p-th root is concave,
            # so its mean is least if each cell adds either the full error 2^p, or nothing.
            chance_of_full_error = self._sign_risk(p) / 2**p
            bounds.append(self._binomial_mean(lambda k: 2 * k ** (1 / p), chance_of_full_error))
        if p > 2:
            # Each cell whose sign is wrong adds at least 1.
            chance_of_wrong_sign = self._sign_risk(1) / 2
            bounds.append(self._binomial_mean(lambda k: k ** (1 / p), chance_of_wrong_sign))
        error = max(bounds) - self._shortfall_chance * self.cells ** (1 / p)

        block_volume = math.prod(row.length for row in self.block)
        largest_norm_of_g = (self.base.greatest + self.height) * block_volume ** (1 / p)
        bound = self._bump_norm(p) * error - self._normalising_error * largest_norm_of_g
        if p == 2:
            return max(bound, self._mean_l2_norm(chance_of_full_error))
        return bound

    def _mean_l2_norm(self, chance_of_full_error: float) -> float:
        """Bound the mean L2 norm without counting the base's direction, as `root_mise` does.

        If k cells have the full error, the squared norm is 4k. Leaving out the base's direction
        subtracts at most 1, so the norm is at least √(4k - 1).

        That is not concave in k, so it is replaced by min(2√k, 4k / knee) - 1 / knee, which is
        concave and lies below it. The knee is any positive number: the norm at which the two
        branches of the minimum meet.
        """
        knee = _KNEE_FRACTION * math.sqrt(1 + 4 * self.cells * chance_of_full_error)

        def concave_bound(k: Array) -> Array:
            return np.minimum(2 * k**0.5, 4 * k / knee)

        error = self._binomial_mean(concave_bound, chance_of_full_error)
        allowance = (self._shortfall_chance + self._normalising_error) * math.sqrt(self.cells)
        error -= 1 / knee + allowance
        return self._bump_norm(2) * error

    def _binomial_mean(self, function: Callable[[Array], Array], chance: float) -> float:
        """Bound E function(K) from below, where K is Binomial(cells, chance).

        The function must be increasing, and 0 at 0. It is replaced by a staircase beneath it.
        """
        from scipy.special import betainc

        mean = self.cells * chance
        spread = math.sqrt(mean + 1)
        steps = np.round(mean + _Z_SCORES * spread).clip(1, self.cells)
        steps = np.unique(np.append(1, steps))
        # P(K ≥ step) is a regularised incomplete beta function.
        chances_of_reaching = betainc(steps, self.cells - steps + 1, chance)
        rises = np.diff(function(steps), prepend=0)
        return float(rises @ chances_of_reaching)


@lru_cache(maxsize=32)
def _levels(outlines: tuple[Outline, ...]) -> Levels:
    return levels_of(outline.coefficients for outline in outlines)
