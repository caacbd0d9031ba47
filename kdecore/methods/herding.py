"""Equal weights by Frank–Wolfe steps: each new point goes where the witness function peaks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import blocks, compiled
from kdecore._utils.validation import Array, Indices, look_up
from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE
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
_SHARE_LEFT_OUT = 1e-3  # of the kernel's norm, by the Fourier variant's cutoff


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
        What the steps bring closer: the two KDEs in L2, or the Fourier moments up to the frequency
        that holds all but 0.1% of the kernel's norm, each with the same weight.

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
            kde._refuse_variable(repr(self), "use the default space")
            cutoffs = np.full(kde.dim, Spectrum(kde.kernel).cutoff_for(_SHARE_LEFT_OUT))
            periods = np.ptp(problem.points, axis=0) + problem.cutoff_radius(_SHARE_LEFT_OUT)
            box = FrequencyBox.up_to(cutoffs, periods)
            problem = DirichletProblem(box, problem.points, problem.weights)
        return herd(problem, size, rng)


def herd(problem: MMDProblem, size: int, rng: np.random.Generator) -> Coreset:
    """Rows of any problem, with weights in multiples of 1 / size."""
    rows = _candidates(problem, size, rng)

    # Candidates in one small cell share a site, so a step's cost does not grow with their number.
    # A chosen site hands out the next of its rows, edges[i] to edges[i + 1], in random order.
    edges = cell_edges(problem.points[rows], _CELL_SIDE)
    starts, spare = edges[:-1], np.diff(edges)
    rows = rows[np.argsort(np.repeat(starts, spare) + rng.random(len(rows)) / 2)]
    points = problem.points[rows]
    centres = np.add.reduceat(points, starts) / spare[:, None]

    steps = _dense_steps if problem.profile is None else _local_steps
    picks = []
    with progress_bar("herding", size, "point") as bar:
        for batch in steps(problem, centres, points, edges, size):
            picks.append(batch)
            bar.update(len(batch))
    distinct, counts = np.unique(rows[np.concatenate(picks)], return_counts=True)
    return Coreset(distinct, counts / size)


def _candidates(problem: MMDProblem, size: int, rng: np.random.Generator) -> Indices:
    """Evenly spread rows in Hilbert order, each repeated as often as it may be chosen."""
    rows = hilbert_order(problem.points)
    wanted = size * max(_CANDIDATES_PER_POINT, -(-_FEWEST_CANDIDATES // size))
    if wanted < len(rows):
        rows = rows[systematic_counts(problem.weights[rows], wanted, rng.random()) > 0]
    return np.repeat(rows, count_limits(problem.weights[rows], size))


def _dense_steps(
    problem: MMDProblem, centres: Array, points: Array, edges: Indices, size: int
) -> Iterator[Indices]:
    """Which of `points` to take, by steps that visit every site."""
    means, gram, spare = problem.means(centres), problem.against(centres), np.diff(edges)
    diagonal = problem.diagonal(centres)
    witness = (diagonal.min() - diagonal) / 2
    for _ in range(size):
        witness += means
        site = np.argmax(witness, keepdims=True)
        spare[site] -= 1
        pick = edges[site] + spare[site]
        witness -= gram(points[pick])[0]
        witness[site[spare[site] == 0]] = -np.inf
        yield pick


def _local_steps(
    problem: MMDProblem, centres: Array, points: Array, edges: Indices, size: int
) -> Iterator[Indices]:
    """The same choice, by compiled steps that visit only the sites within the cutoff radius."""
    sites = empty_sites(problem, centres, np.diff(edges), size)
    rises = np.maximum.reduceat(sites.means, np.arange(0, len(centres), sites.leaf_size))
    for batch in blocks(size, 256):
        yield _take_steps(sites, rises, points, edges, batch.start, batch.stop)


@compiled
def _take_steps(
    sites: Sites, rises: Array, points: Array, edges: Indices, start: int, stop: int
) -> Indices:
    picks = np.empty(stop - start, np.intp)
    for step in range(len(picks)):
        for leaf in range(len(rises)):
            sites.bounds[leaf] += rises[leaf]
        site = witness_peak(sites, start + step + 1.0)
        sites.spare[site] -= 1
        picks[step] = edges[site] + sites.spare[site]
        place(sites, points[picks[step]], 1.0)
    return picks
