"""The styles for papers: widths, type, colours, and figures that keep them when they are saved."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from tueplots import figsizes, fontsizes

from kdecore._utils.validation import as_positive, look_up
from kdecore.plot.fonts import computer_modern, tex_formulas
from kdecore.plot.pdf_pages import truetype_page

COLOURS = ("#12408c", "#e69f00", "#b8372b", "#2f9c95", "#111111", "#a9d3f5")
"""They differ in lightness, so they stay distinct in greyscale and under colour blindness."""
BLUE, ORANGE, RED, TEAL, INK, SKY = COLOURS
GREY = "#6b6b6b"
PALE = "#e4e4e4"

MARKERS = "os^DvPX<>ph"
"""There are 11 markers and 6 colours, so the first 66 series all look different."""
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.7, "dashes": (4, 2), "zorder": 1}
"""Keywords for a dashed line that shows a theory or a reference value."""

Settings = dict[Any, Any]
"""Entries of Matplotlib's `rcParams`."""

_DEFAULT_HEIGHT = 2.4  # inches
_TIMES = ["STIXGeneral", "DejaVu Sans"]
"""STIX resembles Times, and DejaVu is the fallback. Matplotlib ships both, on every machine."""
# Type 42 is TrueType. Matplotlib's default, Type 3, is refused by many publishers.
_TRUETYPE = {"pdf.fonttype": 42, "ps.fonttype": 42}
_HOOK = f"{__name__}:keep"
"""Listed in "figure.hooks", this makes pyplot call `keep` on each figure that it creates."""
_TICK_SETTINGS = {
    "color": GREY,
    "labelcolor": INK,
    "major.size": 2.5,
    "major.width": 0.5,
    "major.pad": 2,
    "minor.size": 1.3,
    "minor.width": 0.4,
}
_JOURNAL: Settings = {
    **_TRUETYPE,
    "font.family": _TIMES,
    "mathtext.fontset": "stix",
    "font.size": 10,  # Matplotlib sets an exponent at 0.7 of this, and many journals want 7 point.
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
    "legend.fontsize": 8,
    "legend.title_fontsize": 8,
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
    "text.hinting": "no_hinting",  # Hinting makes a label wider in a PNG than in the PDF.
    **{f"xtick.{key}": value for key, value in _TICK_SETTINGS.items()},
    **{f"ytick.{key}": value for key, value in _TICK_SETTINGS.items()},
}


class _Venue(NamedTuple):
    """The widths of a column and of the page's text, in inches, and changes to `_JOURNAL`."""

    column_width: float
    page_width: float
    type_sizes: Settings
    fonts: Callable[[], Settings]
    """Returns the font settings. It is a function so that fonts are set up only when used."""


def _journal_fonts() -> Settings:
    return {}


def _times_with_tex_formulas() -> Settings:
    return {"mathtext.fontset": tex_formulas()}


def _tex_throughout() -> Settings:
    return {"mathtext.fontset": tex_formulas(), "font.family": [computer_modern(), *_TIMES]}


def _width(tueplots_size: Settings) -> float:
    width, _ = tueplots_size["figure.figsize"]
    return width


# By default tueplots sets labels a point or two smaller than the paper's text. We match the text.
_VENUES = {
    "journal": _Venue(column_width=3.25, page_width=6.75, type_sizes={}, fonts=_journal_fonts),
    "neurips": _Venue(
        column_width=_width(figsizes.neurips2024()),
        page_width=_width(figsizes.neurips2024()),
        type_sizes=fontsizes.neurips2024(default_smaller=0),
        fonts=_times_with_tex_formulas,
    ),
    "aistats": _Venue(
        column_width=_width(figsizes.aistats2025_half()),
        page_width=_width(figsizes.aistats2025_full()),
        type_sizes=fontsizes.aistats2025(default_smaller=0),
        fonts=_tex_throughout,
    ),
    "icml": _Venue(
        column_width=_width(figsizes.icml2024_half()),
        page_width=_width(figsizes.icml2024_full()),
        # For ICML tueplots starts from the captions, which are a point smaller than the text.
        type_sizes=fontsizes.icml2024(default_smaller=-1),
        fonts=_times_with_tex_formulas,
    ),
    "jmlr": _Venue(
        column_width=_width(figsizes.jmlr2001()),
        page_width=_width(figsizes.jmlr2001()),
        type_sizes=fontsizes.jmlr2001(default_smaller=0),
        fonts=_tex_throughout,
    ),
}
_TYPE_SIZE_KEYS = list(fontsizes.neurips2024())  # Every venue sets the same keys.
_KEPT_WITH_A_FIGURE = [*_JOURNAL, *_TYPE_SIZE_KEYS]


class GridSize(NamedTuple):
    """The size of a figure with several panels, in inches. A height of None fits the panels."""

    width: float
    height: float | None


class _Sizes(NamedTuple):
    """The current style's figure size for one column of panels, and for several columns."""

    one_column: GridSize
    several_columns: GridSize


_current_sizes: ContextVar[_Sizes | None] = ContextVar("kdecore_figure_sizes", default=None)


@contextmanager
def style(
    name: str = "journal", *, width: str | float | None = None, height: float | None = None
) -> Iterator[None]:
    """Draw figures at their printed size, in a block that starts with `with`.

    Labels have the font and the size of the venue's text, and legends are two points smaller. No
    style needs LaTeX. Fonts are embedded as TrueType. The six colours stay apart under colour
    blindness and in greyscale. A figure that pyplot or this module draws in the block keeps the
    style if it is saved after the block.

    Parameters
    ----------
    name : {"journal", "neurips", "aistats", "icml", "jmlr"}
        The style. It starts from Matplotlib's defaults, whatever your own settings are. The
        venues' sizes come from tueplots. In "journal" even a tick's exponent is 7 point.
    width : {"column", "page"} or float, optional
        A number is in inches. NeurIPS has one column of 5.5 inches, and JMLR one of 6. The others
        have columns of 3.25 on a page of 6.75. The default is a column, but `panels` takes the
        page for panels that stand side by side.
    height : float, optional
        In inches. The default is 2.4, or for `panels` what its rows need. A figure that this
        module makes then grows to hold its legend.

    Yields
    ------
    None
        Matplotlib's settings are restored at the end of the block.

    Examples
    --------
    >>> import kdecore, matplotlib.pyplot as plt
    >>> with kdecore.plot.style("icml", width="page"):
    ...     figure, (left, right) = plt.subplots(1, 2)
    >>> figure.savefig("wide.pdf")
    >>> float(figure.get_figwidth())
    6.75
    """
    venue = look_up(name, _VENUES, "style")
    if height is not None:
        height = as_positive(height, "height")
    narrow = _inches("column" if width is None else width, venue)
    wide = _inches("page" if width is None else width, venue)
    settings = _JOURNAL | venue.type_sizes | venue.fonts()
    settings["figure.figsize"] = (narrow, _DEFAULT_HEIGHT if height is None else height)

    with mpl.rc_context():
        mpl.rcdefaults()
        mpl.rcParams.update(settings)
        token = _current_sizes.set(_Sizes(GridSize(narrow, height), GridSize(wide, height)))
        try:
            yield
        finally:
            _current_sizes.reset(token)


def _inches(width: str | float, venue: _Venue) -> float:
    if isinstance(width, str):
        return look_up(width, {"column": venue.column_width, "page": venue.page_width}, "width")
    return as_positive(width, "width")


def grid_size(column_count: int) -> GridSize | None:
    """Return the style's size for so many panels side by side, or None outside a style."""
    sizes = _current_sizes.get()
    if sizes is None:
        return None
    return sizes.one_column if column_count == 1 else sizes.several_columns


def nth_look(index: int) -> dict[str, Any]:
    """Return the colour and the marker of the series with this index."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def rimmed(look: dict[str, Any]) -> dict[str, Any]:
    """Give a dark edge to markers of the palest colour, which would be faint on white paper."""
    if str(look["color"]) == SKY:
        return {"markeredgecolor": BLUE} | look
    return look


def in_style() -> bool:
    return _HOOK in mpl.rcParams["figure.hooks"]


def keep(figure: Figure) -> None:
    """Make the figure's `savefig` use the current style, even after the style's block has ended.

    Matplotlib reads some settings only on saving. Outside a style, only the embedding of fonts as
    TrueType is kept.
    """
    settings: Settings = _TRUETYPE
    if in_style():
        settings = {key: mpl.rcParams[key] for key in _KEPT_WITH_A_FIGURE}
    # An attribute of the instance hides the class's method. The first style to set one stays.
    if "savefig" not in vars(figure):
        vars(figure)["savefig"] = partial(_save, figure, settings)


def _save(figure: Figure, settings: Settings, fname: Any, **options: Any) -> None:
    if in_style():  # The style of the block that saves the figure takes precedence.
        settings = {}
    fonts = truetype_page(fname) if isinstance(fname, PdfPages) else nullcontext()
    with mpl.rc_context(settings), fonts:
        type(figure).savefig(figure, fname, **options)
