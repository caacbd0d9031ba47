"""How tight each checked inequality is: the largest left side over right side that was found."""

import math
import re

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from paper_figs import style
from paper_figs.tables import Tables

_LOOKS = {
    "holds": style.Look("Holds", "#0072B2", "o"),
    "not refutable at this scale": style.Look("Not refutable here", "#0072B2", "o", hollow=True),
    "misprint": style.Look("Misprint", "#D55E00", "D", hollow=True),
    "refuted": style.Look("False as printed", "#D55E00", "X"),
    "failed": style.Look("Check failed", style.INK, "s"),
}
_PAPERS = {"density": "Density coresets", "near-convex": "Near-convex losses"}
_COLUMNS = 3
_HIGHEST = 4
"""A higher ratio is drawn here, with its value beside it."""


def _typeset(statement: str) -> str:
    return re.sub(r"ℓ_(\w)", r"$\\ell_\1$", statement)


def _column(ax: Axes, rows: pd.DataFrame, length: int) -> None:
    rows = rows.assign(place=np.arange(len(rows)), x=rows.tightest_ratio.clip(upper=_HIGHEST))
    for name, part in rows.groupby("look"):
        look = _LOOKS[name]
        ax.hlines(part.place, part.x, 1, color=look.colour, linewidth=0.6, alpha=0.5)
        ax.plot(part.x, part.place, linestyle="", markersize=3.6, **look.line)
    for row in rows[rows.tightest_ratio > _HIGHEST].itertuples():
        style.note(ax, f"{row.tightest_ratio:.3g}", (row.x, row.place), (3.5, 0))
    ax.axvline(1, **style.GUIDE)
    ax.set_yticks(rows.place, map(_typeset, rows.statement), fontsize=style.SMALL)
    ax.tick_params(axis="y", length=0)
    ax.set(xscale="log", ylim=(length - 0.4, -0.6))
    ax.grid(True)
    ax.xaxis.set_major_locator(LogLocator(numticks=20))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_locator(NullLocator())
    ax.spines["left"].set_visible(False)


def _looks(ledger: pd.DataFrame) -> pd.Series:
    """The first release's ledger has no grades, and its own words for "refuted"."""
    looks = ledger.verdict.replace("false as printed", "refuted")
    looks = looks.mask(ledger.reindex(columns=["grade"]).grade == "misprint", "misprint")
    return looks.where(looks.isin(_LOOKS), "failed")


def draw(tables: Tables) -> Figure:
    ledger = tables.ledger(needs="paper statement verdict tightest_ratio")
    ledger = ledger.assign(look=_looks(ledger)).query("tightest_ratio > 0")
    papers = {paper: ledger[ledger.paper == paper] for paper in _PAPERS}
    length = max(len(papers["density"]), math.ceil(len(papers["near-convex"]) / (_COLUMNS - 1)))
    parts = [
        (_PAPERS[paper] + ", continued" * (start > 0), rows[start : start + length])
        for paper, rows in papers.items()
        for start in range(0, len(rows), length)
    ]
    figure = style.canvas(0.9 + 0.125 * length)
    figure.set_layout_engine("constrained", w_pad=0.08)  # Long labels reach the page's edge.
    panels = figure.subplots(1, len(parts), sharex=True, squeeze=False)[0]
    for ax, (title, rows) in zip(panels, parts, strict=True):
        _column(ax, rows, length)
        ax.set_title(title, loc="right")
    figure.supxlabel(
        "largest ratio found of left side to right side: 1 is tight, and above 1 false"
    )
    style.shared_legend(figure, len(_LOOKS))
    return figure
