"""Distances from an estimate to the true density.

In up to three dimensions, the L2 loss of a coreset, or of the full KDE with a numeric bandwidth,
comes from Parseval's identity, and resolves about 1e-7. Other integrals cover the support and half
its width on each side. In one or two dimensions they use the midpoint rule, with at least 4,096 or
256² nodes and more as n grows. Above that they use importance sampling, on 32,768 fixed draws.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array, as_floats, as_positive, check_finite
from kdecore.density.estimator import KDE
from kdecore.targets.protocol import Target, support_of
from kdecore.targets.quadrature import GRID_AXES, Quadrature

_NODES_AT_ONCE = 2048  # A user's estimate may well build a matrix of nodes by points.


@dataclass(frozen=True)
class _Function:
    """A plain function of x, as an estimate."""

    pdf: Callable[[Array], ArrayLike]

    def __call__(self, x: Array) -> ArrayLike:
        return self.pdf(x)


class Residual:
    """An estimate beside its target, with the values that several losses share.

    `parseval` gives `l2_vector` exactly, for the estimates whose transform is known.
    """

    def __init__(
        self,
        target: Target,
        estimate: Any,
        quadrature: Callable[[], Quadrature],
        parseval: Callable[[], Array] | None = None,
    ) -> None:
        from scipy.stats import gaussian_kde

        if isinstance(estimate, gaussian_kde):  # Its pdf takes points as columns.
            estimate = KDE.from_scipy(estimate)
        if not hasattr(estimate, "pdf") and not callable(estimate):
            raise ValueError(
                f"an estimate is a function of x, or has pdf(x), but got {type(estimate).__name__}"
            )
        self.target, self._quadrature, self._parseval = target, quadrature, parseval
        self.estimate = estimate if hasattr(estimate, "pdf") else _Function(estimate)

    @cached_property
    def rule(self) -> Quadrature:
        return self._quadrature()

    @cached_property
    def values(self) -> Array:
        """The estimate at the rule's nodes."""
        return self.estimate_at(self.rule.nodes)

    @cached_property
    def l2_vector(self) -> Array:
        """The error, in coordinates whose dot product is that of L2."""
        if self._parseval:
            return self._parseval()
        return np.sqrt(self.rule.weights) * (self.values - self.rule.pdf)

    def estimate_at(self, x: Array) -> Array:
        if not isinstance(self.estimate, KDE):
            parts = [self.estimate.pdf(x[rows].copy()) for rows in blocks(len(x), _NODES_AT_ONCE)]
            values = as_floats(np.concatenate([np.ravel(part) for part in parts]), "an estimate")
            if len(values) != len(x) or not np.isfinite(values).all():
                raise ValueError(
                    "an estimate must give one finite value for each row of an (m, d) array, and "
                    "0 where it has no mass"
                )
            return values
        if not getattr(self.target, "periodic", False):
            return self.estimate.pdf(x)
        periods = np.ptp(support_of(self.target), axis=1)
        shifts = periods * np.array(list(product((-1, 0, 1), repeat=len(periods))))
        return np.sum([self.estimate.pdf(x + shift) for shift in shifts], axis=0)


class Loss(ABC):
    """A built-in loss. Like a user's own, it is a function of a target and an estimate."""

    def __call__(self, target: Target, estimate: Any) -> float:
        return self._of(Residual(target, estimate, lambda: Quadrature(target)))

    @abstractmethod
    def _of(self, residual: Residual) -> float: ...

    @property
    def _kind(self) -> str:
        """What a manifest records, from which a built-in loss can be made again."""
        return str(self)

    def _vector(self, residual: Residual) -> Array | None:
        """An error whose length is the loss, if it is linear in the estimate."""
        return None

    def _check(self, box: Array) -> None:  # noqa: B027
        """Refuse a support on which the loss cannot be computed."""


@dataclass(frozen=True)
class Lp(Loss):
    """The Lp distance (∫ |estimate - target|^p)^(1/p). A study also takes "l1", "l2", "l3.5", ...

    Parameters
    ----------
    p : float
        At least 1.

    Examples
    --------
    >>> from kdecore.study import Lp
    >>> from kdecore.targets import Cusp
    >>> round(Lp(1)(Cusp(beta=1.0), lambda x: 1.0 * (abs(x) < 0.5)), 3)
    0.385
    """

    p: float

    def __post_init__(self) -> None:
        if as_positive(self.p, "p") < 1:
            raise ValueError(f"p must be at least 1, not {self.p!r}")

    def __str__(self) -> str:
        return f"l{self.p:g}"

    def _of(self, residual: Residual) -> float:
        if self.p == 2:
            return float(np.linalg.norm(residual.l2_vector))
        errors = np.abs(residual.values - residual.rule.pdf)
        largest = errors.max() or 1.0  # Scaling keeps a high power from underflow.
        return float(
            largest * (residual.rule.weights @ (errors / largest) ** self.p) ** (1 / self.p)
        )

    def _vector(self, residual: Residual) -> Array | None:
        return residual.l2_vector if self.p == 2 else None


@dataclass(frozen=True)
class Sup(Loss):
    """The largest error on a fine grid."""

    def __str__(self) -> str:
        return "sup"

    def _of(self, residual: Residual) -> float:
        return float(np.abs(residual.values - residual.rule.pdf).max())

    def _check(self, box: Array) -> None:
        if len(box) > GRID_AXES:
            raise ValueError(
                f"the loss 'sup' needs a fine grid, so at most {GRID_AXES} dimensions, not "
                f"{len(box)}; use an Lp loss with a large p"
            )


@dataclass(frozen=True)
class Hellinger(Loss):
    """The root of ½ ∫ (√estimate - √target)². Where the estimate is negative, it counts as zero."""

    def __str__(self) -> str:
        return "hellinger"

    def _of(self, residual: Residual) -> float:
        gaps = np.sqrt(np.maximum(residual.values, 0)) - np.sqrt(residual.rule.pdf)
        return math.sqrt(residual.rule.weights @ gaps**2 / 2)


@dataclass(frozen=True)
class Pointwise(Loss):
    """The absolute error at one point.

    Parameters
    ----------
    x : float or sequence of float
        The point. One number stands for that value on every axis.

    Examples
    --------
    >>> from kdecore.study import Pointwise
    >>> from kdecore.targets import Cusp
    >>> round(Pointwise(0.0)(Cusp(beta=1.0), lambda x: 1.0 * (abs(x) < 0.5)), 3)
    0.5
    """

    x: Any

    def __post_init__(self) -> None:
        check_finite(np.atleast_1d(as_floats(self.x, "x")), "x")

    def __str__(self) -> str:
        return f"pointwise({', '.join(f'{value:.10g}' for value in np.ravel(self.x))})"

    def _of(self, residual: Residual) -> float:
        return abs(float(self._vector(residual)[0]))

    def _vector(self, residual: Residual) -> Array:
        point = np.full((1, len(support_of(residual.target))), np.ravel(self.x), dtype=float)
        return residual.estimate_at(point) - np.ravel(residual.target.pdf(point))

    def _check(self, box: Array) -> None:
        x = np.ravel(self.x)
        if len(x) not in (1, len(box)) or (x < box[:, 0]).any() or (x > box[:, 1]).any():
            raise ValueError(f"the loss {self} needs a point in the support {box.tolist()}")


@dataclass(frozen=True)
class Own(Loss):
    """A user's function of a target and an estimate."""

    function: Callable[[Any, Any], float]

    def __str__(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)

    @property
    def _kind(self) -> str:
        return f"{self}, a function"  # It may well be called "sup", and be something else.

    def _of(self, residual: Residual) -> float:
        value = np.asarray(self.function(residual.target, residual.estimate), dtype=float)
        if value.size != 1 or not np.isfinite(value).all():
            raise ValueError(f"a loss must be one finite number, but {self} gave {value}")
        return value.item()


def resolve(loss: Any) -> Loss:
    """The loss of that name, or the given one."""
    if isinstance(loss, Loss):
        return loss
    if callable(loss) and not isinstance(loss, type):
        return Own(loss)
    name = loss.strip().lower() if isinstance(loss, str) else ""
    if name in ("sup", "hellinger"):
        return Sup() if name == "sup" else Hellinger()
    if found := re.fullmatch(r"l(\d+(?:\.\d+)?)", name):
        return Lp(float(found[1]))
    if found := re.fullmatch(r"pointwise\(([-+.e\d, ]+)\)", name):
        return Pointwise(tuple(map(float, found[1].split(","))))
    raise ValueError(
        f"unknown loss {loss!r}; choose 'l1', 'l2' or another such name, 'sup', 'hellinger', "
        "'pointwise(X)', or a function of a target and an estimate"
    )
