"""The one look of all the figures: sizes, fonts, and each method's colour and marker."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter
from matplotlib.transforms import ScaledTranslation

WIDTH = 6.75
"""In inches: the text of a journal's page, across both its columns."""

SMALL = 7.5
"""The smallest type, in points."""

INK, GREY, PALE = "#222222", "#6b6b6b", "#e4e4e4"
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.7, "dashes": (4, 2), "zorder": 1}

# Matplotlib brings the STIX fonts with it, so every machine draws the same letters.
SETTINGS: dict[Any, Any] = {
    "font.family": "STIXGeneral",
    "mathtext.fontset": "stix",
    "pdf.fonttype": 42,
    "font.size": 8.5,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.titlepad": 4,
    "axes.labelpad": 2.5,
    "axes.linewidth": 0.5,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "figure.labelsize": 8.5,
    "figure.titlesize": 8.5,
    "grid.color": PALE,
    "grid.linewidth": 0.4,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.handlelength": 1.8,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.3,
    "legend.labelspacing": 0.25,
    "legend.borderaxespad": 0.2,
    "lines.linewidth": 1.0,
    "lines.markersize": 3.2,
    "lines.markeredgewidth": 0.7,
    **{
        f"{axis}tick.{key}": value
        for axis in "xy"
        for key, value in {
            "labelsize": SMALL,
            "color": GREY,
            "labelcolor": INK,
            "major.size": 2.5,
            "major.width": 0.5,
            "major.pad": 2,
            "minor.size": 1.3,
            "minor.width": 0.4,
        }.items()
    },
}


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
        face = "white" if self.hollow else self.colour
        return {"label": self.label, "color": self.colour, "marker": self.marker, "mfc": face}


# The colours are Okabe and Ito's, and Tol's; the markers tell them apart in grey print too.
LOOKS = {
    "random": Look("Random", "#8c8c8c", "x"),
    "quantile": Look("Quantile", "#E69F00", "D"),
    "herding": Look("Herding", "#CC79A7", "v"),
    "halving": Look("Halving", "#009E73", "^"),
    "caratheodory": Look("Carathéodory", "#D55E00", "s"),
    "adaptive, fast": Look("Adaptive, fast", "#56B4E9", "p"),
    "adaptive": Look("Adaptive", "#0072B2", "o"),
    "encoder": Look("Encoder", "#332288", "P"),
    "Compress++ g=0": Look("Compress++, $g = 0$", INK, "o", hollow=True),
    "Compress++ g=2": Look("Compress++, $g = 2$", INK, "D", hollow=True),
    "Compress++ g=4": Look("Compress++, $g = 4$", INK, "s", hollow=True),
    "coreax herding": Look("coreax herding", INK, "v", hollow=True),
    "grid cells, NNLS": Look("Grid cells, NNLS", INK, "P", hollow=True),
    "k-means, masses": Look("$k$-means, masses", INK, "<", hollow=True),
    "k-means, NNLS": Look("$k$-means, NNLS", INK, ">", hollow=True),
    "recomb_thin": Look("Recombination thinning", INK, "*", hollow=True),
    "uniform": Look("Uniform", "#8c8c8c", "x"),
    "fsvd": Look("$f$-SVD bounds", "#DDAA33", "<"),
    "sensitivity": Look("Sensitivity", "#004488", ">"),
    "calibrated": Look("Calibrated", "#BB5566", "h"),
    "newton": Look("Sensitivity, then a Newton step on all rows", "#44AA99", "+"),
    "gaussian": Look("Gaussian kernel", "#44AA99", "d"),
    "histogram": Look("Histogram", "#999933", "s", hollow=True),
    "projection": Look("Projection", "#88CCEE", "v", hollow=True),
    "fourth order": Look("Fourth-order kernel", "#AA4499", "^", hollow=True),
    "lepski": Look("Lepski, fourth order", "#117733", "D", hollow=True),
    "gaussian lepski": Look("Lepski, Gaussian", "#661100", "o", hollow=True),
    "gaussian scott": Look("Scott's rule", "#8c8c8c", "p", hollow=True),
    "bayes": Look("Bayes", INK, "*"),
    "flat-top": Look("Flat-top kernel", "#882255", "X"),
}


def canvas(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), layout="constrained")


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
    ax.plot(rows[x], rows[y], **look.line | changes)
    if band:
        ax.fill_between(rows[x], rows[band[0]], rows[band[1]], color=look.colour, alpha=0.2, lw=0)


def guide(
    ax: Axes, x: Any, y: Any, slope: float, label: str, *, shift: float, at: float = 0.5
) -> None:
    """A labelled power law, `shift` times as high as the data's top, or if under 1, their foot."""
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    level = shift * (np.max if shift >= 1 else np.min)(y / x**slope)
    ends = np.array([x.min(), x.max()])
    ax.plot(ends, level * ends**slope, **GUIDE)
    label_line(ax, ends, level * ends**slope, label, above=shift >= 1, at=at)


def label_line(ax: Axes, x: Any, y: Any, label: str, *, above: bool, at: float = 0.5) -> None:
    """Write along a straight line on log axes, the share `at` of the way between its ends."""
    (x0, x1), (y0, y1) = x, y
    here, height = x0 * (x1 / x0) ** at, y0 * (y1 / y0) ** at
    slope = math.log(y1 / y0) / math.log(x1 / x0)
    gap = 1 if above else -4  # In points. Exponents stand above the line of text.
    ax.text(
        here,
        height,
        label,
        ha="center",
        va="bottom" if above else "top",
        rotation=math.degrees(math.atan(slope * height / here)),
        rotation_mode="anchor",
        transform_rotates_text=True,
        transform=ax.transData + ScaledTranslation(0, gap / 72, ax.figure.dpi_scale_trans),
    )


def note(ax: Axes, text: str, at: Any, offset: tuple[float, float], **options: Any) -> None:
    """Small text, `offset` points away from a place."""
    defaults: dict[str, Any] = {"va": "center_baseline", "fontsize": SMALL, "linespacing": 1.1}
    ax.annotate(text, at, offset, textcoords="offset points", **defaults | options)


def log_axes(ax: Axes, *, x: bool = True) -> None:
    """Logarithmic scales with a pale grid, whose labelled ticks are never crowded or absent."""
    ax.set(xscale="log" if x else "linear", yscale="log")
    ax.grid(True)
    for axis in (ax.xaxis, ax.yaxis) if x else (ax.yaxis,):
        axis.set_minor_formatter(NullFormatter())
        low, high = axis.get_view_interval()
        if math.floor(math.log10(high)) <= math.ceil(math.log10(low)):  # Under two powers of ten.
            wide = (1, 3) if axis is ax.xaxis and high / low > 15 else (1, 2, 5)
            steps = wide if high / low > 5 else (1, 1.5, 2, 3, 4, 5, 7)
            axis.set_major_locator(LogLocator(subs=steps))
            axis.set_major_formatter("{x:g}")


def shared_legend(figure: Figure, columns: int, keys: Sequence[Line2D] = ()) -> None:
    """One legend above all the panels, with each label once, and then `keys`."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    entries |= {str(key.get_label()): key for key in keys}
    figure.legend(entries.values(), entries, loc="outside upper center", ncols=columns)


def scientific(value: float) -> str:
    """Two digits, as mathematical text."""
    if value >= 0.01:
        return f"{value:#.2g}"
    digits, power = f"{value:.1e}".split("e")
    return rf"{digits} \times 10^{{{int(power)}}}"


def power(base: str, exponent: float) -> str:
    """A power with a fraction for its exponent, as mathematical text."""
    return base if exponent == 1 else f"{base}^{{{Fraction(exponent).limit_denominator(20)}}}"
