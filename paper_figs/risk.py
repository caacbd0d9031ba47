"""The full KDE's risk against n, and its bias against h, for each smoothness."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from kdecore.study import minimax_slopes
from paper_figs import style
from paper_figs.tables import Tables


def _risks(ax: Axes, rows: pd.DataFrame, beta: float) -> None:
    for dim, curves in rows.groupby("dim"):
        for kernel, part in curves.groupby("kernel"):
            style.curve(ax, part, "n", "exact_risk", kernel, marker="", label="")
            simulated = part.dropna(subset="risk")
            style.curve(ax, simulated, "n", "risk", kernel, ("low", "high"), linestyle="", label="")
        slope, best = minimax_slopes(beta, dim)["full"], curves[curves.kernel == "flat-top"]
        label = f"$d = {dim}$:  ${style.power('n', slope)}$"
        style.guide(ax, best.n, best.exact_risk, slope, label, shift=0.65 if dim == 1 else 1.9)
    ax.set(title=rf"Lacunary density, $\beta = {beta:g}$", xlabel="sample size $n$")


def _biases(ax: Axes, rows: pd.DataFrame, beta: float) -> None:
    curves = dict(list(rows.groupby("kernel")))
    for kernel, part in curves.items():
        style.curve(ax, part, "bandwidth", "bias", kernel, marker="")
    # The Gaussian's bias never falls faster than h², so above that it has a guide of its own.
    guides = [("flat-top", beta, 0.35), *[("gaussian", 2, 2.8)] * (beta > 2)]
    for kernel, slope, shift in guides:
        part = curves[kernel]
        style.guide(
            ax, part.bandwidth, part.bias, slope, f"${style.power('h', slope)}$", shift=shift
        )
    ax.set_xlabel("bandwidth $h$")


def draw(tables: Tables) -> Figure:
    labels = "target beta dim kernel"
    risks = tables.of_study("full_kde", "risk", needs=f"{labels} n exact_risk risk low high")
    biases = tables.of_study("full_kde", "bias", needs=f"{labels} bandwidth bias")
    risks, biases = risks.query("target == 'lacunary'"), biases.query("target == 'lacunary'")
    figure = style.canvas(4.0)
    grid = figure.subplots(2, risks.beta.nunique(), sharey="row", squeeze=False)
    for (top, bottom), (beta, rows) in zip(grid.T, risks.groupby("beta"), strict=True):
        _risks(top, rows, beta)
        _biases(bottom, biases[(biases.beta == beta) & (biases.dim == 1)], beta)
    for ax in grid.flat:
        ax.margins(y=0.08)
        style.log_axes(ax)
    grid[0, 0].set_ylabel(r"$L_2$ risk of the full KDE")
    grid[1, 0].set_ylabel("$L_2$ norm of its bias, for $d = 1$")
    keys = [
        Line2D([], [], color=style.INK, label="Exact (root mean square)"),
        Line2D([], [], color=style.INK, marker="X", linestyle="", label="Simulated mean"),
        Line2D([], [], label="Theory", **style.GUIDE),
    ]
    style.shared_legend(figure, 5, keys)
    return figure
