"""The Laplace approximation: the normal distribution of queries around a loss's minimiser."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array, TooLargeError
from kdecore.nearconvex.data import Data, class_members
from kdecore.nearconvex.importance_sampling import by_weight
from kdecore.nearconvex.losses.base import has_units, linear_model
from kdecore.nearconvex.matching.totals import loss_totals
from kdecore.nearconvex.matrices import inverse_root, nonzero
from kdecore.nearconvex.protocol import Loss, can_solve
from kdecore.nearconvex.solvers import NoFitError

MAX_DIFFERENCED = 100
"""The longest query for which the Hessian is found from values of the loss."""

_MAX_ROUGH_FULL_HESSIAN = 24
"""For a query longer than this, a rough approximation takes only the Hessian's diagonal."""

_SAMPLE_ROWS = 8192
"""Finite differences use a sample of at most this many rows."""

_MAX_RESCALINGS = 40
_MAX_ROTATIONS = 6

_FLAT = 1e-2
"""A smaller second difference, relative to the one aimed at, counts as no curvature."""

_STEEP = 1e4
"""The cap on a second difference, so that one rescaling shortens a step at most 100-fold."""
_UNRESOLVED_SPREAD = 1e-14
"""Relative to the fit, a smaller spread of the queries would be lost in rounding."""
_WIDENED_SPREAD = 1e-6
"""The relative spread that is used instead."""


class Laplace(NamedTuple):
    """A normal distribution with covariance `axes @ axes.T`, which is dispersion × Hessian⁻¹."""

    centre: Array
    axes: Array
    dispersion: float

    def draw(self, count: int, rng: np.random.Generator, widening: float = 1.0) -> Array:
        """Draw `count` queries, with the standard deviations multiplied by `widening`."""
        normals = widening * rng.normal(size=(count, self.axes.shape[1]))
        return self.centre + normals @ self.axes.T


def laplace(
    data: Data,
    loss: Loss,
    centre: Array | None = None,
    dispersion: float | None = None,
    *,
    rough: bool = False,
) -> Laplace:
    """Return the normal approximation to exp(-F/φ) around `centre`, the minimiser of the loss F.

    The minimiser is found if it is not given. The dispersion φ is by default 1. For a loss in the
    data's units it is twice the mean loss, which gives least squares its usual covariance.

    If the Hessian must be found by finite differences, `rough` allows a diagonal one.
    """
    if centre is None:
        centre = fitted(data, loss)
    if dispersion is None and has_units(loss):
        [total] = loss_totals(data, loss, centre[None])
        dispersion = 2 * total / data.weights.sum()
    dispersion = 1.0 if dispersion is None else nonzero(dispersion)

    model = linear_model(loss, data)
    if model is None:
        diagonal_only = rough and len(centre) > _MAX_ROUGH_FULL_HESSIAN
        axes = _axes_by_differences(data, loss, centre, dispersion, diagonal_only)
        return Laplace(centre, axes, dispersion)

    predictions = model.predictions(model.from_query(centre))
    _, curvatures = model.derivatives(predictions)
    theta_axes = inverse_root(model.hessian(curvatures) / dispersion)
    query_axes = [model.to_query(axis) for axis in theta_axes.T]
    axes = np.reshape(query_axes, (-1, len(centre))).T
    # A fit with no residual has so small a spread that queries would differ only by rounding.
    spread = abs(axes).max(initial=0)
    magnitude = abs(centre).max()
    if 0 < spread < _UNRESOLVED_SPREAD * magnitude:
        axes *= _WIDENED_SPREAD * magnitude / spread
    return Laplace(centre, axes, dispersion)


def fitted(data: Data, loss: Loss) -> Array:
    """Return the loss's minimiser on these data, after checking that it is finite."""
    check_fittable(loss)
    query = np.asarray(loss.solve(*data), dtype=np.float64)  # type: ignore[attr-defined]
    if not np.isfinite(query).all():
        raise NoFitError(f"the fit of {loss!r} is not finite; rescale the data, weights or loss")
    return query


def check_fittable(loss: Loss) -> None:
    if not can_solve(loss):
        raise ValueError(
            f"{type(loss).__name__} has no `solve` method, so there is no fit to draw queries "
            "around; give queries, with one in each row, from where the loss will be asked"
        )


def _axes_by_differences(
    data: Data, loss: Loss, centre: Array, dispersion: float, diagonal_only: bool
) -> Array:
    """Return the axes of the approximation, from second differences of the loss on a sample.

    A set of steps is rescaled and rotated until the Hessian along the steps is near the identity.
    They end about two standard errors of the sample's fit long, so they straddle any kinks.
    """
    length = len(centre)
    if not diagonal_only and length > MAX_DIFFERENCED:
        raise TooLargeError(
            f"a query has {length:,} entries, and the curvature of {type(loss).__name__} is found "
            f"for at most {MAX_DIFFERENCED}; give queries from where the loss will be asked"
        )
    # A step is 2 standard errors of the sample's fit, or 2 √(n / sample size) of the full fit.
    squared_step = max(1.0, 4 * len(data.weights) / _SAMPLE_ROWS)
    if len(data.weights) > _SAMPLE_ROWS:
        sampler = by_weight(data.weights, class_members(data, loss))
        sample = sampler.stratified(_SAMPLE_ROWS, np.random.default_rng(0))
        data = data.take(sample.indices, sample.weights)

    def second_differences(steps: Array) -> Array:
        """Return the second difference along each row of `steps`. The aim is 1."""
        offsets = np.vstack([np.zeros(length), steps, -steps])
        with np.errstate(all="ignore"):  # A step may leave the loss's domain.
            values = loss_totals(data, loss, centre + offsets)
            rise_forward, rise_backward = np.split(values[1:] - values[0], 2)
            differences = (rise_forward + rise_backward) / (dispersion * squared_step)
        return np.where(np.isfinite(differences), differences, _STEEP)

    steps = _rescaled_steps(second_differences, length)
    if not diagonal_only and len(steps) > 0:
        steps = _rotated_steps(second_differences, steps)
    return steps.T / np.sqrt(squared_step)


def _rescaled_steps(second_differences: Callable[[Array], Array], length: int) -> Array:
    """Return a step with a second difference near 1 along each coordinate that has curvature."""
    steps = np.eye(length)
    for _ in range(_MAX_RESCALINGS):
        diagonal = second_differences(steps)
        if _all_near_one(diagonal):
            break
        steps /= np.sqrt(diagonal.clip(_FLAT, _STEEP))[:, None]
    return steps[diagonal > _FLAT]


def _rotated_steps(second_differences: Callable[[Array], Array], steps: Array) -> Array:
    """Recombine the steps until the Hessian along them is near the identity."""
    i, j = np.triu_indices(len(steps))
    for _ in range(_MAX_ROTATIONS):
        # The polarisation identity gives the lower triangle, which is all that eigh reads.
        along_sums = second_differences((steps[i] + steps[j]) / 2)
        along_differences = second_differences((steps[i] - steps[j]) / 2)
        hessian = np.zeros((len(steps), len(steps)))
        hessian[j, i] = along_sums - along_differences
        values, vectors = np.linalg.eigh(hessian)
        whitener = vectors / np.sqrt(values.clip(min=_FLAT))
        steps = whitener.T @ steps
        if _all_near_one(values):
            break
    return steps


def _all_near_one(values: Array) -> bool:
    """Whether every value is within a factor of 2 of 1."""
    return bool(values.min() > 0.5 and values.max() < 2)
