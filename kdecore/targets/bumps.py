"""The family of signed bumps behind the minimax lower bounds.

The "window" is the smooth density (8/3) cos⁴(πx) on each axis, which the bumps perturb.
"""

from dataclasses import KW_ONLY, InitVar, dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial.legendre import leggauss

from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array, Seed, as_count, as_floats, check_memory, frozen
from kdecore.targets.base import Complex
from kdecore.targets.holder import WINDOW_SMOOTHNESS, HolderDensity, holder_bound
from kdecore.targets.series import (
    MAX_AMPLITUDE,
    SPARE_PROPOSALS,
    WINDOW_COEFFICIENTS,
    WINDOW_HARMONICS,
    WINDOW_PEAK,
    CosineSeries,
)

_SHAPE_PEAK = 16 / 5**2.5
"""The maximum of sin⁴(πu) cos(πu)."""

_SHAPE_COEFFICIENTS = {1: 2 / 16, 3: -3 / 16, 5: 1 / 16}
"""sin⁴(πu) cos(πu) is the sum of these times cos(πju), for j = 1, 3, 5."""

_FEWEST_CELLS = 4
_QUADRATURE_NODES = 32
"""A Gauss-Legendre rule of this order is exact to rounding for the few waves in one cell."""

_ENTRIES_PER_BLOCK = 2**20


def _shape(u: Array) -> Array:
    """Return the bump b(u), at positions u from 0 to 1 within a cell."""
    angle = np.pi * u
    return np.sin(angle) ** 4 * np.cos(angle) / _SHAPE_PEAK


def _shape_transform(cycles: Array) -> Complex:
    """Return the Fourier transform of the bump about its centre, at frequencies in cycles."""
    waves = []
    for j, coefficient in _SHAPE_COEFFICIENTS.items():
        # About the centre of the cell, cos(πju) is a sine with this sign.
        sign = (-1) ** (j // 2)
        sine_transform = np.sinc(cycles + j / 2) - np.sinc(cycles - j / 2)
        waves.append(coefficient * sign * sine_transform)
    return 0.5j * np.sum(waves, axis=0) / _SHAPE_PEAK


def height_for(beta: float, cells: int) -> float:
    """Return the bumps' height, relative to the window, that keeps them in one Hölder ball."""
    return MAX_AMPLITUDE * (_FEWEST_CELLS / cells) ** beta


@cache
def _gauss_legendre() -> tuple[Array, Array]:
    return leggauss(_QUADRATURE_NODES)


def cell_integrals(cells: int, window_power: int, shape_power: int) -> Array:
    """Return ∫ w^p b^q over each cell of one axis, for the window w and the bump b."""
    nodes, weights = _gauss_legendre()
    u = (nodes + 1) / 2  # The nodes' positions within a cell, from 0 to 1.
    x = np.add.outer(np.arange(cells), u) / cells - 0.5  # Shape (cells, nodes).
    squared_cosines = np.cos(np.pi * x) ** 2
    window = WINDOW_PEAK * squared_cosines**2
    weighted_bump = weights * _shape(u) ** shape_power
    # The rule is for [-1, 1], which is 2 × cells times as long as a cell.
    return window**window_power @ weighted_bump / (2 * cells)


@dataclass(frozen=True, eq=False)
class Bumps(HolderDensity):
    """A window with one signed bump in each of ``cells ** dim`` cubes.

    All members of the family lie in one Hölder ball, as a minimax lower bound needs.

    Parameters
    ----------
    beta : float
        The smoothness, with 0 < beta ≤ 4.
    dim : int
        The number of axes.
    cells : int
        The number of cubes along an axis, at least 4.
    signs : array_like, optional
        Each cube's +1 or -1, in the shape `(cells,) * dim`. By default they are drawn.
    rng : int or numpy.random.Generator
        The seed, or the source of randomness, for the signs.

    Notes
    -----
    The density is w(x) (1 + height·s·Π b(u_i)) / mass, where w is the window Π (8/3) cos⁴(πx_i),
    s is the sign of the cube that holds x, u is x's position in that cube, b is sin⁴(πu) cos(πu)
    scaled to peak at 1, and height = 0.95 (4/cells)^β. This is the family of [1]_, with a window
    to keep the edges smooth.

    References
    ----------
    .. [1] Turner, Liu and Rigollet (2021), "A statistical perspective on coreset density
       estimation", AISTATS, appendix A.2.1.

    Examples
    --------
    >>> from kdecore.targets import Bumps
    >>> Bumps(beta=1.0, cells=8, rng=0).height
    0.475
    """

    _: KW_ONLY
    cells: int = 16
    signs: Any = None
    rng: InitVar[Seed] = 0

    def __post_init__(self, rng: Seed) -> None:
        super().__post_init__()
        cells = as_count(self.cells, "cells", minimum=_FEWEST_CELLS)
        dim = int(self.dim)
        check_memory(8 * cells**dim, f"a grid of {cells}^{dim} signs", "use fewer cells")
        shape = (cells,) * dim
        if self.signs is None:
            signs = np.random.default_rng(rng).choice([-1.0, 1.0], shape)
        else:
            signs = as_floats(self.signs, "signs", copy=True)
        if signs.shape != shape or (np.abs(signs) != 1).any():
            raise ValueError(f"signs must hold +1 or -1 for each cell, in the shape {shape}")
        object.__setattr__(self, "signs", frozen(signs))

    def __repr__(self) -> str:
        return f"Bumps(beta={self.beta}, dim={self.dim}, cells={self.cells})"

    @property
    def height(self) -> float:
        """The bumps' height, relative to the window."""
        return height_for(self.beta, self.cells)

    @property
    def mass(self) -> float:
        """The normaliser. It differs from 1 because the window is not level across a cell."""
        return 1 + self.height * self._sum_over_cells(self.signs, window_power=1, shape_power=1)

    @property
    def energy(self) -> float:
        """The integral of the squared density."""
        cross = self._sum_over_cells(self.signs, window_power=2, shape_power=1)
        bump_energy = self._sum_over_cells(self.signs**2, window_power=2, shape_power=2)
        unnormalised = self._window.energy + 2 * self.height * cross + self.height**2 * bump_energy
        return unnormalised / self.mass**2

    @property
    def holder_constant(self) -> float:
        """A proved upper bound on the constant L of the Hölder class of order `beta`."""
        return self._holder_bound(self.beta)

    def _holder_bound(self, beta: float) -> float:
        if beta > WINDOW_SMOOTHNESS:
            return np.inf
        # There are two terms: the window alone, and the window times the bumps.
        heights = WINDOW_PEAK**self.dim * np.array([1, self.height]) / self.mass
        # The window's highest frequency is 4π, and a bump's is 5π across its cell.
        band_limits = np.pi * np.array([4, 4 + 5 * self.cells])
        return holder_bound(heights, band_limits, beta, self.dim)

    @property
    def _window(self) -> CosineSeries:
        return CosineSeries(self.beta, self.dim)

    def _sum_over_cells(self, factors: Array, *, window_power: int, shape_power: int) -> float:
        """Return the sum over the cubes of each one's factor times its ∫ w^p b^q."""
        integrals = cell_integrals(self.cells, window_power, shape_power)
        for _axis in range(self.dim):
            factors = factors @ integrals  # Each product sums over the last axis that remains.
        return float(factors)

    def _perturbation(self, x: Array) -> Array:
        """Return height·s·Π b(u), the relative change that the bumps make to the window."""
        position = (np.clip(x, -0.5, 0.5) + 0.5) * self.cells
        cell = np.minimum(position.astype(int), self.cells - 1)
        index_on_each_axis = tuple(cell.T)
        signs = self.signs[index_on_each_axis]
        bumps = _shape(position - cell).prod(axis=1)
        return self.height * signs * bumps

    def _pdf(self, x: Array) -> Array:
        return self._window.pdf(x) * (1 + self._perturbation(x)) / self.mass

    def _cell_transforms(self, omega: Array) -> Complex:
        """Return the transform of each cell's windowed bump on one axis: `(len(omega), cells)`."""
        distinct, positions = np.unique(omega, return_inverse=True)
        centres = (np.arange(self.cells) + 0.5) / self.cells - 0.5
        # Each harmonic of the window shifts the bump's transform by its own frequency.
        shifted_cycles = np.add.outer(distinct / (2 * np.pi), WINDOW_HARMONICS)
        shifted = _shape_transform(shifted_cycles / self.cells)
        window_phases = np.exp(2j * np.pi * np.outer(WINDOW_HARMONICS, centres))
        about_centres = (shifted * WINDOW_COEFFICIENTS) @ window_phases
        cell_phases = np.exp(1j * np.outer(distinct, centres))
        transforms = about_centres * cell_phases / self.cells
        return transforms[positions]

    def _characteristic(self, omega: Array) -> Complex:
        bumps = np.empty(len(omega), complex)
        entries_per_row = self.cells ** max(1, self.dim - 1)
        rows_per_block = max(1, _ENTRIES_PER_BLOCK // entries_per_row)
        for rows in blocks(len(omega), rows_per_block):
            # The signs are summed against the cells' transforms, one axis after another.
            first, *others = map(self._cell_transforms, omega[rows].T)
            sums = np.tensordot(first, self.signs, axes=1)
            for transforms in others:
                sums = np.einsum("mk...,mk->m...", sums, transforms)
            bumps[rows] = sums
        return (self._window.characteristic(omega) + self.height * bumps) / self.mass

    def _sample(self, n: int, rng: np.random.Generator) -> Array:
        """Draw by rejection, with the window as the proposal."""
        draws = np.empty((0, self.dim))
        while len(draws) < n:
            x = self._window.sample(n - len(draws) + SPARE_PROPOSALS, rng=rng)
            thresholds = (1 + self.height) * rng.random(len(x))
            accepted = thresholds < 1 + self._perturbation(x)
            draws = np.concatenate([draws, x[accepted]])
        return draws[:n]
