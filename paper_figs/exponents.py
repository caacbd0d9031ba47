"""The exponent of the least size over (β, d), and how far each is from the theory's."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from kdecore import plot
from kdecore.study import minimax_slopes
from paper_figs import style
from paper_figs.tables import Tables


def _theory(row: dict[str, Any]) -> float:
    method = "caratheodory" if row["method"] == "encoder" else row["method"]
    return minimax_slopes(row["beta"], int(row["dim"]))[method]


def _gaps(ax: Axes, checks: pd.DataFrame, cells: list[tuple[int, str]]) -> None:
    """A row for each dimension and method. The shade is its tolerance."""
    for row in checks.itertuples():
        place, look = cells.index((row.dim, row.method)), style.LOOKS[row.method]
        allowed = np.array([row.band_low, row.band_high]) - row.theory
        ax.fill_between(allowed, place - 0.5, place + 0.5, color=style.PALE, linewidth=0)
        ax.hlines(place, row.low - row.theory, row.high - row.theory, look.colour, linewidth=1.2)
        ax.plot(
            row.measured - row.theory,
            place,
            **look.line | style.NAMES["looks"].get(("dim", row.dim), {}),
        )
    ax.axvline(0, **style.GUIDE)
    widest = (checks.band_high - checks.theory).max()
    ends = checks[["low", "high"]].sub(checks.theory, axis=0)
    half = 1.05 * max(1.8 * widest, ends.abs().max(axis=None))
    ax.set_xticks([-widest, widest], [f"−{widest:.2f}", f"{widest:.2f}"])
    ax.set_yticks(range(len(cells)), [f"{style.LOOKS[m].label}, $d = {d}$" for d, m in cells])
    ax.set(xlim=(-half, half), ylim=(len(cells) - 0.5, -0.5))
    ax.set_title(rf"$\beta = {checks.beta.iloc[0]:g}$", loc="center")
    ax.tick_params(labelsize=style.SMALL_TYPE, left=False)
    ax.spines["left"].set_visible(False)


def draw(tables: Tables) -> Figure:
    checks = tables.slopes("exponents").query("quantity == 'least size slope'")
    checks = checks.dropna(axis="columns", how="all")
    figure = style.canvas(2.9)
    left, right = figure.subfigures(1, 2, width_ratios=(1, 1.55), squeeze=False)[0]
    ax = plot.exponents(checks, left.subplots(), y="measured", theory=_theory, **style.NAMES)
    ax.set_ylabel("exponent of the least size")
    groups = checks.groupby("dim")
    cells = [(int(dim), method) for dim, part in groups for method in style.in_order(part.method)]
    panels = right.subplots(1, checks.beta.nunique(), sharey=True, squeeze=False)[0]
    for ax, (_, rows) in zip(panels, checks.groupby("beta"), strict=True):
        _gaps(ax, rows, cells)
    right.supxlabel("measured exponent minus the theory's, with the tolerance shaded")
    keys = [style.THEORY]
    if (checks.dim == 2).any():
        hollow = style.LOOKS["caratheodory"].line | style.NAMES["looks"]["dim", 2]
        keys.insert(0, Line2D([], [], linestyle="", label="Carathéodory, $d = 2$", **hollow))
    style.shared_legend(figure, 4, keys)
    return figure
