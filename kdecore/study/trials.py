"""One draw of a sample, and the losses of the methods on it. This is what a worker runs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE
from kdecore.encoding import FourierSeries
from kdecore.kernels import Kernel
from kdecore.methods.protocol import SelfSizing
from kdecore.study.sweep import generator
from kdecore.targets import Target, l2_loss
from kdecore.targets.risk import spectrum_for

FULL = "full"
"""The name under which the KDE on the whole sample is recorded."""


@runtime_checkable
class Estimator(Protocol):
    """A rival that is more than a choice of rows: it may change the bandwidth, or be no KDE.

    Examples
    --------
    >>> from kdecore import KDE
    >>> from kdecore.study import Estimator
    >>> class Widened:
    ...     def estimate(self, kde, size, rng):
    ...         return KDE(kde.points[:size], bandwidth=size**-0.2)
    >>> isinstance(Widened(), Estimator)
    True
    """

    def estimate(self, kde: KDE, size: int, rng: np.random.Generator) -> KDE | FourierSeries:
        """Estimate the density from at most `size` of the sample's points.

        Parameters
        ----------
        kde : KDE
            The KDE on the whole sample.
        size : int
            The most points that the estimate may rest on.
        rng : numpy.random.Generator
            The source of any random choice.

        Returns
        -------
        KDE or FourierSeries
            The estimate.

        Examples
        --------
        >>> def estimate(self, kde, size, rng):
        ...     return kde.with_points(rng.choice(kde.points, size, replace=False))
        """
        ...


class Trial(NamedTuple):
    """One method at one size on one sample. The size is None if the method fixes its own."""

    target: str
    n: int
    replicate: int
    method: str
    size: int | None


class Outcome(NamedTuple):
    loss: float
    kept: float
    error: str = ""


@dataclass(frozen=True)
class Setting:
    """A study at one target and one n, with every function of n already called."""

    target: Target
    bandwidth: float
    kernel: Kernel
    methods: Mapping[str, Any]
    seed: int


def fixes_size(method: Any) -> bool:
    return isinstance(method, SelfSizing) and method.fixes_size


class _Sample:
    def __init__(self, setting: Setting, name: str, n: int, replicate: int) -> None:
        self.setting = setting
        self.spectrum = spectrum_for(setting.target, setting.bandwidth, setting.kernel)
        points = setting.target.sample(n, rng=generator(setting.seed, name, n, replicate))
        self.kde = KDE(points, bandwidth=setting.bandwidth, kernel=setting.kernel)
        if self.kde.n != n:
            raise ValueError(f"the target's sample({n}) returned {self.kde.n} rows")

    def outcome(self, trial: Trial) -> Outcome:
        kde, size = self.kde, trial.size or self.kde.n
        method, rng = self.setting.methods.get(trial.method), generator(self.setting.seed, *trial)
        if isinstance(method, Estimator):
            estimate = method.estimate(kde, size, rng)
            if isinstance(estimate, KDE):
                return Outcome(l2_loss(self.setting.target, estimate), estimate.n)
            return Outcome(estimate.distance(self.setting.target), size)
        if method is None or trial.size == kde.n:
            return Outcome(self.spectrum.loss(kde.points, kde.weights), kde.n)
        core = method.select(kde, size, rng) if trial.size else method.select_fixed(kde, rng)
        if not isinstance(core, Coreset) or core.size > size:
            raise ValueError(f"a method must return a Coreset of at most {size} rows, not {core!r}")
        weights = core.weights / core.weights.sum()
        return Outcome(self.spectrum.loss(kde.points[core.indices], weights), core.size)


def run_trials(setting: Setting, trials: Sequence[Trial]) -> list[Outcome]:
    """The outcomes of trials that share one sample. An exception becomes a failed outcome."""
    outcomes, sample = [], None
    for trial in trials:
        try:
            sample = sample or _Sample(setting, *trial[:3])
            outcomes.append(sample.outcome(trial))
        except Exception as error:
            outcomes.append(Outcome(math.nan, math.nan, f"{type(error).__name__}: {error}"))
    return outcomes
