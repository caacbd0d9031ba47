"""A user's own near-convex loss, as in the paper's Definitions 1 and 13."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

from kdecore._utils.validation import Array, as_positive
from kdecore.nearconvex.data import check_query_length, refuse_labels
from kdecore.nearconvex.losses.base import FactorisableLoss
from kdecore.nearconvex.matrices import Matrix, Selection, check_columns, squared_norms
from kdecore.nearconvex.sensitivity.fsvd import Ellipsoid
from kdecore.nearconvex.sensitivity.lowner import active_directions, inner_norm
from kdecore.nearconvex.sensitivity.whitening import column_units, in_groups
from kdecore.nearconvex.solvers import powell

RowFunction: TypeAlias = Callable[[Matrix, Array], Array]
RowSummary: TypeAlias = Callable[[Array], Array]

ROUNDING = 1e-6
"""How far the spot checks let an inequality fail."""


@dataclass(frozen=True, kw_only=True)
class NearConvex(FactorisableLoss):
    r"""A loss f with c1 (g^z + h^z) ≤ f ≤ c2 (g^z + h^z), where g is convex and h is nearly even.

    Each function takes the rows and one query of length d.

    Parameters
    ----------
    g : callable
        A call ``g(X, x)`` gives one value for each row: non-negative and convex in x.
    subgradient : callable
        A call ``subgradient(X, x)`` gives each row's subgradient of g, with shape `(n, d)`.
    h : callable, optional
        A call ``h(X, x)`` gives one non-negative value for each row. The default is zero.
    f : callable, optional
        The loss itself. The default is g^z + h^z.
    z, c1, c2 : float
        As above.
    c3, c4 : float
        Constants with c3 b g(x) ≤ g(bx) ≤ c4 b g(x) for every b > 0.
    c5 : float
        No row's h^z is more than c5 times the weighted mean.

    Notes
    -----
    :math:`\sum w^{\max(1,1/z)} g^{\max(1,z)}` must be the same at x and -x. The bounds hold if the
    conditions do; they are spot-checked, which catches slips but proves nothing. A row's bound is
    c2/c1 times the larger of its bounds for g^z and for h^z. `fit` finds a local minimum, by
    Powell's method from the origin.

    References
    ----------
    Tukan, Maalouf and Feldman (2020), "Coresets for Near-Convex Functions", NeurIPS:
    Definition 13.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore import nearconvex as nc
    >>> loss = nc.NearConvex(
    ...     g=lambda X, x: abs(X @ x), subgradient=lambda X, x: np.sign(X @ x)[:, None] * X
    ... )
    >>> nc.sensitivities([1.0, -3.0], loss=loss).round(3)
    array([0.25, 0.75])
    """

    g: RowFunction
    subgradient: RowFunction
    h: RowFunction | None = None
    f: RowFunction | None = None
    z: float = 1.0
    c1: float = 1.0
    c2: float = 1.0
    c3: float = 1.0
    c4: float = 1.0
    c5: float = 2.0

    def __post_init__(self) -> None:
        for name in ("z", "c1", "c2", "c3", "c4", "c5"):
            object.__setattr__(self, name, as_positive(getattr(self, name), name))
        if not (self.c1 <= self.c2 and self.c3 <= 1 <= self.c4 and self.c5 >= 1):
            raise ValueError("the constants must have c1 ≤ c2, c3 ≤ 1 ≤ c4 and c5 ≥ 1")
        optional = [function for function in (self.h, self.f) if function is not None]
        if not all(map(callable, [self.g, self.subgradient, *optional])):
            raise ValueError("g, subgradient, h and f must be functions of the rows and a query")

    def terms(self, X: Matrix, y: None, weights: Array, queries: Array) -> Array:
        refuse_labels(y, self)
        check_query_length(queries, X.shape[1])
        return np.column_stack([self._f(X, x) for x in queries])

    def bounds(self, X: Matrix, y: None, weights: Array) -> Array:
        of_g = self._g_shares(X, y, weights, lambda ends: squared_norms(ends) ** (self.z / 2))
        return self.c2 / self.c1 * np.maximum(of_g, self._h_shares(weights))

    def solve(self, X: Matrix, y: None, weights: Array) -> Array:
        refuse_labels(y, self)
        return powell(lambda x: float(weights @ self._f(X, x)), np.zeros(X.shape[1]))

    def _fsvd_bounds(self, X: Matrix, y: None, weights: Array) -> Array:
        """Lemma 20's equation (15), with the axes taken in both directions."""

        def lemma(ends: Array) -> Array:
            return ends.shape[1] ** max(0, self.z / 2 - 1) * (ends**self.z).sum(axis=1)

        return self.c2 / self.c1 * (self._g_shares(X, y, weights, lemma) + self._h_shares(weights))

    def _factorise(self, X: Matrix, y: None, weights: Array) -> Ellipsoid:
        self._spot_check(X, y, weights)
        norm, power = self._ellipsoid(X, weights), max(1, self.z)
        if len(norm.D) == 0:
            return norm
        # The triangle inequality over the axes gives alpha; below z = 1, so does Hölder's.
        masses = weights ** (power / self.z)
        sizes = [[masses @ self._g(X, s * x) ** power for x in norm.axes.T] for s in (1, -1)]
        alpha = self._distortion * np.linalg.norm(np.max(sizes, axis=0) ** (1 / power))
        return norm._replace(alpha=float(alpha * len(weights) ** max(0, 1 / self.z - 1)))

    @property
    def _distortion(self) -> float:
        """The most that g(bx)/b changes with b."""
        return min(self.c4, 1 / self.c3)

    def _h_shares(self, weights: Array) -> Array:
        return (0 if self.h is None else self.c5) * weights / weights.sum()

    def _g_shares(self, X: Matrix, y: None, weights: Array, combine: RowSummary) -> Array:
        self._spot_check(X, y, weights)

        def bound(part: Selection) -> Array:
            rows, relative = X[part], weights[part] / weights[part].max()
            axes = self._ellipsoid(rows, relative).axes
            return relative * combine(self._distortion * self._at_axis_ends(rows, axes))

        with np.errstate(divide="ignore"):
            sizes = np.log(self._at_axis_ends(X, np.eye(X.shape[1])).max(axis=1))
        return in_groups(bound, np.log(weights) + self.z * sizes)

    def _at_axis_ends(self, X: Matrix, axes: Array) -> Array:
        """Each row's larger g at the two ends of each axis."""
        return np.column_stack([np.maximum(self._g(X, x), self._g(X, -x)) for x in axes.T])

    def _ellipsoid(self, X: Matrix, weights: Array) -> Ellipsoid:
        """A norm below G = (Σ w^(q/z) g^q)^(1/q), q = max(1, z), which is below (Σ w g^z)^(1/z)."""
        ends = self._at_axis_ends(X, np.eye(X.shape[1]))
        units = column_units(ends)
        sizes = (ends / units).max(axis=1)
        # The rank is found with all rows made alike in size, so that none hides another.
        alike = np.divide(1, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
        basis = active_directions(lambda x: self._slope(X, alike, x, 1), units)
        if basis.shape[1] == 0:
            return Ellipsoid.empty(len(units))
        factors, power = weights ** (1 / self.z), max(1, self.z)
        norm = inner_norm(lambda x: self._slope(X, factors, x, power), basis, units)
        return norm.shrunk(self._distortion**2)

    def _slope(self, X: Matrix, factors: Array, x: Array, power: float) -> Array:
        """A subgradient of the l_power norm of `factors * g`."""
        values = factors * self._g(X, x)
        if not values.any():
            return np.zeros(len(x))
        values /= values.max()
        dual = (values / np.linalg.norm(values, power)) ** (power - 1)
        return (factors * dual) @ self._subgradients(X, x)

    def _spot_check(self, X: Matrix, y: None, weights: Array) -> None:
        """Test the definition's conditions at a few fixed queries."""
        refuse_labels(y, self)
        check_columns(X)
        power, rng = max(1, self.z), np.random.default_rng(0)
        masses = (weights / weights.max()) ** (power / self.z)
        for x, other in rng.normal(size=(3, 2, X.shape[1])):
            g, h, f, far = self._g(X, x), self._h(X, x) ** self.z, self._f(X, x), self._g(X, 4 * x)
            sizes = np.array([masses @ g**power, masses @ self._g(X, -x) ** power]) ** (1 / power)
            slopes, tangent = self._subgradients(X, x), "g(x) + subgradient·(x' - x) ≤ g(x')"
            conditions = {
                "c1 (g^z + h^z) ≤ f": (self.c1 * (g**self.z + h), f),
                "f ≤ c2 (g^z + h^z)": (f, self.c2 * (g**self.z + h)),
                "c3 b g(x) ≤ g(bx)": (4 * self.c3 * g, far),
                "g(bx) ≤ c4 b g(x)": (far, 4 * self.c4 * g),
                "h^z ≤ c5 times its mean": (h, self.c5 * np.average(h, weights=weights)),
                "the symmetry of Σ w g^z in x": (sizes.max(), self._distortion**2 * sizes.min()),
                tangent: (slopes @ other, self._g(X, x + other) - g + ROUNDING * far),
                "subgradient·x ≥ g(x)": (g, slopes @ x),
            }
            for condition, (smaller, larger) in conditions.items():
                if np.any(smaller > larger + ROUNDING * abs(larger)):
                    raise ValueError(
                        f"this NearConvex loss breaks {condition} at x = {x.round(3)}; "
                        "correct its functions or constants"
                    )

    def _g(self, X: Matrix, x: Array) -> Array:
        return _row_values(self.g, "g", X, x)

    def _h(self, X: Matrix, x: Array) -> Array:
        return np.zeros(X.shape[0]) if self.h is None else _row_values(self.h, "h", X, x)

    def _f(self, X: Matrix, x: Array) -> Array:
        if self.f is None:
            return self._g(X, x) ** self.z + self._h(X, x) ** self.z
        return _row_values(self.f, "f", X, x)

    def _subgradients(self, X: Matrix, x: Array) -> Matrix:
        slopes = self.subgradient(X, x)
        if np.shape(slopes) != X.shape:
            raise ValueError(f"subgradient must return shape {X.shape}, not {np.shape(slopes)}")
        if not np.isfinite(slopes.data if sparse.issparse(slopes) else slopes).all():
            raise ValueError("subgradient must be finite; return zeros for a row where g is zero")
        return slopes


def _row_values(function: RowFunction, name: str, X: Matrix, x: Array) -> Array:
    values = np.asarray(function(X, x), dtype=np.float64)
    if values.shape != X.shape[:1] or not 0 <= values.min() <= values.max() < np.inf:
        raise ValueError(
            f"{name} must return one finite, non-negative number for each of the {X.shape[0]} rows"
        )
    return values
