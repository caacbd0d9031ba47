"""The worst risk over a class at the best bandwidth, against the size, for each smoothness."""

from fractions import Fraction

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kdecore import plot
from paper_figs import style
from paper_figs.tables import Tables


def _panel(ax: Axes, risks: pd.DataFrame, theory: dict[str, float]) -> None:
    # Risks are in proportion to the radius, and the adaptive method's class has a smaller one.
    rows = risks.assign(risk=risks.risk / risks.L)[["method", "size", "risk"]]
    plot.rates(rows, ax, x="size", theory=theory, legend=False, **style.NAMES)
    for method, above in ("random", True), ("quantile", True), ("caratheodory", False):
        part, slope = rows[rows.method == method], theory[method]
        label = f"$m^{{{Fraction(slope).limit_denominator(20)}}}$"
        style.label_power(ax, part["size"], part.risk, slope, label, above=above)
    ax.set(xlim=(risks["size"].min() / 5, None))  # Room for the first label.
    ax.set(title=rf"$\beta = {risks.beta.iloc[0]:g}$", xlabel="", ylabel="")


def draw(tables: Tables) -> Figure:
    risks = tables.of_study("exponents", "risks", needs="beta dim method L size risk")
    risks = risks.query("dim == 1 and method != 'full'")
    slopes = tables.slopes("exponents").query("quantity == 'risk slope in m' and dim == 1")
    figure = style.canvas(2.9)
    panels = figure.subplots(1, risks.beta.nunique(), squeeze=False)[0]
    for ax, (beta, rows) in zip(panels, risks.groupby("beta"), strict=True):
        _panel(ax, rows, slopes[slopes.beta == beta].set_index("method").theory.to_dict())
    panels[0].set_ylabel("worst $L_2$ risk over the radius")
    figure.supxlabel("points kept, $m$, or the encoder's bits")
    style.shared_legend(figure, 7, [style.THEORY])
    return figure
