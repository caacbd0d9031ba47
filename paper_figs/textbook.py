"""Classical estimators: slopes against the smoothness, and risks over the lower bound."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from paper_figs import style
from paper_figs.tables import Tables

_SATURATION = {1: "order 1", 2: "order 2"}
_LOSSES = {"l2": "$L_2$ loss", "pointwise(0.1)": "Loss at one point"}
_BETA = 1


def _slopes(ax: Axes, checks: pd.DataFrame) -> None:
    methods = style.in_order(checks.method)
    for place, method in enumerate(methods):
        rows, look = checks[checks.method == method], style.LOOKS[method]
        # Estimators at one smoothness stand side by side.
        x = rows.beta + 0.045 * (place - len(methods) / 2 + 0.5)
        ax.vlines(x, -rows.high, -rows.low, look.colour, linewidth=0.8)
        ax.plot(x, -rows.measured, linestyle="", **look.line)
    beta = np.linspace(0.35, 3.3, 60)
    ax.plot(beta, beta / (2 * beta + 1), **style.GUIDE)
    for order, name in _SATURATION.items():
        level = order / (2 * order + 1)
        ax.plot([order, beta[-1]], [level] * 2, **style.GUIDE)
        style.note(ax, name, (2.6, level), (0, -5), ha="center")
    ax.set(xlabel=r"smoothness $\beta$", ylabel="exponent of the $L_2$ risk")
    ax.set_title(r"Saturation, under $\beta / (2\beta + 1)$")


def _bounds(ax: Axes, rows: pd.DataFrame, title: str) -> None:
    for method in style.in_order(rows.method):
        style.curve(ax, rows[rows.method == method], "n", "risk", method, ("low", "high"))
    ends = rows.sort_values("n").iloc[[0, -1]]
    bounds = rows.drop_duplicates("n")
    ax.plot(bounds.n, bounds.bound, color=style.GREY)
    style.label_line(ax, ends.n, ends.bound, "computed lower bound", above=False)
    ax.margins(y=0.1)
    style.log_axes(ax)
    ax.set(title=rf"{title}, $\beta = {_BETA}$", xlabel="sample size $n$")


def draw(tables: Tables) -> Figure:
    checks = tables.slopes("textbook").query("quantity == 'risk slope'")
    risks = tables.of_study("lower_bounds", needs="beta loss method n risk low high bound")
    figure = style.canvas(2.8)
    first, *others = figure.subplots(1, 3, width_ratios=(1.4, 1, 1))
    _slopes(first, checks)
    for ax, (loss, title) in zip(others, _LOSSES.items(), strict=True):
        _bounds(ax, risks[(risks.loss == loss) & (risks.beta == _BETA)], title)
    others[0].set_ylabel("worst risk on the bumps")
    style.shared_legend(figure, 4)
    return figure
