"""Twelve published rates, and the controls: how far each measured exponent is from its theory."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from paper_figs import style
from paper_figs.tables import Tables

_NEEDS = "check theory measured low high band_high local_slopes verdict"
_STEP: dict[str, Any] = {"color": style.GREY, "marker": "|", "linestyle": "none"}
_LOOKS: dict[str, dict[str, Any]] = {
    "agrees": {"color": style.BLUE, "marker": "o", "label": "Agrees"},
    "undecided": {"color": style.ORANGE, "marker": "D", "label": "Undecided"},
    "disagrees": {"color": style.RED, "marker": "s", "label": "Disagrees"},
}


def draw(tables: Tables) -> Figure:
    rows = tables.of_study("published", "checks", needs=_NEEDS).dropna(subset="theory")
    figure = style.canvas(3.7)
    ax = figure.subplots()
    tolerance = (rows.band_high - rows.theory).max()
    ax.axvspan(-tolerance, tolerance, color=style.PALE, linewidth=0)
    ax.axvline(0, **style.GUIDE)
    for place, row in enumerate(rows.itertuples()):
        slopes = row.local_slopes.lstrip("'").split(",")  # A table guards text that starts with -.
        steps = [float(slope) - row.theory for slope in slopes]
        ax.plot(steps, [place] * len(steps), **_STEP)
        look = _LOOKS.get(row.verdict.removeprefix("control "), _LOOKS["undecided"])
        ax.hlines(place, row.low - row.theory, row.high - row.theory, look["color"], linewidth=1.2)
        ax.plot(row.measured - row.theory, place, linestyle="none", **look)
    first_control = (~rows.check.str.startswith("A ")).sum()
    ax.axhline(first_control - 0.5, color=style.GREY, linewidth=0.5)
    corner = (1, first_control)
    note = "Controls, which should disagree"
    style.note(ax, note, corner, (0, 0), xycoords=ax.get_yaxis_transform(), ha="right")
    names = rows.check.str.removeprefix("A ").str.replace("∫", "∫ ")
    ax.set_yticks(range(len(rows)), [n[0].upper() + n[1:] for n in names], size=style.SMALL_TYPE)
    ax.set(ylim=(len(rows) - 0.5, -0.5))
    ax.set_xlabel("measured exponent minus the theory's, with the tolerance shaded")
    ax.tick_params(left=False)
    ax.spines["left"].set_visible(False)
    style.shared_legend(figure, 4, [Line2D([], [], label="Local slopes", **_STEP)])
    return figure
