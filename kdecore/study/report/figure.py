"""A study's risks and least sizes against n, on log scales."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from kdecore.study.tables import Row
from kdecore.study.trials import FULL

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which the colour-blind can tell apart.
_COLOURS = ("#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_MARKERS = "os^vDP"
_COLUMNS = 3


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
    figure = Figure(figsize=(5.2 * columns, 4.4 * rows), layout="constrained")
    figure.suptitle(title, parse_math=False)
    for position, (quantity, loss) in enumerate(panels, 1):
        draw(figure.add_subplot(rows, columns, position), results, quantity, loss, theory)
    return figure


def draw(
    ax: "Axes", results: Any, quantity: str, loss: str, theory: Mapping[str, float] | None = None
) -> None:
    """One panel: the "risk" or the "least_size" under one loss."""
    curves = list(dict.fromkeys((row["target"], row["method"]) for row in results.slopes))
    several_targets = len({target for target, _ in curves}) > 1
    kinds = {(s.get("beta"), len(s.get("support", ()))) for s in results.manifest["settings"]}
    given = theory if theory and len(kinds) == 1 else {}
    table = results.risks if quantity == "risk" else results.least_sizes
    lines, names = [], []
    for slope in (s for s in results.slopes if (s["quantity"], s["loss"]) == (quantity, loss)):
        target, method = curve = slope["target"], slope["method"]
        rows = [r for r in table if (r["target"], r["method"], r["loss"]) == (*curve, loss)]
        n, y, low, high = (_column(rows, name) for name in ("n", quantity, "low", "high"))
        style: dict[str, Any] = {"color": _COLOURS[curves.index(curve) % len(_COLOURS)]}
        lines += ax.plot(n, y, marker=_MARKERS[curves.index(curve) % len(_MARKERS)], **style)
        ax.fill_between(n, low, high, alpha=0.15, linewidth=0, **style)
        with_log = slope["against"] != "n"
        name = f"{target}, " * several_targets + ("full KDE" if method == FULL else method)
        names.append(f"{name}: slope {slope['log_slope' if with_log else 'slope']:.2f}")
        if (expected := given.get(method, slope["theory"])) is not None and (y > 0).any():
            guide = (n / np.log(n) if with_log else n) ** float(expected)
            guide *= np.exp(np.mean(np.log(y / guide, where=y > 0, out=y * 0)[y > 0]))
            ax.plot(n, guide, linestyle="--", linewidth=1, **style)
            names[-1] += f", theory {expected:.2f} (dashed)"
    bounds = [row for row in results.lower_bounds if row["loss"] == loss and quantity == "risk"]
    for place, target in enumerate(dict.fromkeys(row["target"] for row in bounds)):
        rows = [row for row in bounds if row["target"] == target]
        dashes = (1, 1 + place) if place else ()
        lines += ax.plot(_column(rows, "n"), _column(rows, "bound"), color="#999999", dashes=dashes)
        names.append(f"{target}, " * several_targets + "minimax lower bound")
    factor = results.manifest["factor"]
    label = f"risk, the mean {loss} loss"
    if quantity != "risk":
        label = f"least size within {factor} × the full KDE's {loss} risk"
    if not any(np.greater(line.get_ydata(), 0).any() for line in lines):  # Every trial failed.
        ax.set(xlim=(1, 10), ylim=(1, 10))
    ax.set(xscale="log", yscale="log", xlabel="sample size n")
    ax.set_ylabel(label, parse_math=False)
    against = {
        s["against"] for s in results.slopes if (s["quantity"], s["loss"]) == (quantity, loss)
    }
    heading = None if against == {"n"} else "slopes against n / log n"
    legend = ax.legend(
        lines, names, title=heading, fontsize="small", title_fontsize="small", edgecolor="none"
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def _column(rows: list[Row], name: str) -> Any:
    return np.array([row[name] for row in rows], dtype=float)
