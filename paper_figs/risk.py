"""The full KDE's risk against n, and its bias against h, for each smoothness."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kdecore import plot
from kdecore.plot.axes import power
from kdecore.study import minimax_slopes
from paper_figs import style
from paper_figs.tables import Tables


def _risks(ax: Axes, rows: pd.DataFrame, beta: float) -> None:
    rows = rows.dropna(subset="risk").rename(columns={"kernel": "method"})
    rows = rows.assign(theory=[minimax_slopes(beta, dim)["full"] for dim in rows.dim])
    plot.rates(rows, ax, **style.NAMES)
    for dim, part in rows.groupby("dim"):
        slope = part.theory.iloc[0]
        style.label_power(ax, part.n, part.risk, slope, f"${power('n', slope)}$", above=dim > 1)
    ax.set(title=rf"$\beta = {beta:g}$", ylabel="$L_2$ risk (hollow: $d = 2$)")


def _biases(ax: Axes, rows: pd.DataFrame, beta: float) -> None:
    theory = {"flat-top": beta, "gaussian": min(beta, 2)}  # the Gaussian's order
    plot.rates(rows, ax, x="bandwidth", y="bias", theory=theory, **style.NAMES)
    for kernel in ["flat-top", "gaussian"][: 1 + (beta > 2)]:
        part, slope = rows[rows.kernel == kernel], theory[kernel]
        label = f"${power('h', slope)}$"
        style.label_power(ax, part.bandwidth, part.bias, slope, label, above=kernel == "gaussian")
    ax.set(xlabel="bandwidth $h$", ylabel="$L_2$ norm of the bias, $d = 1$")


def draw(tables: Tables) -> Figure:
    labels = "target beta dim kernel"
    risks = tables.of_study("full_kde", "risk", needs=f"{labels} n risk low high")
    biases = tables.of_study("full_kde", "bias", needs=f"{labels} bandwidth bias")
    risks, biases = risks.query("target == 'lacunary'"), biases.query("target == 'lacunary'")
    figure = style.canvas(4.2)
    grid = figure.subplots(2, risks.beta.nunique(), sharey="row", squeeze=False)
    for (top, bottom), (beta, rows) in zip(grid.T, risks.groupby("beta"), strict=True):
        _risks(top, rows, beta)
        _biases(bottom, biases[(biases.beta == beta) & (biases.dim == 1)], beta)
    for ax in grid[:, 1:].flat:
        ax.set_ylabel("")
    style.shared_legend(figure, 5, [style.THEORY])
    return figure
