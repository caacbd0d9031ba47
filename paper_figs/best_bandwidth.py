"""Risk against the size when the bandwidth is the best for each, and the encoder's limit."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kdecore import plot
from kdecore.plot.axes import log_scales, power
from paper_figs import style
from paper_figs.tables import Tables

_COLUMNS = "beta method size risk"


def _by_size(ax: Axes, table: pd.DataFrame, title: str) -> None:
    for beta, rows in table.groupby("beta"):
        plot.rates(rows, ax, x="size", **style.NAMES)
        last = rows.sort_values("risk").iloc[0]
        label = rf"$\beta = {beta:g}$" + f"\n${power('m', last.theory)}$"
        style.note(ax, label, (last["size"], last.risk), (4, 0), va="center")
    fewest, most = table["size"].min(), table["size"].max()
    ax.set_xlim(fewest / 1.3, most * (most / fewest) ** 0.5)  # Room for the names.
    ax.margins(y=0.12)
    ax.set(title=title, xlabel="points allowed, $m$", ylabel="$L_2$ risk at the best bandwidth")


def _encoder(ax: Axes, table: pd.DataFrame) -> None:
    for beta, rows in table.groupby("beta"):
        product = rows.risk * rows.bits**beta
        scaled = rows.assign(product=product / product.iloc[0])
        clear = scaled[scaled.risk > 3 * scaled.floor]
        style.curve(ax, scaled, "bits", "product", "encoder", label="", marker="", linewidth=0.5)
        style.curve(ax, clear, "bits", "product", "encoder")
        last = scaled[scaled["product"] < 4].iloc[-1]
        style.note(ax, rf"$\beta = {beta:g}$", (last.bits, last["product"]), (4, 0))
    log_scales(ax)
    ax.set(
        title="Encoder; thin near its floor", ylabel=r"risk $\times\,B^\beta$, over its first value"
    )
    ax.set(xlabel="bits $B$", xlim=(table.bits.min() / 1.3, 8 * table.bits.max()), ylim=(0.3, 4))


def draw(tables: Tables) -> Figure:
    # Past the Gaussian's order, a smoother density's curve lies on that of β = 2.
    equal = tables.of_study("equal_weights", needs=_COLUMNS)
    equal = equal.query("method != 'caratheodory' and beta <= 2")
    free = tables.of_study("risk_by_size", "floor", needs=_COLUMNS)
    figure = style.canvas(2.8)
    first, second, third = figure.subplots(1, 3)
    _by_size(first, equal.assign(theory=-equal.beta / (equal.beta + 1)), "Equal weights, Gaussian")
    _by_size(second, free.assign(theory=-free.beta), "Free weights, flat-top")
    _encoder(third, tables.of_study("encoder", "limit", needs="beta bits risk floor"))
    style.shared_legend(figure, 6, [style.THEORY])
    return figure
