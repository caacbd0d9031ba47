"""The kinds of axis: each maps the data's units to the scale on which they are smoothed."""

import math
import re
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from kdecore._utils.validation import Array, as_positive

_MISSING_DATA_CODE = re.compile(r"-?99+(\.9+)?")
_SMALLEST_POSITIVE = math.ulp(0)
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Line:
    """An ordinary axis, and the base class of the other kinds.

    In the methods, x is in the data's units and t is on the smoothing scale.
    """

    _name: ClassVar[str] = "free"
    _wraps: ClassVar[bool] = False
    """Whether the axis's two ends are joined."""
    _needs_positive: ClassVar[bool] = False
    """Whether every value must be above zero."""

    def _fitted(self, x: Array, weights: Array | None) -> "Line":
        """Return the axis with any missing options estimated from the data."""
        return self

    def _forward(self, x: Array) -> Array:
        return x

    def _backward(self, t: Array) -> Array:
        return t

    def _log_slope(self, x: Array) -> Array | None:
        """Return log(dt/dx), or None if dt/dx is 1 everywhere."""
        return None

    def _log_slope_rate(self, t: Array) -> Array:
        """Return the derivative of log(dt/dx) with respect to t."""
        return np.zeros(t.shape)

    def _walls(self, limits: Array) -> Array:
        """Return the axis's ends on the smoothing scale, given its bounds in the data's units."""
        return self._forward(limits)

    def _period_ends(self, axis: int) -> tuple[float, float]:
        """Return the ends of one period, or infinities if the axis of this number has none."""
        return -math.inf, math.inf

    def _missing_code(self, x: Array) -> float | None:
        """Return a value that looks like a code for missing data and would be wrapped, if any."""
        return None


@dataclass(frozen=True)
class Periodic(Line):
    r"""An axis whose ends are joined: angles, times of day, days of the year.

    Parameters
    ----------
    low, high : float
        One period, such as 0 and 360. A value outside it is wrapped into it. Codes for missing
        data, such as 999 or -9999, are refused if they are the only values that lie more than a
        period outside.

    Notes
    -----
    The kernel is wrapped around the period p, and the bandwidth is in the data's units:

    .. math:: f(x) = \sum_i w_i \sum_{j=-\infty}^\infty k_h(x - X_i + jp).

    Scott's and Silverman's rules take the spread around the mean direction. The default and
    the other rules use the sample's Fourier coefficients, and suit data with several modes.

    References
    ----------
    Mardia and Jupp (2000), Directional Statistics. Wiley.

    Examples
    --------
    >>> from kdecore import KDE
    >>> from kdecore.domains import Periodic
    >>> wind = KDE([350, 355, 5, 10], bandwidth=10, domain=Periodic(0, 360))
    >>> wind.pdf([0, 360, 180]).round(4)
    array([0.0297, 0.0297, 0.    ])
    """

    low: float
    high: float
    _name: ClassVar[str] = "periodic"
    _wraps: ClassVar[bool] = True

    def __post_init__(self) -> None:
        for end in "low", "high":
            object.__setattr__(self, end, _as_finite(getattr(self, end), end))
        if not 0 < self.high - self.low < math.inf:
            raise ValueError(f"a period needs low < high, as in Periodic(0, 360), not {self!r}")

    def _forward(self, x: Array) -> Array:
        if len(x) == 0 or (self.low <= x.min() and x.max() <= self.high):
            return x
        period = self.high - self.low
        whole_periods = np.floor((x - self.low) / period)
        return np.clip(x - period * whole_periods, self.low, self.high)

    def _missing_code(self, x: Array) -> float | None:
        # A value such as 999 among angles would be wrapped, and make a false peak.
        period = self.high - self.low
        far = x[(x < self.low - period) | (x > self.high + period)]
        if len(far) == 0 or len(far) == len(x):
            return None
        if all(_MISSING_DATA_CODE.fullmatch(f"{value:.15g}") for value in np.unique(far)):
            return float(far[0])
        return None

    def _walls(self, limits: Array) -> Array:
        if np.isfinite(limits).any():
            raise ValueError("a periodic axis has no ends, so it takes no bounds; give None for it")
        return np.array([self.low, self.high])

    def _period_ends(self, axis: int) -> tuple[float, float]:
        return self.low, self.high


@dataclass(frozen=True)
class Positive(Line):
    r"""An axis of positive values, smoothed on the log scale: incomes, sizes, durations.

    Notes
    -----
    With g the ordinary estimate of the logarithms, the density is :math:`f(x) = g(\log x) / x`,
    and zero for x ≤ 0. The bandwidth is on the log scale, so 0.1 is about 10% of each value. The
    bandwidth rules, and the L2 and sup errors of a coreset, are those of g.

    References
    ----------
    Wand, Marron and Ruppert (1991), Transformations in density estimation. JASA 86.

    Examples
    --------
    >>> from kdecore import KDE
    >>> from kdecore.domains import Positive
    >>> KDE([1, 10, 100], bandwidth=1, domain=Positive()).pdf([-1, 1, 100]).round(4)
    array([0.    , 0.1424, 0.0014])
    """

    _name: ClassVar[str] = "positive"
    _needs_positive: ClassVar[bool] = True

    def _forward(self, x: Array) -> Array:
        return np.log(np.maximum(x, _SMALLEST_POSITIVE))

    def _backward(self, t: Array) -> Array:
        return np.exp(t)

    def _log_slope(self, x: Array) -> Array:
        return np.where(x > 0, -self._forward(x), -np.inf)

    def _log_slope_rate(self, t: Array) -> Array:
        return np.full(t.shape, -1.0)

    def _walls(self, limits: Array) -> Array:
        return np.where(limits > 0, self._forward(limits), -np.inf)


@dataclass(frozen=True)
class HeavyTailed(Line):
    r"""An axis with heavy tails and values of either sign, smoothed on the asinh scale.

    Parameters
    ----------
    centre : float, optional
        The middle of the range where the scale is nearly linear. The default is the median.
    scale : float, optional
        Half that range's width. The default is the median distance from the centre, leaving out any
        values that equal the centre.

    Notes
    -----
    With the centre c, the scale s, and g the ordinary estimate of the transformed values,

    .. math:: f(x) = g\left(\operatorname{asinh}\frac{x - c}{s}\right) / \sqrt{s^2 + (x - c)^2}.

    The bandwidth, its rules, and the L2 and sup errors of a coreset are those of g. `KDE.domain`
    shows the centre and the scale that were used.

    References
    ----------
    Burbidge, Magee and Robb (1988), Alternative transformations to handle extreme values of the
    dependent variable. JASA 83.

    Examples
    --------
    >>> from kdecore import KDE
    >>> from kdecore.domains import HeavyTailed
    >>> KDE([-12, -3, 0, 4, 300], domain=HeavyTailed()).domain
    HeavyTailed(centre=0.0, scale=8.0)
    """

    _: KW_ONLY
    centre: Any = None
    scale: Any = None
    _name: ClassVar[str] = "heavy-tailed"

    def __post_init__(self) -> None:
        if self.centre is not None:
            object.__setattr__(self, "centre", _as_finite(self.centre, "centre"))
        if self.scale is not None:
            object.__setattr__(self, "scale", as_positive(self.scale, "scale"))

    def _fitted(self, x: Array, weights: Array | None) -> Line:
        centre = _median(x, weights) if self.centre is None else self.centre
        if self.scale is not None:
            return HeavyTailed(centre=centre, scale=self.scale)
        is_off_centre = x != centre
        if not is_off_centre.any():
            raise ValueError(
                f"every value is {centre:g}, so HeavyTailed has no spread to take its scale from; "
                "give scale="
            )
        distances = np.abs(x[is_off_centre] - centre)
        if weights is not None:
            weights = weights[is_off_centre]
        return HeavyTailed(centre=centre, scale=_median(distances, weights))

    def _forward(self, x: Array) -> Array:
        return np.arcsinh((x - self.centre) / self.scale)

    def _backward(self, t: Array) -> Array:
        return self.centre + self.scale * np.sinh(t)

    def _log_slope(self, x: Array) -> Array:
        return -np.log(np.hypot(x - self.centre, self.scale))

    def _log_slope_rate(self, t: Array) -> Array:
        return -np.tanh(t)

    def _walls(self, limits: Array) -> Array:
        if self.centre is None or self.scale is None:  # The axis is not fitted yet.
            return limits
        return self._forward(limits)


def _as_finite(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def _median(x: Array, weights: Array | None) -> float:
    """Return the weighted median, which is the same for counts as for repeated rows."""
    if weights is None:
        return float(np.median(x))
    order = np.argsort(x)
    cumulative = np.cumsum(weights[order] / weights.max())
    # If half the weight ends exactly between two values, these levels find one each.
    levels = cumulative[-1] * np.array([0.5 - _ROUNDING, 0.5 + _ROUNDING])
    middle_rows = order[np.searchsorted(cumulative, levels)]
    return float(x[middle_rows].mean())


def to_smoothing_scale(kind: Line, x: Array) -> Array:
    """Map values on an axis of this kind from the data's units to the smoothing scale."""
    return kind._forward(x)


def to_data_units(kind: Line, t: Array) -> Array:
    """Map values on an axis of this kind from the smoothing scale to the data's units."""
    return kind._backward(t)
