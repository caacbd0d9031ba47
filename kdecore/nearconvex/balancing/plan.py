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
from kdecore.nearconvex.draws import Draw, all_rows
from kdecore.nearconvex.importance_sampling import ImportanceSampler
from kdecore.nearconvex.protocol import Loss

_MIN_REFERENCE_ROWS = 2**15
"""The least size that is asked of a reference sample, however small the coreset."""
_REFERENCE_ROWS_PER_ROW = 8
"""The reference sample has at least this many rows for each row of the coreset."""

_MIN_FAMILY_SIZE = 6
_MAX_FAMILY_SIZE = 256
"""The limits on the number of queries in each family of probes."""

_MAX_FAMILY_TERMS = 2**22
"""The most pairs of a coreset's row and a query in one family, so that the terms fit in memory."""
_LEAST_REDUCTION = 1.5
"""All the rows are the reference sample, unless a sample would be smaller by this factor."""


class _Reference(NamedTuple):
    """A reference sample, with what is needed to draw coresets of up to `max_size` rows from it."""

    max_size: int
    rows: Indices
    balancer: Balancer
    sampler: ImportanceSampler
    """Favours the rows that decide the fit. Its draws are the ones that get balanced."""
    baseline: ImportanceSampler
    """Draws the plain samples that a balanced one must beat."""


class BalancedPlan:
    """Draws balanced coresets from checked rows of positive weight.

    The data's fit is found at the first draw that needs it.
    """

    least_size = 1

    def __init__(self, data: Data, loss: Loss, rng: np.random.Generator) -> None:
        self._data = data
        self._loss = loss
        self._seed = int(rng.integers(2**63))
        self._reference: _Reference | None = None
        with serial_blas():
            self._base = base_sampler(data, loss)

    def draw(self, size: int, rng: np.random.Generator) -> Draw:
        """Draw a coreset of at most `size` rows."""
        if size >= len(self._data.weights):
            return Draw(all_rows(self._data))
        check_room_for_classes(self._data, self._loss, size)
        if not can_anchor(self._data, self._loss, size):
            return Draw(self._base.stratified(size, rng))
        with serial_blas():
            reference = self._reference_for(size)
            core = reference.balancer.draw(reference.sampler, reference.baseline, size, rng)
        return Draw(Coreset(reference.rows[core.indices], core.weights))

    @cached_property
    def _anchor(self) -> Anchor:
        return Anchor(self._data, self._loss, self._base, np.random.default_rng(self._seed))

    def _reference_for(self, size: int) -> _Reference:
        """Return the reference sample for a coreset of this size, reusing the last if it serves."""
        max_size = max(size, _MIN_REFERENCE_ROWS // _REFERENCE_ROWS_PER_ROW)
        reference = self._reference
        if reference is None or reference.max_size != max_size:
            reference = self._new_reference(max_size)
            self._reference = reference
        return reference

    def _new_reference(self, max_size: int) -> _Reference:
        # Seeded by the size, a reference sample does not depend on which sizes were asked before.
        rng = np.random.default_rng([self._seed, max_size])
        n = len(self._data.weights)
        wanted = _REFERENCE_ROWS_PER_ROW * max_size
        worth_sampling = n > _LEAST_REDUCTION * wanted
        sample = self._anchor.sample(wanted, rng) if worth_sampling else all_rows(self._data)
        rows = sample.indices
        data = self._data.rows_in(sample)

        family_size = min(_MAX_FAMILY_TERMS // max_size, n)
        family_size = int(np.clip(family_size, _MIN_FAMILY_SIZE, _MAX_FAMILY_SIZE))
        balancer = Balancer(data, self._loss, self._anchor.stencil, n, family_size, rng)

        # A row's score grows with its weight, since it stands for rows that were left out.
        growth = data.weights / self._data.weights[rows]

        def restricted(sampler: ImportanceSampler) -> ImportanceSampler:
            return sampler.of_rows(rows, data.weights, sampler.scores[rows] * growth)

        sampler = restricted(self._anchor.sampler)
        baseline = restricted(self._base)
        return _Reference(max_size, rows, balancer, sampler, baseline)
