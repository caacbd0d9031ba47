"""Whether a Poisson regression has a finite fit.

It has none just when the rows are separated. That means that some direction of the coefficients
lowers the predictions of some zero counts, raises none, and changes none of the positive counts'.
"""

import numpy as np

from kdecore._utils.validation import Array, Indices, Mask
from kdecore.nearconvex.matrices import Matrix, gram
from kdecore.nearconvex.solvers import NoFitError, centred_design

_MOST_NAMED = 5
"""The error message lists at most this many columns."""
_LOWERED_FRACTION = 1e-6
"""A row counts as lowered if its prediction falls by this fraction of the largest fall."""
_RANK_TOLERANCE = 1e-13
"""An eigenvalue below this fraction of the largest counts as zero."""
_LEAST_FALL = 1e-4
"""The linear program's direction counts only if it lowers some unit row's prediction by this."""


def refuse_separation(design: Matrix, positive: Mask) -> None:
    """Raise `NoFitError` if the rows are separated, naming the columns that separate them.

    The design ends with a column of ones, and `positive` marks the counts above zero.
    """
    if positive.all():
        return
    basis = _null_directions(design, positive)
    if basis.size == 0:
        return
    changes = _changes_above_rounding(design, basis, positive)
    if len(changes) == 0:
        return
    direction = _lowering_direction(changes)
    if direction is None:
        return

    row_changes = changes @ direction
    lowered_rows = np.count_nonzero(row_changes < _LOWERED_FRACTION * row_changes.min())
    column_effects = abs(basis @ direction) * _column_norms(design)
    column_effects = column_effects[:-1]  # The intercept is not a column of X.
    has_large_effect = column_effects > column_effects.max() / 4
    columns = np.flatnonzero(has_large_effect)
    raise NoFitError(
        f"the Poisson fit is infinite, by separation: X's {_name_columns(columns)} "
        f"(counting from 0) can mark out {lowered_rows:,} of the rows, "
        "whose counts are all zero; drop those rows, or drop or merge such columns"
    )


def _null_directions(design: Matrix, positive: Mask) -> Array:
    """Return a basis of the directions that change no positive count's prediction, if any do."""
    ones = np.ones(positive.sum())
    features = design[np.flatnonzero(positive)][:, :-1]
    rows, centre = centred_design(features, ones)
    moments = gram(rows, ones)
    units = np.sqrt(moments.diagonal())
    if not units.all():
        units = np.where(units > 0, units, _column_norms(design))
        units[units == 0] = 1
    values, vectors = np.linalg.eigh(moments / np.outer(units, units))
    is_null = values < _RANK_TOLERANCE * values[-1]
    basis = vectors[:, is_null] / units[:, None]
    basis[-1] -= centre @ basis[:-1]  # The intercept undoes the centring.
    return basis


def _changes_above_rounding(design: Matrix, basis: Array, positive: Mask) -> Array:
    """Return how each prediction changes along the basis, omitting rows with no real change."""
    changes = design @ basis
    lengths = np.linalg.norm(changes, axis=1)
    rounding = 1e-12 * np.linalg.norm(abs(design) @ abs(basis), axis=1)
    # The positive counts should not change at all, so their changes show the error in the basis.
    basis_error = 100 * lengths[positive].max()
    return changes[lengths > np.maximum(rounding, basis_error)]


def _column_norms(design: Matrix) -> Array:
    squares = (design * design).sum(axis=0)
    return np.sqrt(np.ravel(squares))


def _lowering_direction(changes: Array) -> Array | None:
    """Return a direction that lowers some predictions and raises none, or None if there is none."""
    from scipy.optimize import linprog

    unit_rows = changes / np.linalg.norm(changes, axis=1)[:, None]
    rows = np.unique(unit_rows.round(10), axis=0)
    # Minimise the total change in the predictions, with none of them rising.
    best = linprog(rows.sum(axis=0), A_ub=rows, b_ub=np.zeros(len(rows)), bounds=(-1, 1))
    if not best.success:
        return None
    products = rows @ best.x
    if products.min() > -_LEAST_FALL:
        return None
    # The shortest direction with these products involves only the columns that matter.
    shortest, *_ = np.linalg.lstsq(rows, products, rcond=1e-8)
    return shortest


def _name_columns(columns: Indices) -> str:
    """Return text such as "column 3" or "columns 0, 2"."""
    noun = "columns" if len(columns) > 1 else "column"
    numbers = [str(column) for column in columns[:_MOST_NAMED]]
    if len(columns) > _MOST_NAMED:
        numbers.append("...")
    return f"{noun} {', '.join(numbers)}"
