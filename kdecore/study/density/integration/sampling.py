"""Integrals in more dimensions than a mesh can fill, by importance sampling."""

import math

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array
from kdecore.study.density.integration.adaptive_mesh import Function, Nodes
from kdecore.study.density.integration.cubature import MOST_NODES, Goal, Integral, Integrand
from kdecore.study.density.integration.estimate import Estimate
from kdecore.targets.quadrature import check_mass

_DRAWS = 2**14
"""The number of draws in a batch from each of the two or three laws in the mixture."""
_MOST_BATCHES = MOST_NODES // (3 * _DRAWS)
_SIGMAS = 2.0
"""The stated error is this many standard errors."""
_RTOL_RELAXATION = 8
"""The error may be this many times the goal, since each further digit costs 100 times more."""

# The wide law is Student's t on each axis, with about the quartiles of the target or wider.
_DEGREES_OF_FREEDOM = 4
_PDF_AT_ZERO = 0.375  # For 4 degrees of freedom.
_SCALE_PER_INTERQUARTILE_RANGE = 0.8


class Sampler:
    """Draws from a mixture of the target, a wide law around it, and the estimate if it is a KDE."""

    def __init__(self, estimate: Estimate, values: Function) -> None:
        self._estimate = estimate
        self._values = values
        self._truth = estimate.truth
        draws = self._truth.draws(_DRAWS, np.random.default_rng(0))
        low, self._median, high = np.quantile(draws, [0.25, 0.5, 0.75], axis=0)
        self._scale = _SCALE_PER_INTERQUARTILE_RANGE * (high - low)
        self.first_nodes = self._batch(0)

    def integrate(self, integrand: Integrand, goal: Goal) -> Integral:
        """Add batches until the integral meets the goal.

        The masses of the target and of the estimate are found too, as checks. Each array of three
        holds the integral and those two masses.
        """
        rtol = min(goal.enough, _RTOL_RELAXATION * goal.rtol)
        sums = np.zeros(3)
        squares = np.zeros(3)
        count = 0
        for number in range(_MOST_BATCHES):
            nodes = self.first_nodes if number == 0 else self._batch(number)
            density = nodes.truth if self._truth.is_density else nodes.values(self._truth.density)
            terms = np.hstack([integrand(nodes), density, nodes.estimate]) * nodes.volume
            if np.isinf(terms).any():
                return Integral(math.inf, 0.0)
            sums += terms.sum(axis=0)
            squares += np.square(terms).sum(axis=0)
            count += len(terms)
            means = sums / count
            variances = np.maximum(squares / count - means**2, 0)
            value, target_mass, estimate_mass = means
            error, _, estimate_mass_error = _SIGMAS * np.sqrt(variances / count)
            if error <= rtol * abs(value):
                break
        check_mass(target_mass, "or widen the support")
        greatest_likely_mass = estimate_mass + 2 * estimate_mass_error
        is_mostly_missed = estimate_mass != 0 and greatest_likely_mass < 0.5
        if self._truth.is_density and is_mostly_missed:
            raise ValueError(
                f"in {self._truth.dim} dimensions only {estimate_mass:.2g} of the estimate's mass "
                "was found near the target; return a KDE, or give a function that computes the loss"
            )
        return Integral(float(value), float(error))

    def _batch(self, number: int) -> Nodes:
        """One batch of draws, each as the one node of a cell whose volume is its weight."""
        truth = self._truth
        rng = np.random.default_rng([1, number])
        wide = self._median + self._scale * rng.standard_t(_DEGREES_OF_FREEDOM, (_DRAWS, truth.dim))
        by_law = [truth.draws(_DRAWS, rng), wide]
        if self._estimate.can_be_sampled:
            from_estimate = self._estimate.source.sample(_DRAWS, rng=rng)
            by_law.append(truth.wrapped(from_estimate))
        x = np.concatenate(by_law)
        # A draw outside the domain gets no weight. It is moved, as a function may fail there.
        inside = boxes.inside(x, truth.domain)
        x[~inside] = x[inside][0]

        estimate = self._values(x)
        density = truth.density(x)
        summed_pdfs = density + self._wide_pdf(x)
        if self._estimate.can_be_sampled:
            summed_pdfs += estimate
        weights = np.where(inside, len(by_law) / summed_pdfs, 0)
        true_values = density if truth.is_density else truth(x)
        return Nodes(
            cells=np.arange(len(x)),
            x=x[:, None],
            volume=weights[:, None],
            truth=true_values[:, None],
            estimate=estimate[:, None],
        )

    def _wide_pdf(self, x: Array) -> Array:
        t = (x - self._median) / self._scale
        bases = 1 + np.square(t) / _DEGREES_OF_FREEDOM
        peak = np.prod(_PDF_AT_ZERO / self._scale)
        return peak * np.prod(1 / bases, axis=1) ** ((_DEGREES_OF_FREEDOM + 1) / 2)
