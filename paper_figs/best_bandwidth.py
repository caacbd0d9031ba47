"""Risk against the size when the bandwidth is the best for each, and the encoder's limit."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from paper_figs import style
from paper_figs.tables import Tables

_COLUMNS = "beta method size risk"


def _by_size(ax: Axes, table: pd.DataFrame, slopes: dict[float, float], title: str) -> None:
    for (_, method), rows in table.groupby(["beta", "method"]):
        style.curve(ax, rows, "size", "risk", method)
    for beta, slope in slopes.items():
        rows = table[table.beta == beta]
        label = rf"$\beta = {beta:g}$" + f"\n${style.power('m', slope)}$"
        style.guide(ax, rows["size"], rows.risk, slope, "", shift=0.8)
        last = rows.sort_values("risk").iloc[0]
        style.note(ax, label, (last["size"], last.risk), (4, 0))
    fewest, most = table["size"].min(), table["size"].max()
    ax.set_xlim(fewest / 1.2, most * (most / fewest) ** 0.45)  # Room for the names.
    ax.margins(y=0.1)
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
    ax.set(title="The encoder; thin near its floor", xlabel="bits $B$", ylim=(0.3, 4))
    ax.set(
        xlim=(table.bits.min() / 1.3, 6 * table.bits.max()),
        ylabel=r"risk $\times\,B^\beta$, over its first value",
    )


def draw(tables: Tables) -> Figure:
    equal = tables.of_study("equal_weights", needs=_COLUMNS).query("method != 'caratheodory'")
    free = tables.of_study("risk_by_size", "floor", needs=_COLUMNS)
    figure = style.canvas(2.7)
    first, second, third = figure.subplots(1, 3)
    # Past the Gaussian's order, a smoother density's curve lies on that of β = 2.
    equal = equal[equal.beta <= 2]
    _by_size(first, equal, {b: -b / (b + 1) for b in set(equal.beta)}, "Equal weights, Gaussian")
    _by_size(second, free, {b: -b for b in set(free.beta)}, "Free weights, flat-top")
    _encoder(third, tables.of_study("encoder", "limit", needs="beta bits risk floor"))
    for ax in figure.axes:
        style.log_axes(ax)
    style.shared_legend(figure, 5)
    return figure
