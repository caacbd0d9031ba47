"""One draw of a sample, and the losses of the estimates made from it. A worker runs this."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from kdecore._utils.validation import Array, as_points
from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE
from kdecore.encoding import FourierSeries
from kdecore.kernels import Kernel
from kdecore.methods import Caratheodory, Halving, Random
from kdecore.methods.protocol import SelfSizing
from kdecore.study.losses import Loss, Residual
from kdecore.study.sweeps.runner import describe_error, generator
from kdecore.targets import Target
from kdecore.targets.counts import Counts, subsample
from kdecore.targets.protocol import support_of
from kdecore.targets.quadrature import Quadrature
from kdecore.targets.spectrum import LATTICE_AXES, Spectrum, is_plain

FULL = "full"
"""The name under which the KDE on the whole sample is recorded."""


@runtime_checkable
class Estimator(Protocol):
    """A rival to the coreset methods, which may change the bandwidth or be no KDE.

    It goes among a study's `methods`, since it is given a size. What uses the whole sample goes
    among the `estimators`, as a plain function.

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

    def estimate(self, kde: KDE, size: int, rng: np.random.Generator) -> Any:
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
        object
            Anything with `pdf(x)`, or a function of x.

        Examples
        --------
        >>> def estimate(self, kde, size, rng):
        ...     return kde.with_points(rng.choice(kde.points, size, replace=False))
        """
        ...


class Trial(NamedTuple):
    """One loss of one method on one sample. The size is None if the method is given none."""

    target: str
    n: int
    replicate: int
    method: str
    size: int | None
    loss_name: str = "l2"

    @property
    def cell(self) -> "Cell":
        return Cell(self.target, self.n, self.method, self.loss_name)


class Cell(NamedTuple):
    """What has one risk at each size, and one least size."""

    target: str
    n: int
    method: str
    loss: str = "l2"

    def trials(self, size: int | None, count: int) -> list[Trial]:
        target, n, method, loss = self
        return [Trial(target, n, replicate, method, size, loss) for replicate in range(count)]


class Outcome(NamedTuple):
    """`cross` is the inner product of an odd replicate's error with that of the one before it."""

    loss: float
    kept: float
    error: str = ""
    cross: float | None = None


@dataclass(frozen=True)
class Setting:
    """A study at one target and one n, with every function of n already called."""

    target: Target
    bandwidth: Any
    kernel: Kernel
    cells: int | None
    seed: int
    methods: Mapping[str, Any]
    estimators: Mapping[str, Callable[[Any], Any]]
    losses: Mapping[str, Loss]


def fixes_size(method: Any) -> bool:
    return isinstance(method, SelfSizing) and method.fixes_size


class _Truth:
    """The target in the forms that the losses need, each made once for a batch of trials."""

    def __init__(self, setting: Setting, n: int) -> None:
        self.setting, self.n, self.dim = setting, n, len(support_of(setting.target))
        self._spectra: dict[Any, Spectrum] = {}

    @cached_property
    def quadrature(self) -> Quadrature:
        # No useful estimate has detail finer than n^(-1/(d+1)), which suits a smoothness of 1/2.
        resolution = self.setting.cells or 4 * self.n ** (1 / (self.dim + 1))
        return Quadrature(self.setting.target, resolution)

    def residual(self, estimate: Any, *, exact: bool) -> Residual:
        """With `exact`, the L2 loss comes from Parseval's identity if it can."""
        target, parseval = self.setting.target, None
        if exact and isinstance(estimate, FourierSeries) and hasattr(target, "energy"):
            parseval = partial(np.atleast_1d, estimate.distance(target))
        elif exact and isinstance(estimate, KDE) and self.dim <= LATTICE_AXES:
            parseval = partial(self._spectral_error, estimate) if is_plain(estimate) else None
        return Residual(target, estimate, lambda: self.quadrature, parseval)

    def _spectral_error(self, kde: KDE) -> Array:
        key = kde.bandwidth.tobytes(), repr(kde.kernel)
        if key not in self._spectra:
            self._spectra = {key: Spectrum(self.setting.target, kde.bandwidth, kde.kernel)}
        return self._spectra[key].error(kde)


class _Sample:
    """One replicate, with the estimates on the whole of it, which the next replicate pairs with."""

    def __init__(self, truth: _Truth, trial: Trial) -> None:
        self.truth, self.setting, self.n = truth, truth.setting, trial.n
        self._fits: dict[tuple[str, int | None], tuple[Residual, float]] = {}
        target, rng = self.setting.target, generator(self.setting.seed, *trial[:3])
        self.data: Counts | Array
        if self.setting.cells:
            self.data = Counts.draw(target, self.n, cells=self.setting.cells, rng=rng)
            self.points, self.counts = self.data.rows()
        else:
            self.data = self.points = as_points(target.sample(self.n, rng=rng), "the sample")
            if self.points.shape != (self.n, truth.dim):
                raise ValueError(
                    f"the target's sample({self.n}) returned {len(self.points)} rows of "
                    f"{self.points.shape[1]} columns, and its support has {truth.dim}"
                )

    @cached_property
    def kde(self) -> KDE:
        weights = self.counts if self.setting.cells else None
        options = {"bandwidth": self.setting.bandwidth, "kernel": self.setting.kernel}
        return KDE(self.points, weights=weights, **options)

    def fit(self, trial: Trial) -> tuple[Residual, float]:
        """The estimate, and the number of points that it rests on."""
        if (key := (trial.method, trial.size)) not in self._fits:
            self._fits = {k: v for k, v in self._fits.items() if k[0] not in self.setting.methods}
            estimate, kept = self._estimate(trial)
            # A rule's bandwidth varies, and with it the lattice on which two errors would meet.
            exact = trial.method in self.setting.methods or (
                trial.method == FULL and isinstance(self.setting.bandwidth, float)
            )
            self._fits[key] = self.truth.residual(estimate, exact=exact), kept
        return self._fits[key]

    def _estimate(self, trial: Trial) -> tuple[Any, float]:
        if fit := self.setting.estimators.get(trial.method):
            return fit(self.data if self.setting.cells else self.points.copy()), self.n
        method, size = self.setting.methods.get(trial.method), trial.size or self.n
        rng = generator(self.setting.seed, *trial[:5])
        if isinstance(method, Estimator):
            estimate = method.estimate(self.kde, size, rng)
            if isinstance(estimate, KDE) and estimate.n > size:
                raise ValueError(
                    f"{trial.method!r} ignores its size, and keeps {estimate.n} points of the "
                    f"{size} allowed; what uses the whole sample goes in estimators="
                )
            return estimate, estimate.n if isinstance(estimate, KDE) else size
        if method is None or trial.size == self.n:
            return self.kde, self.n
        if trial.size is None:
            core = method.select_fixed(self.kde, rng)
        elif self.setting.cells:
            core = select_on_counts(method, self.kde, self.counts, size, rng)
        else:
            core = method.select(self.kde, size, rng)
        if not isinstance(core, Coreset) or core.size > size:
            raise ValueError(f"a method must return a Coreset of at most {size} rows, not {core!r}")
        return self.kde.with_points(self.kde.points[core.indices], core.weights), core.size


def select_on_counts(
    method: Any, kde: KDE, counts: Any, size: int, rng: np.random.Generator
) -> Coreset:
    """A coreset of `size` draws, which may be more than there are cells."""
    cells = np.arange(kde.n)
    if isinstance(method, Random):
        return Coreset(cells, subsample(counts, size, rng) / size)
    if isinstance(method, Caratheodory):
        # It reduces runs of rows together. Sorted rows, as cells are, cost it 3% more points.
        order = rng.permutation(kde.n)
        core = method.select(kde._take(order, kde.weights[order]), size, rng)
        return Coreset(order[core.indices], core.weights)
    if not isinstance(method, Halving):
        return method.select(kde, size, rng)
    # Two draws in one cell cancel whatever their signs, so halving keeps the whole part of each
    # cell's share, and has only the fractions to decide.
    fractions, whole = np.modf(size * kde.weights)
    if (rest := round(fractions.sum())) > 0:
        cells_left = np.flatnonzero(fractions)
        left = kde.with_points(kde.points[cells_left], fractions[cells_left])
        core = method.select(left, rest, rng)
        whole[cells_left[core.indices]] += np.round(rest * core.weights)
    return Coreset(cells, whole)


def run_trials(setting: Setting, trials: Sequence[Trial]) -> list[Outcome]:
    """The outcomes of trials on a pair of samples. An exception becomes a failed outcome."""
    truth, samples, outcomes = _Truth(setting, trials[0].n), {}, []

    def fit(trial: Trial) -> tuple[Residual, float]:
        if trial.replicate not in samples:
            samples[trial.replicate] = _Sample(truth, trial)
        return samples[trial.replicate].fit(trial)

    def cross(trial: Trial, loss: Loss) -> float | None:
        if trial.replicate % 2 == 0 or trial.method in setting.methods:
            return None
        if (error := loss._vector(fit(trial)[0])) is None:
            return None
        try:
            other: Any = loss._vector(fit(trial._replace(replicate=trial.replicate - 1))[0])
        except Exception:  # The other replicate's own trial records this.
            return None
        return float(error @ other)

    for trial in trials:
        try:
            (residual, kept), loss = fit(trial), setting.losses[trial.loss_name]
            outcomes.append(Outcome(loss._of(residual), kept, "", cross(trial, loss)))
        except Exception as error:
            outcomes.append(Outcome(math.nan, math.nan, describe_error(error)))
    return outcomes
