"""What an estimator returned, as a function on the truth's space."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils import boxes
from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array, as_floats, as_points
from kdecore.density.construction import positive_rows
from kdecore.density.derived import unchecked
from kdecore.density.estimator import KDE
from kdecore.density.queries import domain_of, may_be_negative, region_around_points, sums_of
from kdecore.study.density.estimators.sample import Bins, OnBox
from kdecore.study.density.integration.truth import Truth
from kdecore.study.density.integration.wrapping import NO_WRAPPING, turns_to_sum
from kdecore.targets.spectrum import is_plain

_ROWS_AT_ONCE = 2048  # A user's estimate may well build a matrix of rows by points.
_KERNEL_TAIL = 1e-13
"""A kernel counts as zero where it is below this share of its peak."""
_SAME_VALUE_RTOL = 1e-9
_PERIOD_STRETCH = 1 + 1e-13
"""Shifts are slightly longer than a period, so that a value at a period's very end counts once."""


@dataclass(frozen=True)
class PlainFunction:
    """A plain function of x, as an estimate."""

    pdf: Callable[[Array], ArrayLike]

    def __call__(self, x: Array) -> ArrayLike:
        return self.pdf(x)


@dataclass(frozen=True, eq=False)
class Empirical:
    """A law on the line with a mass at each of some points."""

    points: Array
    masses: Array

    def pdf(self, x: Array) -> Array:
        raise ValueError(
            "an estimate is a function of x, or has pdf(x), but got points, which have no "
            "density; smooth them, or use the loss 'w1'"
        )


class BinnedHeights(NamedTuple):
    """A histogram's box, of shape (d, 2), and its height in each of the box's equal bins."""

    box: Array
    heights: Array

    def edges(self) -> list[Array]:
        """Return the edges of the bins along each axis."""
        return [
            np.linspace(low, high, count + 1)
            for (low, high), count in zip(self.box, self.heights.shape, strict=True)
        ]


def as_estimate(estimate: Any) -> Any:
    """The estimate as an object with `pdf(x)`."""
    if isinstance(estimate, PlainFunction):
        return estimate
    from scipy.stats import gaussian_kde

    if isinstance(estimate, gaussian_kde):  # Its pdf takes points as columns.
        return KDE.from_scipy(estimate)
    if hasattr(estimate, "pdf"):
        return estimate
    if callable(estimate):
        return PlainFunction(estimate)
    if hasattr(getattr(estimate, "cdf", None), "quantiles"):  # From `scipy.stats.ecdf`.
        masses = np.diff(estimate.cdf.probabilities, prepend=0)
        return Empirical(estimate.cdf.quantiles, masses)
    if _is_sample_on_line(estimate):
        points, counts = np.unique(as_points(estimate, "an estimate"), return_counts=True)
        return Empirical(points, counts / counts.sum())
    raise ValueError(
        f"an estimate is a function of x, or has pdf(x), but got {type(estimate).__name__}"
    )


def _is_sample_on_line(estimate: Any) -> bool:
    """Whether it is an array of shape (n,) or (n, 1)."""
    if not isinstance(estimate, np.ndarray):
        return False
    return estimate.ndim == 1 or estimate.shape[1:] == (1,)


class Estimate:
    """Any estimate, of which only the values are known. On a torus it is wrapped around.

    `source` is the object that has the `pdf`, and `points` are the data that it was made from.
    """

    around_points = False
    """Whether all of the estimate's mass is known to lie around `points`."""
    plain_kde: KDE | None = None
    """The estimate, if it is a plain sum of one product kernel."""
    histogram: BinnedHeights | None = None
    """The estimate's bins, if it is a histogram."""
    atoms: Empirical | None = None
    """The estimate's points and their masses, if it has no density."""

    def __init__(self, source: Any, truth: Truth, points: Array | None) -> None:
        self.source = source
        self.truth = truth
        self.points = None if points is None else np.reshape(points, (-1, truth.dim))

    @staticmethod
    def of(estimate: Any, truth: Truth, points: Array | None) -> "Estimate":
        """Wrap whatever an estimator returned in the subclass that knows most about it."""
        source = as_estimate(estimate)
        # Given a bound method such as `kde.pdf`, use `kde` itself, about which more is known.
        owner = getattr(source.pdf, "__self__", source)
        if owner is not source and source.pdf == getattr(owner, "pdf", None):
            source = as_estimate(owner)
        if isinstance(source, KDE) and not domain_of(source).spherical:
            return KernelEstimate(unchecked(source), truth)
        if isinstance(source, OnBox) and isinstance(source.inside, Bins):
            return HistogramEstimate(source, truth, points)
        if isinstance(source, Empirical):
            return AtomicEstimate(source, truth, points)
        return Estimate(source, truth, points)

    @property
    def can_be_sampled(self) -> bool:
        """Whether `source.sample` draws from the estimate."""
        return False

    def __call__(self, x: Array) -> Array:
        values = self._unwrapped(x)
        if self.truth.periodic:
            for shift in self._shifts:
                values += self._unwrapped(x + shift)
        return values

    def at_point(self, row: Array) -> float:
        """The value at one point, of shape (1, d).

        On a torus, working out how the estimate wraps is slow. It is skipped if the values one
        period away are all zero, or all the same as here.
        """
        if self.truth.periodic and not self.around_points:
            with suppress(IndexError, ValueError):  # It may be defined on one period only.
                shifts = _unit_shifts(self.truth.dim) * self.truth.periods
                values = self._unwrapped(row + shifts)
                here = values[0]
                neighbours = values[1:]
                repeats = np.abs(neighbours - here).max() <= _SAME_VALUE_RTOL * abs(here)
                if repeats or not neighbours.any():
                    return float(here)
        return self(row).item()

    @property
    def knows_logs(self) -> bool:
        """Whether `logs` is -∞ only where the estimate is zero, and never by underflow."""
        return hasattr(self.source, "logpdf") and not self.truth.periodic

    def logs(self, x: Array) -> Array:
        """The estimate's logarithm, which is -∞ where the estimate is not positive."""
        if self.knows_logs:
            return _in_blocks(self.source.logpdf, x)
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(self(x), 0))

    def _unwrapped(self, x: Array) -> Array:
        return _in_blocks(self.source.pdf, x)

    @cached_property
    def _shifts(self) -> Array:
        """The nonzero shifts, by whole periods, at which the estimate has more mass."""
        turns_by_axis = [self._turns(axis) for axis in range(self.truth.dim)]
        turns = np.array(list(product(*turns_by_axis)))
        nonzero_turns = turns[turns.any(axis=1)]
        return nonzero_turns * self.truth.periods * _PERIOD_STRETCH

    def _turns(self, axis: int) -> range:
        """The shifts along one axis, in periods, over which the estimate is summed."""
        return turns_to_sum(self._unwrapped, self.truth, self.points, axis)


class KernelEstimate(Estimate):
    """A KDE, whose kernels show where all of its mass lies."""

    around_points = True

    def __init__(self, kde: KDE, truth: Truth) -> None:
        if kde.dim != truth.dim:
            raise ValueError(f"the target has {truth.dim} axes, but the estimate has {kde.dim}")
        super().__init__(kde, truth, kde.points[positive_rows(kde.weights)])
        self.plain_kde = kde if is_plain(kde) else None

    @property
    def knows_logs(self) -> bool:
        return not may_be_negative(self.source)

    @property
    def can_be_sampled(self) -> bool:
        return self.knows_logs

    def at_point(self, row: Array) -> float:
        if self.plain_kde is not None and not self.truth.periodic:
            return self.source.pdf(row).item()
        return super().at_point(row)

    def logs(self, x: Array) -> Array:
        if not self.knows_logs:
            return super().logs(x)
        if not self.truth.periodic:
            return self.source.logpdf(x)
        turns_by_axis = []
        for axis, wraps_itself in enumerate(domain_of(self.source).wrapped):
            turns = self._turns(axis)
            # A tail that is negligible as a value may still decide a logarithm.
            wider = range(turns.start - 1, turns.stop + 1)
            turns_by_axis.append(NO_WRAPPING if wraps_itself else wider)
        shifts = np.array(list(product(*turns_by_axis))) * self.truth.periods
        return np.logaddexp.reduce([self.source.logpdf(x + shift) for shift in shifts])

    @cached_property
    def _box(self) -> Array:
        """The box outside which the KDE counts as zero. On a periodic axis it is one period."""
        kde = self.source
        reach = sums_of(kde).profile.cutoff_radius(_KERNEL_TAIL) * kde.bandwidth
        if kde.factors is not None:
            reach = reach * kde.factors.max()
        if kde.covariance is not None:
            reach = reach * np.sqrt(kde.dim)
        with np.errstate(over="ignore"):
            return region_around_points(kde, reach).T

    def _unwrapped(self, x: Array) -> Array:
        inside = boxes.inside(x, self._box)
        values = np.zeros(len(x))
        if inside.any():
            values[inside] = self.source.pdf(x[inside])
        return values

    def _turns(self, axis: int) -> range:
        low, high = self.truth.support[:, axis]
        start, stop = (self._box[:, axis] - low) / (high - low)
        first_turn = min(int(np.floor(start)), 0)
        past_last_turn = max(int(np.ceil(stop)), 1)
        return range(first_turn, past_last_turn)


class HistogramEstimate(Estimate):
    """A histogram with equal bins on a box."""

    def __init__(self, source: OnBox, truth: Truth, points: Array | None) -> None:
        super().__init__(source, truth, points)
        self.histogram = BinnedHeights(source.box, self.source.inside.heights)


class AtomicEstimate(Estimate):
    """A law with a mass at each of some points."""

    def __init__(self, source: Empirical, truth: Truth, points: Array | None) -> None:
        super().__init__(source, truth, points)
        self.atoms = source


class MeanEstimate(Estimate):
    """The mean of the functions in `source`, each of which is already wrapped on a torus."""

    def __call__(self, x: Array) -> Array:
        return np.mean([function(x) for function in self.source], axis=0)


@cache
def _unit_shifts(dim: int) -> Array:
    """Every row of `dim` entries from 0, -1 and 1. The first is all zeros."""
    return np.array(list(product((0.0, -1.0, 1.0), repeat=dim)))


def _in_blocks(function: Callable[[Array], Any], x: Array) -> Array:
    """A user's function at the rows of x, called on one block of rows at a time."""
    values = np.empty(len(x))
    for rows in blocks(len(x), _ROWS_AT_ONCE):
        with np.errstate(all="ignore"):  # A formula may overflow far from its data.
            returned = function(x[rows].copy())
            block = as_floats(returned, "an estimate").ravel()
        if len(block) != rows.stop - rows.start:
            raise malformed()
        values[rows] = block
    return values


def malformed() -> ValueError:
    """The error for an estimate that returns NaN, or the wrong number of values."""
    return ValueError(
        "an estimate must give one finite value for each row of an (m, d) array, and 0 where it "
        "has no mass"
    )
