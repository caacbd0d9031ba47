"""The minimax squared risk, between its lower bound and the best filter's worst risk."""

from matplotlib.figure import Figure

from paper_figs import style
from paper_figs.tables import Tables

_TITLES = {
    "Sobolev 1": r"Sobolev, $\beta = 1$, MISE",
    "Sobolev 2": r"Sobolev, $\beta = 2$, MISE",
    "Lipschitz at a point": "Lipschitz, at a point",
    "Lipschitz": "Lipschitz, MISE",
}


def draw(tables: Tables) -> Figure:
    table = tables.of_study("lower_bounds", needs="case n bound simulated se upper unit")
    checks = tables.of_study("lower_bounds", "checks", needs="check theory")
    known_limits = checks.set_index("check").theory
    figure = style.canvas(2.5)
    panels = figure.subplots(1, len(_TITLES), sharey=True)
    for ax, (case, title) in zip(panels, _TITLES.items(), strict=True):
        rows = table[table.case == case]
        scaled = rows[["bound", "simulated", "se", "upper"]].div(rows.unit, axis=0)
        ax.fill_between(rows.n, scaled.bound, scaled.upper, color=style.BLUE, alpha=0.12, lw=0)
        ax.plot(rows.n, scaled.upper, color=style.BLUE, label="Proved upper bound")
        ax.plot(rows.n, scaled.bound, color=style.RED, label="Proved lower bound")
        label = "Best filter's worst risk, simulated"
        ax.errorbar(rows.n, scaled.simulated, 2 * scaled.se, fmt=".", color=style.INK, label=label)
        if f"constant: {case}" in known_limits:
            ax.axhline(known_limits[f"constant: {case}"], label="Known limit", **style.GUIDE)
        ax.set(title=title, xscale="log", xlabel="sample size $n$", ylabel="minimax risk / rate")
        ax.set_xticks(rows.n)
        ax.minorticks_off()
        ax.label_outer()
    panels[0].set_ylim(bottom=0)
    style.shared_legend(figure, 4)
    return figure
