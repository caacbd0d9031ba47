"""The L2 norm of a signed sum of Gaussian or flat-top kernels, in d ≤ 3.

A bracket is a lower and an upper bound on the norm, and a `slack` is how far each may lie from it.
The mass is Σ|w|. The norm comes from the trapezoid rule on a grid of nodes, or from the quadratic
form in the weights. docs/certificate.md derives the bounds.
"""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from kdecore._summation.dispatch import KernelSum
from kdecore.density.certificate.measure import RELATIVE_SLACK, Bracket, Measure, refine
from kdecore.density.certificate.nodes import Nodes

_GAUSSIAN_SPACING = 0.35
"""At this spacing the trapezoid rule's aliases add about e^-40 to the norm."""
_WIDEST_GAUSSIAN_SPACING = 1.0
_FLAT_TOP_SPACING = 1.5
"""The trapezoid rule is exact for the flat-top kernel at any spacing below π/2."""
_FINEST_PAIR_TOL = 1e-13
_ROUGHEST_PAIR_TOL = 1e-6
_FINEST_LATTICE_TOL = 1e-10
"""Below this tolerance, the quadratic form by FFT is no quicker than the trapezoid rule."""
_PAIR_ALLOWANCE = 3
"""The quadratic form's bracket allows this many times the tolerance of its sums."""
_NODE_COST = 8.0
"""Nanoseconds for each node of the trapezoid rule."""
_MERGE_COST = 400.0
"""Nanoseconds for each point, to merge those that coincide."""


def l2_norm(measure: Measure, guess: float, floor: float) -> Bracket:
    """A bracket on the norm, with a slack of at most `RELATIVE_SLACK` of it, or else `floor`.

    `guess` is a guess at the norm, and affects only the time taken.
    """
    by_pairs = cache(lambda tol: _by_pairs(measure.merged, tol))

    def bracket(slack: float) -> Bracket:
        found = _by_one_lattice(measure, slack)
        if found is not None and found.high - found.low <= 2 * slack:
            return found
        pair_tol = _pair_tol(measure, slack)
        if _nodes_are_cheaper(measure, slack, pair_tol):
            return _by_nodes(measure, slack)
        for tol in pair_tol, _FINEST_PAIR_TOL:
            found = by_pairs(tol)
            if found.high - found.low <= 2 * slack:
                return found
        # The quadratic form has lost too many digits to cancellation.
        half_slack = slack / 2
        low, high = _by_nodes(measure.merged.without_lightest(half_slack), half_slack)
        return Bracket(max(low - half_slack, 0), high + half_slack)

    return refine(bracket, guess, floor)


def _nodes_are_cheaper(measure: Measure, slack: float, pair_tol: float) -> bool:
    pairs = replace(measure.pairs, profile=measure.autocorrelation)
    pair_cost = pairs.cost(measure.points, pairs.profile.cutoff_radius(pair_tol))
    node_cost = _NODE_COST * _nodes(measure, slack).count(measure.sums)
    return node_cost < pair_cost + _MERGE_COST * len(measure.points)


def _nodes(measure: Measure, slack: float) -> Nodes:
    """The trapezoid rule's nodes, with a cutoff that changes the norm by at most `slack` / 4."""
    profile = measure.profile
    d = measure.dim
    mass = max(measure.sums.mass, slack)
    spacing = _GAUSSIAN_SPACING if profile.is_gaussian else _FLAT_TOP_SPACING
    if profile.is_gaussian and not measure.bounded:
        # The aliases add at most √40 exp(-π² / (2 spacing²)) × mass to the norm. Setting that to
        # slack / 8 gives this spacing, where 51 is 8√40 rounded up.
        allowed_spacing = math.pi / math.sqrt(2 * math.log(51 * mass / slack))
        spacing = float(np.clip(allowed_spacing, _GAUSSIAN_SPACING, _WIDEST_GAUSSIAN_SPACING))
    # A kernel has a tail beyond each of 2d faces, and each tail is summed over the other axes.
    across_face = (2 * profile.tails[0]) ** (d - 1)
    norm_per_tail = 2 * d * across_face * (1 + spacing) ** (d / 2)
    norm_per_tail *= measure.multiplicity
    cutoff = profile.cutoff_radius(slack / (4 * norm_per_tail * mass))
    return Nodes(spacing, measure.box, cutoff)


def _by_nodes(measure: Measure, slack: float) -> Bracket:
    """A bracket on the norm by the trapezoid rule.

    Half of the slack is for the errors of the values. The rest is for aliases, images and tails.
    """
    nodes = _nodes(measure, slack)
    sums = measure.with_images(measure.profile, slack / 8)
    volume = nodes.count(sums) * nodes.cell_volume
    accuracy = slack / (2 * max(sums.mass, slack) * math.sqrt(volume))
    sums.prepare(nodes.spacing, nodes.cutoff, accuracy)
    squared_values = 0.0
    squared_errors = 0.0
    for nearby, axes in nodes.tiles(sums):
        values = nearby.on(axes, nodes.cutoff, accuracy).ravel()
        squared_values += float(np.einsum("i,i", values, values))
        squared_errors += values.size * (accuracy * nearby.mass) ** 2
    norm = math.sqrt(squared_values * nodes.cell_volume)
    margin = slack / 2 + math.sqrt(squared_errors * nodes.cell_volume)
    return Bracket(max(norm - margin, 0), norm + margin)


def _pair_tol(measure: Measure, slack: float) -> float:
    """A tolerance that keeps `_by_pairs` within `slack` of any norm above 30 times `slack`."""
    relative_slack = slack / max(measure.sums.mass, slack)
    # The bracket on the squared norm then has a margin of 10 × _PAIR_ALLOWANCE × slack².
    tol = 10 * relative_slack**2 / measure.squared_kernel_norm
    return min(max(tol, _FINEST_PAIR_TOL), _ROUGHEST_PAIR_TOL)


def _by_pairs(measure: Measure, tol: float) -> Bracket:
    """A bracket from the form Σ w_i w_j (p * p)(x_i - x_j). Empty space costs it no time."""
    mass = measure.sums.mass
    if mass == 0:
        return Bracket(0.0, 0.0)
    images = measure.with_images(measure.autocorrelation, tol * mass)
    if images.has_unlisted_images:
        return Bracket(0.0, math.inf)
    sums = KernelSum(measure.autocorrelation, images.sources, images.weights, tol, of_mass=True)
    form = float(np.sum(measure.weights * sums.at(measure.points)))
    return _root_of_form(measure, form, error=tol * mass * images.mass)


def _by_one_lattice(measure: Measure, slack: float) -> Bracket | None:
    """A bracket from the quadratic form on one coarse FFT lattice, or None if none will do.

    It needs a measure without walls whose terms hardly cancel: the full estimate, or a large error.
    """
    mass = measure.sums.mass
    # `refine` aims at a slack for which the norm is at least `least_norm`. An error e in the
    # squared norm moves the norm by about e / (2 × norm).
    least_norm = slack / RELATIVE_SLACK
    allowed_error = slack * least_norm / (_PAIR_ALLOWANCE * measure.squared_kernel_norm)
    tol = allowed_error / max(mass, slack) ** 2
    if measure.bounded or not _FINEST_LATTICE_TOL <= tol < 1:
        return None
    sums = KernelSum(
        measure.autocorrelation, measure.points, measure.weights, tol, reused=True, of_mass=True
    )
    form = sums.energy()
    return None if form is None else _root_of_form(measure, form, allowed_error)


def _root_of_form(measure: Measure, form: float, error: float) -> Bracket:
    """The norm's bracket, from the quadratic form of a kernel of height 1 and that form's error."""
    margin = _PAIR_ALLOWANCE * error
    low = max(form - margin, 0) * measure.squared_kernel_norm
    high = max(form + margin, 0) * measure.squared_kernel_norm
    return Bracket(math.sqrt(low), math.sqrt(high))
