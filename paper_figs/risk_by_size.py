"""Risk against the number of points kept, with the encoder and the floor of Theorem 1."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from paper_figs import style
from paper_figs.tables import Tables

_WIDENED = "caratheodory"


def _by_size(ax: Axes, rows: pd.DataFrame) -> None:
    for method in style.in_order(rows.method):
        label = style.LOOKS[method].label + ", with a bandwidth to suit $m$" * (method == _WIDENED)
        part = rows[rows.method == method]
        style.curve(ax, part, "size", "risk", method, ("low", "high"), label=label)
    first = rows.iloc[0]
    full, slope = rows.full_risk.mean(), -first.beta / first.dim

    # The theorem gives no constant. This one puts the floor just under every curve's falling part.
    falling = rows[rows.risk > 2 * full]
    level = 0.75 * (falling.risk / falling["size"] ** slope).min()
    start, knee = rows["size"].min() / 2, (full / level) ** (1 / slope)
    pieces = {
        r"floor $\propto (m\,\log\,n)^{-\beta/d}$": (
            (start, knee),
            (level * start**slope, full),
            0.5,
        ),
        f"KDE of all {first.n:,} points": ((knee, rows["size"].max()), (full, full), 0.72),
    }
    for label, (x, y, at) in pieces.items():
        ax.plot(x, y, **style.GUIDE)
        style.label_line(ax, x, y, label, above=False, at=at)
    ax.set_title(rf"Lacunary density, $\beta = {first.beta:g}$, $d = {first.dim}$")
    ax.set(xlabel="points allowed, $m$", ylabel="$L_2$ risk")
    ax.set(xlim=(start / 2, 1.5 * rows["size"].max()), ylim=(0.55 * full, 1.5 * rows.risk.max()))


def _by_bits(ax: Axes, table: pd.DataFrame) -> None:
    largest = table[table.n == table.groupby(["beta", "dim"]).n.transform("max")]
    for (beta, dim), rows in largest.groupby(["beta", "dim"]):
        style.curve(ax, rows, "bits", "risk", "encoder", ("low", "high"), label="")
        slope, last = -beta / dim, rows.loc[rows.bits.idxmax()]
        ends = np.array([rows.bits.min(), last.bits])
        ax.plot(ends, rows.risk.max() * (ends / ends[0]) ** slope, **style.GUIDE)
        name = rf"$\beta = {beta:g}$, $d = {dim}$"
        style.note(ax, f"{name}: ${style.power('B', slope)}$", (last.bits, last.risk), (5, 0))
    ax.set_ylabel("$L_2$ risk")
    fewest, most = largest.bits.min(), largest.bits.max()
    ax.set_xlim(0.9 * fewest, most * (most / fewest) ** 0.6)  # Room for the names.
    ax.set_title(r"The encoder, with dashes for $B^{-\beta/d}$")
    ax.set_xlabel("bits $B$ that the $m$ points spell out")


def draw(tables: Tables) -> Figure:
    shared = "beta dim n risk low high"
    figure = style.canvas(3.0)
    left, right = figure.subplots(1, 2, width_ratios=(1.4, 1))
    _by_size(left, tables.of_study("risk_by_size", needs=f"{shared} method size full_risk"))
    _by_bits(right, tables.of_study("encoder", needs=f"{shared} bits"))
    for ax in left, right:
        style.log_axes(ax)
    style.shared_legend(figure, 5)
    return figure
