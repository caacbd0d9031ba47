"""The radius of a block of bumps in a Hölder class.

With β = order + α, the radius is the largest quotient |g(x) - g(y)| / |x - y|^α of any partial
derivative g of that order.
"""

import math
from functools import cache, lru_cache
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from kdecore._splines.cardinal import Cardinal
from kdecore._splines.quotients import largest_quotient
from kdecore._utils.validation import Array
from kdecore.study.minimax.lower.outlines import Outline
from kdecore.study.minimax.lower.radii import Radii, Row, split_smoothness
from kdecore.targets.classes import Holder, facts


class HolderRadii(Radii):
    p = math.inf

    def radius(self, block: list[Row]) -> float:
        if facts.is_isotropic(self.over) and self.over.dim > 1:
            return self._isotropic_radius(block)
        axes = zip(block, self.smoothness, strict=True)
        return max(self._radius_of_row(row, beta) for row, beta in axes)

    def _isotropic_radius(self, block: list[Row]) -> float:
        order, alpha = split_smoothness(self.over.beta)
        # Entry [axis, k] of each table is for the k-th derivative of that axis's row.
        sup_norms = np.empty((len(block), order + 1))
        quotients = np.empty((len(block), order + 1))
        for axis, row in enumerate(block):
            for k in range(order + 1):
                sup_norms[axis, k] = _sup_norm(row.outline, k) / row.width**k
                quotients[axis, k] = self._quotient(row, k, alpha)

        # A partial derivative is a product with a factor for each axis. Its quotient along one
        # axis is that factor's quotient, times the sup norms of the other factors.
        axes = np.arange(len(block))
        multi_indices = _multi_indices(order, len(block))
        factor_norms = sup_norms[axes, multi_indices]
        factor_quotients = quotients[axes, multi_indices]
        product_norms = factor_norms.prod(axis=1, keepdims=True)
        along_axes = factor_quotients / factor_norms * product_norms
        # A step in any direction is a step along each axis in turn. By Hölder's inequality, the
        # quotients along the axes combine in the norm that is dual to the exponent 2/α.
        dual_exponent = 2 / (2 - alpha)
        return float(np.linalg.norm(along_axes, dual_exponent, axis=1).max())

    def mass_and_radius_of_hill(self, rows: list[Row]) -> tuple[float, float]:
        is_pyramid = facts.is_isotropic(self.over) and self.over.beta <= 1 and len(rows) > 1
        if not is_pyramid:
            return super().mass_and_radius_of_hill(rows)
        # For β ≤ 1, the minimum of the rows has more mass than their product, and is no steeper
        # than the steepest row. Its mass is the integral over heights of its level sets' volumes.
        widths, weights = rows[0].outline.level_sets(degree=len(rows))
        volumes = math.prod(row.top + row.width * widths for row in rows)
        radius = max(self._radius_of_row(row, self.over.beta) for row in rows)
        return float(weights @ volumes), radius

    def ellipsoid(self, frequencies: Array, size: float) -> Array:
        if not (self.over.periodic and facts.is_isotropic(self.over)):
            return super().ellipsoid(frequencies, size)
        # This is the Cauchy–Schwarz inequality, with |exp(iωr) - 1| ≤ 2^(1 - α) |ωr|^α.
        beta = self.over.beta
        one_minus_alpha = math.ceil(beta) - beta
        sobolev_axes = self.over.L**2 / frequencies ** (2 * beta)
        return sobolev_axes / size / 4**one_minus_alpha

    def _radius_of_row(self, row: Row, beta: float) -> float:
        order, alpha = split_smoothness(beta)
        return self._quotient(row, order, alpha)

    def _quotient(self, row: Row, order: int, alpha: float) -> float:
        """Return the largest Hölder quotient of the row's derivative of this order."""
        # A quotient involves at most two bumps, and is largest when they touch. The sign 0 stands
        # for no neighbour.
        if row.count > 1:
            neighbour_signs = [1, -1]
        elif self.over.periodic:
            neighbour_signs = [1]  # A single bump may touch its own copy.
        else:
            neighbour_signs = [0]
        quotients = [_quotient_of_pair(row.outline, sign, order, alpha) for sign in neighbour_signs]
        return max(quotients) / row.width ** (order + alpha)

    def remaining_radius(self, L: float, used: float, block: list[Row], gap: float) -> float:
        if gap < 0:
            return L - used
        # A path from a bump crosses the flat gap before the base starts to change. So the two
        # changes happen over separate distances, and combine by Hölder's inequality.
        fractions_of_L = [1.0]
        for row, beta in zip(block, self.smoothness, strict=True):
            _, alpha = split_smoothness(beta)
            if alpha < 1:
                used_power = (used / L) ** (1 / (1 - alpha))
                fraction_without_gap = (1 - used_power) ** (1 - alpha)
                gain_from_gap = (1 + 2 * gap / row.width) ** alpha
                fractions_of_L.append(fraction_without_gap * gain_from_gap)
        return L * min(fractions_of_L)

    def isotropic_like(self, axis: int) -> Radii:
        if facts.is_isotropic(self.over):
            return self
        return HolderRadii(Holder(beta=self.over.beta[axis], L=1, periodic=self.over.periodic))


@cache
def _multi_indices(order: int, dim: int) -> Any:
    """Return a row for each partial derivative of this order, holding its order on each axis."""
    rows = []
    for chosen_axes in combinations_with_replacement(range(dim), order):
        rows.append([chosen_axes.count(axis) for axis in range(dim)])
    return np.array(rows)


@lru_cache(maxsize=256)
def _sup_norm(outline: Outline, order: int) -> float:
    """Return an upper bound on the outline's derivative of this order."""
    return float(np.abs(outline.differences([order])).max())


@lru_cache(maxsize=256)
def _quotient_of_pair(outline: Outline, neighbour_sign: int, order: int, alpha: float) -> float:
    """Return the largest quotient of two touching bumps, each of width 1."""
    coefficients = np.concatenate([outline.coefficients, neighbour_sign * outline.coefficients])
    pair = Cardinal(coefficients, outline.degree)
    quotient = largest_quotient(pair.differences([order]), alpha, axis=0, periodic=True)
    return quotient / 2 ** (order + alpha)  # In `pair`, each bump had width 1/2.
