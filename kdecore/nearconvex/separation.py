"""Whether a Poisson regression has a finite fit.

It has none just when some direction leaves the prediction of every positive count as it is, and
lowers some of the other predictions and raises none.
"""

import numpy as np

from kdecore._utils.validation import Array, Mask
from kdecore.nearconvex.matrices import Matrix, gram
from kdecore.nearconvex.solvers import NoFitError, centred_design

_MOST_NAMED = 5


def refuse_separation(design: Matrix, positive: Mask) -> None:
    """The design ends with a column of ones, and `positive` marks the counts above zero."""
    if positive.all():
        return
    unseen = _unseen_directions(design, positive)
    if unseen.size == 0:
        return
    moves = design @ unseen
    lengths = np.linalg.norm(moves, axis=1)
    rounding = 1e-12 * np.linalg.norm(abs(design) @ abs(unseen), axis=1)
    moves = moves[lengths > np.maximum(rounding, 100 * lengths[positive].max())]
    if len(moves) == 0 or (direction := _lowering_direction(moves)) is None:
        return
    lowered = moves @ direction
    effects = abs(unseen @ direction)[:-1] * _spreads(design)[:-1]
    columns = np.flatnonzero(effects > effects.max() / 4)
    named = ", ".join(map(str, columns[:_MOST_NAMED])) + ", ..." * (len(columns) > _MOST_NAMED)
    raise NoFitError(
        f"the Poisson fit is infinite, by separation: X's column{'s' * (len(columns) > 1)} {named} "
        f"(counting from 0) can mark out {(lowered < 1e-6 * lowered.min()).sum():,} of the rows, "
        "whose counts are all zero; drop those rows, or drop or merge such columns"
    )


def _unseen_directions(design: Matrix, positive: Mask) -> Array:
    """A basis of those that move no positive count's prediction. Usually there are none."""
    ones = np.ones(positive.sum())
    rows, centre = centred_design(design[np.flatnonzero(positive)][:, :-1], ones)
    moments = gram(rows, ones)
    units = np.sqrt(moments.diagonal())
    if not units.all():
        units = np.where(units > 0, units, _spreads(design))
        units[units == 0] = 1
    values, vectors = np.linalg.eigh(moments / np.outer(units, units))
    unseen = vectors[:, values < 1e-13 * values[-1]] / units[:, None]
    unseen[-1] -= centre @ unseen[:-1]
    return unseen


def _spreads(design: Matrix) -> Array:
    return np.sqrt(np.ravel((design * design).sum(axis=0)))


def _lowering_direction(moves: Array) -> Array | None:
    """A direction whose product with some rows is negative and with none positive, if any is."""
    from scipy.optimize import linprog

    rows = np.unique((moves / np.linalg.norm(moves, axis=1)[:, None]).round(10), axis=0)
    best = linprog(rows.sum(axis=0), A_ub=rows, b_ub=np.zeros(len(rows)), bounds=(-1, 1))
    if not best.success or (rows @ best.x).min() > -1e-4:
        return None
    # Without its part that moves no row, it names only the columns that matter.
    return np.linalg.lstsq(rows, rows @ best.x, rcond=1e-8)[0]
