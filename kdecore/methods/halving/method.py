"""Equal weights by repeated halving: pair the points, sign the pairs, keep one of each."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import blocks, thread_map
from kdecore._utils.validation import Array, as_count, check_memory, look_up
from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE
from kdecore.methods.apportion import systematic_counts
from kdecore.methods.halving.walks import balancing_walk, gram_schmidt_walk
from kdecore.methods.hilbert import anchored_objective, hilbert_order
from kdecore.methods.problem import MMDProblem
from kdecore.methods.swaps import swap_greedily

_WALKS = {"gram-schmidt": gram_schmidt_walk, "balancing": balancing_walk, "sorted": None}
_CANDIDATE_ROUNDS = 4  # Swaps choose among the 2^4 · size points of an earlier round.
_OVERLAP_NOISE = 1e-9  # Above the error of a tabulated kernel, so Gram matrices stay definite.


@dataclass(frozen=True)
class Halving:
    """Halve the data again and again, each time into two halves with nearly the same KDE.

    Neighbours along a Hilbert curve are paired, and a sign for each pair says which one stays.
    The result has exactly `size` rows of equal weight, except that a row whose weight is above
    1 / size may count several times. Without swaps, its KDE is an unbiased estimate of the input's.

    Parameters
    ----------
    signs : {"gram-schmidt", "balancing", "sorted"}
        The Gram–Schmidt walk (the construction of Phillips and Tai), the self-balancing walk of
        kernel thinning, or every other point along the curve.
    block_size : int or None
        How many neighbouring pairs one walk signs. None signs all at once, which takes O(n²)
        memory, and O(n³) time with the Gram–Schmidt walk.
    swaps : bool
        Finish by moving points to other rows while that lowers the L2 error.

    References
    ----------
    Phillips and Tai (2020), Near-optimal coresets of kernel density estimates. Discrete and
    Computational Geometry 63. Dwivedi and Mackey (2024), Kernel thinning. JMLR 25.

    Examples
    --------
    >>> import kdecore
    >>> kde = kdecore.KDE(np.random.default_rng(0).normal(size=(1000, 2)))
    >>> core = kdecore.compress(kde, size=50, method=Halving(signs="balancing"), rng=0)
    >>> core.size, bool(np.allclose(core.weights, 1 / 50))
    (50, True)
    """

    _: KW_ONLY
    signs: str = "gram-schmidt"
    block_size: int | None = 64
    swaps: bool = True

    def __post_init__(self) -> None:
        look_up(self.signs, _WALKS, "signs")
        if self.block_size is not None:
            as_count(self.block_size, "block_size")
        if not isinstance(self.swaps, bool | np.bool_):
            raise ValueError(f"swaps must be True or False, not {self.swaps!r}")

    def select(self, kde: KDE, size: int, rng: np.random.Generator) -> Coreset:
        """Rows whose weights are multiples of 1 / size."""
        if look_up(self.signs, _WALKS, "signs") is not None:
            pairs = min(self.block_size or kde.n, kde.n // 2)
            check_memory(56.0 * pairs**2, f"a walk on {pairs:,} pairs", "give a smaller block_size")
        objective = anchored_objective(kde)
        rows = hilbert_order(objective.points)

        # Sharing size · 2^rounds ≥ n tokens among the rows suits any n and any weights. A round
        # halves every row's tokens, so only the rows with an odd number need a sign.
        rounds = ((kde.n - 1) // size).bit_length()
        counts = systematic_counts(objective.weights[rows], size << rounds, rng.random())
        with progress_bar("halving", (size << rounds) - size, "point") as bar:
            for remaining in range(rounds, 0, -1):
                if remaining >= _CANDIDATE_ROUNDS:
                    rows, counts = rows[counts > 0], counts[counts > 0]
                odd = np.flatnonzero(counts & 1)
                signs = self._sign_pairs(objective, objective.points[rows[odd]], rng)
                counts >>= 1
                counts[np.where(signs > 0, odd[::2], odd[1::2])] += 1
                bar.update(size << (remaining - 1))
        if self.swaps:
            counts = swap_greedily(objective, rows, counts)
        return Coreset(rows, counts / size)

    def _sign_pairs(self, objective: MMDProblem, points: Array, rng: np.random.Generator) -> Array:
        """For each pair of consecutive points, +1 to keep the first or -1 to keep the second."""
        pairs = len(points) // 2
        walk = look_up(self.signs, _WALKS, "signs")
        if walk is None or pairs == 0:
            return np.full(pairs, rng.choice([-1.0, 1.0]))
        uniforms = rng.random(pairs)

        def sign_block(block: slice) -> Array:
            gram = _difference_gram(objective, points[2 * block.start : 2 * block.stop])
            return walk(gram, uniforms[block])

        return np.concatenate(thread_map(sign_block, blocks(pairs, self.block_size or pairs)))


def _difference_gram(objective: MMDProblem, points: Array) -> Array:
    """Inner products of the functions k(· - first) - k(· - second), one for each pair."""
    gram = objective.gram(points)
    gram = gram[::2] - gram[1::2]
    gram = gram[:, ::2] - gram[:, 1::2]
    gram.flat[:: len(gram) + 1] += _OVERLAP_NOISE
    return gram
