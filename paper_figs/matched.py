"""The worst error in the loss at fresh queries, for matched coresets and for sampled ones."""

from matplotlib.figure import Figure

from kdecore import plot
from paper_figs import style
from paper_figs.tables import Tables

_METHODS = ("uniform", "sensitivity", "calibrated", "matched")
_QUERIES = {"posterior": "Queries from the posterior", "normal": "Standard normal queries"}
_DATASETS = {"htru2": "HTRU2", "skin": "Skin"}


def draw(tables: Tables) -> Figure:
    table = tables.of_study("matched", needs=f"dataset loss queries {' '.join(_METHODS)}")
    cases = table.groupby(["dataset", "loss"], sort=False)
    table, figure = table.assign(place=cases.ngroup()), style.canvas(2.5)
    panels = figure.subplots(1, len(_QUERIES), sharey=True)
    for ax, (queries, title) in zip(panels, _QUERIES.items(), strict=True):
        rows = table[table.queries == queries]
        for step, method in enumerate(_METHODS):
            lower = rows.assign(place=rows.place + 0.16 * (step - 1.5))
            style.curve(ax, lower, method, "place", method, linestyle="", alpha=0.8)
        plot.log_scales(ax, "x")
        ax.set_title(title)
        for place in range(1, len(cases), 2):
            ax.axhspan(place - 0.5, place + 0.5, color="#f2f2f2", linewidth=0, zorder=0)
        ax.grid(False, axis="y")
        ax.tick_params(left=False)
    names = [f"{_DATASETS.get(name, name)}, {loss}" for (name, loss), _ in cases]
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.5, -0.5)
    figure.supxlabel(
        "worst relative error in the loss at fresh queries (a mark for each replicate)"
    )
    style.shared_legend(figure, len(_METHODS))
    return figure
