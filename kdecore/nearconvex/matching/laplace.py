"""The Laplace approximation: the normal distribution of queries around a loss's minimiser."""

from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array, TooLargeError
from kdecore.nearconvex.data import Data, class_members
from kdecore.nearconvex.importance_sampling import by_weight
from kdecore.nearconvex.losses.base import BuiltInLoss, linear_model
from kdecore.nearconvex.matching.totals import loss_totals
from kdecore.nearconvex.matrices import inverse_root
from kdecore.nearconvex.protocol import Loss, can_solve
from kdecore.nearconvex.solvers import NoFitError

MAX_DIFFERENCED = 100
"""The longest query for which the Hessian is found from values of the loss."""

_MAX_ROUGH_TURNED = 24
_SAMPLE = 8192


class Laplace(NamedTuple):
    """A normal distribution with covariance `axes @ axes.T`, which is dispersion/Hessian."""

    centre: Array
    axes: Array
    dispersion: float

    def draw(self, count: int, rng: np.random.Generator, widening: float = 1.0) -> Array:
        return self.centre + widening * rng.normal(size=(count, self.axes.shape[1])) @ self.axes.T


def laplace(
    data: Data,
    loss: Loss,
    centre: Array | None = None,
    dispersion: float | None = None,
    *,
    rough: bool = False,
) -> Laplace:
    """The approximation to exp(-F/φ) at the minimiser of the loss F, which may be given.

    The dispersion φ is by default 1, unless the loss has the data's units. Then it is twice the
    mean loss, which for least squares gives the usual covariance. If the Hessian must be found by
    differences, a `rough` one of a long query is diagonal.
    """
    if centre is None:
        centre = fitted(data, loss)
    if dispersion is None and isinstance(loss, BuiltInLoss) and loss._has_units:
        dispersion = 2 * loss_totals(data, loss, centre[None])[0] / data.weights.sum()
    dispersion = dispersion or 1.0
    if (model := linear_model(loss, data)) is None:
        turn = not rough or len(centre) <= _MAX_ROUGH_TURNED
        axes = _axes_by_differences(data, loss, centre, dispersion, turn)
        return Laplace(centre, axes, dispersion)
    curvatures = model.derivatives(model.predictions(model.from_query(centre)))[1]
    axes = inverse_root(model.hessian(curvatures) / dispersion)
    axes = np.reshape(list(map(model.to_query, axes.T)), (-1, len(centre))).T
    # A fit with no residual would leave the queries apart only by rounding.
    if 0 < (spread := abs(axes).max(initial=0)) < 1e-14 * abs(centre).max():
        axes *= 1e-6 * abs(centre).max() / spread
    return Laplace(centre, axes, dispersion)


def fitted(data: Data, loss: Loss) -> Array:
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
    data: Data, loss: Loss, centre: Array, dispersion: float, turn: bool
) -> Array:
    """Scale and turn the axes until a sample's second differences along them are the identity.

    The steps are about two standard errors of the sample's fit, so they straddle any kinks.
    """
    length = len(centre)
    if turn and length > MAX_DIFFERENCED:
        raise TooLargeError(
            f"a query has {length:,} entries, and the curvature of {type(loss).__name__} is found "
            f"for at most {MAX_DIFFERENCED}; give queries from where the loss will be asked"
        )
    stride = max(1.0, 4 * len(data.weights) / _SAMPLE)
    if len(data.weights) > _SAMPLE:
        sampler = by_weight(data.weights, class_members(data, loss))
        sample = sampler.stratified(_SAMPLE, np.random.default_rng(0))
        data = data.take(sample.indices, sample.weights)

    def bends(steps: Array) -> Array:
        with np.errstate(all="ignore"):  # A step may leave the loss's domain.
            values = loss_totals(data, loss, centre + np.vstack([0 * centre, steps, -steps]))
            rises = (values[1:] - values[0]).reshape(2, -1).sum(axis=0) / (dispersion * stride)
        return np.where(np.isfinite(rises), rises, 1e4)

    steps = np.eye(length)
    for _ in range(40):
        diagonal = bends(steps)
        if ((diagonal > 1 / 2) & (diagonal < 2)).all():
            break
        steps /= diagonal.clip(1e-2, 1e4)[:, None] ** 0.5
    steps = steps[diagonal > 1e-2]  # The loss does not bend along the others.
    for _ in range(6 if turn and len(steps) else 0):
        first, second = np.triu_indices(len(steps))
        sums, gaps = (bends((steps[first] + s * steps[second]) / 2) for s in (1, -1))
        hessian = np.zeros((len(steps), len(steps)))
        hessian[second, first] = sums - gaps
        values, vectors = np.linalg.eigh(hessian)
        steps = (vectors / values.clip(1e-2) ** 0.5).T @ steps
        if 1 / 2 < values[0] <= values[-1] < 2:
            break
    return steps.T / np.sqrt(stride)
