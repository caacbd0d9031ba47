"""Bounds on the bias over a Hölder ball, built from a bound for each axis."""

import math
from collections.abc import Sequence

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.density.estimators.linear import Factor
from kdecore.study.minimax.upper.ball import Ball
from kdecore.study.minimax.upper.increments import convolution_bias
from kdecore.study.minimax.upper.pieces import Pieces
from kdecore.study.minimax.upper.sobolev import unit_squared_bias
from kdecore.study.minimax.upper.transport import peano_bias
from kdecore.targets.classes import facts


class HolderBall(Ball):
    def squared_bias(self, factors: Sequence[Factor]) -> float:
        axes = zip(factors, facts.smoothness_by_axis(self.over), strict=True)
        by_axis = np.array([self._squared_bias_on_axis(factor, beta) for factor, beta in axes])
        # No factor increases the L2 norm of another's error, so the errors' norms can be added.
        # For projections, their squares can be added instead.
        if factors[0].is_projection:
            bound = by_axis.sum()
        else:
            sum_of_norms = np.sqrt(by_axis).sum()
            bound = sum_of_norms**2
        beta = self.over.beta
        if facts.is_isotropic(self.over) and beta.is_integer():
            # The ball lies in a Sobolev ball. The Sobolev norm sums the squared gradients of
            # dim^(β - 1) partial derivatives, each of which is at most 1.
            squared_sobolev_radius = len(factors) ** (beta - 1)
            bound = min(bound, squared_sobolev_radius * unit_squared_bias(factors, beta))
        return float(self.over.L**2 * bound)

    def _squared_bias_on_axis(self, factor: Factor, beta: float) -> float:
        """Bound the integrated squared bias of one factor, for a radius of 1."""
        if factor.is_convolution and beta.is_integer():
            return unit_squared_bias([factor], beta)
        if factor.is_convolution:
            return convolution_bias(factor, beta, self.over.periodic)
        if beta <= 1:
            # The variance within a bin is half of the mean squared difference of two values.
            length_of_bins = min(factor.period, 1 + 2 * factor.width)  # Those that meet the cube.
            denominator = (2 * beta + 1) * (2 * beta + 2)
            return length_of_bins * factor.width ** (2 * beta) / denominator
        order = math.floor(beta)
        return unit_squared_bias([factor], order) * self._derivative_energy(beta - order)

    def _derivative_energy(self, alpha: float) -> float:
        """Bound ∫ g² for a derivative g that is Hölder of order α or, if α is 0, is at most 1."""
        if alpha == 0:
            return 1.0
        # Without periodicity, g is zero at both edges, so |g| ≤ (distance to an edge)^α.
        from_edges = 0.25**alpha / (2 * alpha + 1)  # ∫ (distance to an edge)^(2α).
        # On the torus, g has mean zero. So ∫ g² is half the mean squared difference of two values.
        return from_edges / 2 if self.over.periodic else from_edges

    def bias_at(self, factors: Sequence[Factor], x: Array) -> float:
        all_weights = Pieces.on_each_axis(factors, x)
        # The axes are smoothed in turn. Each multiplies the later axes' bias by its L1 norm.
        bound = 0.0
        l1_norm = 1.0
        for weights, beta in zip(all_weights, facts.smoothness_by_axis(self.over), strict=True):
            bound += l1_norm * peano_bias(weights, beta)
            l1_norm *= weights.absolute_moment(0)
        if facts.is_isotropic(self.over) and self.over.beta <= 1:
            # Under the absolute weights, Jensen's inequality gives E |u|^β ≤ (E |u|²)^(β/2).
            mean_squared_distance = sum(
                weights.absolute_moment(2) / weights.absolute_moment(0) for weights in all_weights
            )
            bound = min(bound, l1_norm * mean_squared_distance ** (self.over.beta / 2))
        return self.over.L * bound
