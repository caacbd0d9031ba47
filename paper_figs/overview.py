"""The project in one picture: a rate, some inequalities and a coreset."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kdecore import plot
from paper_figs import style
from paper_figs.tables import Tables

_CLAIMS = {
    "Pinsker": "Pinsker",
    "Fano": "Fano",
    "Hardy": "Hardy",
    "Dvoretzky–Kiefer–Wolfowitz": "DKW",
    "Hoeffding's inequality": "Hoeffding",
    "Shapiro, n = 12": "Shapiro, $n = 12$",
    "Shapiro, n = 14": "Shapiro, $n = 14$",
}


def _rate(ax: Axes, tables: Tables) -> None:
    rows = tables.of_study("lower_bounds", needs="case n bound simulated se")
    rows = rows[rows.case == "Lipschitz"]
    ends = {"low": rows.simulated - 2 * rows.se, "high": rows.simulated + 2 * rows.se}
    rows = rows[["n", "bound"]].assign(risk=rows.simulated, **ends)
    plot.rates(rows, ax, theory=-2 / 3, legend=False)
    style.label_power(
        ax, rows.n, rows.risk, -2 / 3, "best kernel", above=True, size=style.SMALL_TYPE
    )
    style.label_power(
        ax, rows.n, rows.bound, -2 / 3, "minimax lower bound", above=False, size=style.SMALL_TYPE
    )
    ax.legend([style.THEORY], ["theory, slope −2/3"], loc="upper right", borderpad=0)
    ax.margins(y=0.16)
    ax.set_ylabel("worst MISE, Lipschitz class")


def _claims(ax: Axes, tables: Tables) -> None:
    ledger = tables.ledger(needs="statement verdict tightest_ratio")
    ledger = ledger[ledger.statement.isin(_CLAIMS)].set_index("statement")
    plot.tightness(ledger.reindex(list(_CLAIMS)).reset_index(), ax, labels=_CLAIMS)
    ax.legend().remove()
    style.note(ax, "false", (1, len(_CLAIMS) - 1), (-5, 0), ha="right", color=style.RED)
    for row, name in enumerate(_CLAIMS):
        if ledger.verdict.get(name) == "proved":
            style.note(ax, "proved", (1, row), (-5, 0), ha="right", color=style.TEAL)
    ax.set_xticks([0.8, 0.9, 1], ["0.8", "0.9", "1"])
    ax.set(xlim=(0.76, 1.12), xlabel="largest lhs / rhs")


def _coreset(ax: Axes, tables: Tables) -> None:
    curves = tables.of_study("illustrations", "curves", needs="x full adaptive").set_index("x")
    points = tables.of_study("illustrations", "points", needs="method n x weight error")
    kept, top = points[points.method == "adaptive"], curves.full.max()
    full = f"KDE of {kept.n.iloc[0]:,} points"
    small = f"KDE of {len(kept)}: error {style.two_digits(100 * kept.error.iloc[0])}%"
    ax.fill_between(curves.index, curves.full, color="#d9d9d9", linewidth=0, label=full)
    ax.plot(curves.adaptive, color=style.BLUE, label=small)
    stems = 0.45 * top * kept.weight / kept.weight.max()
    ax.vlines(kept.x, 0, stems, style.RED, linewidth=0.7, label="their weights")
    ax.set(xlim=(-0.45, 0.45), ylim=(0, 1.4 * top), xlabel="$x$", ylabel="density")
    ax.legend(loc="upper right", handlelength=1.2, borderpad=0)


def draw(tables: Tables) -> Figure:
    figure = style.canvas(2.3)
    panels = figure.subfigures(1, 3, squeeze=False)[0]
    jobs = {"Measure a rate": _rate, "Test an inequality": _claims, "Compress a density": _coreset}
    for panel, (title, job) in zip(panels, jobs.items(), strict=True):
        job(panel.subplots(), tables)
        panel.suptitle(title, weight="bold")
    return figure
