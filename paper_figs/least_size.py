"""The least size m*(n) of each method, and the same over the theory's power of n."""

import pandas as pd
from matplotlib.figure import Figure

from kdecore import plot
from kdecore.plot.axes import power
from kdecore.study import minimax_slopes
from paper_figs import style
from paper_figs.tables import Tables

_CLASSES = {"random": "random sample", "quantile": "equal weights", "adaptive": "free weights"}


def _with_theory(sizes: pd.DataFrame) -> pd.DataFrame:
    return sizes.assign(
        theory=[minimax_slopes(r.beta, r.dim)[r.method] for r in sizes.itertuples()]
    )


def draw(tables: Tables) -> Figure:
    sizes = tables.of_study("exponents", "sizes", needs="beta dim method n least_size low high")
    sizes, figure = _with_theory(sizes), style.canvas(3.5)
    left, right = figure.subfigures(1, 2, width_ratios=(1, 1.35), squeeze=False)[0]

    rows = sizes.query("beta == 1 and dim == 1")
    ax = plot.rates(rows, left.subplots(), **style.NAMES)
    for method, name in _CLASSES.items():
        part = rows[rows.method == method]
        slope = part.theory.iloc[0]
        label = f"{name}: ${power('n', slope)}$"
        style.label_power(ax, part.n, part.least_size, slope, label, above=True)
    ax.set(title=r"$\beta = 1$, $d = 1$", ylabel="least size")

    panels = right.subplots(2, 2, sharex=True, sharey=True)
    for ax, (beta, rows) in zip(panels.flat, sizes.groupby("beta"), strict=True):
        plot.compensated(rows, ax, normalise=True, **style.NAMES)
        ax.set(title=rf"$\beta = {beta:g}$", ylabel="")
        ax.label_outer()
    right.supylabel("least size over the theory's power (hollow: $d = 2$)")
    style.shared_legend(figure, 6, [style.THEORY])
    return figure
