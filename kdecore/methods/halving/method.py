"""Equal weights by repeated halving: pair the points, sign the pairs, keep one of each."""

from dataclasses import dataclass

import numpy as np

from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import blocks, thread_map
from kdecore._utils.validation import Array, as_count, check_memory, look_up
from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE
from kdecore.methods.halving.swaps import swap_greedily
from kdecore.methods.halving.walks import balancing_walk, gram_schmidt_walk
from kdecore.methods.hilbert import hilbert_order
from kdecore.methods.problem import MMDProblem
from kdecore.methods.protocol import Method
from kdecore.methods.systematic import systematic_counts
from kdecore.methods.variable import problem_of

_WALKS = {"gram-schmidt": gram_schmidt_walk, "balancing": balancing_walk, "sorted": None}
_CANDIDATE_ROUNDS = 4
"""Swaps choose among the points that were left this many rounds before the end."""
_KERNEL_NOISE = 1e-9
"""A ridge above the error of a tabulated kernel, so that Gram matrices stay positive definite."""
_BYTES_PER_SQUARED_PAIR = 56.0
"""A walk on p pairs holds up to seven p × p matrices' worth of floats."""


@dataclass(frozen=True, kw_only=True)
class Halving(Method):
    r"""Halve the data again and again, each time into two halves with nearly the same KDE.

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

    Notes
    -----
    For pairs :math:`(x_i, y_i)`, a walk seeks signs that keep
    :math:`‖\sum s_i (k(\cdot - x_i) - k(\cdot - y_i))‖` small.

    To suit any n and any weights, the rows first share out size · 2^k ≥ n tokens, and each round
    halves the tokens. The Gram–Schmidt walk takes time in proportion to n · block_size², and the
    balancing walk to n · block_size. An unblocked walk needs up to 14 n² bytes, so it is refused
    above about 17,500 rows.

    The swaps matter more than the signs. Without them the Gram–Schmidt walk leads in the plane, and
    on a line the three kinds of signs differ by less than one seed does from the next. There are up
    to ten passes of swaps, among the 16 · size points of an earlier round. A swap touches only the
    candidates within the kernel's cutoff radius, so in low dimensions a pass is close to linear in
    `size`. In high dimensions it is quadratic: for tens of thousands of points there, set
    ``swaps=False``.

    References
    ----------
    Phillips and Tai (2020), Near-optimal coresets of kernel density estimates. Discrete and
    Computational Geometry 63. Dwivedi and Mackey (2024), Kernel thinning. JMLR 25.

    Examples
    --------
    >>> import numpy as np
    >>> import kdecore
    >>> from kdecore.methods import Halving
    >>> kde = kdecore.KDE(np.random.default_rng(0).normal(size=(1000, 2)))
    >>> core = kdecore.compress(kde, size=50, method=Halving(signs="balancing"), rng=0)
    >>> core.size, bool(np.allclose(core.weights, 1 / 50))
    (50, True)
    """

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
        return halve(problem_of(kde, anchored=True), size, rng, self)


def halve(problem: MMDProblem, size: int, rng: np.random.Generator, options: Halving) -> Coreset:
    """Choose rows of any problem, with weights in multiples of 1 / size.

    The swaps are left out if the problem has no `profile`.
    """
    n = len(problem.points)
    _check_walk_memory(n // 2, options)
    rows = hilbert_order(problem.points)

    # The rows share out size · 2^rounds ≥ n tokens, in proportion to their weights. A round halves
    # every row's tokens, so only the rows with an odd number need to be paired and signed.
    rounds = ((n - 1) // size).bit_length()  # This is log2(n / size), rounded up.
    tokens = size * 2**rounds
    counts = systematic_counts(problem.weights[rows], tokens, rng.random())
    with progress_bar("halving", tokens - size, "point") as bar:
        for rounds_left in range(rounds, 0, -1):
            # In the last rounds, rows without tokens are kept as candidates for the swaps.
            if rounds_left >= _CANDIDATE_ROUNDS:
                has_tokens = counts > 0
                rows = rows[has_tokens]
                counts = counts[has_tokens]
            odd = np.flatnonzero(counts % 2 == 1)
            signs = _signs(problem, problem.points[rows[odd]], rng, options)
            winners = np.where(signs > 0, odd[::2], odd[1::2])
            counts //= 2
            counts[winners] += 1
            tokens //= 2
            bar.update(tokens)
    if options.swaps and problem.profile is not None:
        counts = swap_greedily(problem, rows, counts)
    return Coreset(rows, counts / size)


def _check_walk_memory(pairs: int, options: Halving) -> None:
    """Refuse a walk whose Gram matrices would not fit in memory."""
    if look_up(options.signs, _WALKS, "signs") is None:
        return
    if options.block_size is not None:
        pairs = min(pairs, options.block_size)
    needed = _BYTES_PER_SQUARED_PAIR * pairs**2
    check_memory(needed, f"a walk on {pairs:,} pairs", "give a smaller block_size")


def _signs(problem: MMDProblem, points: Array, rng: np.random.Generator, options: Halving) -> Array:
    """For each pair of consecutive points, return +1 to keep the first or -1 to keep the second."""
    pairs = len(points) // 2
    walk = look_up(options.signs, _WALKS, "signs")
    if walk is None or pairs == 0:
        return np.full(pairs, rng.choice([-1.0, 1.0]))
    uniforms = rng.random(pairs)

    def sign_block(block: slice) -> Array:
        gram = _difference_gram(problem, points[2 * block.start : 2 * block.stop])
        return walk(gram, uniforms[block])

    block_size = pairs if options.block_size is None else options.block_size
    return np.concatenate(thread_map(sign_block, blocks(pairs, block_size)))


def _difference_gram(problem: MMDProblem, points: Array) -> Array:
    """Return the Gram matrix of the functions k(· - first) - k(· - second), one for each pair."""
    gram = problem.gram(points)
    gram = gram[::2] - gram[1::2]
    gram = gram[:, ::2] - gram[:, 1::2]
    gram[np.diag_indices_from(gram)] += _KERNEL_NOISE
    return gram
