"""The journal style: widths, type, colours, and figures that keep them when they are saved."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import matplotlib as mpl
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from kdecore._utils.validation import as_positive, look_up
from kdecore.plot.pdf_pages import truetype_page

WIDTHS = {"column": 3.25, "page": 6.75}
"""In inches, as AISTATS and ICML set them."""

TYPE_SIZE, SMALL_TYPE = 10, 8
"""In points. Matplotlib sets an exponent at 0.7 of its line's size, so only the first takes one."""

COLOURS = ("#12408c", "#e69f00", "#b8372b", "#2f9c95", "#111111", "#a9d3f5")
"""Each has a lightness of its own, which greyscale and colour blindness both keep."""

MARKERS = "os^DvPX<>ph"
INK, GREY, PALE = "#111111", "#6b6b6b", "#e4e4e4"
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.7, "dashes": (4, 2), "zorder": 1}

# Matplotlib's default, Type 3, is refused by many publishers.
_TRUETYPE = {"pdf.fonttype": 42, "ps.fonttype": 42}
_HOOK = f"{__name__}:keep"
_TICKS = {
    "color": GREY,
    "labelcolor": INK,
    "major.size": 2.5,
    "major.width": 0.5,
    "major.pad": 2,
    "minor.size": 1.3,
    "minor.width": 0.4,
}
_JOURNAL: dict[Any, Any] = {
    **_TRUETYPE,
    # Matplotlib brings both fonts with it, so every machine draws the same letters.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "mathtext.fontset": "stix",
    "font.size": TYPE_SIZE,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "axes.titlepad": 4,
    "axes.labelpad": 2.5,
    "axes.linewidth": 0.5,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "figure.constrained_layout.use": True,
    "figure.dpi": 150,
    "figure.hooks": [_HOOK],
    "figure.labelsize": "medium",
    "figure.titlesize": "medium",
    "grid.color": PALE,
    "grid.linewidth": 0.4,
    "image.cmap": "cividis",
    "legend.fontsize": SMALL_TYPE,
    "legend.title_fontsize": SMALL_TYPE,
    "legend.frameon": False,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.3,
    "legend.labelspacing": 0.25,
    "legend.borderaxespad": 0.2,
    "lines.linewidth": 1.0,
    "lines.markersize": 3.6,
    "lines.markeredgewidth": 0.7,
    "savefig.bbox": "standard",  # Cropping would change the width.
    "savefig.dpi": 300,
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in _TICKS.items()},
}


@contextmanager
def style(
    name: str = "journal", *, width: str | float = "column", height: float | None = None
) -> Iterator[None]:
    """Draw figures at their printed size, in a block that starts with `with`.

    Type is 10 point, so that exponents are 7 point, and legends are 8 point. Fonts are embedded as
    TrueType. The six colours stay apart under colour blindness and in greyscale. A figure that
    pyplot or this module draws in the block keeps the style if it is saved after the block.

    Parameters
    ----------
    name : {"journal"}
        The style. It starts from Matplotlib's defaults, whatever your own settings are.
    width : {"column", "page"} or float
        One column is 3.25 inches wide, and a page of two is 6.75. A number is in inches.
    height : float, optional
        In inches, 2.4 by default. A figure that this module makes grows to hold its legend.

    Yields
    ------
    None
        Matplotlib's settings are restored at the end of the block.

    Examples
    --------
    >>> import kdecore, matplotlib.pyplot as plt
    >>> with kdecore.plot.style("journal", width="page"):
    ...     figure, (left, right) = plt.subplots(1, 2)
    >>> figure.savefig("wide.pdf")
    >>> float(figure.get_figwidth())
    6.75
    """
    settings = look_up(name, {"journal": _JOURNAL}, "style")
    inches = look_up(width, WIDTHS, "width") if isinstance(width, str) else width
    size = as_positive(inches, "width"), as_positive(2.4 if height is None else height, "height")
    with mpl.rc_context():
        mpl.rcdefaults()
        mpl.rcParams.update(settings)
        mpl.rcParams["figure.figsize"] = size
        yield


def nth_look(place: int) -> dict[str, Any]:
    """The counts of colours and of markers share no factor, so a pair is slow to come again."""
    return {"color": COLOURS[place % len(COLOURS)], "marker": MARKERS[place % len(MARKERS)]}


def rimmed(look: dict[str, Any]) -> dict[str, Any]:
    """The palest colour needs a rim on white paper."""
    return {"markeredgecolor": COLOURS[0]} | look if str(look["color"]) == COLOURS[-1] else look


def in_style() -> bool:
    return _HOOK in mpl.rcParams["figure.hooks"]


def keep(figure: Figure) -> None:
    """Matplotlib reads some settings only on saving, so the figure takes them along."""
    settings = {key: mpl.rcParams[key] for key in _JOURNAL} if in_style() else _TRUETYPE
    vars(figure).setdefault("savefig", partial(_save, figure, settings))


def _save(figure: Figure, settings: dict[Any, Any], fname: Any, **options: Any) -> None:
    settings = {} if in_style() else settings
    fonts = truetype_page(fname) if isinstance(fname, PdfPages) else nullcontext()
    with mpl.rc_context(settings), fonts:
        type(figure).savefig(figure, fname, **options)
