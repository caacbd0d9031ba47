"""A coreset's error, as the user sees it."""

from dataclasses import KW_ONLY, dataclass
from decimal import ROUND_CEILING, Context
from typing import Any

from kdecore import _migrations


@dataclass(frozen=True)
class ErrorReport:
    """The distance of a coreset's KDE g from the full one f, over all of space.

    Parameters
    ----------
    l2 : float
        The relative L2 error, ‖g - f‖₂ / ‖f‖₂.
    sup : float
        The largest error relative to the peak, sup|g - f| / sup|f|.
    certified : bool
        Whether all the errors are proved upper bounds. Otherwise they are estimates, unless
        `l2_certified` says more.
    relative, floor : float or None
        Under ``norm="relative"``, the largest |g - f| / max(f, floor × sup f), and its floor.
    l2_certified : bool
        Whether `l2` is a proved upper bound. It can be in any dimension, if exact sums are
        affordable.
    l2_interval : (float, float) or None
        A 95% confidence interval for `l2`, where that was estimated from a random sample.

    Examples
    --------
    >>> import kdecore
    >>> print(kdecore.ErrorReport(0.0012301, 0.002, certified=True))
    l2 ≤ 0.00124, sup ≤ 0.002 (certified)
    """

    l2: float
    sup: float
    certified: bool
    _: KW_ONLY
    relative: float | None = None
    floor: float | None = None
    l2_certified: bool = False
    l2_interval: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        # `certified` implies `l2_certified`. The class is frozen, so plain assignment would fail.
        object.__setattr__(self, "l2_certified", self.l2_certified or self.certified)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_migrations.error_report_state(state))

    def __str__(self) -> str:
        relation = "≤" if self.certified else "≈"
        l2_relation = "≤" if self.l2_certified else "≈"
        text = f"l2 {l2_relation} {self.rounded(self.l2)}"
        if self.l2_certified and not self.certified:
            text += " (certified)"
        if self.l2_interval:
            low, high = self.l2_interval
            text += f" [95%: {low:.3g} to {high:.3g}]"
        text += f", sup {relation} {self.rounded(self.sup)}"
        if self.relative is not None:
            text += f", relative {relation} {self.rounded(self.relative)} at floor {self.floor:g}"
        kind = "certified" if self.certified else "estimated"
        return f"{text} ({kind})"

    @staticmethod
    def rounded(value: float) -> str:
        """Format an error with three digits, rounded upward so that a bound stays one.

        Parameters
        ----------
        value : float
            The error.

        Returns
        -------
        str
            The least number of three digits that is not below it.

        Examples
        --------
        >>> import kdecore
        >>> kdecore.ErrorReport.rounded(0.01231)
        '0.0124'
        """
        three_digits_up = Context(prec=3, rounding=ROUND_CEILING)
        decimal = three_digits_up.create_decimal(repr(float(value)))
        return f"{float(decimal):.3g}"


def no_error(floor: float | None = None) -> ErrorReport:
    """Return the report of a coreset that keeps every row."""
    relative = None if floor is None else 0.0
    return ErrorReport(l2=0.0, sup=0.0, certified=True, relative=relative, floor=floor)
