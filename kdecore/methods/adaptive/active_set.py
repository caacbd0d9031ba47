"""The active set: the points chosen so far, their error, and the best weights for them.

The symbols f, z, G and w are those of `MMDProblem`. A large set is solved in blocks of neighbouring
points. A block's halo is the other points that are near enough to affect it, and a sweep visits
every block once.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kdecore._utils.cells import row_labels, totals
from kdecore._utils.validation import Array, Indices, Mask
from kdecore.methods.adaptive.candidates import FLOOR, CandidateSet
from kdecore.methods.adaptive.partition import with_halos
from kdecore.methods.adaptive.simplex_qp import better_weights
from kdecore.methods.problem import MMDProblem

OFF_DATA = -1
"""The row number of a point that has slid off the data."""
_MOST_SWEEPS = 4
_MASS_TOLERANCE = 0.3
"""How far Σw may miss 1, as a share of the error. The miss and the error add in quadrature."""
_BLOCK_SIZE_IN_MANY_DIMENSIONS = 1024
"""Above three dimensions most points of a smaller block would lie on its border."""
_WITNESS_SHARE_OF_ERROR = 1e-3
"""The tolerance of the witness function, as a share of the error."""
_ROUGHEST_WITNESS = 1e-4
"""The largest tolerance of the witness function."""


@dataclass(frozen=True, eq=False)
class ActiveSet:
    """Weighted points g that approximate the target f of the candidates' problem."""

    candidates: CandidateSet
    rng: np.random.Generator
    """The source of the random cuts between blocks."""
    rows: Indices
    points: Array
    means: Array
    """z, the inner product of f with the kernel at each point."""
    weights: Array
    multiplier: float = 0.0
    """The Lagrange multiplier of Σw = 1: the best weights have Gw = z + multiplier."""

    @classmethod
    def empty(cls, candidates: CandidateSet, rng: np.random.Generator) -> "ActiveSet":
        return cls(
            candidates,
            rng,
            rows=candidates.rows[:0],
            points=candidates.points[:0],
            means=np.empty(0),
            weights=np.empty(0),
        )

    @property
    def problem(self) -> MMDProblem:
        return self.candidates.problem

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def dim(self) -> int:
        return self.points.shape[1]

    @property
    def block_size(self) -> int:
        """The most points whose weights are solved for together."""
        usual = self.candidates.stage.block_size
        return max(usual, _BLOCK_SIZE_IN_MANY_DIMENSIONS) if self.dim > 3 else usual

    @property
    def error(self) -> float:
        """‖g - f‖ / ‖f‖, once the weights are scaled to sum to 1."""
        total = self.weights.sum()
        # The loss is ‖g - f‖² - ‖f‖².
        loss = self.energy / total**2 - 2 * (self.weights @ self.means) / total
        return math.sqrt(max(1 + loss / self.candidates.squared_norm, 0))

    @property
    def squared_distance(self) -> float:
        """‖g - f‖², with the relative error taken to be at least `FLOOR`."""
        return max(self.error, FLOOR) ** 2 * self.candidates.squared_norm

    def witness(self) -> Array:
        """z + multiplier - Gw at each candidate: positive where more weight lowers the error.

        If the target's norm is not known, this also improves the candidates' estimate of it.
        """
        candidates = self.candidates
        if candidates.norm_is_known:
            # Finding the peaks takes far fewer digits than estimating the norm does.
            tol = min(_WITNESS_SHARE_OF_ERROR * self.error, _ROUGHEST_WITNESS)
            fitted = self._fitted(candidates.points, tol)
        else:
            fitted = self._fitted(candidates.points)
            total = self.weights.sum()
            inner_product = self.weights @ self.means / total
            candidates.estimate_norm(self.rows, fitted / total, inner_product)
        return candidates.means + self.multiplier - fitted

    def blocks_of(self, most: int) -> Iterator[tuple[Indices, Indices]]:
        """The members of each block of at most `most` points, and the members of its halo."""
        radius = self.problem.cutoff_radius(self.candidates.stage.precision)
        return with_halos(self.points, most, radius, self.rng)

    def refined(self) -> "ActiveSet":
        """The same points, with more precise kernel means if the error has come to need them."""
        if self.error < self.candidates.stage.least_error:
            finer = self.candidates.refined
            return replace(self, candidates=finer, means=finer.means_at(self.points)).refined()
        return self

    def only(self, kept: Indices | Mask) -> "ActiveSet":
        """A copy with just the `kept` points."""
        return replace(
            self,
            rows=self.rows[kept],
            points=self.points[kept],
            means=self.means[kept],
            weights=self.weights[kept],
        )

    def joined(self, chosen: Indices, weights: Array) -> "ActiveSet":
        """A copy with the `chosen` candidates added, at these weights."""
        return replace(
            self,
            rows=np.append(self.rows, self.candidates.rows[chosen]),
            points=np.vstack([self.points, self.candidates.points[chosen]]),
            means=np.append(self.means, self.candidates.means[chosen]),
            weights=np.append(self.weights, weights),
        )

    def merged(self) -> "ActiveSet":
        """A copy in which points that coincide are made into one."""
        labels, count = row_labels(self.points)
        if count == self.size:
            return self
        _, firsts = np.unique(labels, return_index=True)
        return replace(self.only(firsts), weights=totals(labels, self.weights))

    @cached_property
    def energy(self) -> float:
        """‖g‖², which is w'Gw. `_gauss_seidel_sweep` fills this cache as a by-product."""
        return float(self.weights @ self._fitted(self.points))

    def _fitted(self, targets: Array, tol: float = 0.0) -> Array:
        """Gw at the targets."""
        tol = max(tol, self.candidates.stage.precision)
        return self.problem.sums(self.points, self.weights, targets, tol)


def better(first: ActiveSet, second: ActiveSet) -> ActiveSet:
    """The one with the lower error, or the first if they tie."""
    return second if second.error < first.error else first


def reweighted(fit: ActiveSet) -> ActiveSet:
    """Better weights for the same points, without those whose weight falls to zero.

    One block is solved outright. Several are solved in turn with their halos held fixed (block
    Gauss-Seidel), and the multiplier is corrected after each sweep until Σw is near enough to 1.
    """
    if fit.size <= fit.block_size:
        return _solved_outright(fit).refined()
    for _ in range(_MOST_SWEEPS):
        fit = _gauss_seidel_sweep(fit)
        if abs(fit.weights.sum() - 1) < _MASS_TOLERANCE * fit.error:
            break
    return fit.refined()


def _solved_outright(fit: ActiveSet) -> ActiveSet:
    gram = fit.problem.gram(fit.points)
    start = fit.weights / fit.weights.sum()
    weights = better_weights(gram, fit.means + fit.multiplier, start, whole=True)
    multiplier = float(weights @ (gram @ weights - fit.means))
    return replace(fit, weights=weights, multiplier=multiplier).only(weights > 0)


def _gauss_seidel_sweep(fit: ActiveSet) -> ActiveSet:
    problem = fit.problem
    weights = fit.weights.copy()
    solved_weights = np.zeros(fit.size)  # Zero until a point's block has had its turn.
    energy = 0.0
    # Σw rises with the multiplier at the rate 1'G⁻¹1, which is near Σ 1 / (row sums of G).
    mass_slope = 0.0
    for block, halo in fit.blocks_of(fit.block_size):
        points = fit.points[block]
        gram = problem.gram(points)
        # Three products with the halo share one evaluation of the kernel.
        vectors = np.column_stack([weights[halo], solved_weights[halo], weights[halo] > 0])
        products = problem.gram_product(points, fit.points[halo], vectors)
        fitted_by_halo, fitted_by_solved, halo_row_sums = products.T
        remainder = fit.means[block] + fit.multiplier - fitted_by_halo
        block_weights = better_weights(gram, remainder, weights[block], whole=False)
        weights[block] = block_weights
        solved_weights[block] = block_weights

        # w'Gw gains the block's own terms, and its cross terms with the blocks already solved.
        energy += block_weights @ (gram @ block_weights + 2 * fitted_by_solved)
        kept = block_weights > 0
        row_sums = np.maximum(halo_row_sums + gram @ kept, problem.diagonal(points))
        mass_slope += np.sum(1 / row_sums[kept])
    multiplier = fit.multiplier + (1 - weights.sum()) / mass_slope
    swept = replace(fit, weights=weights, multiplier=multiplier).only(weights > 0)
    vars(swept)["energy"] = float(energy)  # This fills the cached property.
    return swept
