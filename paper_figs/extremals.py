"""The extremal functions that the search finds for six inequalities, beside the known ones."""

from matplotlib.figure import Figure

from paper_figs import style
from paper_figs.tables import Tables

_SHAPES = {
    "Agmon": "exponential",
    "Nash": "raised cosine",
    "Gagliardo–Nirenberg": "sech",
    "Heisenberg": "Gaussian",
    "Epanechnikov": "parabola",
    "Terrell": "triweight",
}


def draw(tables: Tables) -> Figure:
    table = tables.of_study("worst_cases", "functions", needs="claim x found known")
    figure = style.canvas(3.2)
    panels = figure.subplots(2, 3, sharex=True, sharey=True)
    for ax, (claim, shape) in zip(panels.flat, _SHAPES.items(), strict=True):
        rows = table[table.claim == claim]
        ax.plot(rows.x, rows.known, color=style.SKY, linewidth=3.5, label="Known extremal function")
        ax.plot(rows.x, rows.found, color=style.BLUE, label="Found by the search")
        ax.set(title=f"{claim}: {shape}", xlabel="$x$", ylabel="$f(x)$", yticks=[0, 1])
        ax.label_outer()
    style.shared_legend(figure, 2)
    return figure
