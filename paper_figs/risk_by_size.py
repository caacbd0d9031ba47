"""Risk against the number of points kept, with the encoder and the floor of Theorem 1."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kdecore import plot
from kdecore.plot.axes import power
from kdecore.plot.styles import GUIDE
from paper_figs import style
from paper_figs.tables import Tables


def _by_size(ax: Axes, rows: pd.DataFrame) -> None:
    labels = style.NAMES["labels"] | {"caratheodory": "Carathéodory, with a bandwidth to suit $m$"}
    plot.rates(rows, ax, x="size", labels=labels, looks=style.NAMES["looks"])
    first, most = rows.iloc[0], rows["size"].max()
    full, slope = rows.full_risk.mean(), -first.beta / first.dim

    # The theorem gives no constant. This one puts the floor just under every curve's falling part.
    falling = rows[rows.risk > 2 * full]
    level = 0.75 * (falling.risk / falling["size"] ** slope).min()
    x = np.array([rows["size"].min() / 2, (full / level) ** (1 / slope), most])
    y = np.maximum(level * x**slope, full)
    ax.plot(x, y, **GUIDE)
    floor = r"floor $\propto (m\,\log\,n)^{-\beta/d}$"
    style.label_power(ax, x[:2], y[:2], slope, floor, above=False)
    style.note(ax, f"KDE of all {first.n:,} points", (most, full), (0, -9), ha="right")
    ax.set_title(rf"Lacunary density, $\beta = {first.beta:g}$, $d = {first.dim}$")
    ax.set(xlabel="points allowed, $m$", ylabel="$L_2$ risk")
    ax.set(xlim=(x[0] / 2, 1.5 * most), ylim=(0.45 * full, 1.5 * rows.risk.max()))


def _by_bits(ax: Axes, table: pd.DataFrame) -> None:
    largest = table[table.n == table.groupby(["beta", "dim"]).n.transform("max")]
    for (beta, dim), rows in largest.groupby(["beta", "dim"]):
        slope, last = -beta / dim, rows.loc[rows.bits.idxmax()]
        plot.rates(rows.assign(method="encoder"), ax, x="bits", theory=slope, **style.NAMES)
        name = rf"$\beta = {beta:g}$, $d = {dim}$: ${power('B', slope)}$"
        style.note(ax, name, (last.bits, last.risk), (5, 0))
    fewest, most = largest.bits.min(), largest.bits.max()
    ax.set_xlim(0.9 * fewest, most * (most / fewest) ** 0.9)  # Room for the names.
    ax.set(
        title="The encoder", xlabel="bits $B$ that the $m$ points spell out", ylabel="$L_2$ risk"
    )


def draw(tables: Tables) -> Figure:
    shared = "beta dim n risk low high"
    figure = style.canvas(3.0)
    left, right = figure.subplots(1, 2, width_ratios=(1.2, 1))
    _by_size(left, tables.of_study("risk_by_size", needs=f"{shared} method size full_risk"))
    _by_bits(right, tables.of_study("encoder", needs=f"{shared} bits"))
    style.shared_legend(figure, 6, [style.THEORY])
    return figure
