"""The tightness of inequalities: the largest ratio found of each left side to its right."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from kdecore import _migrations
from kdecore.plot import axes, styles
from kdecore.plot import rows as tidy
from kdecore.plot.axes import Labels
from kdecore.testing.verdicts import Verdict

if TYPE_CHECKING:
    from pandas import DataFrame

_BLUE, _ORANGE, _RED = styles.COLOURS[:3]
_LOOKS: dict[str, dict[str, Any]] = {
    "proved": {"color": styles.COLOURS[3], "marker": "P", "markersize": 5},
    "not refuted": {"color": _BLUE, "marker": "o"},
    "weak check": {"color": _BLUE, "marker": "o", "markerfacecolor": "white"},
    "unconfirmed": {"color": _ORANGE, "marker": "^"},
    "misprint": {"color": _RED, "marker": "D", "markerfacecolor": "white"},
    "refuted": {"color": _RED, "marker": "X", "markersize": 5},
    "check failed": {"color": styles.INK, "marker": "s"},
}
_VERDICTS: dict[str, str] = {
    Verdict.NO_COUNTEREXAMPLE: "not refuted",
    Verdict.NO_POWER: "weak check",
    Verdict.REJECTED: "refuted",
}
_HIGHEST = 1.5
_ROUNDING = 1e-9


def tightness(
    rows: Any,
    ax: Axes | None = None,
    *,
    x: str | None = None,
    y: str = "statement",
    labels: Labels | None = None,
) -> Axes:
    r"""Draw the largest ratio found of each inequality's sides: 1 is tight, and above 1 false.

    A ratio above 1 has its value beside it. The axis runs from 0 to 1.5, and a ratio beyond either
    end is drawn there.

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
    if isinstance(rows, Mapping) and all(hasattr(worst, "witness") for worst in rows.values()):
        rows = [{y: name, "ratio": w.ratio, "status": w.status} for name, w in rows.items()]
    table = tidy.as_table(rows)
    x, y = tidy.column(table, x, ("ratio", "tightest_ratio"), "x"), tidy.column(table, y, (), "y")
    table = table[~np.isnan(tidy.numbers(table, x))]
    if table.empty:
        raise ValueError(f"no row has a value of {x!r}, so there is nothing to draw")
    ratios, places = tidy.numbers(table, x), np.arange(len(table))
    kinds, shown = _kinds(table, ratios), np.clip(ratios, 0, _HIGHEST)
    names = [axes.named(name, labels) for name in table[y]]
    own, ax, entries = ax is None, axes.given_or_new(ax), []
    small = axes.size_for([], styles.SMALL_TYPE if styles.in_style() else "small")
    for kind, look in _LOOKS.items():
        if (chosen := kinds == kind).any():
            ax.hlines(places[chosen], shown[chosen], 1, look["color"], linewidth=0.7, zorder=1.5)
            label = axes.named(kind, labels)
            [line] = ax.plot(shown[chosen], places[chosen], linestyle="", label=label, **look)
            entries.append((line, label))
    beyond = (ratios > 1 + _ROUNDING) | (ratios < 0)
    for place in places[beyond]:
        beside: dict[str, Any] = {"textcoords": "offset points", "va": "center_baseline"}
        ax.annotate(_value(ratios[place]), (shown[place], place), (5, 0), size=small, **beside)
    ax.axvline(1, **styles.GUIDE)
    ax.set_yticks(places, names)
    for text, name in zip(ax.get_yticklabels(), names, strict=True):
        text.set_fontsize(axes.size_for([name], small))
    ax.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
    ax.set(xlim=(-0.06, max(shown.max(), 1) + (0.45 if beyond.any() else 0.08)))
    ax.set(ylim=(len(table) - 0.4, -0.6), xlabel=axes.named(x, labels, "largest lhs / rhs found"))
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(True, color=styles.PALE)
    if own:
        figure: Any = ax.figure
        figure.set_figheight(0.7 + 1.5 * small / 72 * len(table))
    axes.legend(ax, entries, own=own)
    return ax


def _kinds(table: "DataFrame", ratios: Any) -> Any:
    column = next((name for name in ("verdict", "status") if name in table), None)
    if column is None:  # Nothing says that a violation is more than rounding.
        return np.where(ratios > 1 + _ROUNDING, "unconfirmed", "not refuted")
    kinds = [_VERDICTS.get(verdict, verdict) for verdict in map(_migrations.verdict, table[column])]
    kinds = [kind if kind in _LOOKS else "check failed" for kind in kinds]
    return np.where(table.get("grade", "") == "misprint", "misprint", kinds)


def _value(ratio: float) -> str:
    """With enough digits to show that it is not 1."""
    if math.isinf(ratio):
        return "∞" if ratio > 0 else "−∞"
    digits = max(3, 1 - math.floor(math.log10(abs(ratio - 1))))
    return f"{ratio:.{digits}g}".replace("-", "−")
