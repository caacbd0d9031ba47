"""A density with wide, low tails, on which an equally weighted coreset does worst."""

from dataclasses import KW_ONLY, dataclass
from functools import reduce

import numpy as np

from kdecore._utils.validation import Array, as_count, as_positive
from kdecore.targets.base import Complex
from kdecore.targets.holder import HolderDensity
from kdecore.targets.quadrature import midpoints
from kdecore.targets.series import WINDOW_COEFFICIENTS, WINDOW_HARMONICS, CosineSeries, Lacunary

_ENTROPY_NODES = 2**21 + 1
_LOG_STEP = 1e-3
"""The spacing of the grid on which `entropy` tabulates the law of a log-ratio of densities."""
_LEAST_TAIL_DENSITY = 1e-30
"""A floor that keeps the logarithm of the tails' density finite."""
_LEAST_DENSITY_RATIO = 1e-20
"""A floor that keeps the log-ratio finite where the peak's density is zero."""


@dataclass(frozen=True)
class Plateau(HolderDensity):
    """A lacunary density squeezed into [-1/4, 1/4]^dim, on low tails that hold the mass `level`.

    Parameters
    ----------
    beta : float
        The smoothness, with 0 < beta ≤ 4.
    dim : int
        The number of axes.
    level : float
        The share of the mass that is spread over the whole cube, with 0 < level ≤ 1. The hardest
        level falls with the sample's size: see `for_sample`.
    octaves : int, optional
        The length of the peak's series, as for `Lacunary`.

    Notes
    -----
    The density is (1 - level) 2^dim f(2x) + level w(x), with f `Lacunary` and w the window
    (8/3) cos⁴(πx). In the tails, each of m equally weighted points is a spike of height 1/(mh),
    which is the argument of [1]_.

    References
    ----------
    .. [1] Turner, Liu and Rigollet (2021), "A statistical perspective on coreset density
       estimation", AISTATS, Lemma 6.

    Examples
    --------
    >>> from kdecore.targets import Plateau
    >>> Plateau(beta=1.0, level=0.3).pdf([0.25, 0.5]).round(3)
    array([0.2, 0. ])
    """

    _: KW_ONLY
    level: float = 0.1
    octaves: int | None = None

    def __post_init__(self) -> None:
        Lacunary(self.beta, self.dim, octaves=self.octaves)  # This checks those three arguments.
        if as_positive(self.level, "level") > 1:
            raise ValueError(f"level is a share of the mass, so at most 1, not {self.level!r}")

    @classmethod
    def for_sample(
        cls, n: int, *, beta: float = 1.0, dim: int = 1, octaves: int | None = None
    ) -> "Plateau":
        """Make the plateau on which equal weights do worst, for a sample of size `n`.

        Parameters
        ----------
        n : int
            The size of the sample.
        beta : float
            The smoothness, with 0 < beta ≤ 4.
        dim : int
            The number of axes.
        octaves : int, optional
            The length of the peak's series, as for `Lacunary`.

        Returns
        -------
        Plateau
            Its level is twice the minimax rate n^(-β/(2β+dim)), and at most 1.

        Examples
        --------
        >>> from kdecore.targets import Plateau
        >>> round(Plateau.for_sample(1000, beta=1.0).level, 3)
        0.2
        """
        n = as_count(n, "n")
        exponent = as_positive(beta, "beta") / (2 * beta + as_count(dim, "dim"))
        rate = n**-exponent
        return cls(beta, dim, level=min(2 * rate, 1.0), octaves=octaves)

    @property
    def _peak(self) -> Lacunary:
        return Lacunary(self.beta, self.dim, octaves=self.octaves)

    @property
    def _tails(self) -> CosineSeries:
        return CosineSeries(self.beta, self.dim)

    @property
    def energy(self) -> float:
        """The integral of the squared density."""
        # On one axis, ∫ 2f(2x) w(x) dx is the sum of the window's coefficients times φ(πk),
        # where φ is the characteristic function of f.
        peak_on_axis = Lacunary(self.beta, octaves=self.octaves)
        at_harmonics = peak_on_axis.characteristic(np.pi * WINDOW_HARMONICS).real
        overlap = float(WINDOW_COEFFICIENTS @ at_harmonics) ** self.dim
        peak_mass = 1 - self.level
        peak_energy = peak_mass**2 * 2**self.dim * self._peak.energy
        tail_energy = self.level**2 * self._tails.energy
        return peak_energy + tail_energy + 2 * peak_mass * self.level * overlap

    def entropy(self) -> float:
        """Compute the differential entropy, -∫ f log f, to about six digits.

        Returns
        -------
        float
            In nats.

        Examples
        --------
        >>> from kdecore.targets import Plateau
        >>> round(Plateau(1.0, 2).entropy(), 4)
        -2.2911
        """
        # Let p and w be the peak's and the tails' densities on one axis, and R = Σ log p(xᵢ)/w(xᵢ).
        # Then log f = Σ log w(xᵢ) + log(level + (1 - level) e^R). Under either component of the
        # mixture the coordinates are independent, so all the integrals are on a line.
        x = midpoints(-0.5, 0.5, _ENTROPY_NODES)[:, None]
        tails = CosineSeries(self.beta).pdf(x).clip(min=_LEAST_TAIL_DENSITY)
        peak = 2 * Lacunary(self.beta, octaves=self.octaves).pdf(2 * x)
        log_ratios = np.log(np.maximum(peak / tails, _LEAST_DENSITY_RATIO))
        entropy = 0.0
        for weight, density in [(1 - self.level, peak), (self.level, tails)]:
            masses = density / density.sum()
            R, chances = _law_of_sum(log_ratios, masses, terms=self.dim)
            log_mixture = np.log(self.level + (1 - self.level) * np.exp(R))
            mean_log_density = self.dim * masses @ np.log(tails) + chances @ log_mixture
            entropy -= weight * mean_log_density
        return float(entropy)

    def _pdf(self, x: Array) -> Array:
        stretched = 2 * np.clip(x, -1, 1)  # The clip keeps a huge x from overflowing.
        peak = 2**self.dim * self._peak.pdf(stretched)
        return (1 - self.level) * peak + self.level * self._tails.pdf(x)

    def _characteristic(self, omega: Array) -> Complex:
        peak = self._peak.characteristic(omega / 2)
        return (1 - self.level) * peak + self.level * self._tails.characteristic(omega)

    def _sample(self, n: int, rng: np.random.Generator) -> Array:
        points = self._peak.sample(n, rng=rng) / 2
        in_tails = np.flatnonzero(rng.random(n) < self.level)
        points[in_tails] = self._tails.sample(len(in_tails), rng=rng)
        return points


def _law_of_sum(values: Array, masses: Array, terms: int) -> tuple[Array, Array]:
    """Return a grid, and the probabilities on it of a sum of independent draws from `values`."""
    from scipy.signal import fftconvolve

    # Each value's mass is shared linearly between the two grid points around it.
    below, fractions = np.divmod((values - values.min()) / _LOG_STEP, 1)
    neighbours = np.concatenate([below, below + 1]).astype(int)
    shares = np.concatenate([masses * (1 - fractions), masses * fractions])
    one_term = np.bincount(neighbours, shares).astype(float)
    chances = reduce(fftconvolve, [one_term] * terms)
    grid = terms * values.min() + _LOG_STEP * np.arange(len(chances))
    return grid, chances
