"""A study's risks and least sizes against n, on log scales."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from kdecore.study.report.columns import judged
from kdecore.study.tables import Row
from kdecore.study.trials import FULL

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which the colour-blind can tell apart.
_COLOURS = ("#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_MARKERS = "os^vDP"
_GREY = "#999999"
_COLUMNS, _MOST_TICKS = 3, 5
_CURVE = ("target", "method", "loss")

Labelled: TypeAlias = list[tuple[Any, str]]


def plot_rates(
    results: Any, *, theory: Mapping[str, float] | None = None, title: str = ""
) -> "Figure":
    """Draw each curve of risk or of m* with its interval, in a panel for each loss.

    Dashes have the theory's slope. Under the risks, a grey line is the computed lower bound.

    Parameters
    ----------
    results : Results
        A study with two or more n.
    theory : dict, optional
        Other slopes for the dashes, by a method's name or "full". Targets that differ in
        smoothness or dimension share no theory, so they keep their own.
    title : str
        The figure's title.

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

    found = dict.fromkeys((row["quantity"], row["loss"]) for row in results.slopes)
    panels = [panel for kind in ("risk", "least_size") for panel in found if panel[0] == kind]
    if not panels:
        raise ValueError("there is no slope to draw; give the study two or more n")
    columns = 2 if len(panels) == 4 else min(len(panels), _COLUMNS)
    rows = math.ceil(len(panels) / columns)
    curves = len({(row["target"], row["method"]) for row in results.slopes})
    figure = Figure(figsize=(4.8 * columns, (3.9 + 0.2 * curves) * rows), layout="constrained")
    figure.suptitle(title, parse_math=False)
    for position, (quantity, loss) in enumerate(panels, 1):
        draw(ax := figure.add_subplot(rows, columns, position), results, quantity, loss, theory)
        if legend := ax.get_legend():  # Under the axes, it hides no curve.
            legend.set_loc("upper center")
            legend.set_bbox_to_anchor((0.5, -0.16))
    return figure


def draw(
    ax: "Axes", results: Any, quantity: str, loss: str, theory: Mapping[str, float] | None = None
) -> None:
    """One panel: the "risk" or the "least_size" under one loss."""
    slopes = [row for row in results.slopes if (row["quantity"], row["loss"]) == (quantity, loss)]
    lines = _curves(ax, results, slopes, theory or {})
    if quantity == "risk":
        lines += _lower_bounds(ax, results, loss)
    # The lines set the range, since few replicates can give a band that spans many decades.
    heights = np.concatenate([line.get_ydata() for line, _ in lines])
    heights = heights[heights > 0] if (heights > 0).any() else np.ones(1)
    ns = sorted({float(setting["n"]) for setting in results.manifest["settings"]})
    ax.set(xlim=(min(ns) / 1.3, max(ns) * 1.3), ylim=(heights.min() / 1.4, heights.max() * 1.4))
    ax.set(xscale="log", yscale="log", xlabel="sample size n")
    marked = ns[:: math.ceil(len(ns) / _MOST_TICKS)]
    ax.set_xticks(marked, [f"{n:,.0f}" if n < 10**7 else f"{n:.2g}" for n in marked])
    ax.set_xticks([], minor=True)
    label = f"risk, the mean {loss} loss"
    if quantity != "risk":
        label = f"least size within {results.manifest['factor']} × the full {loss} risk"
    ax.set_ylabel(label, parse_math=False)
    heading = f"slopes against {slopes[0]['against']}"
    style: dict[str, Any] = {"fontsize": "small", "title_fontsize": "small", "edgecolor": "none"}
    for text in ax.legend(*zip(*lines, strict=True), title=heading, **style).get_texts():
        text.set_parse_math(False)


def _curves(ax: "Axes", results: Any, slopes: list[Row], theory: Mapping[str, float]) -> Labelled:
    order = list(dict.fromkeys((row["target"], row["method"]) for row in results.slopes))
    kinds = {(s.get("beta"), len(s.get("support", ()))) for s in results.manifest["settings"]}
    lines = []
    for slope in map(judged, slopes):
        target, method, quantity = slope["target"], slope["method"], slope["quantity"]
        table = results.risks if quantity == "risk" else results.least_sizes
        rows = [row for row in table if all(row[key] == slope[key] for key in _CURVE)]
        n, y, low, high = (_column(rows, name) for name in ("n", quantity, "low", "high"))
        place = order.index((target, method))
        colour = _COLOURS[place % len(_COLOURS)]
        (line,) = ax.plot(n, y, marker=_MARKERS[place % len(_MARKERS)], color=colour)
        ax.fill_between(n, low, high, alpha=0.15, linewidth=0, color=colour)
        name = _prefix(results, target) + ("full KDE" if method == FULL else method)
        name += ": none" if math.isnan(slope["slope"]) else f": {slope['slope']:.2f}"
        expected = theory.get(method, slope["theory"]) if len(kinds) == 1 else slope["theory"]
        if expected is not None and (y > 0).any():
            guide = (n if slope["against"] == "n" else n / np.log(n)) ** float(expected)
            guide *= np.exp(np.mean(np.log(y[y > 0] / guide[y > 0])))
            ax.plot(n, guide, linestyle="--", linewidth=1, color=colour)
            name += f", theory {expected:.2f} (dashed)"
        lines.append((line, name))
    return lines


def _lower_bounds(ax: "Axes", results: Any, loss: str) -> Labelled:
    bounds, lines = [row for row in results.lower_bounds if row["loss"] == loss], []
    for place, target in enumerate(dict.fromkeys(row["target"] for row in bounds)):
        rows = [row for row in bounds if row["target"] == target]
        dashes = (1, 1 + place) if place else ()
        (line,) = ax.plot(_column(rows, "n"), _column(rows, "bound"), color=_GREY, dashes=dashes)
        lines.append((line, _prefix(results, target) + "minimax lower bound"))
    return lines


def _prefix(results: Any, target: str) -> str:
    """The target's name, if there are several."""
    return f"{target}, " * (len({row["target"] for row in results.slopes}) > 1)


def _column(rows: list[Row], name: str) -> Any:
    return np.array([row[name] for row in rows], dtype=float)
