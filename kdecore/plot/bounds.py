"""The tightness of inequalities: the largest ratio found of each left side to its right."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties

from kdecore import _migrations
from kdecore._utils.validation import Array
from kdecore.plot import axes, legends, styles, text
from kdecore.plot import rows as tidy
from kdecore.plot.text import Labels
from kdecore.testing.verdicts import Verdict

if TYPE_CHECKING:
    from pandas import DataFrame

_LOOKS: dict[str, dict[str, Any]] = {
    "proved": {"color": styles.TEAL, "marker": "P", "markersize": 5},
    "not refuted": {"color": styles.BLUE, "marker": "o"},
    "weak check": {"color": styles.BLUE, "marker": "o", "markerfacecolor": "white"},
    "unconfirmed": {"color": styles.ORANGE, "marker": "^"},
    "misprint": {"color": styles.RED, "marker": "D", "markerfacecolor": "white"},
    "refuted": {"color": styles.RED, "marker": "X", "markersize": 5},
    "check failed": {"color": styles.INK, "marker": "s"},
}
"""The marker of each outcome, by its name in the legend."""
_OUTCOMES: dict[str, str] = {
    Verdict.NO_COUNTEREXAMPLE: "not refuted",
    Verdict.NO_POWER: "weak check",
    Verdict.REJECTED: "refuted",
}
"""The verdicts whose outcome has another name."""
_LARGEST_DRAWN = 1.5
"""A larger ratio is drawn at this value, which is the end of the axis."""
_ROUNDING = 1e-9
_MARGIN = 0.07
_ROOM_FOR_VALUES = 0.45
"""These two margins of the x axis are in units of the ratio."""
_LINE_SPACING = 1.5
_INCHES_FOR_X_AXIS = 0.7


def tightness(
    rows: Any,
    ax: Axes | None = None,
    *,
    x: str | None = None,
    y: str = "statement",
    labels: Labels | None = None,
) -> Axes:
    r"""Draw, for each inequality, the largest ratio found of its left side to its right.

    A ratio of 1 means that the inequality is tight. A larger one means that it is false, and is
    written beside its mark. A ratio below 0 or above 1.5 is drawn at that end of the axis.

    Parameters
    ----------
    rows : dict of name to WorstCase, data frame or list of dict
        Results of `kdecore.testing.worst_case`, or the rows of a ledger, or any with a name and a
        ratio. Rows with no ratio are left out. A column "verdict" or "status" sets the marks.
    ax : Axes, optional
        Where to draw. The default is a new figure, as tall as the rows need.
    x : str, optional
        The column of ratios: by default "tightest_ratio" or "ratio".
    y : str
        The column of names.
    labels : dict, optional
        What to print for a name or a verdict. These may hold mathematics between dollar signs,
        whereas a name in the rows is always text.

    Returns
    -------
    Axes
        The axes drawn on.

    Examples
    --------
    >>> import kdecore
    >>> rows = {"statement": ["Pinsker", "mine"], "ratio": [1.0, 0.62]}
    >>> ax = kdecore.plot.tightness(rows, labels={"mine": r"Lemma 2, for $\beta < 1$"})
    """
    table = _as_table(rows, y)
    if x is None:
        x = tidy.first_numeric(table, ("ratio", "tightest_ratio"))
    tidy.check_column(table, x, "x")
    tidy.check_column(table, y, "y")
    table = table[~np.isnan(tidy.numbers(table, x))]
    if table.empty:
        raise ValueError(f"no row has a value of {x!r}, so there is nothing to draw")
    ratios = tidy.numbers(table, x)
    outcomes = _outcomes(table, ratios)

    owns_figure = ax is None
    ax = axes.given_or_new(ax)
    entries = _draw_ratios(ax, ratios, outcomes, labels)
    _write_values(ax, ratios)
    _write_names(ax, [text.named(name, labels) for name in table[y]])
    ax.axvline(1, **styles.GUIDE)
    ax.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
    ax.set_xlabel(text.named(x, labels, "largest lhs / rhs found"))
    ax.grid(True, color=styles.PALE)
    if owns_figure:
        figure: Any = ax.figure
        row_inches = _LINE_SPACING * _small_font_size() / text.POINTS_PER_INCH
        figure.set_figheight(_INCHES_FOR_X_AXIS + row_inches * len(table))
    legends.add(ax, entries, owns_figure=owns_figure)
    return ax


def _as_table(rows: Any, name_column: str) -> "DataFrame":
    # Of the accepted inputs, only a dict of `WorstCase` has values with a witness.
    if isinstance(rows, Mapping) and all(hasattr(worst, "witness") for worst in rows.values()):
        rows = [
            {name_column: name, "ratio": worst.ratio, "status": worst.status}
            for name, worst in rows.items()
        ]
    return tidy.as_table(rows)


def _outcomes(table: "DataFrame", ratios: Array) -> Any:
    """Return each row's key in `_LOOKS`."""
    verdicts = table.get("verdict", table.get("status"))
    if verdicts is None:  # Then nothing confirms that a ratio above 1 is more than rounding.
        return np.where(ratios > 1 + _ROUNDING, "unconfirmed", "not refuted")
    outcomes = []
    for verdict in map(_migrations.verdict, verdicts):
        outcome = _OUTCOMES.get(verdict, verdict)
        outcomes.append(outcome if outcome in _LOOKS else "check failed")
    is_misprint = table.get("grade", "") == "misprint"
    return np.where(is_misprint, "misprint", outcomes)


def _draw_ratios(
    ax: Axes, ratios: Array, outcomes: Any, labels: Labels | None
) -> list[legends.Entry]:
    """Draw each ratio as a marker on a stem from 1, and return an entry for each outcome."""
    entries = []
    for outcome, look in _LOOKS.items():
        rows = np.flatnonzero(outcomes == outcome)
        if len(rows) == 0:
            continue
        drawn = np.clip(ratios[rows], 0, _LARGEST_DRAWN)
        ax.hlines(rows, drawn, 1, look["color"], linewidth=0.7, zorder=1.5)
        label = text.named(outcome, labels)
        [line] = ax.plot(drawn, rows, linestyle="", label=label, **look)
        entries.append(legends.Entry(line, label))
    return entries


def _write_values(ax: Axes, ratios: Array) -> None:
    """Write each ratio outside [0, 1] beside its marker, and set x limits that leave it room."""
    drawn = np.clip(ratios, 0, _LARGEST_DRAWN)
    outside = np.flatnonzero((ratios > 1 + _ROUNDING) | (ratios < 0))
    for row in outside:
        ax.annotate(
            _value(ratios[row]),
            xy=(drawn[row], row),
            xytext=(5, 0),
            textcoords="offset points",
            size=_small_font_size(),
            va="center_baseline",
        )
    right_margin = _ROOM_FOR_VALUES if len(outside) > 0 else _MARGIN
    ax.set_xlim(-_MARGIN, max(drawn.max(), 1) + right_margin)


def _write_names(ax: Axes, names: list[str]) -> None:
    """List the inequalities down the y axis, with the first at the top."""
    ax.set_yticks(range(len(names)), names)
    for tick_label, name in zip(ax.get_yticklabels(), names, strict=True):
        tick_label.set_fontsize(text.legible_size([name], _small_font_size()))
    ax.set_ylim(len(names) - 0.4, -0.6)  # Inverted, with 0.6 of a row spare at each end.
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def _small_font_size() -> float:
    if styles.in_style():
        return text.points("legend.fontsize")
    return FontProperties(size="small").get_size_in_points()


def _value(ratio: float) -> str:
    """Write a ratio with three digits, or with enough more to show that it is not 1."""
    if math.isinf(ratio):
        return "∞" if ratio > 0 else "−∞"
    digits_to_differ = 1 - math.floor(math.log10(abs(ratio - 1)))
    digits = max(3, digits_to_differ)
    return f"{ratio:.{digits}g}".replace("-", "−")
