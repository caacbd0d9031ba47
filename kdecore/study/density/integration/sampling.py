"""Integrals in more dimensions than a mesh can fill, by importance sampling."""

import math

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array
from kdecore.study.density.integration.cubature import MOST_NODES, Goal, Integral, Integrand
from kdecore.study.density.integration.estimate import Estimate, KernelEstimate
from kdecore.study.density.integration.explorer import Function, Nodes
from kdecore.targets.quadrature import check_mass

_DRAWS = 2**14
_SIGMAS = 2.0


class Sampler:
    """Batches of draws from the target, from a wide law around it, and from a KDE itself."""

    def __init__(self, estimate: Estimate, values: Function) -> None:
        self._estimate = estimate
        self._values = values
        self._truth = truth = estimate.truth
        self._from_estimate = isinstance(estimate, KernelEstimate) and estimate.knows_logs
        draws = truth.draws(_DRAWS, np.random.default_rng(0))
        low, self._middle, high = np.quantile(draws, [0.25, 0.5, 0.75], axis=0)
        self._scale = 0.8 * (high - low)
        self.first = self._batch(0)

    def integrate(self, integrand: Integrand, goal: Goal) -> Integral:
        """Add batches until the mean is known."""
        sums = np.zeros(3)
        squares = np.zeros(3)
        count = 0
        allowed = min(goal.enough, 8 * goal.rtol)  # Each further digit costs a hundred times more.
        for batch in range(MOST_NODES // (3 * _DRAWS)):
            nodes = self._batch(batch) if batch else self.first
            density = nodes.truth if self._truth.is_density else nodes.values(self._truth.density)
            terms = np.hstack([integrand(nodes), density, nodes.estimate]) * nodes.volume
            if np.isinf(terms).any():
                return Integral(math.inf, 0.0)
            sums += terms.sum(axis=0)
            squares += np.square(terms).sum(axis=0)
            count += len(terms)
            means = sums / count
            errors = _SIGMAS * np.sqrt(np.maximum(squares / count - means**2, 0) / count)
            if errors[0] <= allowed * abs(means[0]):
                break
        check_mass(means[1], "or widen the support")
        if self._truth.is_density and sums[2] and means[2] + 2 * errors[2] < 0.5:
            raise ValueError(
                f"in {self._truth.dim} dimensions only {means[2]:.2g} of the estimate's mass was "
                "found near the target; return a KDE, or give a function that computes the loss"
            )
        return Integral(float(means[0]), float(errors[0]))

    def _batch(self, number: int) -> Nodes:
        truth = self._truth
        rng = np.random.default_rng([1, number])
        wide = self._middle + self._scale * rng.standard_t(4, (_DRAWS, truth.dim))
        parts = [truth.draws(_DRAWS, rng), wide]
        if self._from_estimate:
            parts.append(truth.wrapped(self._estimate.source.sample(_DRAWS, rng=rng)))
        x = np.concatenate(parts)
        inside = boxes.inside(x, truth.domain)
        x[~inside] = x[inside][0]  # These have no weight, and the functions may not be asked there.
        values = self._values(x)
        density = truth.density(x)
        chance = density + self._wide_pdf(x) + self._from_estimate * values
        volume = inside * len(parts) / chance
        exact = density if truth.is_density else truth(x)
        return Nodes(np.arange(len(x)), *(part[:, None] for part in (x, volume, exact, values)))

    def _wide_pdf(self, x: Array) -> Array:
        """Student's law with four degrees of freedom, on each axis."""
        bases = 1 + np.square((x - self._middle) / self._scale) / 4
        return np.prod(0.375 / self._scale) * np.prod(1 / bases, axis=1) ** 2.5
