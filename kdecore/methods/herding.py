"""Equal weights by Frank–Wolfe steps: each new point goes where the coreset falls most short."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import blocks, compiled
from kdecore._utils.validation import Array, Indices, look_up
from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE
from kdecore.methods.apportion import count_limits, systematic_counts
from kdecore.methods.dirichlet import herd_on_moments
from kdecore.methods.hilbert import anchored_objective, cell_edges, hilbert_order
from kdecore.methods.moments import FrequencyBox, Spectrum
from kdecore.methods.problem import MMDProblem
from kdecore.methods.sites import Sites, empty_sites, neediest, place

_USES_MOMENTS = {"kernel": False, "fourier": True}
_CANDIDATES_PER_POINT = 16
_FEWEST_CANDIDATES = 2**14
_CELL_SIDE = 1 / 8
_SHARE_LEFT_OUT = 1e-3  # of the kernel's norm, by the Fourier variant's cutoff


@dataclass(frozen=True)
class Herding:
    """Add one point at a time, where the coreset so far falls furthest short of the data.

    This is the Frank–Wolfe method with steps 1 / t. The result has exactly `size` rows of equal
    weight, except that a row whose weight is above 1 / size may count several times. Large inputs
    offer an evenly spread subset of their rows as candidates, but the target is always the full
    data's.

    Parameters
    ----------
    space : {"kernel", "fourier"}
        What the steps bring closer: the two KDEs in L2, or the Fourier moments up to the frequency
        that holds all but 0.1% of the kernel's norm, each with the same weight.

    References
    ----------
    Chen, Welling and Smola (2010), Super-samples from kernel herding. UAI. Turner, Liu and Rigollet
    (2021), A statistical perspective on coreset density estimation. AISTATS, section 5.

    Examples
    --------
    >>> import kdecore
    >>> kde = kdecore.KDE(np.random.default_rng(0).normal(size=(1000, 2)))
    >>> kdecore.compress(kde, size=50, method=Herding(), rng=0).size
    50
    """

    _: KW_ONLY
    space: str = "kernel"

    def __post_init__(self) -> None:
        look_up(self.space, _USES_MOMENTS, "space")

    def select(self, kde: KDE, size: int, rng: np.random.Generator) -> Coreset:
        """Rows whose weights are multiples of 1 / size."""
        objective = anchored_objective(kde)
        rows = _candidates(objective, size, rng)

        # Candidates in one small cell share a site, so a step's cost does not grow with their
        # number. A chosen site hands out the next of its rows, in random order.
        edges = cell_edges(objective.points[rows], _CELL_SIDE)
        starts, spare = edges[:-1], np.diff(edges)
        rows = rows[np.argsort(np.repeat(starts, spare) + rng.random(len(rows)) / 2)]
        points = objective.points[rows]
        centres = np.add.reduceat(points, starts) / spare[:, None]

        if look_up(self.space, _USES_MOMENTS, "space"):
            cutoffs = np.full(kde.dim, Spectrum(kde.kernel).cutoff_for(_SHARE_LEFT_OUT))
            periods = np.ptp(objective.points, axis=0) + objective.overlap.cutoff_radius(
                _SHARE_LEFT_OUT
            )
            box = FrequencyBox.up_to(cutoffs, periods)
            picks = herd_on_moments(box, objective, centres, points, edges, size)
        else:
            picks = _herd_on_kernel(objective, centres, points, edges, size)
        distinct, counts = np.unique(rows[picks], return_counts=True)
        return Coreset(distinct, counts / size)


def _candidates(objective: MMDProblem, size: int, rng: np.random.Generator) -> Indices:
    """Evenly spread rows in Hilbert order, each repeated as often as it may be chosen."""
    rows = hilbert_order(objective.points)
    wanted = size * max(_CANDIDATES_PER_POINT, -(-_FEWEST_CANDIDATES // size))
    if wanted < len(rows):
        rows = rows[systematic_counts(objective.weights[rows], wanted, rng.random()) > 0]
    return np.repeat(rows, count_limits(objective.weights[rows], size))


def _herd_on_kernel(
    objective: MMDProblem, centres: Array, points: Array, edges: Indices, size: int
) -> Indices:
    """Which of `points` to take; those from edges[i] to edges[i + 1] belong to centres[i]."""
    sites = empty_sites(objective, centres, np.diff(edges), size)
    rises = np.maximum.reduceat(sites.means, np.arange(0, len(centres), sites.leaf_size))
    picks = np.empty(size, np.intp)
    with progress_bar("herding", size, "point") as bar:
        for steps in blocks(size, 256):
            _take_steps(sites, rises, points, edges, steps.start, picks[steps])
            bar.update(steps.stop - steps.start)
    return picks


@compiled
def _take_steps(
    sites: Sites, rises: Array, points: Array, edges: Indices, done: int, picks: Indices
) -> None:
    for step in range(len(picks)):
        for leaf in range(len(rises)):
            sites.ceilings[leaf] += rises[leaf]
        site = neediest(sites, done + step + 1.0)
        sites.spare[site] -= 1
        picks[step] = edges[site] + sites.spare[site]
        place(sites, points[picks[step]], 1.0)
