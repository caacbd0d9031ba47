"""How tight each checked inequality is: the largest left side over right side that was found."""

import math
import re

from matplotlib.figure import Figure

from kdecore import plot
from paper_figs import style
from paper_figs.tables import Tables

_PAPERS = {
    "density": "Density coresets",
    "classical": "Classical",
    "near-convex": "Near-convex losses",
}
_ROW = 0.135  # inches


def _label(name: str) -> str:
    short = name.replace("two points", "coin").replace("classifiers as sampled", "as sampled")
    return re.sub(r"ℓ_(\w)", r"$\\ell_\1$", short)


def draw(tables: Tables) -> Figure:
    ledger = tables.ledger(needs="paper statement verdict tightest_ratio")
    ledger = ledger.query("tightest_ratio > 0")
    density, classical, losses = (ledger[ledger.paper == paper] for paper in _PAPERS)
    labels = {name: _label(name) for name in ledger.statement}
    half = math.ceil(len(losses) / 2)
    figure = style.canvas(1.3 + _ROW * max(half, len(density) + len(classical)))
    figure.set_layout_engine("constrained", w_pad=0.07)  # Values overhang the last panel.
    panels = figure.subplot_mosaic("acd;bcd", height_ratios=(len(density), len(classical)))
    for key, rows in zip("abcd", (density, classical, losses[:half], losses[half:]), strict=True):
        ax = plot.tightness(rows, panels[key], labels=labels)
        ax.set_title(_PAPERS[rows.paper.iloc[0]] + ", continued" * (key == "d"), loc="right")
        ax.set_xlabel("")
        ax.set_xticks([0, 1], ["0", "1"])
    figure.supxlabel(
        "largest ratio found of left side to right side: 1 is tight, and above 1 false"
    )
    style.shared_legend(figure, 6)
    return figure
