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
from kdecore.density.certificate import Comparison, ErrorReport
from kdecore.density.estimator import KDE
from kdecore.methods.problem import KDEProblem, MMDProblem
from kdecore.streaming.caratheodory import Reduction

PEAK_FACTORS = {"l2": 1.0, "sup": 3.0, "relative": 3.0}
"""A random error peaks at a few standard deviations, so its sup is this many times its L2 norm."""

_SAMPLED_GROUPS, _SAMPLED_ROWS = 128, 1024
_SLACK, _LEAST_SLACK = 0.25, 1e-9
_LIKELY_ERROR = 1e-5
_ROUNDING_PER_TERM = 2e-16


class NodeError(NamedTuple):
    """Bounds on a node's distance from its rows' KDE, infinite if unproved, and an estimate."""

    l2: float = 0.0
    sup: float = 0.0
    estimate: float = 0.0
    """The estimate in L2, in units of one kernel's norm."""

    def plus(self, other: "NodeError") -> "NodeError":
        """Bounds add by the triangle inequality, and independent errors in quadrature."""
        return NodeError(
            self.l2 + other.l2, self.sup + other.sup, math.hypot(self.estimate, other.estimate)
        )

    def times(self, factor: float) -> "NodeError":
        return NodeError(*(factor * part for part in self))


def strictest_problem(kde: KDE) -> KDEProblem:
    """In smoothing coordinates, and at the narrowest bandwidth, where errors are largest."""
    flat = kde._flat
    if flat.factors is not None:
        flat = flat._like(flat.points, flat.weights, bandwidth=flat.bandwidth * flat.factors.min())
    return KDEProblem(flat)


def estimated_norm(problem: MMDProblem, rng: np.random.Generator) -> float:
    """‖f‖ in units of one kernel's norm, from the overlaps of pairs of random rows."""
    weights = problem.weights
    draws = problem.points[rng.choice(len(weights), (2, _SAMPLED_ROWS), p=weights)]
    return math.sqrt(max(problem.gram(*draws).mean(), weights @ weights))


def estimated_error(problem: MMDProblem, reduction: Reduction, rng: np.random.Generator) -> float:
    """The root of the sum of the groups' squared errors, from a sample of the groups."""
    order, starts = reduction.order, reduction.starts
    change = (reduction.weights - problem.weights)[order]
    squares = np.add.reduceat(change**2, starts[:-1])
    if not squares.any():
        return 0.0
    counts = rng.multinomial(_SAMPLED_GROUPS, squares / squares.sum())
    mean = 0.0
    for group in np.flatnonzero(counts):
        members = slice(starts[group], starts[group + 1])
        square = change[members] @ problem.gram(problem.points[order[members]])
        mean += counts[group] / _SAMPLED_GROUPS * (square @ change[members]) / squares[group]
    return math.sqrt(abs(mean) * squares.sum())


def reweighting_error(kde: KDE, weights: Array, estimate: float, norm: float) -> NodeError:
    """The error from giving `kde` these weights. The estimates only say how finely to measure."""
    comparison, change = Comparison(kde), weights - kde.weights
    if not change.any():
        return NodeError()
    if not comparison.certified:
        return NodeError(math.inf, math.inf, estimate)
    full, changed = comparison.measure, change != 0
    difference = replace(full, points=full.points[changed], weights=change[changed])
    rounding = 2e-16 * (kde.n + float(np.abs(full.sums.box).max()))
    slack = max(_SLACK * estimate, _LEAST_SLACK * norm)
    l2 = comparison.norms["l2"](difference, 0.0, slack).high
    sup = comparison.norms["sup"](
        difference, 0.0, max(slack, _SLACK * l2) * min(1.0, 4 * norm)
    ).high
    return NodeError(l2 + rounding * norm, sup + rounding * norm, estimate)


def gaussian_error(
    kde: KDE, points: Array, weights: Array, remainder: float, terms: int
) -> NodeError:
    """The norms of a signed sum of `kde`'s Gaussian kernels, plus `remainder` times one kernel's.

    The points are in bandwidth units, and the weights were rounded in sums of so many `terms`.
    """
    comparison = Comparison(kde)
    difference = replace(comparison.measure, points=points, weights=weights)
    kernel_norm = math.sqrt(difference.squared_kernel_norm)
    norm = comparison.full_norm("l2").high / kernel_norm
    least_slack = _LEAST_SLACK * norm
    l2 = comparison.norms["l2"](difference, _LIKELY_ERROR * norm, least_slack).high
    sup_slack = max(least_slack, _SLACK * l2) * min(1.0, 4 * norm)
    sup = comparison.norms["sup"](difference, 0.0, sup_slack).high
    rounding = (_LEAST_SLACK + _ROUNDING_PER_TERM * (terms + kde.n)) * norm
    return NodeError(
        l2=l2 + remainder * kernel_norm + rounding,
        sup=sup + remainder + rounding,
        estimate=l2 / kernel_norm,
    )


def relative_error(root: KDE, error: NodeError, rng: np.random.Generator) -> ErrorReport:
    """The error for each unit of weight, as a share of the norm of the root's KDE."""
    if not any(error):
        return ErrorReport(0.0, 0.0, certified=True)
    comparison = Comparison(root)
    if comparison.certified and math.isfinite(error.l2):
        l2, sup = (comparison.full_norm(norm).low for norm in ("l2", "sup"))
        return ErrorReport(error.l2 / l2, error.sup / sup, certified=True)
    share = error.estimate / estimated_norm(strictest_problem(root), rng)
    if root.factors is not None:
        # A row stands for neighbours whose factors would have been rounded the other way.
        rounding = math.log(2) / STEPS_PER_OCTAVE * math.sqrt(root.dim * (root.dim + 2) / 48)
        share = math.hypot(share, rounding * comparison.sampling_error(root._sample_size))
    return ErrorReport(share, share * PEAK_FACTORS["sup"], certified=False)


def total_error(inner: ErrorReport, last: ErrorReport) -> ErrorReport:
    """The error of g against the stream's f, from those of f and of g against the root's r.

    ‖g - f‖ ≤ ‖g - r‖ + ‖r - f‖, and ‖f‖ ≥ ‖r‖ - ‖r - f‖. An estimate adds in quadrature.
    The relative error's scale, max(f, floor × peak), is at least 1 - a / floor times that of r,
    where a is the inner error in the sup norm.
    """
    if inner == ErrorReport._zero():
        return last

    def total(before: float, after: float) -> float:
        if not inner.certified:
            return math.hypot(before, after)
        return (before + after) / (1 - before) if before < 1 else math.inf

    relative = None
    if last.relative is not None:
        relative = total(_in_norm(inner, "relative", last.floor), last.relative)
    l2, sup = total(inner.l2, last.l2), total(inner.sup, last.sup)
    certified = inner.certified and last.certified
    return ErrorReport(l2, sup, certified, relative=relative, floor=last.floor)


def remaining_tolerance(inner: ErrorReport, tol: float, norm: str, floor: float | None) -> float:
    """The root's error that brings `total_error` to just under `tol`. It may not be positive."""
    before, tol = _in_norm(inner, norm, floor), tol * (1 - 1e-12)
    if inner.certified:
        return tol * (1 - before) - before
    return math.sqrt(max(tol**2 - before**2, 0))


def _in_norm(inner: ErrorReport, norm: str, floor: float | None) -> float:
    return inner.l2 if norm == "l2" else inner.sup / (floor or 1)
