"""What our figures add to the journal style: each method's name, colour and marker."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from kdecore import plot

with plot.style("journal"):
    BLUE, ORANGE, RED, TEAL, INK, SKY = mpl.rcParams["axes.prop_cycle"].by_key()["color"]
    GREY = mpl.rcParams["axes.edgecolor"]
    PALE = mpl.rcParams["grid.color"]
    SMALL_TYPE = mpl.rcParams["legend.fontsize"]

GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.7, "dashes": (4, 2), "zorder": 1}
"""Keywords for a dashed line like those with which `kdecore.plot` draws a theory."""


class Look(NamedTuple):
    """How one method, or one kernel, is named and drawn. Other people's work is `hollow`."""

    label: str
    colour: str
    marker: str
    hollow: bool = False

    @property
    def short(self) -> str:
        return self.label.removesuffix(" kernel")

    @property
    def line(self) -> dict[str, Any]:
        """Keywords for `Axes.plot`."""
        face = "none" if self.hollow else self.colour
        return {"color": self.colour, "marker": self.marker, "mfc": face, "mec": self.colour}


LOOKS = {
    "random": Look("Random", GREY, "x"),
    "quantile": Look("Quantile", ORANGE, "D"),
    "herding": Look("Herding", SKY, "v"),
    "halving": Look("Halving", TEAL, "^"),
    "caratheodory": Look("Carathéodory", RED, "s"),
    "adaptive, fast": Look("Adaptive, fast", BLUE, "P"),
    "adaptive": Look("Adaptive", BLUE, "o"),
    "encoder": Look("Encoder", INK, "p"),
    "Compress++ g=0": Look("Compress++, $g = 0$", INK, "o", hollow=True),
    "Compress++ g=2": Look("Compress++, $g = 2$", INK, "D", hollow=True),
    "Compress++ g=4": Look("Compress++, $g = 4$", INK, "s", hollow=True),
    "Compress++ g=0, refined": Look("Compress++, $g = 0$, refined", RED, "o", hollow=True),
    "Compress++ g=2, refined": Look("Compress++, $g = 2$, refined", RED, "D", hollow=True),
    "Compress++ g=4, refined": Look("Compress++, $g = 4$, refined", RED, "s", hollow=True),
    "coreax herding": Look("coreax herding", INK, "v", hollow=True),
    "grid cells, NNLS": Look("Grid cells, NNLS", INK, "s", hollow=True),
    "k-means, masses": Look("$k$-means, masses", ORANGE, "<", hollow=True),
    "k-means, NNLS": Look("$k$-means, NNLS", RED, ">", hollow=True),
    "recomb_thin": Look("Recombination thinning", TEAL, "D", hollow=True),
    "uniform": Look("Uniform", GREY, "x"),
    "fsvd": Look("$f$-SVD bounds", ORANGE, "<"),
    "sensitivity": Look("Sensitivity", TEAL, ">"),
    "calibrated": Look("Calibrated", RED, "s"),
    "matched": Look("Matched", BLUE, "o"),
    "newton": Look("Sensitivity, then a Newton step on all rows", INK, "+"),
    "gaussian": Look("Gaussian kernel", TEAL, "d"),
    "flat-top": Look("Flat-top kernel", BLUE, "X"),
}

NAMES: dict[str, Any] = {
    "labels": {name: look.label for name, look in LOOKS.items()} | {"bound": "Minimax lower bound"},
    "looks": {name: look.line for name, look in LOOKS.items()} | {("dim", 2): {"mfc": "white"}},
}
"""Keywords for the figures of `kdecore.plot`. A series in two dimensions is hollow."""

THEORY = Line2D([], [], label="Theory", **GUIDE)


def canvas(height: float) -> Figure:
    return Figure(figsize=(mpl.rcParams["figure.figsize"][0], height))


def in_order(names: Iterable[str]) -> list[str]:
    """The distinct methods among `names`, in the order in which they are always drawn."""
    distinct = set(names)
    if unknown := distinct - LOOKS.keys():
        raise ValueError(f"{min(unknown)!r} has no colour; add it to LOOKS in paper_figs/style.py")
    return [name for name in LOOKS if name in distinct]


def curve(
    ax: Axes, rows: pd.DataFrame, x: str, y: str, name: str, band: Any = (), **changes: Any
) -> None:
    """One method's line, over the band between the two columns that `band` names."""
    rows, look = rows.sort_values(x), LOOKS[name]
    changes.setdefault("label", look.label)
    ax.plot(rows[x], rows[y], **look.line | changes)
    if band:
        ax.fill_between(rows[x], rows[band[0]], rows[band[1]], color=look.colour, alpha=0.2, lw=0)


def label_power(
    ax: Axes, x: Any, y: Any, slope: float, label: str, *, above: bool, size: Any = "medium"
) -> None:
    """Write along a power law on log axes, clear of the points (x, y)."""
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    here = math.sqrt(x.min() * x.max())
    height = (np.nanmax if above else np.nanmin)(y / x**slope) * here**slope
    gap = ScaledTranslation(0, (4 if above else -8) / 72, ax.figure.dpi_scale_trans)
    ax.text(
        here,
        height,
        label,
        size=size,
        ha="center",
        va="bottom" if above else "top",
        rotation=math.degrees(math.atan(slope * height / here)),
        rotation_mode="anchor",
        transform_rotates_text=True,
        transform=ax.transData + gap,
    )


def note(ax: Axes, text: str, at: Any, offset: tuple[float, float], **options: Any) -> None:
    """Small text, `offset` points away from a place."""
    defaults: dict[str, Any] = {"va": "center_baseline", "size": SMALL_TYPE}
    ax.annotate(text, at, offset, textcoords="offset points", linespacing=1.1, **defaults | options)


def shared_legend(figure: Figure, columns: int, keys: Sequence[Line2D] = ()) -> None:
    """One legend above the panels in place of theirs, with each label once, and then `keys`."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        if own := ax.get_legend():
            own.remove()
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            entries.setdefault(label.partition(", $d$")[0], handle)
    order = {look.label: place for place, look in enumerate(LOOKS.values())}
    entries = dict(sorted(entries.items(), key=lambda entry: order.get(entry[0], len(order))))
    entries |= {str(key.get_label()): key for key in keys}
    figure.legend(entries.values(), entries, loc="outside upper center", ncols=columns)


def two_digits(value: float) -> str:
    """As a decimal, since an exponent would need larger type."""
    return np.format_float_positional(value, precision=2, unique=False, fractional=False).rstrip(
        "."
    )
