"""Each estimator's worst risk on the bump family, over the computed minimax lower bound."""

from matplotlib.figure import Figure

from kdecore import plot
from paper_figs import style
from paper_figs.tables import Tables

_LOSSES = {
    "l1": "$L_1$ loss",
    "l2": "$L_2$ loss",
    "pointwise(0.1)": "At one point",
    "sup": "Sup loss",
}


def draw(tables: Tables) -> Figure:
    risks = tables.of_study("lower_bounds", needs="beta loss method n risk low high bound")
    figure = style.canvas(2.7)
    panels = figure.subplots(1, len(_LOSSES), sharey=True)
    for ax, (loss, title) in zip(panels, _LOSSES.items(), strict=True):
        plot.rates(risks.query("beta == 1"), ax, loss=loss, **style.NAMES)
        ax.set(title=title, ylabel=r"worst risk on the bumps, $\beta = 1$")
        ax.label_outer()
    style.shared_legend(figure, 6)
    return figure
