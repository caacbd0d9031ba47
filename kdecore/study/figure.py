"""A study's risk and least size against n, on log scales."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from kdecore.study.results import Results
from kdecore.study.trials import FULL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which the colour-blind can tell apart.
_COLOURS = ("#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_MARKERS = "os^vDP"


def plot_rates(
    results: Results, *, theory: Mapping[str, float] | None = None, title: str = ""
) -> "Figure":
    """Draw each curve in `results.slopes` for the risk or m*, with its interval.

    Parameters
    ----------
    results : Results
        A study with two or more n.
    theory : dict, optional
        The slope of a dashed guide, by a method's name or "full".
    title : str
        The figure's title.

    Returns
    -------
    matplotlib.figure.Figure
        Save it with its `savefig`.

    Examples
    --------
    >>> from kdecore.study import plot_rates
    >>> from kdecore.study import Study
    >>> from kdecore.targets import Cusp
    >>> results = Study(targets=[Cusp()], n=[100, 6400], bandwidth=lambda n: n**-0.25 / 5).run()
    >>> plot_rates(results, theory={"full": -0.375}).savefig("rates.png")
    """
    from matplotlib.figure import Figure

    factor = results.manifest["factor"]
    panels = [
        ("risk", results.risks, "risk, the mean L2 loss"),
        ("least_size", results.least_sizes, f"least size within {factor} × the full KDE's risk"),
    ]
    panels = [panel for panel in panels if any(s["quantity"] == panel[0] for s in results.slopes)]
    if not panels:
        raise ValueError("there is no slope to draw; give the study two or more n")
    curves = list(dict.fromkeys((s["target"], s["method"]) for s in results.slopes))
    several_targets = len({target for target, _ in curves}) > 1
    figure = Figure(figsize=(5.2 * len(panels), 4.4), layout="constrained")
    figure.suptitle(title, parse_math=False)
    for position, (quantity, table, label) in enumerate(panels, 1):
        ax = figure.add_subplot(1, len(panels), position)
        lines, names = [], []
        for slope in (s for s in results.slopes if s["quantity"] == quantity):
            target, method = curve = slope["target"], slope["method"]
            rows = [row for row in table if (row["target"], row["method"]) == curve]
            n, y, low, high = ([row[c] for row in rows] for c in ("n", quantity, "low", "high"))
            style: dict[str, Any] = {"color": _COLOURS[curves.index(curve) % len(_COLOURS)]}
            lines += ax.loglog(n, y, marker=_MARKERS[curves.index(curve) % len(_MARKERS)], **style)
            ax.fill_between(n, low, high, alpha=0.15, linewidth=0, **style)
            name = f"{target}, " * several_targets + ("full KDE" if method == FULL else method)
            names.append(f"{name}: slope {slope['slope']:.2f}")
            if theory and method in theory:
                guide = np.power(n, float(theory[method]))
                guide *= np.exp(np.mean(np.log(y / guide)))
                ax.plot(n, guide, linestyle="--", linewidth=1, **style)
                names[-1] += f", theory {theory[method]:.2f} (dashed)"
        ax.set(xlabel="sample size n", ylabel=label)
        for text in ax.legend(lines, names, frameon=False, fontsize="small").get_texts():
            text.set_parse_math(False)
    return figure
