"""The search for the `Cube` that gives the largest lower bound.

Every cube that is tried lies in the class, so a poor search only loosens the bound. The package's
docstring defines outline, row, block, base and hill.
"""

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.minimax.lower import outlines
from kdecore.study.minimax.lower.bases import NARROWEST, tallest_base, uniform_base
from kdecore.study.minimax.lower.cube import Cube
from kdecore.study.minimax.lower.outlines import Outline
from kdecore.study.minimax.lower.radii import Radii, Row

_MOST_HEIGHT_OVER_BASE = 0.999
"""A bump's height is at most this fraction of the base, so that densities stay positive."""
_BUMPS_IN_A_TYPICAL_ROW = 64
"""Outlines are compared at the width of a row of this many bumps."""

# The search starts from combinations of these values of a `Plan`'s fields.
_STARTING_EXTENTS = 1.0, 0.8, 0.5, 0.3, 0.1, 0.03
_STARTING_BASE_SHARES = 0.5, 0.97
_NARROW_MARGIN_IN_CELLS = 1 / 16
_WIDE_MARGIN = 0.3
_STARTING_SHRINKAGES = 1 / 2, 1 / 8, 1 / 64, 1 / 4096
_BASE_SHARE_UNDER_SHRUNK_BUMPS = 0.95


class Plan(NamedTuple):
    """The numbers that the search varies. Each lies between 0 and 1."""

    width: float
    """The width of one bump, as a geometric mean over the axes."""
    extent: float
    """The length of the block's side. A pointwise loss has a single bump, and ignores this."""
    base_share: float = 1
    """The fraction of the class's radius that the base may use."""
    margin: float = 1
    """How much longer the flat top of the hill is than the block."""

    @classmethod
    def from_logs(cls, logs: Array) -> "Plan":
        return cls(*_exp_within_range(logs))


class _Round(NamedTuple):
    """One round of Nelder–Mead."""

    families: int
    """How many of the best families take part."""
    step: float
    """The size of the first simplex. A negative step reverses its directions."""


_ROUNDS = (
    _Round(families=4, step=0.4),
    _Round(families=2, step=-0.3),
    _Round(families=1, step=0.6),
    _Round(families=1, step=-0.1),
    _Round(families=1, step=0.05),
)
_SIMPLEX_EDGES = Plan(width=1, extent=-1, base_share=-0.25, margin=-3)
"""For a step of 1, how far the first simplex reaches in the logarithm of each field."""


@dataclass(frozen=True)
class Family:
    """The cubes whose bumps and hill have given outlines. A `Plan` picks one of them."""

    radii: Radii
    n: int
    point: tuple[float, ...] | None
    """The point of a pointwise loss, or None for any other loss."""
    bumps: tuple[Outline, ...]
    """The bumps' outline along each axis."""
    hills: tuple[Outline, ...]
    """The hill's outline along each axis. If this is empty, the base is the uniform density."""

    def cube(self, plan: Plan) -> Cube | None:
        """Return the cube with the tallest bumps that the plan allows, or None if none fits."""
        block = self._block(plan)
        block_radius = self.radii.radius(block)
        budget = self._radius_before_normalising(block, block_radius)
        if self.hills:
            base = tallest_base(
                self.radii,
                self.hills,
                block,
                margin=plan.margin,
                radius=plan.base_share * budget,
                point=self.point,
            )
        else:
            base = uniform_base(block)
        if base is None or base.radius > budget:
            return None

        gap = min(base.gaps(block))
        radius_for_bumps = self.radii.remaining_radius(budget, base.radius, block, gap)
        height_for_smoothness = radius_for_bumps / block_radius
        height_for_positivity = _MOST_HEIGHT_OVER_BASE * base.least_under(block)
        height = min(height_for_smoothness, height_for_positivity)
        return Cube(base, block, height, self.n) if height > 0 else None

    def _radius_before_normalising(self, block: list[Row], block_radius: float) -> float:
        """Return the largest radius r that is still at most L after a division by the mass.

        The bumps' height is at most r / block_radius. If all of them point down, the mass is still
        at least m = 1 - r × block_mass / block_radius. This solves r / m = L.
        """
        L = self.radii.over.L
        block_mass = math.prod(row.count * row.mass for row in block)
        return L / (1 + L * block_mass / block_radius)

    def _block(self, plan: Plan) -> list[Row]:
        widths = self._widths(plan.width)
        block = []
        for outline, width in zip(self.bumps, widths, strict=True):
            if self.point is None:
                count = max(round(plan.extent / width), 1)
                block.append(Row(outline, width=plan.extent / count, count=count))
            else:
                block.append(Row(outline, width))
        return block

    def _widths(self, mean_width: float) -> list[float]:
        """Return widths with this geometric mean, which give every axis the same radius.

        On an axis of smoothness β, a bump of width w has the radius r / w^β, where r is its radius
        at width 1. So log w = (log r + c) / β, for one constant c that the mean determines.
        """
        betas = np.array(self.radii.smoothness)
        unit_radii = []
        for axis, outline in enumerate(self.bumps):
            unit_radii.append(_radius_at_unit_width(self.radii.isotropic_like(axis), outline))
        log_radii = np.log(unit_radii)
        sum_of_log_widths = len(betas) * math.log(mean_width)
        c = (sum_of_log_widths - sum(log_radii / betas)) / sum(1 / betas)
        return _exp_within_range((log_radii + c) / betas)

    def starts(self) -> Iterator[Plan]:
        """Yield the plans from which a search may start."""
        extents = _STARTING_EXTENTS if self.point is None else (1.0,)
        for extent in extents:
            width = self._barely_detectable_width(extent)
            if not self.hills:
                yield Plan(width, extent)
                continue
            margins = (width * _NARROW_MARGIN_IN_CELLS, _WIDE_MARGIN)
            for base_share, margin in product(_STARTING_BASE_SHARES, margins):
                yield Plan(width, extent, base_share, margin)
            # Narrower bumps are needed if the base leaves little radius, or near an edge.
            for shrinkage in _STARTING_SHRINKAGES:
                narrow = width * shrinkage
                yield Plan(narrow, extent, _BASE_SHARE_UNDER_SHRUNK_BUMPS, margin=narrow)

    def _barely_detectable_width(self, extent: float) -> float:
        """Return the width at which a bump on a uniform base has a signal-to-noise ratio of 1."""
        from scipy.optimize import brentq

        def log_signal_to_noise(log_width: float) -> float:
            block = self._block(Plan(math.exp(log_width), extent))
            height = min(self.radii.over.L / self.radii.radius(block), 1)
            energy = math.prod(row.width * row.outline.energy for row in block)
            return math.log(self.n * energy) + 2 * math.log(height)

        least_log_width = math.log(NARROWEST) / len(self.bumps)
        if log_signal_to_noise(0) <= 0:  # Even the widest bump is lost in the noise.
            return extent / 2
        if log_signal_to_noise(least_log_width) >= 0:
            return math.exp(least_log_width)
        return math.exp(brentq(log_signal_to_noise, least_log_width, 0, xtol=0.05))


class _Entrant(NamedTuple):
    """A family, with its best plan so far and that plan's bound."""

    bound: float
    family: Family
    plan: Plan


def hardest_cube(
    radii: Radii, n: int, bound: Callable[[Cube], float], p: float, point: tuple[float, ...] | None
) -> Cube | None:
    """Return the cube with the largest `bound` that is found, or None if no cube fits the class.

    The loss is the error at `point` or, if that is None, the error's Lp norm.
    """

    def bound_of(family: Family, plan: Plan) -> float:
        cube = family.cube(plan)
        return -math.inf if cube is None else bound(cube)

    bump_choices = _bump_choices(radii, p, is_pointwise=point is not None)
    entrants = []
    for bumps, hills in product(bump_choices, _hill_choices(radii)):
        family = Family(radii, n, point, bumps, hills)
        best_bound, best_plan = max((bound_of(family, plan), plan) for plan in family.starts())
        if best_bound > -math.inf:
            entrants.append(_Entrant(best_bound, family, best_plan))
    if not entrants:
        return None

    # Nelder–Mead stalls at kinks, and where a count of bumps changes, so each round restarts it.
    for families, step in _ROUNDS:
        leaders = heapq.nlargest(families, entrants, key=lambda entrant: entrant.bound)
        entrants = []
        for _, family, start in leaders:
            plan = _maximised(partial(bound_of, family), start, step)
            entrants.append(_Entrant(bound_of(family, plan), family, plan))
    winner = max(entrants, key=lambda entrant: entrant.bound)
    return winner.family.cube(winner.plan)


def _maximised(bound_of: Callable[[Plan], float], start: Plan, step: float) -> Plan:
    """Run Nelder–Mead on the logarithms of a plan's fields."""
    from scipy.optimize import minimize

    start_logs = np.log(start)
    other_vertices = start_logs + step * np.diag(_SIMPLEX_EDGES)
    simplex = np.vstack([other_vertices, start_logs])
    found = minimize(
        lambda logs: -bound_of(Plan.from_logs(logs)),
        start_logs,
        method="Nelder-Mead",
        options={"initial_simplex": simplex, "maxfev": 90, "xatol": 1e-3},
    )
    return Plan.from_logs(found.x)


def _exp_within_range(logs: Array) -> list[float]:
    """Exponentiate, keeping the results between `NARROWEST` and 1."""
    clipped = np.clip(logs, math.log(NARROWEST), 0)
    return np.exp(clipped).tolist()


def _bump_choices(radii: Radii, p: float, *, is_pointwise: bool) -> list[tuple[Outline, ...]]:
    """Return the kinds of bump to try, each as an outline for every axis."""
    axes = [radii.isotropic_like(axis) for axis in range(radii.over.dim)]
    if is_pointwise:
        return [tuple(_tallest_outline(axis, bumps=1) for axis in axes)]
    energetic = tuple(_most_energetic_outline(axis) for axis in axes)
    # One odd factor gives a bump no mass, so that the densities need no normalising.
    massless = (outlines.odd(radii.degrees[0]), *energetic[1:])
    choices = [energetic, massless]
    if p > 2:  # A high norm depends more on a bump's peak than on its energy.
        tall = tuple(_tallest_outline(axis, bumps=_BUMPS_IN_A_TYPICAL_ROW) for axis in axes)
        if tall not in choices:
            choices.append(tall)
    return choices


def _hill_choices(radii: Radii) -> list[tuple[Outline, ...]]:
    """Return the kinds of hill to try, each as an outline for every axis."""
    ramp_orders = []
    for degree, beta in zip(radii.degrees, radii.smoothness, strict=True):
        # Only smoothness in the sup norm allows a ramp of fractional order.
        allows_fraction = radii.p == math.inf and beta > degree - 1
        ramp_orders.append(beta if allows_fraction else degree)

    def plateaus(*, steep_at_top: bool) -> tuple[Outline, ...]:
        axes = zip(radii.degrees, ramp_orders, strict=True)
        return tuple(
            outlines.plateau(degree, order, steep_at_top=steep_at_top) for degree, order in axes
        )

    choices: list[tuple[Outline, ...]] = []
    if radii.over.periodic:  # Only on a torus is the uniform density, with no hill, in the class.
        choices.append(())
    choices.append(tuple(outlines.perfect(degree) for degree in radii.degrees))
    choices.append(plateaus(steep_at_top=False))
    if min(ramp_orders) < 1:  # Smoother ramps are symmetric, so this would be the same hill.
        choices.append(plateaus(steep_at_top=True))
    return choices


@lru_cache(maxsize=64)
def _tallest_outline(radii: Radii, *, bumps: int) -> Outline:
    """Return the outline that can be tallest, for a given radius and signal-to-noise ratio.

    At width w the radius is proportional to w^-γ, where γ = β - d/p. The signal-to-noise ratio
    fixes w × energy. So the best outline has the least radius × energy^γ.
    """
    gamma = radii.smoothness[0] - radii.over.dim / radii.p
    return _cheapest_outline(radii, bumps, energy_exponent=max(gamma, 0))


@lru_cache(maxsize=64)
def _most_energetic_outline(radii: Radii) -> Outline:
    """Return the outline whose bumps have the largest L2 norm, for a given radius."""
    return _cheapest_outline(radii, _BUMPS_IN_A_TYPICAL_ROW, energy_exponent=-radii.over.dim / 2)


def _cheapest_outline(radii: Radii, bumps: int, energy_exponent: float) -> Outline:
    """Minimise radius × energy^exponent, where the radius is that of rows of this many bumps."""

    def cost(outline: Outline) -> float:
        row = Row(outline, width=1 / _BUMPS_IN_A_TYPICAL_ROW, count=bumps)
        radius = radii.radius([row] * radii.over.dim)
        return radius * outline.energy**energy_exponent

    return outlines.optimised(radii.degrees[0], cost)


@lru_cache(maxsize=64)
def _radius_at_unit_width(radii: Radii, outline: Outline) -> float:
    # There are two bumps on each axis, because neighbours add to each other's radius.
    row = Row(outline, width=1, count=2)
    return radii.radius([row] * radii.over.dim)
