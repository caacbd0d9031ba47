"""A smoother's values, their variances, and the Gaussian multiplier bootstrap of their errors.

The error is imitated by Σ ξ_i v_i^(1/2) (K_i(x) - f(x)), where the ξ_i are standard normal, and
v_i is the sum of the squared weights of the observations in row i. A sum of normal multipliers is
normal, so the points of a small cell share one multiplier, and the cost hardly grows with n.
"""

from collections.abc import Iterator

import numpy as np

from kdecore._summation.walls.images import with_images
from kdecore._utils import boxes
from kdecore._utils.cells import cell_labels, totals
from kdecore._utils.kdtree import kd_order
from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array, Indices, TooLargeError
from kdecore.density.functionals.bands.smoothers import Smoother

_TARGETS_PER_GROUP = 64
_CELLS_AT_ONCE = 1024
_MOST_MULTIPLIERS = 2**25
_FEWEST_ROWS_TO_CENTRE = 30
"""With fewer, centring each kernel on the estimate would take away too much of the variance."""
_LEAST_WEIGHT = 1e-100


class Process:
    """A smoother's estimate at some targets, with its points pooled in cells.

    Attributes
    ----------
    values, standard_errors : ndarray
        The estimate at each target, and its standard error.
    deviations : ndarray
        The standard errors if the kernels were not centred, which are a little larger.
    heights : ndarray
        What a point of weight 1 at each target would add there.
    steps : ndarray
        The most that one observation adds at each target.
    """

    def __init__(self, smoother: Smoother, targets: Array) -> None:
        self.smoother = smoother
        self.targets = targets
        self._reach = smoother.cutoff * smoother.scale
        labels, _ = cell_labels(smoother.points / smoother.scale, smoother.side)
        cell_weights = totals(labels, smoother.weights)
        self._cell_variances = totals(labels, smoother.variances)
        stand_ins = _stand_ins(smoother, labels)
        self._share_of_cell = 1 / len(stand_ins)
        self._sources, self._cell_of_source = _with_copies(smoother, stand_ins, self._reach)

        self.values = np.zeros(len(targets))
        second_moments = np.zeros(len(targets))
        for group in self._groups(np.arange(len(targets))):
            for cells, kernel in self._kernels(group):
                self.values[group] += kernel @ cell_weights[cells]
                second_moments[group] += np.square(kernel) @ self._cell_variances[cells]

        squared_weights = self._cell_variances.sum()
        # The effective number of rows is 1 / Σw².
        has_enough_rows = squared_weights < 1 / _FEWEST_ROWS_TO_CENTRE
        self._centres = self.values if has_enough_rows else np.zeros(len(targets))
        variances = second_moments - squared_weights * np.square(self._centres)
        self.standard_errors = np.sqrt(np.maximum(variances, 0))
        self.deviations = np.sqrt(second_moments)
        self.heights = smoother.heights(targets)
        self.steps = self.heights * smoother.heaviest

    def suprema(self, units: Array, draws: int, rng: np.random.Generator) -> Array:
        """Draw the largest error over the targets, with each target's error divided by its unit."""
        # One target stands for any that are very close to it.
        labels, _ = cell_labels(self.targets / self.smoother.scale, self.smoother.side / 2)
        _, distinct_targets = np.unique(labels, return_index=True)
        groups = self._groups(distinct_targets)

        # The cells that reach no target enter only by their sum, so they share the last multiplier.
        is_near = np.zeros(len(self._cell_variances), bool)
        for group in groups:
            is_near[self._cell_of_source[self._sources_near(group)]] = True
        variances = np.append(self._cell_variances[is_near], self._cell_variances[~is_near].sum())
        multiplier_of_cell = np.cumsum(is_near) - 1

        batches = blocks(draws, max(1, _MOST_MULTIPLIERS // len(variances)))
        suprema = np.zeros(draws)
        with progress_bar("bootstrap", len(batches) * len(groups), "block") as bar:
            for batch in batches:
                shape = len(variances), batch.stop - batch.start
                multipliers = rng.standard_normal(shape, np.float32)
                multipliers *= np.sqrt(variances)[:, None]
                multiplier_sums = multipliers.sum(axis=0)
                for group in groups:
                    errors = -np.outer(self._centres[group], multiplier_sums)
                    for cells, kernel in self._kernels(group):
                        errors += kernel.astype(np.float32) @ multipliers[multiplier_of_cell[cells]]
                    errors /= units[group, None]
                    suprema[batch] = np.maximum(suprema[batch], np.abs(errors).max(axis=0))
                    bar.update()
        return suprema

    def _groups(self, rows: Indices) -> list[Indices]:
        """Split these rows of the targets into small groups of neighbours."""
        order, starts = kd_order(self.targets[rows] / self.smoother.scale, _TARGETS_PER_GROUP)
        return np.split(rows[order], starts[1:-1])

    def _sources_near(self, group: Indices) -> Indices:
        window = boxes.widened(boxes.bounding_box(self.targets[group]), self._reach)
        return np.flatnonzero(boxes.inside(self._sources, window))

    def _kernels(self, group: Indices) -> Iterator[tuple[Indices, Array]]:
        """Yield blocks of the cells that reach a group of targets, each with its kernel matrix.

        The matrix has a row for each target, and a column for each cell, summed over its sources.
        """
        near = self._sources_near(group)
        near = near[np.argsort(self._cell_of_source[near], kind="stable")]
        cells, starts = np.unique(self._cell_of_source[near], return_index=True)
        edges = np.append(starts, len(near))
        for block in blocks(len(cells), _CELLS_AT_ONCE):
            first = edges[block.start]
            sources = self._sources[near[first : edges[block.stop]]]
            kernel = self.smoother.matrix(self.targets[group], sources)
            if len(sources) > len(cells[block]):
                kernel = np.add.reduceat(kernel, starts[block] - first, axis=1)
            yield cells[block], self._share_of_cell * kernel


def _stand_ins(smoother: Smoother, labels: Indices) -> list[Array]:
    """Return the points that stand in for the cells, as arrays that each have a row for each cell.

    Usually the one array holds the cells' centroids. A kernel that is cut off at a wall would be
    biased by the loss of a cell's spread. So each such axis instead gets two points, on either side
    of the centroid, which keep that spread.
    """
    magnitudes = np.maximum(np.abs(smoother.weights), _LEAST_WEIGHT)
    shares = magnitudes / totals(labels, magnitudes)[labels]
    centres = np.column_stack([totals(labels, shares * column) for column in smoother.points.T])
    centres = np.clip(centres, smoother.box[0], smoother.box[1])
    walled_axes = np.flatnonzero(smoother.walled)
    if len(walled_axes) == 0:
        return [centres]
    stand_ins = []
    for axis in walled_axes:
        gaps = smoother.points[:, axis] - centres[labels, axis]
        variances = totals(labels, shares * gaps**2)
        offsets = np.zeros_like(centres)
        offsets[:, axis] = np.sqrt(len(walled_axes) * variances)
        stand_ins += [centres - offsets, centres + offsets]
    return stand_ins


def _with_copies(smoother: Smoother, stand_ins: list[Array], reach: Array) -> tuple[Array, Indices]:
    """Return the stand-ins and their reflected or wrapped copies, and the cell of each."""
    # `with_images` gives each copy its point's weight. Passing the cells' numbers as the weights
    # therefore labels each copy with its cell.
    cells = np.tile(np.arange(len(stand_ins[0]), dtype=float), len(stand_ins))
    wrapped = smoother.wrapped.tolist()
    copied = with_images(np.vstack(stand_ins), cells, smoother.mirrors, reach, wrapped)
    if copied is None:
        raise TooLargeError(
            "band would need too many reflected or wrapped copies of the points; use a "
            "bandwidth well below the width of the bounds"
        )
    sources, cells = copied
    return sources, cells.astype(np.intp)
