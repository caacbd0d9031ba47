"""A study's risks and least sizes in a panel for each loss and parameter."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from kdecore.study.core.curves import axis_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = 3


def plot_rates(
    results: Any, *, theory: Mapping[str, float] | None = None, title: str = ""
) -> "Figure":
    """Draw each curve of risk or of m* with its interval, in a panel for each loss and parameter.

    Each panel is a `kdecore.plot.rates`, which also draws on axes of your own.

    Parameters
    ----------
    results : Results
        A study with two or more n.
    theory : dict, optional
        Other slopes for the dashes, by a method's name or "full". Targets that differ in
        smoothness or dimension share no theory, so they keep their own.
    title : str
        The figure's title, which may hold mathematics between dollar signs.

    Returns
    -------
    matplotlib.figure.Figure
        Save it with its `savefig`.

    Examples
    --------
    >>> from kdecore.study import Study, plot_rates
    >>> from kdecore.targets import Lacunary
    >>> study = Study(targets=[Lacunary()], n=[100, 6400], bandwidth=lambda n: n ** (-1 / 3) / 10)
    >>> plot_rates(study.run()).savefig("rates.png")
    """
    from matplotlib.figure import Figure

    from kdecore.plot import axes, rates, styles

    found = dict.fromkeys(
        (row["quantity"], row["loss"], axis_of(row["against"])) for row in results.slopes
    )
    panels = [panel for kind in ("risk", "least_size") for panel in found if panel[0] == kind]
    if not panels:
        raise ValueError("there is no slope to draw; give the study two or more n")
    columns = 2 if len(panels) == 4 else min(len(panels), _COLUMNS)
    rows = math.ceil(len(panels) / columns)
    in_panel = Counter((row["quantity"], row["loss"], row["against"]) for row in results.slopes)
    methods = {(row["target"], row["method"]) for row in results.slopes}
    curves = max(len(methods), *in_panel.values())
    figure = Figure(figsize=(4.8 * columns, (3.9 + 0.2 * curves) * rows), layout="constrained")
    styles.keep(figure)
    figure.suptitle(axes.as_label(title))
    kinds = {(s.get("beta"), len(s.get("support", ()))) for s in results.manifest["settings"]}
    theory = theory if len(kinds) == 1 else None
    looks = {}
    if len({target for target, _ in methods}) == 1 and not results.manifest["grid"]:
        # A method keeps its look throughout.
        names = dict.fromkeys(row["method"] for row in results.slopes)
        looks = {method: styles.nth_look(place) for place, method in enumerate(names)}
    for position, (quantity, loss, x) in enumerate(panels, 1):
        ax = figure.add_subplot(rows, columns, position)
        slopes = theory if x == "n" else None
        rates(results, ax, x=x, y=quantity, loss=loss, theory=slopes, looks=looks)
        if quantity == "least_size":
            within = f"within {results.manifest['factor']} × the full {axes.as_text(loss)} risk"
            ax.set_ylabel(f"least size {within}")
        axes.move_legend_below(ax, ax.transAxes)
    _make_room_for_legends(figure, columns)
    return figure


def _make_room_for_legends(figure: "Figure", columns: int) -> None:
    """A legend is centred below its axes, whose labels take an inch on the left."""
    legends = [legend for ax in figure.axes if (legend := ax.get_legend())]
    widest = max((legend.get_window_extent().width for legend in legends), default=0) / figure.dpi
    figure.set_figwidth(max(figure.get_figwidth(), columns * (widest + 1)))
