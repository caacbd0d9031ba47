"""Whether a Poisson regression has a finite fit (Haberman 1974; Santos Silva and Tenreyro 2010).

It has none just when some direction leaves the prediction of every positive count as it is, and
lowers some of the other predictions and raises none.
"""

import numpy as np

from kdecore._utils.validation import Array, Mask
from kdecore.nearconvex.matrices import Matrix, gram, inverse_root
from kdecore.nearconvex.solvers import NoFitError

_ROUNDING = 1e-6
"""A smaller part of a row, in coordinates where the columns are orthonormal, counts as zero."""

_MOST_NAMED = 5


def refuse_separation(design: Matrix, positive: Mask) -> None:
    """The design ends with a column of ones, and `positive` marks the counts above zero."""
    if positive.all():
        return
    moments = gram(design, np.ones(len(positive)))
    whitening = inverse_root(moments)
    seen = whitening.T @ gram(design, positive.astype(float)) @ whitening
    values, vectors = np.linalg.eigh(seen)
    unseen = whitening @ vectors[:, values < _ROUNDING**2]
    if unseen.size == 0:
        return
    zeros = np.flatnonzero(~positive)
    moves = design[zeros] @ unseen
    if (direction := _lowering_direction(moves)) is None:
        return
    lowered = moves @ direction
    effects = abs(unseen @ direction)[:-1] * np.sqrt(moments.diagonal()[:-1])
    columns = np.flatnonzero(effects > 1e-3 * effects.max())
    named = ", ".join(map(str, columns[:_MOST_NAMED])) + ", ..." * (len(columns) > _MOST_NAMED)
    raise NoFitError(
        f"the Poisson fit is infinite, by separation: X's column{'s' * (len(columns) > 1)} {named} "
        f"(from 0) can mark out {(lowered < _ROUNDING * lowered.min()).sum():,} of the rows, whose "
        "counts are all zero; drop those rows, or drop or merge such columns"
    )


def _lowering_direction(moves: Array) -> Array | None:
    """A direction whose product with some rows is negative and with none positive, if any is."""
    from scipy.optimize import linprog

    lengths = np.linalg.norm(moves, axis=1)
    moving = lengths > _ROUNDING * lengths.max()
    rows = np.unique((moves[moving] / lengths[moving, None]).round(10), axis=0)
    best = linprog(rows.sum(axis=0), A_ub=rows, b_ub=np.zeros(len(rows)), bounds=(-1, 1))
    return best.x if best.success and (rows @ best.x).min() < -100 * _ROUNDING else None
