"""A smoother's values, their variances, and the Gaussian multiplier bootstrap of their errors.

The error is imitated by Σ ξ_i v_i^(1/2) (K_i(x) - f(x)), where the ξ_i are standard normal, and
v_i is the sum of the squared weights of the observations in row i. Multipliers add up to a normal
one, so the points of a small cell share one, and the cost hardly grows with n.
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

_QUERY_BLOCK, _SOURCE_BLOCK, _KEPT_MULTIPLIERS = 64, 1024, 2**25
_FEW_ROWS = 30
"""With fewer, centring each kernel on the estimate would take away too much of the variance."""


class Process:
    """The smoother at the targets, with its rows pooled in cells."""

    def __init__(self, smoother: Smoother, targets: Array) -> None:
        self.smoother, self.targets = smoother, targets
        self.reach = smoother.cutoff * smoother.scale
        labels, _ = cell_labels(smoother.points / smoother.scale, smoother.side)
        masses = totals(labels, smoother.weights)
        self.variances = totals(labels, smoother.variances)
        stand_ins = _stand_ins(smoother, labels)
        self.share = 1 / len(stand_ins)
        # An image takes its point's weight, so numbers given as weights tell whose image it is.
        numbers = np.tile(np.arange(len(masses), dtype=float), len(stand_ins))
        wrapped = smoother.wrapped.tolist()
        images = with_images(np.vstack(stand_ins), numbers, smoother.mirrors, self.reach, wrapped)
        if images is None:
            raise TooLargeError(
                "band would need too many reflected or wrapped copies of the points; use a "
                "bandwidth well below the width of the bounds"
            )
        self.sources, self.owners = images[0], images[1].astype(np.intp)
        self.values, squares = np.zeros((2, len(targets)))
        for group in self._groups(np.arange(len(targets))):
            for owners, kernel in self._kernels(group):
                self.values[group] += kernel @ masses[owners]
                squares[group] += np.square(kernel) @ self.variances[owners]
        self.deviations = np.sqrt(squares)
        """Without centring, so a little above the standard errors."""
        self.means = self.values * (self.variances.sum() < 1 / _FEW_ROWS)
        centred = squares - self.variances.sum() * np.square(self.means)
        self.standard_errors = np.sqrt(np.maximum(centred, 0))
        self.heights = smoother.heights(targets)
        self.steps = self.heights * smoother.heaviest
        """The most that one observation adds."""

    def suprema(self, units: Array, draws: int, rng: np.random.Generator) -> Array:
        """Draws of the largest error, in these units. Of very close targets, one serves."""
        labels = cell_labels(self.targets / self.smoother.scale, self.smoother.side / 2)[0]
        groups = self._groups(np.unique(labels, return_index=True)[1])
        near = np.zeros(len(self.variances), bool)
        for group in groups:
            near[self.owners[self._near(group)]] = True
        # The cells that reach no target enter only by their sum, so they share the last multiplier.
        deviations = np.sqrt(np.append(self.variances[near], self.variances[~near].sum()))
        rows = np.cumsum(near) - 1
        batches = blocks(draws, max(1, _KEPT_MULTIPLIERS // len(deviations)))
        suprema = np.zeros(draws)
        with progress_bar("bootstrap", len(batches) * len(groups), "block") as bar:
            for batch in batches:
                largest = suprema[batch]
                multipliers = rng.standard_normal((len(deviations), len(largest)), np.float32)
                multipliers *= deviations[:, None]
                total = multipliers.sum(axis=0)
                for group in groups:
                    paths = -np.outer(self.means[group], total)
                    for owners, kernel in self._kernels(group):
                        paths += kernel.astype(np.float32) @ multipliers[rows[owners]]
                    paths /= units[group, None]
                    np.maximum(largest, np.abs(paths).max(axis=0), out=largest)
                    bar.update()
        return suprema

    def _groups(self, rows: Indices) -> list[Indices]:
        order, starts = kd_order(self.targets[rows] / self.smoother.scale, _QUERY_BLOCK)
        return np.split(rows[order], starts[1:-1])

    def _near(self, group: Indices) -> Indices:
        window = boxes.widened(boxes.bounding_box(self.targets[group]), self.reach)
        return np.flatnonzero(boxes.inside(self.sources, window))

    def _kernels(self, group: Indices) -> Iterator[tuple[Indices, Array]]:
        """Blocks of the cells that reach a group of targets, and their kernels with any images."""
        near = self._near(group)
        near = near[np.argsort(self.owners[near], kind="stable")]
        owners, starts = np.unique(self.owners[near], return_index=True)
        ends = np.append(starts[1:], len(near))
        for block in blocks(len(owners), _SOURCE_BLOCK):
            first, last = starts[block][0], ends[block][-1]
            kernel = self.smoother.matrix(self.targets[group], self.sources[near[first:last]])
            if last - first > len(owners[block]):
                kernel = np.add.reduceat(kernel, starts[block] - first, axis=1)
            yield owners[block], self.share * kernel


def _stand_ins(smoother: Smoother, labels: Indices) -> list[Array]:
    """Places that share each cell's weight equally: its centre, or pairs that have its spread too.

    A kernel that is cut off at a wall would be biased by the loss of that spread.
    """
    sizes = np.maximum(np.abs(smoother.weights), 1e-100)
    shares = sizes / totals(labels, sizes)[labels]
    centres = np.column_stack([totals(labels, shares * column) for column in smoother.points.T])
    centres = np.clip(centres, *smoother.box)
    places, axes = [], np.flatnonzero(smoother.walled)
    for axis in axes:
        spreads = totals(labels, shares * (smoother.points[:, axis] - centres[labels, axis]) ** 2)
        offsets = np.outer(np.sqrt(len(axes) * spreads), np.eye(centres.shape[1])[axis])
        places += [centres - offsets, centres + offsets]
    return places or [centres]
