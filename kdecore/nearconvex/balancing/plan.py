"""The "auto" method on rows in memory, at any size."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import Indices
from kdecore.coreset import Coreset
from kdecore.nearconvex.balancing.method import Balancer
from kdecore.nearconvex.balancing.reference import Anchor, base_sampler, can_anchor
from kdecore.nearconvex.data import Data, check_room_for_classes
from kdecore.nearconvex.importance_sampling import ImportanceSampler
from kdecore.nearconvex.protocol import Loss

_LEAST_REFERENCE = 2**15
_REFERENCE_ROWS_PER_ROW = 8

_FAMILY_SIZE, _LEAST_FAMILY_SIZE = 256, 6
_FAMILY_CELLS = 2**22
"""A large coreset gets fewer queries, so that its terms at them fit in memory."""


class _Reference(NamedTuple):
    """Some of the rows, and what draws from them coresets of up to `room` rows."""

    room: int
    rows: Indices
    balancer: Balancer
    sampler: ImportanceSampler
    rival: ImportanceSampler


class BalancedPlan:
    """Checked rows of positive weight. The fit is found at the first draw that needs it."""

    least_size = 1
    total = None
    """The total sensitivity, which only a method with a guarantee has."""

    def __init__(self, data: Data, loss: Loss, rng: np.random.Generator) -> None:
        self._data = data
        self._loss = loss
        self._seed = int(rng.integers(2**63))
        self._reference: _Reference | None = None
        with serial_blas():
            self._base = base_sampler(data, loss)

    def draw(self, size: int, rng: np.random.Generator) -> Coreset:
        if size >= len(weights := self._data.weights):
            return Coreset(np.arange(len(weights)), weights)
        check_room_for_classes(self._data, self._loss, size)
        if not can_anchor(self._data, self._loss, size):
            return self._base.stratified(size, rng)
        with serial_blas():
            reference = self._reference_for(size)
            core = reference.balancer.draw(reference.sampler, reference.rival, size, rng)
        return Coreset(reference.rows[core.indices], core.weights)

    @cached_property
    def _anchor(self) -> Anchor:
        return Anchor(self._data, self._loss, self._base, np.random.default_rng(self._seed))

    def _reference_for(self, size: int) -> _Reference:
        """It depends on the size alone, so a draw does not depend on those before it."""
        room = max(size, _LEAST_REFERENCE // _REFERENCE_ROWS_PER_ROW)
        if (known := self._reference) is not None and known.room == room:
            return known
        rng = np.random.default_rng([self._seed, room])
        n = len(self._data.weights)
        wanted = _REFERENCE_ROWS_PER_ROW * room
        if n <= 1.5 * wanted:
            sample = Coreset(np.arange(n), self._data.weights)
        else:
            sample = self._anchor.sample(wanted, rng)
        rows = sample.indices
        data = self._data.take(rows, np.array(sample.weights))
        count = int(np.clip(min(_FAMILY_CELLS // room, n), _LEAST_FAMILY_SIZE, _FAMILY_SIZE))
        balancer = Balancer(data, self._loss, self._anchor.stencil, n, count, rng)
        # A row's score grows with its weight, so that it stands for those that were left out.
        growth = data.weights / self._data.weights[rows]
        sampler, rival = (
            whole.of_rows(rows, data.weights, whole.scores[rows] * growth)
            for whole in (self._anchor.sampler, self._base)
        )
        self._reference = _Reference(room, rows, balancer, sampler, rival)
        return self._reference
