"""How many slightly false inequalities each search refutes, in the same time."""

from matplotlib.figure import Figure

from paper_figs import style
from paper_figs.tables import Tables

_SEARCHES = {
    "worst_case": "kdecore's worst_case",
    "nelder_mead": "Nelder–Mead with restarts",
    "hypothesis": "Hypothesis with target()",
}
_SHADES = {3: style.BLUE, 2: style.TEAL, 1: style.SKY, 0: "white"}


def draw(tables: Tables) -> Figure:
    table = tables.of_benchmark("inequalities", needs=f"claim tries {' '.join(_SEARCHES)}")
    # The rows of totals have more tries than one claim has.
    found = table[table.tries == max(_SHADES)][list(_SEARCHES)]
    ax = (figure := style.canvas(1.5)).subplots()
    for seeds, colour in _SHADES.items():
        label = f"refuted from {seeds} of {max(_SHADES)} seeds" if seeds else "missed"
        counts, before = (found == seeds).sum(), (found > seeds).sum()
        ax.barh(
            list(_SEARCHES.values()), counts, 0.7, before, label=label, fc=colour, ec="k", lw=0.4
        )
    ax.set(xlim=(0, len(found)), xlabel="slightly false inequalities")
    ax.invert_yaxis()
    ax.tick_params(left=False)
    style.shared_legend(figure, len(_SHADES))
    return figure
