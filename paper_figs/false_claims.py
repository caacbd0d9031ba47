"""How many slightly false inequalities each search refutes, in the same time."""

from matplotlib.figure import Figure

from paper_figs import style
from paper_figs.tables import Tables

_SEARCHES = {
    "worst_case": "kdecore's worst_case",
    "spaces_with_target": "Hypothesis, kdecore's spaces, target()",
    "spaces": "Hypothesis, kdecore's spaces",
    "floats_with_target": "Hypothesis, floats, target()",
    "floats": "Hypothesis, floats",
}
_SHADES = {3: style.BLUE, 2: style.TEAL, 1: style.SKY, 0: "white"}


def draw(tables: Tables) -> Figure:
    table = tables.of_benchmark("inequalities", needs=f"claim {' '.join(_SEARCHES)}")
    found = table[~table.claim.str.startswith("All, ")][list(_SEARCHES)]
    ax = (figure := style.canvas(1.9)).subplots()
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
