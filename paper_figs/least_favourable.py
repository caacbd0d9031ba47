"""The density on which each of four estimators does worst, and the estimator's mean there."""

from matplotlib.figure import Figure

from paper_figs import style
from paper_figs.tables import Tables

_TITLES = {
    "histogram": "Histogram, MISE\nLipschitz on a circle",
    "kernel": "Kernel, MISE\nLipschitz on a line",
    "kernel at a point": "Kernel, error at 0\nLipschitz on a circle",
    "projection": "Projection, MISE\nSobolev, $\\beta = 1$",
}


def draw(tables: Tables) -> Figure:
    table = tables.of_study("worst_cases", "densities", needs="case x density mean_estimate")
    figure = style.canvas(2.4)
    panels = figure.subplots(1, len(_TITLES), sharey=True)
    for ax, (case, title) in zip(panels, _TITLES.items(), strict=True):
        rows = table[table.case == case]
        ax.plot(rows.x, rows.density, color=style.BLUE, label="Least favourable density found")
        ax.plot(rows.x, rows.mean_estimate, color=style.ORANGE, label="Mean of the estimator")
        ax.set(title=title, xlabel="$x$", ylabel="density", xlim=(-0.55, 0.55))
        ax.set_xticks([-0.5, 0, 0.5], ["−½", "0", "½"])
        ax.label_outer()
    panels[0].set_ylim(bottom=0)
    style.shared_legend(figure, 2)
    return figure
