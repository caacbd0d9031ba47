"""A user's own near-convex loss, as in the paper's Definitions 1 and 13."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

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
"""Reduces an `(n, rank)` array, of g at the ends of an ellipsoid's axes, to one number per row."""

ROUNDING = 1e-6
"""How far the spot checks let an inequality fail."""

_SPOT_CHECKS = 3
"""The number of queries at which a loss's conditions are tested."""


@dataclass(frozen=True, kw_only=True)
class NearConvex(FactorisableLoss):
    r"""A loss f with c1 (g^z + h^z) ≤ f ≤ c2 (g^z + h^z), for a convex g and an evenly spread h.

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
    _takes_labels = False

    def __post_init__(self) -> None:
        for name in ("z", "c1", "c2", "c3", "c4", "c5"):
            object.__setattr__(self, name, as_positive(getattr(self, name), name))
        in_order = self.c1 <= self.c2 and self.c3 <= 1 <= self.c4 and self.c5 >= 1
        if not in_order:
            raise ValueError("the constants must have c1 ≤ c2, c3 ≤ 1 ≤ c4 and c5 ≥ 1")
        optional = [function for function in (self.h, self.f) if function is not None]
        functions = [self.g, self.subgradient, *optional]
        if not all(callable(function) for function in functions):
            raise ValueError("g, subgradient, h and f must be functions of the rows and a query")

    def terms(self, X: Matrix, y: None, weights: Array, queries: Array) -> Array:
        refuse_labels(y, self)
        check_query_length(queries, X.shape[1])
        return np.column_stack([self._f(X, x) for x in queries])

    def bounds(self, X: Matrix, y: None, weights: Array) -> Array:
        def euclidean_norm_to_z(ends: Array) -> Array:
            return squared_norms(ends) ** (self.z / 2)

        g_bounds = self._g_bounds(X, y, weights, euclidean_norm_to_z)
        return self.c2 / self.c1 * np.maximum(g_bounds, self._h_bounds(weights))

    def solve(self, X: Matrix, y: None, weights: Array) -> Array:
        refuse_labels(y, self)

        def total(x: Array) -> float:
            return float(weights @ self._f(X, x))

        return powell(total, start=np.zeros(X.shape[1]))

    def _fsvd_bounds(self, X: Matrix, y: None, weights: Array) -> Array:
        """Return the bounds of the paper's Lemma 20, equation (15), taking each axis both ways."""

        def sum_over_axes(ends: Array) -> Array:
            rank = ends.shape[1]
            factor = rank ** max(0, self.z / 2 - 1)
            return factor * np.sum(ends**self.z, axis=1)

        g_bounds = self._g_bounds(X, y, weights, sum_over_axes)
        return self.c2 / self.c1 * (g_bounds + self._h_bounds(weights))

    def _factorise(self, X: Matrix, y: None, weights: Array) -> Ellipsoid:
        self._spot_check(X, y, weights)
        ellipsoid = self._ellipsoid(X, weights)
        if len(ellipsoid.D) == 0:
            return ellipsoid
        # alpha follows from the triangle inequality over the axes, with G as in `_ellipsoid`.
        q = max(1, self.z)
        weights_in_G = weights ** (q / self.z)
        sums = []
        for axis in ellipsoid.axes.T:
            forward = weights_in_G @ self._g(X, axis) ** q
            backward = weights_in_G @ self._g(X, -axis) ** q
            sums.append(max(forward, backward))
        G_at_axes = np.array(sums) ** (1 / q)
        alpha = self._distortion * np.linalg.norm(G_at_axes)
        # Below z = 1 the loss can exceed G, by this factor from Hölder's inequality.
        alpha *= len(weights) ** max(0, 1 / self.z - 1)
        return ellipsoid._replace(alpha=float(alpha))

    @property
    def _distortion(self) -> float:
        """The largest factor by which g(bx)/b changes with b. It is 1 if g is homogeneous."""
        return min(self.c4, 1 / self.c3)

    def _h_bounds(self, weights: Array) -> Array:
        """Return a bound on each row's share of Σ w h^z."""
        if self.h is None:
            return np.zeros(len(weights))
        return self.c5 * weights / weights.sum()

    def _g_bounds(self, X: Matrix, y: None, weights: Array, combine: RowSummary) -> Array:
        """Return a bound on each row's share of Σ w g^z, from its g on the ellipsoid's axes."""
        self._spot_check(X, y, weights)

        def bound(part: Selection) -> Array:
            rows = X[part]
            relative_weights = weights[part] / weights[part].max()
            axes = self._ellipsoid(rows, relative_weights).axes
            ends = self._distortion * self._at_axis_ends(rows, axes)
            return relative_weights * combine(ends)

        largest_g = self._at_axis_ends(X, np.eye(X.shape[1])).max(axis=1)
        with np.errstate(divide="ignore"):
            log_sizes = np.log(weights) + self.z * np.log(largest_g)
        return in_groups(bound, log_sizes)

    def _at_axis_ends(self, X: Matrix, axes: Array) -> Array:
        """Return max(g(a), g(-a)) for each row and each column a of `axes`."""
        columns = [np.maximum(self._g(X, axis), self._g(X, -axis)) for axis in axes.T]
        return np.column_stack(columns)

    def _ellipsoid(self, X: Matrix, weights: Array) -> Ellipsoid:
        """Return an ellipsoidal norm that is at most (Σ w g^z)^(1/z).

        That function is not convex below z = 1. So the norm is fitted under a smaller function
        that is always convex: G = (Σ w^(q/z) g^q)^(1/q), with q = max(1, z).
        """
        ends = self._at_axis_ends(X, np.eye(X.shape[1]))
        units = column_units(ends)
        row_sizes = (ends / units).max(axis=1)
        # The rank is found with all rows scaled to one size, so that none hides another.
        inverse_sizes = np.divide(1, row_sizes, out=np.zeros(len(row_sizes)), where=row_sizes > 0)
        basis = active_directions(lambda x: self._norm_subgradient(X, inverse_sizes, x, q=1), units)
        if basis.shape[1] == 0:
            return Ellipsoid.empty(len(units))
        factors = weights ** (1 / self.z)
        q = max(1, self.z)
        norm = inner_norm(lambda x: self._norm_subgradient(X, factors, x, q), basis, units)
        return norm.shrunk(self._distortion**2)

    def _norm_subgradient(self, X: Matrix, factors: Array, x: Array, q: float) -> Array:
        """Return a subgradient at x of the l_q norm, over the rows, of `factors * g`."""
        values = factors * self._g(X, x)
        if not values.any():
            return np.zeros(len(x))
        values /= values.max()
        norm_gradient = (values / np.linalg.norm(values, q)) ** (q - 1)
        return (factors * norm_gradient) @ self._subgradients(X, x)

    def _spot_check(self, X: Matrix, y: None, weights: Array) -> None:
        """Test the definition's conditions at a few fixed queries, and raise if one fails."""
        refuse_labels(y, self)
        check_columns(X)
        rng = np.random.default_rng(0)
        for _ in range(_SPOT_CHECKS):
            x = rng.normal(size=X.shape[1])
            step = rng.normal(size=X.shape[1])
            for condition, (smaller, larger) in self._conditions(X, weights, x, step).items():
                if np.any(smaller > larger + ROUNDING * abs(larger)):
                    raise ValueError(
                        f"this NearConvex loss breaks {condition} at x = {x.round(3)}; "
                        "correct its functions or constants"
                    )

    def _conditions(
        self, X: Matrix, weights: Array, x: Array, step: Array
    ) -> dict[str, tuple[Any, Any]]:
        """Return the smaller and the larger side of each condition, at x and x' = x + step."""
        b = 4  # The multiple of x at which c3 and c4 are tested.
        g = self._g(X, x)
        h_to_z = self._h(X, x) ** self.z
        f = self._f(X, x)
        g_at_bx = self._g(X, b * x)
        surrogate = g**self.z + h_to_z

        q = max(1, self.z)
        # G is the norm that `_ellipsoid` defines.
        weights_in_G = (weights / weights.max()) ** (q / self.z)
        G_forward = (weights_in_G @ g**q) ** (1 / q)
        G_backward = (weights_in_G @ self._g(X, -x) ** q) ** (1 / q)
        G_smaller, G_larger = sorted([G_forward, G_backward])

        slopes = self._subgradients(X, x)
        allowance = ROUNDING * g_at_bx
        rise_in_g = self._g(X, x + step) - g + allowance
        return {
            "c1 (g^z + h^z) ≤ f": (self.c1 * surrogate, f),
            "f ≤ c2 (g^z + h^z)": (f, self.c2 * surrogate),
            "c3 b g(x) ≤ g(bx)": (b * self.c3 * g, g_at_bx),
            "g(bx) ≤ c4 b g(x)": (g_at_bx, b * self.c4 * g),
            "h^z ≤ c5 times its mean": (h_to_z, self.c5 * np.average(h_to_z, weights=weights)),
            "the symmetry of Σ w g^z in x": (G_larger, self._distortion**2 * G_smaller),
            "g(x) + subgradient·(x' - x) ≤ g(x')": (slopes @ step, rise_in_g),
            "subgradient·x ≥ g(x)": (g, slopes @ x),
        }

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
        entries = slopes.data if sparse.issparse(slopes) else slopes
        if not np.isfinite(entries).all():
            raise ValueError("subgradient must be finite; return zeros for a row where g is zero")
        return slopes


def _row_values(function: RowFunction, name: str, X: Matrix, x: Array) -> Array:
    """Call one of the user's functions, and check what it returns."""
    values = np.asarray(function(X, x), dtype=np.float64)
    one_for_each_row = values.shape == (X.shape[0],)
    if not (one_for_each_row and values.min() >= 0 and values.max() < np.inf):
        raise ValueError(
            f"{name} must return one finite, non-negative number for each of the {X.shape[0]} rows"
        )
    return values
