"""A coreset's error, as the user sees it."""

from dataclasses import dataclass
from decimal import ROUND_CEILING, Context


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
        Whether both are proved upper bounds. Otherwise they are estimates.

    Examples
    --------
    >>> import kdecore
    >>> print(kdecore.ErrorReport(0.0012301, 0.002, certified=True))
    l2 ≤ 0.00124, sup ≤ 0.002 (certified)
    """

    l2: float
    sup: float
    certified: bool

    def __str__(self) -> str:
        relation, kind = ("≤", "certified") if self.certified else ("≈", "estimated")
        l2, sup = self.rounded(self.l2), self.rounded(self.sup)
        return f"l2 {relation} {l2}, sup {relation} {sup} ({kind})"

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
        return f"{float(Context(3, ROUND_CEILING).create_decimal(repr(float(value)))):.3g}"
