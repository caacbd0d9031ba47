"""Equal weights by Frank–Wolfe steps: each new point goes where the witness function peaks.

The witness function is the data's kernel mean less the coreset's.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import blocks, compiled
from kdecore._utils.validation import Array, Indices, look_up
from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE
from kdecore.density.queries import refuse_variable
from kdecore.methods.dirichlet import DirichletProblem
from kdecore.methods.hilbert import cell_edges, hilbert_order
from kdecore.methods.moments import FrequencyBox, Spectrum
from kdecore.methods.problem import MMDProblem
from kdecore.methods.protocol import Method
from kdecore.methods.systematic import count_limits, systematic_counts
from kdecore.methods.variable import problem_of
from kdecore.methods.witness import Sites, empty_sites, place, witness_peak

_USES_MOMENTS = {"kernel": False, "fourier": True}
_CANDIDATES_PER_POINT = 16
_FEWEST_CANDIDATES = 2**14
_CELL_SIDE = 1 / 8
"""Candidates that share a cell with this side, in bandwidths, are scored together."""
_SHARE_LEFT_OUT = 1e-3
"""The share of the kernel's norm that lies beyond the Fourier variant's highest frequency."""
_STEPS_PER_BATCH = 256


@dataclass(frozen=True, kw_only=True)
class Herding(Method):
    r"""Add one point at a time, where the coreset so far falls furthest short of the data.

    This is the Frank–Wolfe method with steps 1 / t. The result has exactly `size` rows of equal
    weight, except that a row whose weight is above 1 / size may count several times. Large inputs
    offer an evenly spread subset of their rows as candidates, but the target is always the full
    data's.

    Parameters
    ----------
    space : {"kernel", "fourier"}
        "kernel" matches the data's KDE in L2. "fourier" matches its Fourier moments, each with the
        same weight, up to the frequency that holds all but 0.1% of the kernel's norm.

    Notes
    -----
    Step t takes the x that maximises the witness function :math:`t z(x) - \sum k(x, x_s)`, where z
    is the kernel mean of the data and the sum is over the earlier steps s.

    The candidates are about max(16 · size, 16384) rows, and those within an eighth of a bandwidth
    of one another are scored together. A step visits those within the kernel's cutoff radius.

    The Fourier variant is there to be studied. Its steps visit every candidate, it spends points on
    frequencies that the kernel all but removes, and above three dimensions it first visits every
    pair of a row and a candidate.

    References
    ----------
    Chen, Welling and Smola (2010), Super-samples from kernel herding. UAI. Turner, Liu and Rigollet
    (2021), A statistical perspective on coreset density estimation. AISTATS, section 5.

    Examples
    --------
    >>> import numpy as np
    >>> import kdecore
    >>> from kdecore.methods import Herding
    >>> kde = kdecore.KDE(np.random.default_rng(0).normal(size=(1000, 2)))
    >>> kdecore.compress(kde, size=50, method=Herding(), rng=0).size
    50
    """

    space: str = "kernel"

    def __post_init__(self) -> None:
        look_up(self.space, _USES_MOMENTS, "space")

    def select(self, kde: KDE, size: int, rng: np.random.Generator) -> Coreset:
        problem = problem_of(kde, anchored=True)
        if look_up(self.space, _USES_MOMENTS, "space"):
            refuse_variable(kde, repr(self), "use the default space")
            cutoffs = np.full(kde.dim, Spectrum(kde.kernel).cutoff_for(_SHARE_LEFT_OUT))
            periods = np.ptp(problem.points, axis=0) + problem.cutoff_radius(_SHARE_LEFT_OUT)
            box = FrequencyBox.up_to(cutoffs, periods)
            problem = DirichletProblem(box, problem.points, problem.weights)
        return herd(problem, size, rng)


class _Cells(NamedTuple):
    """Candidates grouped in small cells, so that a step's cost does not grow with their number.

    A step scores each cell at its centre, and takes the last unused candidate of the best cell.
    Cell i holds `points[edges[i] : edges[i + 1]]`, in random order.
    """

    points: Array
    edges: Indices
    centres: Array


def herd(problem: MMDProblem, size: int, rng: np.random.Generator) -> Coreset:
    """Choose rows of any problem, with weights in multiples of 1 / size."""
    rows = _candidates(problem, size, rng)
    edges = cell_edges(problem.points[rows], _CELL_SIDE)
    starts = edges[:-1]
    cell_sizes = np.diff(edges)
    # Sorting by the cell's start plus a random fraction shuffles the rows within each cell.
    keys = np.repeat(starts, cell_sizes) + rng.random(len(rows)) / 2
    rows = rows[np.argsort(keys)]
    points = problem.points[rows]
    cells = _Cells(points, edges, centres=np.add.reduceat(points, starts) / cell_sizes[:, None])

    steps = _dense_steps if problem.profile is None else _local_steps
    picks = []
    with progress_bar("herding", size, "point") as bar:
        for batch in steps(problem, cells, size):
            picks.append(batch)
            bar.update(len(batch))
    distinct, counts = np.unique(rows[np.concatenate(picks)], return_counts=True)
    return Coreset(distinct, counts / size)


def _candidates(problem: MMDProblem, size: int, rng: np.random.Generator) -> Indices:
    """Return evenly spread rows in Hilbert order, each repeated as often as it may be chosen."""
    rows = hilbert_order(problem.points)
    per_point = max(_CANDIDATES_PER_POINT, math.ceil(_FEWEST_CANDIDATES / size))
    wanted = per_point * size
    if wanted < len(rows):
        counts = systematic_counts(problem.weights[rows], wanted, rng.random())
        rows = rows[counts > 0]
    return np.repeat(rows, count_limits(problem.weights[rows], size))


def _dense_steps(problem: MMDProblem, cells: _Cells, size: int) -> Iterator[Indices]:
    """Yield the positions in `cells.points` to take, by steps that each visit every cell."""
    means = problem.means(cells.centres)
    kernel_rows = problem.against(cells.centres)
    unused = np.diff(cells.edges)
    # A point also pays for its own kernel value, which matters if the diagonal is not constant.
    diagonal = problem.diagonal(cells.centres)
    witness = (diagonal.min() - diagonal) / 2
    for _ in range(size):
        witness += means
        cell = np.argmax(witness)
        unused[cell] -= 1
        pick = np.array([cells.edges[cell] + unused[cell]])
        witness -= kernel_rows(cells.points[pick])[0]
        if unused[cell] == 0:
            witness[cell] = -np.inf
        yield pick


def _local_steps(problem: MMDProblem, cells: _Cells, size: int) -> Iterator[Indices]:
    """Do as `_dense_steps` does, by compiled steps that visit only cells within the cutoff."""
    sites = empty_sites(problem, cells.centres, np.diff(cells.edges), size)
    leaf_starts = np.arange(0, len(cells.centres), sites.leaf_size)
    greatest_means = np.maximum.reduceat(sites.means, leaf_starts)
    for batch in blocks(size, _STEPS_PER_BATCH):
        yield _take_steps(sites, greatest_means, cells, batch.start, batch.stop)


@compiled
def _take_steps(
    sites: Sites, greatest_means: Array, cells: _Cells, start: int, stop: int
) -> Indices:
    """Take the steps from `start` to `stop`. Each site is the centre of a cell."""
    picks = np.empty(stop - start, np.intp)
    for step in range(start, stop):
        # A step adds the kernel mean to the witness function, so each leaf's bound must rise.
        for leaf in range(len(greatest_means)):
            sites.bounds[leaf] += greatest_means[leaf]
        cell = witness_peak(sites, step + 1.0)
        # A cell's candidates are used from last to first.
        sites.spare[cell] -= 1
        pick = cells.edges[cell] + sites.spare[cell]
        place(sites, cells.points[pick], 1.0)
        picks[step - start] = pick
    return picks
