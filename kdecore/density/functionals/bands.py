"""Simultaneous confidence bands, by the Gaussian multiplier bootstrap.

The estimate's error is imitated by Σ ξ_i v_i^(1/2) (K_i(x) - f(x)), where the ξ_i are standard
normal, and v_i is the sum of the squared weights of the observations in row i. Multipliers add up
to a normal one, so the points of a small cell share one, and the cost hardly grows with n.
"""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from kdecore._summation.summation import Summation
from kdecore._utils import boxes
from kdecore._utils.cells import cell_labels, centroids
from kdecore._utils.kdtree import kd_order
from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array, Indices, TooLargeError
from kdecore.density.whitening import centre_of

HIGHEST_LEVEL = 0.9999
_DRAWS, _DRAWS_BEYOND = 2000, 20
_WIDENING = math.sqrt(1.25)
"""Of the second estimate, from which the bias is extrapolated."""
_SMOOTH_SIDES, _KINKED_SIDES = (1 / 8, 1 / 2), (1 / 32, 1 / 4)
"""Of cells, in bandwidths. They change the width by less than the draws' own 2% error."""
_TOL = 1e-4
_FEWEST_NEARBY = 5
_QUERY_BLOCK, _SOURCE_BLOCK, _KEPT_MULTIPLIERS = 64, 4096, 2**25


def band(
    kde: Any, queries: Array, level: float, debias: bool, rng: np.random.Generator
) -> tuple[Array, Array]:
    sums, domain, targets = kde._sums, kde._domain, kde._align(queries)
    inside = boxes.inside(targets, sums.box)
    if (log_jacobian := domain.log_jacobian(queries)) is not None:
        inside &= log_jacobian > -np.inf
    low, high = np.zeros((2, len(queries)))
    if not inside.any():
        return low, high
    targets = targets[inside]
    centre = sums.at(targets, 1e-10)
    _warn_if_unreliable(kde, targets, centre, debias)
    terms = [(1.0, 1.0)]
    if debias:
        # The bias grows as h², so it cancels in this combination of two bandwidths.
        share, wide = 1 / (_WIDENING**2 - 1), replace(sums, scale=sums.scale * _WIDENING)
        log_ratio = domain.log_height(sums.profile, kde._bandwidth, _WIDENING) - kde._log_height
        terms = [(1 + share, 1.0), (-share * math.exp(log_ratio), _WIDENING)]
        wide._latest = None
        centre = terms[0][0] * centre + terms[1][0] * wide.at(targets, 1e-10)
    variances = sums.weights / kde._total_count if kde._total_count else np.square(sums.weights)
    draws = max(_DRAWS, math.ceil(_DRAWS_BEYOND / (1 - level)))
    width = np.quantile(
        _Process(sums, variances, terms).suprema(targets, centre, draws, rng), level
    )
    floor = -np.inf if sums.profile.signed and not debias else 0.0
    for end, values in (low, centre - width), (high, centre + width):
        end[inside] = domain.in_data_units(np.maximum(values, floor) * kde._height, queries[inside])
    return low, high


def _warn_if_unreliable(kde: Any, targets: Array, sums: Array, debias: bool) -> None:
    if sums.max() * kde._sample_size < _FEWEST_NEARBY:
        warnings.warn(
            f"no query has {_FEWEST_NEARBY} observations' worth of weight within a bandwidth, so "
            "the band may be far too narrow; widen the bandwidth, or add queries near the data",
            stacklevel=4,
        )
    gaps = np.abs(targets[:, None] - kde._sums.box)[..., ~kde._domain.wrapped]
    if debias and (gaps < 2 * kde._sums.scale[~kde._domain.wrapped]).any():
        warnings.warn(
            "within two bandwidths of a bound, debias=True leaves the bias of reflection, so the "
            "band holds only if the true density is flat there; leave those queries out",
            stacklevel=4,
        )


class _Process:
    """The bootstrap process for the kernel Σ gain × p(u / factor), over the `terms`."""

    def __init__(self, sums: Summation, variances: Array, terms: list[tuple[float, float]]) -> None:
        self.profile, self.scale, self.terms = sums.profile, sums.scale, terms
        on_a_line, in_space = _SMOOTH_SIDES if self.profile.spectrum else _KINKED_SIDES
        self.side = on_a_line if len(self.scale) == 1 else in_space
        self.cutoff = self.profile.cutoff_radius(_TOL) * terms[-1][1]
        self.origin, kept = centre_of(sums.points), variances > 0
        cells, totals = centroids(self._scaled(sums.points[kept]), variances[kept], self.side)
        self.deviations = np.sqrt(totals)
        # An image takes its point's weight, so numbers given as weights tell whose image it is.
        cells = np.clip(self.origin + cells * self.scale, *sums.box)
        numbered = replace(sums, points=cells, weights=np.arange(len(cells), dtype=float))
        images = numbered.with_images(self.cutoff * self.scale)
        if images is None:
            raise TooLargeError(
                "band would need too many reflected or wrapped copies of the points; use a "
                "bandwidth well below the width of the bounds"
            )
        self.sources, self.owners = self._scaled(images[0]), images[1].astype(np.intp)

    def suprema(self, targets: Array, means: Array, draws: int, rng: np.random.Generator) -> Array:
        """Draws of the process's largest size at the targets. Of very close ones, one serves."""
        targets = self._scaled(targets)
        rows = np.unique(cell_labels(targets, self.side / 2)[0], return_index=True)[1]
        order, starts = kd_order(targets[rows], _QUERY_BLOCK)
        groups = np.split(rows[order], starts[1:-1])
        batches = blocks(draws, max(1, _KEPT_MULTIPLIERS // len(self.deviations)))
        suprema = np.zeros(draws)
        with progress_bar("bootstrap", len(batches) * len(groups), "block") as bar:
            for batch in batches:
                largest = suprema[batch]
                multipliers = rng.standard_normal((len(self.deviations), len(largest)))
                multipliers *= self.deviations[:, None]
                totals = multipliers.sum(axis=0)
                for group in groups:
                    paths = self._sums(targets[group], multipliers) - np.outer(means[group], totals)
                    np.maximum(largest, np.abs(paths).max(axis=0), out=largest)
                    bar.update()
        return suprema

    def _sums(self, targets: Array, multipliers: Array) -> Array:
        window = boxes.widened(boxes.bounding_box(targets), self.cutoff)
        near: Indices = np.flatnonzero(boxes.inside(self.sources, window))
        sums = np.zeros((len(targets), multipliers.shape[1]))
        for block in blocks(len(near), _SOURCE_BLOCK):
            gaps = targets.T[:, :, None] - self.sources[near[block]].T[:, None]
            kernel = sum(gain * self.profile(gaps / h).prod(axis=0) for gain, h in self.terms)
            sums += kernel @ multipliers[self.owners[near[block]]]
        return sums

    def _scaled(self, points: Array) -> Array:
        return (points - self.origin) / self.scale
