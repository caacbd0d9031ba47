"""How the worst ratio grows with a size, for claims that hide a constant."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kdecore._utils.validation import Array
from kdecore.testing.search.worst import WorstCase, worst_case
from kdecore.testing.spaces import Function

_SETTLED = 0.005
"""A power law is claimed only if the last two local slopes are this close."""


@dataclass(frozen=True)
class Growth:
    """The worst ratio at each size, and the power law fitted to them. It prints as a table.

    Parameters
    ----------
    sizes, ratios : ndarray
        The sizes, and the largest ratio found at each.
    exponent : float
        The least-squares slope of log(ratio) against log(size). It is near 0 or below if a
        constant makes the claim true, and infinite if the ratio is unbounded at some size.
    standard_error : float
        The slope's standard error. It measures how far the ratios are from a power law.
    cases : tuple of WorstCase
        The search at each size, with its witness.

    Examples
    --------
    >>> from kdecore.testing import Interval, growth
    >>> print(growth(lambda x: (x.sum(), 1), [1, 2, 4], x=lambda d: Interval(0, 1, d), rng=0))
    size  worst ratio
       1  1
       2  2
       4  4
    The ratio grows as size^1.000, with a standard error of 0.000.
    """

    sizes: Array
    ratios: Array
    exponent: float
    standard_error: float
    cases: tuple[WorstCase, ...]

    def __str__(self) -> str:
        pairs = zip(self.sizes, self.ratios, strict=True)
        rows = [f"{size:4g}  {ratio:.6g}" for size, ratio in pairs]
        return "\n".join(["size  worst ratio", *rows, self._conclusion()])

    def _conclusion(self) -> str:
        if not np.isfinite(self.exponent):
            return "The ratio seems to be unbounded at a fixed size."
        fit = f"size^{self.exponent:.3f}, with a standard error of {self.standard_error:.3f}"
        # The local slopes are those between neighbouring sizes, on log-log axes.
        sizes, first_indices = np.unique(self.sizes, return_index=True)
        log_ratios = np.log(self.ratios[first_indices])
        slopes = np.diff(log_ratios) / np.diff(np.log(sizes))
        last_slope = slopes[-1]
        change = last_slope - slopes[-2]
        if abs(change) <= _SETTLED * max(1, abs(last_slope)):
            return f"The ratio grows as {fit}."

        if change < 0 and last_slope > 0:
            trend = "falling, so the ratio may be bounded"
        elif change < 0:
            trend = "falling"
        else:
            trend = "rising"
        listed = ", ".join(f"{slope:.3f}" for slope in slopes)
        return (
            f"The local slopes ({listed}) are still {trend}. "
            f"Try larger sizes before trusting the fit, {fit}."
        )


def _at_size(argument: Any, size: Any) -> Any:
    """Call an argument with the size, unless it is a fixed value or a fixed `Function`."""
    depends_on_size = callable(argument) and not isinstance(argument, Function)
    return argument(size) if depends_on_size else argument


def growth(
    claim: Callable[..., Any],
    sizes: Sequence[Any],
    /,
    *,
    where: Callable[..., Any] | None = None,
    evaluations: int | None = None,
    rng: Any = None,
    **arguments: Any,
) -> Growth:
    """Find the worst ratio at each of several sizes, and fit its exponent.

    Parameters
    ----------
    claim : callable
        It returns `(lhs, rhs)` for the claim that lhs ≤ C·rhs, with one C for every size.
    sizes : sequence of numbers
        At least three different values of n, a dimension, 1/ε or the like.
    where : callable, optional
        A side condition, as for `worst_case`.
    evaluations : int, optional
        About how many times to run the claim at each size.
    rng : int or numpy.random.Generator, optional
        The same seed gives the same result.
    **arguments
        As for `worst_case`, but a callable is first called with the size. So ``x=Reals`` gives
        vectors of that length, and ``n=int`` passes the size itself.

    Returns
    -------
    Growth
        The ratios and their exponent.

    Notes
    -----
    The exponent is an estimate. Terms of lower order bias it at small sizes, and a search that
    falls short at large sizes lowers it. So the printed result names a power law only if the
    slopes between neighbouring sizes have settled.

    Examples
    --------
    No constant bounds the ℓ₁ norm by the ℓ₂ norm: the dimension enters as d^(1/2).

    >>> import numpy as np
    >>> from kdecore.testing import Reals, growth
    >>> def norms(x):
    ...     return abs(x).sum(), np.linalg.norm(x)
    >>> round(growth(norms, [1, 2, 4], x=Reals, rng=0).exponent, 3)
    0.5
    """
    from scipy.stats import linregress

    values = np.array(sizes, dtype=float)
    are_positive = np.all((values > 0) & (values < np.inf))
    if values.ndim != 1 or len(set(values)) < 3 or not are_positive:
        raise ValueError(f"sizes must hold at least three different positive numbers, not {sizes}")
    rng = np.random.default_rng(rng)
    cases = []
    for size in sizes:
        sized = {name: _at_size(argument, size) for name, argument in arguments.items()}
        cases.append(worst_case(claim, where=where, evaluations=evaluations, rng=rng, **sized))
    ratios = np.array([case.ratio for case in cases])
    if any(case.supremum == "unbounded" for case in cases):
        return Growth(values, ratios, exponent=np.inf, standard_error=np.nan, cases=tuple(cases))
    if ratios.min() <= 0:
        raise ValueError(
            f"the sides never had the same sign at size {values[ratios.argmin()]:g}, so their "
            "ratio has no exponent; leave that size out"
        )
    fit = linregress(np.log(values), np.log(ratios))
    error = np.nan_to_num(fit.stderr)  # SciPy gives NaN where the ratios are all equal.
    return Growth(values, ratios, float(fit.slope), float(error), tuple(cases))
