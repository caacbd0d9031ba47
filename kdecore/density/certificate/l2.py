"""The L2 norm of a signed sum of Gaussian or flat-top kernels, in d ≤ 3."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from kdecore._summation.dispatch import KernelSum
from kdecore._summation.walls.cosine_series import CosineSeriesSum
from kdecore.density.certificate.measure import Bracket, Measure, refine
from kdecore.density.certificate.nodes import Nodes

# The trapezoid rule is exact for the flat-top kernel below pi/2; the Gaussian's aliases are e^-40.
_GAUSSIAN_SPACING, _FLAT_TOP_SPACING = 0.35, 1.5
_FINEST_PAIR_TOL, _ROUGHEST_PAIR_TOL = 1e-13, 1e-6
_NODE_COST, _MERGE_COST = 8.0, 400.0


def l2_norm(measure: Measure, guess: float, floor: float) -> Bracket:
    """A bracket that is narrow beside the norm, or beside `floor`. `guess` only saves time."""
    by_pairs = cache(lambda tol: _by_pairs(measure.merged, tol))

    def bracket(slack: float) -> Bracket:
        nodes, tol, points = _nodes(measure, slack), _pair_tol(measure, slack), measure.points
        pairs = replace(measure.pairs, profile=measure.autocorrelation)
        pair_cost = pairs.cost(points, pairs.profile.cutoff_radius(tol))
        if _NODE_COST * nodes.count(measure.sums) < pair_cost + _MERGE_COST * len(points):
            return _by_nodes(measure, slack)
        for low, high in map(by_pairs, [tol, _FINEST_PAIR_TOL]):
            if high - low <= 2 * slack:
                return Bracket(low, high)
        # The quadratic form has lost half of the digits to cancellation.
        low, high = _by_nodes(measure.merged.without_lightest(slack / 2), slack / 2)
        return Bracket(max(low - slack / 2, 0), high + slack / 2)

    return refine(bracket, guess, floor)


def _nodes(measure: Measure, slack: float) -> Nodes:
    """Nodes far enough out that those beyond hold at most a quarter of `slack`."""
    profile, d = measure.profile, measure.dim
    spacing = _GAUSSIAN_SPACING if profile.is_gaussian else _FLAT_TOP_SPACING
    mass = max(measure.sums.mass, slack)
    if profile.is_gaussian and not measure.bounded:  # Aliases may take an eighth of the slack.
        spacing = float(np.clip(math.pi / math.sqrt(2 * math.log(51 * mass / slack)), spacing, 1))
    gain = (
        2 * d * (2 * profile.tails[0]) ** (d - 1) * (1 + spacing) ** (d / 2) * measure.multiplicity
    )
    return Nodes(spacing, measure.box, profile.cutoff_radius(slack / (4 * gain * mass)))


def _by_nodes(measure: Measure, slack: float) -> Bracket:
    nodes, sums = _nodes(measure, slack), measure.with_images(measure.profile, slack / 8)
    volume = nodes.count(sums) * nodes.cell_volume
    accuracy = slack / (2 * max(sums.mass, slack) * math.sqrt(volume))
    sums.prepare(nodes.spacing, nodes.cutoff, accuracy)
    squares = errors = 0.0
    for near, axes in nodes.tiles(sums):
        values = near.on(axes, nodes.cutoff, accuracy).ravel()
        squares += float(np.einsum("i,i", values, values))
        errors += values.size * (accuracy * near.mass) ** 2
    norm = math.sqrt(squares * nodes.cell_volume)
    spent = slack / 2 + math.sqrt(errors * nodes.cell_volume)
    return Bracket(max(norm - spent, 0), norm + spent)


def _pair_tol(measure: Measure, slack: float) -> float:
    """A tolerance that keeps `_by_pairs` within `slack` of any norm above 30 times `slack`."""
    tol = 10 * (slack / max(measure.sums.mass, slack)) ** 2 / measure.squared_kernel_norm
    return min(max(tol, _FINEST_PAIR_TOL), _ROUGHEST_PAIR_TOL)


def _by_pairs(measure: Measure, tol: float) -> Bracket:
    """Σ w_i w_j (p * p)(x_i - x_j), whose cost does not grow with the empty space."""
    mass = measure.sums.mass
    if mass == 0:
        return Bracket(0.0, 0.0)
    images = measure.with_images(measure.autocorrelation, tol * mass)
    if isinstance(images, CosineSeriesSum):
        return Bracket(0.0, math.inf)
    sums = KernelSum(measure.autocorrelation, images.sources, images.weights, tol, of_mass=True)
    square = float(np.sum(measure.weights * sums.at(measure.points)))
    spent = 3 * tol * mass * images.mass
    low, high = (max(square + s, 0) * measure.squared_kernel_norm for s in (-spent, spent))
    return Bracket(math.sqrt(low), math.sqrt(high))
