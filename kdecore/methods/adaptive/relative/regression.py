"""Stepwise regression with non-negative weights, for the candidates around one block."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve

from kdecore._utils.validation import Array, Indices
from kdecore.methods.adaptive.simplex_qp import better_weights, cholesky
from kdecore.methods.adaptive.spacing import spaced_best

_ROUNDS = 6
_APART = 3.0
"""Changes this many bandwidths apart hardly interact, so they are made together."""
_MASS_WEIGHT = 3.0
"""Σw - 1 counts as one more residual, with this factor."""
_LEAST_SWAP_GAIN = 0.01
"""A swap must gain this share of the cost of dropping its point."""
_LEAST_SCHUR = 1e-10
"""Rounding hides a Schur complement below this share of its diagonal entry."""


class Moves(NamedTuple):
    """The rules for adding and dropping points.

    A point is added if it gains more than `price`, up to `largest_size` points. It is dropped if
    that costs under half of `price`.
    """

    price: float
    largest_size: float


class Regression:
    """Non-negative least squares of `target` on some of the rows of `features`.

    Each candidate has one row. The candidates in use are `active`, and a slot is a place in that
    array. They start as the first len(weights), and their weights should sum to `mass`. `gains`
    holds the fall in the sum of squares if each candidate were added, and `costs` the rise if each
    slot were dropped.
    """

    def __init__(self, features: Array, target: Array, weights: Array, mass: float) -> None:
        self.active = np.arange(len(weights))
        self.weights = weights
        self._features = features
        self._means = features @ target + _MASS_WEIGHT**2 * mass
        self._diagonal = np.einsum("ij,ij->i", features, features) + _MASS_WEIGHT**2
        self._gram = self._gram_rows(self.active)
        self._solve()

    def improve(self, points: Array, moves: Moves) -> None:
        """Add, swap and drop candidates by their exact gains. `points` are their positions."""
        for _ in range(_ROUNDS):
            added = self._add(points, moves)
            swapped = self._swap(points)
            dropped = self._drop(points, moves)
            if not (added or swapped or dropped):
                break

    def _add(self, points: Array, moves: Moves) -> bool:
        (worthy,) = np.nonzero(self.gains > moves.price)
        room = moves.largest_size - len(self.active)
        count = int(min(len(worthy), room))
        if count <= 0:
            return False
        new = worthy[spaced_best(points[worthy], self.gains[worthy], count, _APART)]
        self.active = np.append(self.active, new)
        self.weights = np.append(self.weights, np.zeros(len(new)))
        self._gram = np.vstack([self._gram, self._gram_rows(new)])
        self._solve()
        return True

    def _drop(self, points: Array, moves: Moves) -> bool:
        (cheap,) = np.nonzero(self.costs < moves.price / 2)
        count = min(len(cheap), len(self.active) - 1)
        if count == 0:
            return False
        cheap_points = points[self.active[cheap]]
        slots = cheap[spaced_best(cheap_points, -self.costs[cheap], count, _APART)]

        def drop(dropped: Indices) -> None:
            self._keep(np.delete(np.arange(len(self.active)), dropped))

        return self._try_change(drop, slots, moves.price)

    def _swap(self, points: Array) -> bool:
        """Offer each slot to the candidate that would do best in it."""
        # Row i holds each candidate's witness and Schur complement if slot i were empty.
        inverse_diagonal = self._inverse_diagonal[:, None]
        witness = self._witness + self.weights[:, None] / inverse_diagonal * self._loadings
        schur = self._schur + self._loadings**2 / inverse_diagonal
        # The square keeps its sign, since a negative witness would need a negative weight.
        gains = witness * np.abs(witness) / schur
        gains[:, self.active] = 0
        best = gains.argmax(axis=1)
        net_gains = gains.max(axis=1) - self.costs
        (slots,) = np.nonzero(net_gains > _LEAST_SWAP_GAIN * self.costs)
        if len(slots) == 0:
            return False
        slots = slots[spaced_best(points[best[slots]], net_gains[slots], len(slots), _APART)]

        def swap(swapped: Indices) -> None:
            # These are copied, so that `_try_change` can restore the old arrays.
            self.active = self.active.copy()
            self._gram = self._gram.copy()
            self.active[swapped] = best[swapped]
            self._gram[swapped] = self._gram_rows(best[swapped])

        return self._try_change(swap, slots, price=0.0)

    def _try_change(self, change: Callable[[Indices], None], slots: Indices, price: float) -> bool:
        """Apply `change` to the slots, and undo it if the loss rises by over `price` for each.

        Among dense points changes interact from afar, so after a failure the first slot is tried
        alone. Returns whether a change was kept.
        """
        # A shallow copy suffices, because a change replaces the arrays and does not write in them.
        state_before = dict(vars(self))
        loss_before = self._loss
        choices = [slots, slots[:1]] if len(slots) > 1 else [slots]
        for changed in choices:
            change(changed)
            self._solve()
            if self._loss <= loss_before + price * len(changed):
                return True
            vars(self).update(state_before)
        return False

    def _solve(self) -> None:
        """Find the active candidates' weights, and from them the gains and the costs."""
        gram = self._gram[:, self.active]
        self.weights = better_weights(gram, self._means[self.active], self.weights, whole=False)
        if not self.weights.any():
            # A block keeps one point, so that the candidates near it are offered again.
            self.weights[0] = 1e-200
        self._keep(np.flatnonzero(self.weights))

        upper = cholesky(self._gram[:, self.active])
        inverse = cho_solve((upper, False), np.eye(len(self.active)), check_finite=False)
        self._inverse_diagonal = np.diag(inverse)
        # A candidate's loadings are its regression on the active ones, and its Schur complement
        # is the squared norm that this leaves unexplained.
        self._loadings = inverse @ self._gram
        explained = np.einsum("ij,ij->j", self._gram, self._loadings)
        self._schur = np.maximum(self._diagonal - explained, _LEAST_SCHUR * self._diagonal)
        self._witness = self._means - self.weights @ self._gram
        # This is w'Gw - 2w'z, since the witness is z - Gw.
        self._loss = -self.weights @ (self._means + self._witness)[self.active]
        self._witness[self.active] = 0
        self.gains = np.maximum(self._witness, 0) ** 2 / self._schur
        self.costs = self.weights**2 / self._inverse_diagonal

    def _keep(self, slots: Indices) -> None:
        self.active = self.active[slots]
        self.weights = self.weights[slots]
        self._gram = self._gram[slots]

    def _gram_rows(self, candidates: Indices) -> Array:
        """The inner products of these candidates with all the candidates."""
        return self._features[candidates] @ self._features.T + _MASS_WEIGHT**2
