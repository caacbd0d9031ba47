"""Densities that are a cosine series, either times the window (8/3) cos⁴(πx) or on the torus."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from kdecore._utils.validation import Array, as_count, check_memory
from kdecore.targets.base import Product
from kdecore.targets.holder import WINDOW_SMOOTHNESS, HolderDensity, holder_bound

_MOST_OCTAVES = 40
MAX_AMPLITUDE = 0.95
"""The largest relative height of a perturbation of the window, which keeps the density positive."""

WINDOW_PEAK = 8 / 3
WINDOW_HARMONICS = np.arange(-2, 3)
WINDOW_COEFFICIENTS = np.array([1, 4, 6, 4, 1]) / 6
"""The window is the sum of these times exp(2πikx), for k in `WINDOW_HARMONICS`."""

SPARE_PROPOSALS = 16
"""Each round of rejection sampling makes this many extra proposals, so that few rounds are run."""
_SAMPLER_BYTES_PER_STEP = 48
"""The memory that rejection sampling needs for each step of its envelope."""


def unit_box_transform(cycles: Array, harmonics: Array, coefficients: Array) -> Array:
    """Return Σ c_k sinc(cycles - k), the transform of Σ c_k exp(-2πikx) on [-1/2, 1/2].

    The harmonics k are whole numbers, so all the sincs share one sine, apart from its sign.
    """
    nearest = np.round(cycles)
    offset = cycles - nearest
    offset[np.abs(offset) < 1e-100] = 1e-100  # At zero, a sinc would be 0/0.
    signed_coefficients = coefficients * _minus_one_to_the(harmonics)
    total = np.zeros_like(cycles)
    for k, coefficient in zip(harmonics, signed_coefficients, strict=True):
        total += coefficient / (nearest - k + offset)
    return total * _minus_one_to_the(nearest) * np.sin(np.pi * offset) / np.pi


def _minus_one_to_the(whole_numbers: Array) -> Array:
    return 1 - 2 * (whole_numbers % 2)


@dataclass(frozen=True)
class CosineSeries(HolderDensity, Product):
    """The density w(x) (1 + Σ a_j cos 2πk_j x) on each axis, for the window w.

    Subclasses give the terms. This class has none, so it is the window itself.
    """

    periodic: ClassVar[bool] = False

    @property
    def frequencies(self) -> Array:
        """The k_j, in whole cycles and in rising order."""
        return np.empty(0)

    @property
    def amplitudes(self) -> Array:
        """The a_j."""
        return np.empty(0)

    @property
    def holder_constant(self) -> float:
        """A proved upper bound on the constant L of the Hölder class of order `beta`."""
        return self._holder_bound(self.beta)

    def _holder_bound(self, beta: float) -> float:
        if beta > WINDOW_SMOOTHNESS and not self.periodic:
            return math.inf
        heights, band_limits = self._terms()
        # The density is a sum of products of one term for each axis. A product has the largest
        # band limit of its factors, so this is the total height of the products with each limit.
        cumulative_heights = np.cumsum(heights) ** self.dim
        product_heights = np.diff(cumulative_heights, prepend=0)
        return holder_bound(product_heights, band_limits, beta, self.dim)

    def _window(self) -> Array:
        """Return the window's Fourier coefficients. On the torus the window is the constant 1."""
        return np.ones(1) if self.periodic else WINDOW_COEFFICIENTS

    def _terms(self) -> tuple[Array, Array]:
        """Return the height and the band limit of each windowed term, the constant's first.

        By Bernstein's inequality, a term's slope is at most its height times its band limit.
        """
        window = self._window()
        window_frequency = len(window) // 2  # The window's highest harmonic.
        frequencies = np.concatenate([[0], self.frequencies])
        amplitudes = np.concatenate([[1], self.amplitudes])
        band_limits = 2 * np.pi * np.maximum(frequencies + window_frequency, 1)
        window_peak = window.sum()
        return window_peak * amplitudes, band_limits

    def _fourier_series(self) -> tuple[Array, Array]:
        """Return the distinct harmonics k and the c_k with f(x) = Σ c_k exp(2πikx) on one axis."""
        # Each cosine is two exponentials of half its amplitude.
        frequencies = np.concatenate([[0], self.frequencies, -self.frequencies])
        amplitudes = np.concatenate([[1], self.amplitudes / 2, self.amplitudes / 2])
        # Multiplying by the window convolves the coefficients with the window's.
        window = self._window()
        window_harmonics = np.arange(len(window)) - len(window) // 2
        sums = np.add.outer(frequencies, window_harmonics).ravel()
        products = np.outer(amplitudes, window).ravel()
        harmonics, positions = np.unique(sums, return_inverse=True)
        return harmonics, np.bincount(positions, products).astype(float)

    def _axis_masses(self, edges: Array) -> Array:
        """Return the mass of one axis's density between each edge and the next."""
        harmonics, coefficients = self._fourier_series()
        # The integral of cos(2πkt) from 0 to x is x sinc(2kx).
        antiderivative = edges * (np.sinc(2 * np.outer(edges, harmonics)) @ coefficients)
        return np.diff(antiderivative)

    def _axis_energy(self) -> float:
        _, coefficients = self._fourier_series()
        return float(np.sum(coefficients**2))

    def _axis_characteristic(self, omega: Array) -> Array:
        harmonics, coefficients = self._fourier_series()
        return unit_box_transform(omega / (2 * np.pi), harmonics, coefficients)

    def _axis_pdf(self, x: Array) -> Array:
        window = np.where(np.abs(x) <= 0.5, 1.0, 0.0)
        x = np.clip(x, -0.5, 0.5)
        if not self.periodic:
            window *= WINDOW_PEAK * np.cos(np.pi * x) ** 4
        waves = np.zeros(x.shape)
        for amplitude, frequency in zip(self.amplitudes, self.frequencies, strict=True):
            waves += amplitude * np.cos(2 * np.pi * frequency * x)
        return window * (1 + waves)

    def _axis_sample(self, n: int, rng: np.random.Generator) -> Array:
        """Draw by rejection, under a step function that lies just above the density."""
        heights, band_limits = self._terms()
        lipschitz = float(np.dot(heights, band_limits))
        # This balances the calls of the pdf for the steps against those for the proposals.
        steps = math.ceil(math.sqrt((n + SPARE_PROPOSALS) * lipschitz))
        check_memory(
            _SAMPLER_BYTES_PER_STEP * steps,
            "drawing from so rough a series",
            "use fewer octaves, or counts",
        )
        # Within a step, the density is at most this far from its value at the centre.
        slack = lipschitz / (2 * steps)
        centres = (np.arange(steps) + 0.5) / steps - 0.5
        envelope = self._axis_pdf(centres) + slack
        draws = np.empty(0)
        while len(draws) < n:
            expected_tries = 1.01 * (n - len(draws)) * envelope.mean()  # With 1% to spare.
            tries = math.ceil(expected_tries) + SPARE_PROPOSALS
            counts = rng.multinomial(tries, envelope / envelope.sum())
            x = np.repeat(np.arange(steps), counts) + rng.random(tries)  # In units of a step.
            x = x / steps - 0.5
            ceilings = np.repeat(envelope, counts)
            levels = ceilings * rng.random(tries)
            # A level more than twice the slack below the envelope is surely under the density.
            unsure = np.flatnonzero(levels > ceilings - 2 * slack)
            rejected = unsure[levels[unsure] >= self._axis_pdf(x[unsure])]
            accepted = np.delete(x, rejected)
            rng.shuffle(accepted)  # The proposals were made in order of position.
            draws = np.concatenate([draws, accepted])
        return draws[:n]


@dataclass(frozen=True)
class Lacunary(CosineSeries):
    r"""A density on [-1/2, 1/2]^dim that has smoothness `beta`, and no more, at every point.

    Parameters
    ----------
    beta : float
        The smoothness, with 0 < beta ≤ 4.
    dim : int
        The number of axes.
    octaves : int, optional
        The length of the series, at most 40: its last frequency is 8·2^octaves. The default is
        10, or 15 for β < 1.

    Notes
    -----
    On each axis it is

    .. math:: \frac83 \cos^4(πx) \left(1 + \sum_j a_j \cos 2π k_j x\right),

    with :math:`k_j = \text{round}(8 \cdot 2^{j/2})`, :math:`a_j ∝ k_j^{-β}` and
    :math:`\sum a_j = 0.95`.

    The series is finite, so at scales below its last wave the density is smooth. With the default
    length and β = 1, it takes a sample of about 2^35 points to reach those scales.

    At a whole β the infinite series would be in Zygmund's class, just outside Hölder's. So
    `holder_constant` grows with the number of terms, while that of `Bumps` stays bounded.

    Examples
    --------
    >>> from kdecore.targets import Lacunary
    >>> Lacunary(beta=1.0).frequencies[:5]
    array([ 8., 11., 16., 23., 32.])
    """

    _: KW_ONLY
    octaves: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.octaves is not None and as_count(self.octaves, "octaves") > _MOST_OCTAVES:
            raise ValueError(
                f"octaves must be at most {_MOST_OCTAVES}, past which rounding hides a wave's "
                f"phase, not {self.octaves}"
            )

    @property
    def frequencies(self) -> Array:
        octaves = self.octaves
        if octaves is None:
            octaves = 10 if self.beta >= 1 else 15
        half_octaves = np.arange(2 * octaves + 1)
        return np.round(8 * 2 ** (half_octaves / 2))

    @property
    def amplitudes(self) -> Array:
        decay = self.frequencies**-self.beta
        return MAX_AMPLITUDE * decay / decay.sum()


@dataclass(frozen=True)
class Torus(Lacunary):
    """The series of `Lacunary` without the window: a periodic density that is nowhere small.

    Losses against it wrap the estimate around the unit torus, so there is no bias at the edges.

    Parameters
    ----------
    beta : float
        The smoothness, with 0 < beta ≤ 4.
    dim : int
        The number of axes.
    octaves : int, optional
        The length of the series, as for `Lacunary`.

    Examples
    --------
    >>> from kdecore.targets import Torus
    >>> round(float(Torus(beta=1.0).pdf(0.0)), 2)
    1.95
    """

    periodic: ClassVar[bool] = True


@dataclass(frozen=True)
class Oscillating(CosineSeries):
    """One wave that a wide kernel cannot follow: (8/3) cos⁴(πx) (1 + a cos 2πkx) on each axis.

    Parameters
    ----------
    beta : float
        The smoothness, with 0 < beta ≤ 4.
    dim : int
        The number of axes.
    frequency : int
        The number k of cycles, at least 4.

    Notes
    -----
    With a = 0.95 (4/k)^β, the density is in the same Hölder ball for every k. Its transform at the
    frequency 2πk is a/2. The transform of a KDE with weights in the simplex is at most its
    kernel's, wherever the points are. So a bandwidth well above 1/k leaves an error of order k^-β.
    This is the argument of [1]_.

    References
    ----------
    .. [1] Turner, Liu and Rigollet (2021), "A statistical perspective on coreset density
       estimation", AISTATS, Lemma 7.

    Examples
    --------
    >>> from kdecore.targets import Oscillating
    >>> Oscillating(beta=1.0, frequency=16).amplitudes
    array([0.2375])
    """

    _: KW_ONLY
    frequency: int = 16

    def __post_init__(self) -> None:
        super().__post_init__()
        as_count(self.frequency, "frequency", minimum=4)

    @property
    def frequencies(self) -> Array:
        """The one frequency k, in whole cycles."""
        return np.array([self.frequency], dtype=float)

    @property
    def amplitudes(self) -> Array:
        """The one amplitude a."""
        return MAX_AMPLITUDE * (4 / self.frequencies) ** self.beta


def exact_bin_masses(target: Any, edges: list[Array]) -> list[Array] | None:
    """Return the masses between each axis's edges, or None if the target has no formula for them.

    The edges must lie in the support. A bin's mass is the product of its masses on the axes.
    """
    if not hasattr(target, "_axis_masses"):
        return None
    return [target._axis_masses(x) for x in edges]
