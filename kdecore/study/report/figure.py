"""A study's risks and least sizes against n, in a panel for each loss."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = 3


def plot_rates(
    results: Any, *, theory: Mapping[str, float] | None = None, title: str = ""
) -> "Figure":
    """Draw each curve of risk or of m* with its interval, in a panel for each loss.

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

    found = dict.fromkeys((row["quantity"], row["loss"]) for row in results.slopes)
    panels = [panel for kind in ("risk", "least_size") for panel in found if panel[0] == kind]
    if not panels:
        raise ValueError("there is no slope to draw; give the study two or more n")
    columns = 2 if len(panels) == 4 else min(len(panels), _COLUMNS)
    rows = math.ceil(len(panels) / columns)
    curves = len({(row["target"], row["method"]) for row in results.slopes})
    figure = Figure(figsize=(4.8 * columns, (3.9 + 0.2 * curves) * rows), layout="constrained")
    styles.keep(figure)
    figure.suptitle(axes.as_label(title))
    kinds = {(s.get("beta"), len(s.get("support", ()))) for s in results.manifest["settings"]}
    theory = theory if len(kinds) == 1 else None
    looks = {}
    if len({row["target"] for row in results.slopes}) == 1:  # A method keeps its look throughout.
        methods = dict.fromkeys(row["method"] for row in results.slopes)
        looks = {method: styles.nth_look(place) for place, method in enumerate(methods)}
    for position, (quantity, loss) in enumerate(panels, 1):
        ax = figure.add_subplot(rows, columns, position)
        rates(results, ax, y=quantity, loss=loss, theory=theory, looks=looks)
        if quantity == "least_size":
            within = f"within {results.manifest['factor']} × the full {axes.as_text(loss)} risk"
            ax.set_ylabel(f"least size {within}")
        axes.move_legend_below(ax, ax.transAxes)
    return figure
