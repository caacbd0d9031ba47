"""A prior on a periodic class in which every low harmonic varies, as in Pinsker's theorem.

The density is 1 + Σ s_k z_k φ_k, where φ_k are the sines and cosines, and z lies in the unit ball
with a density in proportion to (1 - |z|²)^m. So all of the prior is in the class. Van Trees's
inequality bounds each coefficient's squared error, and Efroimovich's bounds the entropy of the
error.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.minimax.lower.radii import Radii

_MOST_HARMONICS = 2**17
_MOST_SQUARED_DEVIATION = 0.99
"""Keeping (f - 1)² below this keeps each density f positive."""
# The cap on the squared scales is sought from e^-2 to e^6 times a first guess.
_LOG_CAP_BELOW_GUESS = 2
_LOG_CAP_ABOVE_GUESS = 6
_SHELL_COUNTS_COMPARED = 13


@dataclass(frozen=True)
class Waves:
    """The prior, for a sample of n points.

    A shell is the set of harmonics k that have one length |k|. Each array has an entry for each
    shell: its length, its number of harmonics, and their squared scale s_k².
    """

    lengths: Array
    counts: Array
    squared_scales: Array
    n: int

    @property
    def size(self) -> float:
        """The number of coefficients that vary."""
        return float(self.counts.sum())

    @property
    def exponent(self) -> float:
        """The m at which the prior has the least Fisher information."""
        return 1 + math.sqrt(1 + self.size / 2)

    def _variances(self) -> Array:
        """Return van Trees's bound for each shell: 1 / (sample's information + prior's)."""
        m = self.exponent
        # The density is 1 + u, where u has a symmetric law. So one point's information is at most
        # the mean of 1 / (1 + u), which is at most 1 + E u² / (1 - max u²).
        largest_square = self.counts @ self.squared_scales
        mean_square = largest_square / (self.size + 2 * m + 2)
        information_per_point = 1 + mean_square / (1 - largest_square)
        information_about_z = m * (self.size + 2 * m) / (m - 1)
        prior_information = information_about_z / self.squared_scales
        return 1 / (self.n * information_per_point + prior_information)

    def root_mise(self) -> float:
        """Bound the root of the mean integrated squared error from below."""
        return math.sqrt(self.counts @ self._variances())

    def mean_norm(self, p: float) -> float:
        """Bound the mean Lp norm of the error from below."""
        size = self.size
        normal_entropies = np.log(2 * np.pi * math.e * self._variances()) / 2
        entropy = self.counts @ normal_entropies
        # For a given mean L2 norm, the law exp(-|error| / b) has the most entropy. So the b at
        # which it has this entropy gives a lower bound on that mean, which is size × b.
        half_size = size / 2
        log_ball_volume = half_size * math.log(math.pi) - math.lgamma(half_size + 1)
        log_b = (entropy - log_ball_volume - math.lgamma(size + 1)) / size - 1
        mean_l2_norm = size * math.exp(log_b)
        if p >= 2:
            return mean_l2_norm
        return mean_l2_norm * size ** (1 / 2 - 1 / p)  # By Nikolskii's inequality.


def hardest_waves(radii: Radii, n: int, bound: Callable[[Waves], float]) -> Waves | None:
    """Return the prior with the largest `bound`, or None if the class has no known ellipsoid.

    The search varies the number of shells, and a cap on their squared scales.
    """
    from scipy.optimize import minimize_scalar

    has_ellipsoid = radii.ellipsoid(frequencies=np.ones(1), size=1).any()
    if not has_ellipsoid:
        return None
    all_lengths, all_counts = _shells(radii.over.dim)

    def waves(shells: int, log_cap: float) -> Waves:
        lengths = all_lengths[:shells]
        counts = all_counts[:shells]
        allowed = radii.ellipsoid(2 * np.pi * lengths, counts.sum())
        squared_scales = np.minimum(allowed, math.exp(log_cap))
        squared_deviation = counts @ squared_scales
        squared_scales *= min(1, _MOST_SQUARED_DEVIATION / squared_deviation)
        return Waves(lengths, counts, squared_scales, n)

    @cache
    def best_with(shells: int) -> Waves:
        size = all_counts[:shells].sum()
        as_large_as_the_noise = size / n
        keeping_density_positive = 1 / size
        guess = math.log(min(as_large_as_the_noise, keeping_density_positive))
        found = minimize_scalar(
            lambda log_cap: -bound(waves(shells, log_cap)),
            bounds=(guess - _LOG_CAP_BELOW_GUESS, guess + _LOG_CAP_ABOVE_GUESS),
            options={"xatol": 0.05},
        )
        return waves(shells, found.x)

    def doubling_helps(shells: int) -> bool:
        return bound(best_with(2 * shells)) > bound(best_with(shells))

    most_shells = len(all_lengths)
    shells = 1
    while 2 * shells <= most_shells and doubling_helps(shells):
        shells *= 2
    nearby = np.geomspace(shells / 2, min(2 * shells, most_shells), _SHELL_COUNTS_COMPARED)
    candidates = [best_with(math.ceil(count)) for count in nearby]
    return max(candidates, key=bound)


@cache
def _shells(dim: int) -> tuple[Array, Array]:
    """Return the distinct lengths of the nonzero harmonics in a box, and how many have each."""
    # Only distinct lengths are stored, so the box need not shrink further above four dimensions.
    side = int(_MOST_HARMONICS ** (1 / min(dim, 4)))
    reach = max(side // 2, 1)
    squares_on_one_axis = np.arange(-reach, reach + 1.0) ** 2
    squared_lengths = np.zeros(1)
    counts: Any = np.ones(1)
    for _axis in range(dim):
        sums = np.add.outer(squared_lengths, squares_on_one_axis).ravel()
        counts_of_sums = np.repeat(counts, len(squares_on_one_axis))
        squared_lengths, shell_of_sum = np.unique(sums, return_inverse=True)
        counts = np.bincount(shell_of_sum, weights=counts_of_sums)
    return np.sqrt(squared_lengths[1:]), counts[1:]  # The first shell is the zero harmonic.
