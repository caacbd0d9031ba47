"""Assouad's and Le Cam's bounds on the family `Bumps`, with the best number of cells.

A member of that family is w (1 ± a b) / mass, with a sign for each of cells^dim cubes. Here w is a
fixed window, b is the shape of a bump, and a is the bumps' height.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from kdecore._utils.validation import Array, TooLargeError, as_count
from kdecore.study.density.losses import Lp, Pointwise
from kdecore.targets import Bumps
from kdecore.targets.bumps import cell_integrals, height_for

_MOST_CUBES = 2**17
_FEWEST_CELLS = 4
_OCTAVES_TRIED = [eighths / 8 for eighths in range(-8, 12)]
"""The numbers of cells to try, as log₂ of their ratio to the one that balances signal and noise."""


class _Family:
    """The members that have a given number of cells. Each array has an entry for each cube."""

    def __init__(self, beta: float, dim: int, cells: int) -> None:
        self.dim = dim
        self.cells = cells
        self.height = height_for(beta, cells)
        bump_masses = self.integrals(window_power=1, bump_power=1)
        self.mass_error = self.height * np.abs(bump_masses).sum()
        """Every member's mass, before it is normalised, is within this of 1."""

    def integrals(self, *, window_power: int, bump_power: int) -> Array:
        """Integrate a power of w times a power of b over each cube."""
        along_one_axis = cell_integrals(self.cells, window_power, bump_power)
        return self.on_every_axis(along_one_axis)

    def on_every_axis(self, factors: Array) -> Array:
        """Multiply a factor for each cell of one axis into a value for each cube."""
        return reduce(np.multiply.outer, [factors] * self.dim)

    def test_errors(self, n: int) -> Array:
        """Return a lower bound on any test's error rate for a cube's sign, given the others."""
        # Two members that differ on one cube have a Hellinger affinity of at least 1 - distance,
        # where distance = ∫ w (1 - √(1 - a²b²)) / mass over that cube.
        a = self.height
        energies = a**2 * self.integrals(window_power=1, bump_power=2)
        least_mass = 1 - self.mass_error
        distances = energies / (1 + math.sqrt(1 - a**2)) / least_mass
        # For n points, the total variation is at most √(1 - affinity^2n).
        log_affinities = np.log1p(-distances)
        total_variations = np.sqrt(-np.expm1(2 * n * log_affinities))
        return (1 - total_variations) / 2


def _best(n: int, beta: float, dim: int, bound: Callable[[_Family], float]) -> tuple[float, int]:
    """Return the largest bound over the number of cells, and that number."""
    Bumps(beta, dim, cells=_FEWEST_CELLS)  # This refuses a bad beta or dim.
    n = as_count(n, "n")
    # Near this many cells, a cube's sign is just too faint for n points to reveal.
    signal_with_one_cell = n * height_for(beta, 1) ** 2
    balanced = signal_with_one_cell ** (1 / (2 * beta + dim))
    choices = {max(_FEWEST_CELLS, round(balanced * 2**octaves)) for octaves in _OCTAVES_TRIED}
    choices = {cells for cells in choices if cells**dim <= _MOST_CUBES}
    if not choices or balanced**dim > _MOST_CUBES / 2:
        raise TooLargeError(f"a bound at this n needs over {_MOST_CUBES:,} cubes; lower n")
    bounds_and_cells = [(float(bound(_Family(beta, dim, cells))), cells) for cells in choices]
    return max(bounds_and_cells)


def assouad(n: int, beta: float, dim: int, p: float) -> tuple[float, int]:
    """Return the bound that `lower_bounds.assouad` derives, and its number of cells."""
    Lp(p)  # This refuses a bad p.

    def bound(family: _Family) -> float:
        # On each cube, φ = w (b - projection) is the part of w b that is orthogonal to w.
        inner_products = family.integrals(window_power=2, bump_power=1)
        projections = inner_products / family.integrals(window_power=2, bump_power=0)
        bump_energies = family.integrals(window_power=2, bump_power=2)
        phi_energies = bump_energies - projections * inner_products
        dual_norms = _dual_norms(family, projections, phi_energies, p)
        # An estimate that suggests the wrong sign for a cube has at least this Lp error there.
        errors = family.height * phi_energies / dual_norms / (1 + family.mass_error)
        largest = errors.max()
        costs = (errors / largest) ** p
        expected_cost = np.sum(costs * family.test_errors(n))
        return largest * expected_cost / costs.sum() ** (1 - 1 / p)

    return _best(n, beta, dim, bound)


def _dual_norms(family: _Family, projections: Array, phi_energies: Array, p: float) -> Array:
    """Bound the Lq norm of φ = w (b - projection) on each cube, where 1/p + 1/q = 1."""
    if p >= 2:  # Then q ≤ 2, and Hölder's inequality brings in the cube's volume.
        volume_factor = family.cells ** (-family.dim * (1 / 2 - 1 / p))
        return np.sqrt(phi_energies) * volume_factor

    # For q > 2, interpolate between the L2 norm and the sup norm.
    edges = np.linspace(-0.5, 0.5, family.cells + 1)
    nearest_to_centre = np.clip(0, edges[:-1], edges[1:])
    window_peaks = 8 / 3 * np.cos(np.pi * nearest_to_centre) ** 4  # This is the formula for w.
    sup_norms = family.on_every_axis(window_peaks) * (1 + np.abs(projections))
    return phi_energies ** (1 - 1 / p) * sup_norms ** (2 / p - 1)


def le_cam(n: int, beta: float, dim: int, x: Any) -> tuple[float, int]:
    """Return the bound that `lower_bounds.le_cam` derives, and its number of cells."""
    member = Bumps(beta, dim, cells=_FEWEST_CELLS)
    Pointwise(x).check(member, member)  # This refuses a bad x.
    point = np.full(dim, np.ravel(x), dtype=float)
    if np.isin(point, [-0.5, 0, 0.5]).any():
        raise ValueError(f"every bump vanishes at {x}, so they give no bound there; move the point")

    def density_at_point(signs: Array) -> float:
        [value] = Bumps(beta, dim, cells=len(signs), signs=signs).pdf(point[None])
        return value

    def bound(family: _Family) -> float:
        position_in_cells = (point + 0.5) * family.cells
        indices = np.minimum(position_in_cells, family.cells - 1).astype(int)
        cube = tuple(indices)
        all_up = np.ones([family.cells] * dim)
        one_down = all_up.copy()
        one_down[cube] = -1
        difference = abs(density_at_point(all_up) - density_at_point(one_down))
        return difference * family.test_errors(n)[cube]

    return _best(n, beta, dim, bound)
