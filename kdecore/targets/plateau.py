"""A density with wide, low wings, where equal weights are at their worst."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from kdecore._utils.validation import Array, as_count, as_positive
from kdecore.targets.base import Complex, Density
from kdecore.targets.series import WINDOW_LINES, CosineSeries, Lacunary
from kdecore.targets.smoothness import check_beta


@dataclass(frozen=True)
class Plateau(Density):
    """A lacunary density squeezed into [-1/4, 1/4]^dim, on low wings that hold the mass `level`.

    It is (1 - level) 2^dim f(2x) + level w(x), with f `Lacunary` and w the window (8/3) cos⁴(πx).
    On the wings, each of m equally weighted points is a spike of height 1/(mh), which is the
    argument of Lemma 6 in Turner, Liu and Rigollet (2021). The hardest level falls with the
    sample's size: see `for_sample`.

    Examples
    --------
    >>> round(Plateau.for_sample(1000, beta=1.0).level, 3)
    0.2
    """

    beta: float = 1.0
    dim: int = 1
    _: KW_ONLY
    level: float = 0.1

    def __post_init__(self) -> None:
        check_beta(self.beta)
        as_count(self.dim, "dim")
        if as_positive(self.level, "level") > 1:
            raise ValueError(f"level is a share of the mass, so at most 1, not {self.level!r}")

    @classmethod
    def for_sample(cls, n: int, *, beta: float = 1.0, dim: int = 1) -> "Plateau":
        """The plateau whose level is twice the minimax rate n^(-β/(2β+dim)), and at most 1."""
        rate = as_count(n, "n") ** (-as_positive(beta, "beta") / (2 * beta + as_count(dim, "dim")))
        return cls(beta, dim, level=min(2 * rate, 1.0))

    @property
    def _peak(self) -> Lacunary:
        return Lacunary(self.beta, self.dim)

    @property
    def _wings(self) -> CosineSeries:
        return CosineSeries(self.beta, self.dim)

    @property
    def energy(self) -> float:
        """The integral of the squared density."""
        halved_lines = Lacunary(self.beta).characteristic(np.pi * np.arange(-2, 3)).real
        overlap = float(WINDOW_LINES @ halved_lines) ** self.dim
        peak, wings = 1 - self.level, self.level
        own = peak**2 * 2**self.dim * self._peak.energy + wings**2 * self._wings.energy
        return own + 2 * peak * wings * overlap

    def _pdf(self, x: Array) -> Array:
        peak = 2**self.dim * self._peak.pdf(2 * np.clip(x, -1, 1))
        return (1 - self.level) * peak + self.level * self._wings.pdf(x)

    def _characteristic(self, omega: Array) -> Complex:
        peak = self._peak.characteristic(omega / 2)
        return (1 - self.level) * peak + self.level * self._wings.characteristic(omega)

    def _sample(self, n: int, rng: np.random.Generator) -> Array:
        points = self._peak.sample(n, rng=rng) / 2
        on_wings = np.flatnonzero(rng.random(n) < self.level)
        points[on_wings] = self._wings.sample(len(on_wings), rng=rng)
        return points
