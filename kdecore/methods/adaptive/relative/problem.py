"""The relative error as a least-squares problem: candidate rows, and probes where it is judged."""

import numpy as np

from kdecore import kernels
from kdecore._summation.dispatch import KernelSum
from kdecore._utils.cells import row_labels
from kdecore._utils.validation import Array, Indices, check_memory
from kdecore.density.estimator import KDE
from kdecore.density.queries import sums_of
from kdecore.methods.adaptive.candidates import CANDIDATES_PER_POINT
from kdecore.methods.adaptive.sources import GridCells, PrioritySample
from kdecore.methods.problem import KDEProblem

_LATTICE_STEPS = {1: 0.15, 2: 0.4, 3: 0.65}
"""The spacing of the probes, in bandwidths, in each dimension that has a lattice of them."""
_FAINTEST = 0.01
"""The lattice ends where the density falls below this share of the floor."""
_SUM_TOL = 1e-6
"""The error allowed in a density, as a share of the floor."""
_CANDIDATE_CELL = 1 / 16
"""The largest side of a cell that offers one candidate, in bandwidths."""
_COVERING_CANDIDATES = 2**17
_SAMPLED_CANDIDATES = 2**15
_FEWEST_DRAWS = 2**15
_DRAWS_PER_POINT = 16
_FEWEST_DRAWS_PER_POINT = 8
_FLATTENING = 0.25
"""Draws follow this power of the density, which puts many of them in the tails."""
_BYTES_PER_PROBE = 400


class RelativeProblem:
    """A KDE f in bandwidth units, with a kernel of height 1. Bounds are ignored, as for the MMD.

    Up to three dimensions the probes are a lattice that covers f down to well below the floor.
    Above, they are draws from a flattened version of f.

    Attributes
    ----------
    rows, candidates, heights : ndarray
        Each candidate's row in the data, its position, and f there.
    shares : ndarray
        Each candidate's part of f at its own place, which says how hard it is to replace.
    probes, density, scale : ndarray
        Each probe's position, f there, and max(f, floor × peak) there.
    largest_size : int
        The most points that the candidates and the probes can support.
    """

    def __init__(self, kde: KDE, floor: float, size: int, rng: np.random.Generator) -> None:
        data = KDEProblem(kde)
        self.profile = sums_of(kde).profile
        on_lattice = kde.dim in _LATTICE_STEPS
        if on_lattice:
            rows, masses = GridCells(data, _CANDIDATE_CELL).take(_COVERING_CANDIDATES)
        else:
            count = max(_SAMPLED_CANDIDATES, CANDIDATES_PER_POINT * size)
            rows, masses = PrioritySample(data.weights, rng).take(count)
        tol = _SUM_TOL * floor
        self._full = KernelSum(self.profile, data.points, data.weights, tol, reused=True)
        heights = self._full.at(data.points[rows])
        self._level = floor * heights.max()
        shares = masses / np.maximum(heights, self._level)
        # If there are too many candidates, those that are hard to replace are the likeliest kept.
        kept, self.shares = PrioritySample(shares, rng).take(_COVERING_CANDIDATES)
        self.rows = rows[kept]
        self.heights = heights[kept]
        self.candidates = data.points[self.rows]

        if on_lattice:
            self.probes, self.density = self._lattice(_LATTICE_STEPS[kde.dim])
            self.largest_size = len(self.rows)
        else:
            self.probes = self._draws(kde, max(_FEWEST_DRAWS, _DRAWS_PER_POINT * size), rng)
            self.density = self._full.at(self.probes)
            self.largest_size = len(self.probes) // _FEWEST_DRAWS_PER_POINT
        self.scale = np.maximum(self.density, self._level)

    def residuals(self, chosen: Indices, weights: Array) -> Array:
        """(f - g) / max(f, floor × peak) at each probe."""
        fitted = KernelSum(self.profile, self.candidates[chosen], weights, _SUM_TOL * self._level)
        return (self.density - fitted.at(self.probes)) / self.scale

    def nearest_chosen(self, chosen: Indices) -> Indices:
        """For each candidate, the place in `chosen` of the chosen candidate nearest to it."""
        from scipy.spatial import KDTree

        _, places = KDTree(self.candidates[chosen]).query(self.candidates)
        return places

    def shortfalls(self, residuals: Array) -> Array:
        """f / g at each probe, with both raised to the floor."""
        fitted = self.density - residuals * self.scale
        return self.scale / np.maximum(fitted, self._level)

    def _draws(self, kde: KDE, count: int, rng: np.random.Generator) -> Array:
        """Random probes: candidates that are drawn to favour the tails, plus the kernel's noise."""
        odds = self.shares * np.maximum(self.heights, self._level) ** _FLATTENING
        centres = self.candidates[rng.choice(len(odds), count, p=odds / odds.sum())]
        noise = kernels.draws(kde.kernel, centres.size, rng).reshape(centres.shape)
        return centres + noise

    def _lattice(self, step: float) -> tuple[Array, Array]:
        """The lattice's nodes, and f at each.

        They are found breadth first from the candidates, so that empty space costs nothing.
        """
        d = self.candidates.shape[1]
        moves = np.vstack([np.eye(d), -np.eye(d)])
        no_nodes = np.empty((0, d))
        frontier = _without(np.round(self.candidates / step), no_nodes)
        # A shell is the nodes that one step of the search found.
        shells = [no_nodes, frontier]
        values = [self._full.at(step * frontier)]
        while len(frontier):
            needed_bytes = _BYTES_PER_PROBE * sum(map(len, shells))
            cure = "raise the floor, or use a wider bandwidth"
            check_memory(needed_bytes, "fitting the relative error", cure)
            neighbours = (frontier[:, None] + moves).reshape(-1, d)
            # A neighbour that was seen before lies in one of the last two shells.
            unseen = _without(neighbours, np.vstack(shells[-2:]))
            heights = self._full.at(step * unseen)
            kept = heights > _FAINTEST * self._level
            frontier = unseen[kept]
            shells.append(frontier)
            values.append(heights[kept])
        return step * np.vstack(shells), np.concatenate(values)


def _without(rows: Array, known: Array) -> Array:
    """The distinct rows that are not among the known ones."""
    labels, count = row_labels(np.vstack([rows, known]))
    labels_of_rows, labels_of_known = np.split(labels, [len(rows)])
    distinct = np.empty((count, rows.shape[1]))
    distinct[labels_of_rows] = rows
    return np.delete(distinct, labels_of_known, axis=0)
