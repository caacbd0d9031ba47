"""The error of the inner nodes of a tree, and how much of the tolerance it leaves for the root.

Norms are absolute, in bandwidth units and with a kernel of height 1, so that those of different
nodes can be added whatever the kernel's sign.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array
from kdecore.density.bandwidth.variable import STEPS_PER_OCTAVE
from kdecore.density.certificate import Comparison, ErrorReport, no_error
from kdecore.density.derived import at_narrowest_bandwidth
from kdecore.density.estimator import KDE
from kdecore.density.queries import sample_size
from kdecore.methods.problem import KDEProblem, MMDProblem
from kdecore.streaming.caratheodory import Reduction

PEAK_FACTORS = {"l2": 1.0, "sup": 3.0, "relative": 3.0}
"""A random error peaks at a few standard deviations, so its sup is this many times its L2 norm."""

_SAMPLED_GROUPS = 128
_SAMPLED_ROWS = 1024
"""The sizes of the samples from which an error and a norm are estimated."""
_SLACK = 0.25
"""A node's bound may exceed its error by about this share, which makes it quick to prove."""
_LEAST_SLACK = 1e-9
"""Relative to the KDE's norm. Smaller errors cannot be told from rounding."""
_LIKELY_LATTICE_ERROR = 1e-5
"""A guess, relative to the KDE's norm. It only sets how finely the error is measured."""
_ROUNDING_PER_TERM = 2e-16
"""The relative rounding error that each term may add to a sum."""
_MARGIN = 1e-12
"""The share of `tol` that is left unused, so that rounding cannot take the total past it."""


class NodeError(NamedTuple):
    """Bounds on a node's distance from its rows' KDE, infinite if unproved, and an estimate."""

    l2: float = 0.0
    sup: float = 0.0
    estimate: float = 0.0
    """The estimate in L2, in units of one kernel's norm."""

    def plus(self, other: "NodeError") -> "NodeError":
        """The error of two nodes together. Bounds add, and estimates add in quadrature."""
        return NodeError(
            self.l2 + other.l2, self.sup + other.sup, math.hypot(self.estimate, other.estimate)
        )

    def times(self, factor: float) -> "NodeError":
        return NodeError(*(factor * part for part in self))


def strictest_problem(kde: KDE) -> KDEProblem:
    """The KDE's problem in smoothing coordinates, at the narrowest of its rows' bandwidths."""
    return KDEProblem(at_narrowest_bandwidth(kde))


def estimated_norm(problem: MMDProblem, rng: np.random.Generator) -> float:
    """The KDE's L2 norm in units of one kernel's, from the overlaps of pairs of random rows."""
    weights = problem.weights
    first, second = problem.points[rng.choice(len(weights), (2, _SAMPLED_ROWS), p=weights)]
    mean_overlap = problem.gram(first, second).mean()
    # Each row overlaps itself, though random pairs may miss that.
    return math.sqrt(max(mean_overlap, weights @ weights))


def estimated_error(problem: MMDProblem, reduction: Reduction, rng: np.random.Generator) -> float:
    """The root of the sum of the groups' squared errors, from a sample of the groups."""
    _, order, starts = reduction
    change = (reduction.weights - problem.weights)[order]
    squared_changes = np.add.reduceat(change**2, starts[:-1])
    if not squared_changes.any():
        return 0.0
    # Importance sampling: a group is drawn in proportion to its squared changes of weight.
    draws = rng.multinomial(_SAMPLED_GROUPS, squared_changes / squared_changes.sum())
    mean_ratio = 0.0
    for group in np.flatnonzero(draws):
        members = slice(starts[group], starts[group + 1])
        gram = problem.gram(problem.points[order[members]])
        squared_error = change[members] @ gram @ change[members]
        mean_ratio += draws[group] / _SAMPLED_GROUPS * squared_error / squared_changes[group]
    return math.sqrt(abs(mean_ratio) * squared_changes.sum())


def reweighting_error(kde: KDE, weights: Array, estimate: float, norm: float) -> NodeError:
    """The error from giving `kde` these weights.

    `estimate` and `norm` are guesses at that error and at the KDE's norm. They only say how finely
    to measure.
    """
    comparison = Comparison(kde)
    change = weights - kde.weights
    if not change.any():
        return NodeError()
    if not comparison.certified:
        return NodeError(math.inf, math.inf, estimate)
    full = comparison.measure
    changed = change != 0
    difference = replace(full, points=full.points[changed], weights=change[changed])
    slack = max(_SLACK * estimate, _LEAST_SLACK * norm)
    l2 = comparison.norms["l2"](difference, 0.0, slack).high
    sup = comparison.norms["sup"](difference, 0.0, _sup_slack(slack, l2, norm)).high
    largest_coordinate = float(np.abs(full.sums.box).max())
    rounding = _ROUNDING_PER_TERM * (kde.n + largest_coordinate) * norm
    return NodeError(l2 + rounding, sup + rounding, estimate)


def _sup_slack(l2_slack: float, l2_error: float, norm: float) -> float:
    """How far a sup bound may exceed the error. A wide KDE's sup is about `norm` times its L2."""
    return max(l2_slack, _SLACK * l2_error) * min(1.0, 4 * norm)


def gaussian_error(
    kde: KDE, points: Array, weights: Array, remainder: float, terms: int
) -> NodeError:
    """The norms of a signed sum of `kde`'s Gaussian kernels, plus `remainder` times one kernel's.

    The points are in bandwidth units, and each weight comes from a sum of up to `terms` numbers.
    """
    comparison = Comparison(kde)
    difference = replace(comparison.measure, points=points, weights=weights)
    kernel_norm = math.sqrt(difference.squared_kernel_norm)
    norm = comparison.full_norm("l2").high / kernel_norm
    least_slack = _LEAST_SLACK * norm
    l2 = comparison.norms["l2"](difference, _LIKELY_LATTICE_ERROR * norm, least_slack).high
    sup = comparison.norms["sup"](difference, 0.0, _sup_slack(least_slack, l2, norm)).high
    rounding = (_LEAST_SLACK + _ROUNDING_PER_TERM * (terms + kde.n)) * norm
    return NodeError(
        l2=l2 + remainder * kernel_norm + rounding,
        sup=sup + remainder + rounding,
        estimate=l2 / kernel_norm,
    )


def relative_error(root: KDE, error: NodeError, rng: np.random.Generator) -> ErrorReport:
    """An error for unit total weight, as a share of the norm of the root's KDE."""
    if not any(error):
        return ErrorReport(0.0, 0.0, certified=True)
    comparison = Comparison(root)
    if comparison.certified and math.isfinite(error.l2):
        l2 = error.l2 / comparison.full_norm("l2").low
        sup = error.sup / comparison.full_norm("sup").low
        return ErrorReport(l2, sup, certified=True)
    share = error.estimate / estimated_norm(strictest_problem(root), rng)
    if root.factors is not None:
        # A row stands for neighbours whose bandwidths would have been rounded the other way.
        # Rounding to a step has variance step² / 12, and a Gaussian kernel's derivative in its log
        # bandwidth has d (d + 2) / 4 times its squared norm.
        log_step = math.log(2) / STEPS_PER_OCTAVE
        rounding = log_step * math.sqrt(root.dim * (root.dim + 2) / (12 * 4))
        share = math.hypot(share, rounding * comparison.sampling_error(sample_size(root)))
    return ErrorReport(share, share * PEAK_FACTORS["sup"], certified=False)


def total_error(inner: ErrorReport, last: ErrorReport) -> ErrorReport:
    """The coreset's error against the whole stream.

    `inner` is the root's error against the stream, and `last` is the coreset's against the root.
    For the coreset's KDE g, the root's r and the stream's f,
    ‖g - f‖ ≤ ‖g - r‖ + ‖r - f‖, and ‖f‖ ≥ ‖r‖ - ‖r - f‖. An estimate adds in quadrature.
    The relative error's scale, max(f, floor × peak), is at least 1 - a / floor times that of r,
    where a is the inner error in the sup norm.
    """
    if inner == no_error():
        return last

    def total(before: float, after: float) -> float:
        if not inner.certified:
            return math.hypot(before, after)
        return (before + after) / (1 - before) if before < 1 else math.inf

    relative = None
    if last.relative is not None:
        relative = total(_in_norm(inner, "relative", last.floor), last.relative)
    l2 = total(inner.l2, last.l2)
    sup = total(inner.sup, last.sup)
    certified = inner.certified and last.certified
    return ErrorReport(l2, sup, certified, relative=relative, floor=last.floor)


def remaining_tolerance(inner: ErrorReport, tol: float, norm: str, floor: float | None) -> float:
    """The root's error that brings `total_error` to just under `tol`. It may not be positive."""
    before = _in_norm(inner, norm, floor)
    tol *= 1 - _MARGIN
    if inner.certified:
        return tol * (1 - before) - before
    return math.sqrt(max(tol**2 - before**2, 0))


def _in_norm(inner: ErrorReport, norm: str, floor: float | None) -> float:
    """The inner error in that norm. Only the relative norm has a floor."""
    if norm == "l2":
        return inner.l2
    return inner.sup if floor is None else inner.sup / floor
