"""The headline: the least size m*(n) of each method, and the three slopes of the theory."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from kdecore.study import minimax_slopes
from paper_figs import style
from paper_figs.tables import Tables

_TARGET, _BETA = "plateau", 1
_GROUPS = ["target", "beta", "kernel"]
# Each class of weights, with its methods, and how far above or below them its guide runs.
_CLASSES = {
    "random sample": (["random"], 1.7),
    "equal weights": (["quantile", "herding", "halving"], 2.0),
    "free weights": (["caratheodory", "adaptive"], 0.45),
}


def _growth(ax: Axes, rows: pd.DataFrame) -> None:
    for method in style.in_order(rows.method):
        style.curve(ax, rows[rows.method == method], "n", "least_size", method, ("low", "high"))
    for name, (methods, shift) in _CLASSES.items():
        part, slope = rows[rows.method.isin(methods)], minimax_slopes(_BETA, 1)[methods[0]]
        if not part.empty:
            label = f"{name}: ${style.power('n', slope)}$"
            style.guide(ax, part.n, part.least_size, slope, label, shift=shift, at=0.7)
    ax.margins(y=0.08)
    style.log_axes(ax)
    kernel = style.LOOKS[rows.kernel.iloc[0]].label
    ax.set_title(rf"{kernel}, {_TARGET} density, $\beta = {_BETA}$, $d = 1$")
    ax.set_xlabel("sample size $n$")
    ax.set_ylabel("least size $m^{\\!*}\\!(n)$ with risk within 10% of the full KDE's")
    ax.legend(loc="upper left", frameon=True, edgecolor="none", framealpha=1)


def _slopes(ax: Axes, slopes: pd.DataFrame, usual_kernel: str) -> None:
    """A row for each method, under a heading for each density."""
    names: list[str] = []
    headings = []
    for (target, beta, kernel), rows in slopes.groupby(_GROUPS, sort=False):
        headings.append(len(names))
        other = "" if kernel == usual_kernel else f", {style.LOOKS[kernel].short}"
        names.append(rf"{target.title()}, $\beta = {beta:g}${other}")
        for method in style.in_order(rows.method):
            row, place, look = rows[rows.method == method].iloc[0], len(names), style.LOOKS[method]
            names.append(look.label)
            ax.plot([row.low, row.high], [place] * 2, color=look.colour, alpha=0.3, linewidth=4)
            ax.plot(row.measured, place, **look.line)
            ax.vlines(row.theory, place - 0.5, place + 0.5, style.INK, linewidth=0.8)
            edge = ax.get_yaxis_transform()
            style.note(ax, f"{row.measured:.2f}", (1, place), (2, 0), xycoords=edge)
    ax.set_yticks(np.arange(len(names)), names)
    for place in headings:
        ax.get_yticklabels()[place].set_fontweight("bold")
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(True, axis="x")
    ax.set_xticks([0, 1 / 3, 2 / 3, 1], ["0", "1/3", "2/3", "1"])
    ax.set(xlim=(0, 1.14), ylim=(len(names) - 0.3, -0.9), xlabel="exponent of $n$")
    ax.set_title("Fitted slopes, 95% intervals")
    key = Line2D([], [], color=style.INK, marker="|", markersize=7, linestyle="")
    ax.legend(
        [key],
        ["minimax theory"],
        loc="upper right",
        borderpad=0,
        handletextpad=0,
        fontsize=style.SMALL,
    )


def draw(tables: Tables) -> Figure:
    table = tables.of_study("least_size", needs="target beta kernel method n least_size low high")
    slopes = tables.slopes("least_size")
    headline = table[(table.target == _TARGET) & (table.beta == _BETA)].dropna(subset="least_size")
    if headline.empty:
        raise ValueError(f"least_size.csv has no size for the {_TARGET} density at beta {_BETA}")
    kernel = headline.groupby("kernel").method.nunique().idxmax()
    lines = len(slopes) + slopes.groupby(_GROUPS).ngroups
    figure = style.canvas(max(3.5, 0.6 + 0.13 * lines))
    left, right = figure.subplots(1, 2, width_ratios=(2.2, 1))
    _growth(left, headline[headline.kernel == kernel])
    _slopes(right, slopes, kernel)
    return figure
