"""Classical estimators: their exponents against the smoothness, and the sup loss's logarithm."""

from typing import Any

from matplotlib.figure import Figure

from kdecore import plot
from paper_figs import style
from paper_figs.tables import Tables

_ORDERS = {"histogram": 1, "gaussian": 2, "gaussian lepski": 2}
_ABSCISSAE = {"n": ("$n$", style.GREY, "s"), "n/log n": (r"$n\,/\,\log\,n$", style.RED, "^")}


def _theory(row: dict[str, Any]) -> float:
    beta = min(row["beta"], _ORDERS.get(row["method"], 4))
    return -beta / (2 * beta + 1)


def draw(tables: Tables) -> Figure:
    checks = tables.slopes("textbook").query("quantity == 'risk slope'")
    risks = tables.of_study("textbook", needs="beta method loss n risk low high")
    figure = style.canvas(2.8)
    left, right = figure.subplots(1, 2, width_ratios=(1.3, 1))
    plot.exponents(checks, left, y="measured", theory=_theory, **style.NAMES)
    left.set(title="A method of low order stops gaining", ylabel="exponent of the $L_2$ risk")
    left.legend(handles=[*left.get_legend_handles_labels()[0], style.THEORY], loc="upper right")

    sup = risks[risks.loss == "sup"]
    slope = _theory(sup.iloc[0].to_dict())
    for against, (name, colour, marker) in _ABSCISSAE.items():
        look = {"color": colour, "marker": marker, "label": f"over a power of {name}"}
        rows = sup.assign(against=against)
        plot.compensated(
            rows, right, theory=slope, normalise=True, looks={sup.method.iloc[0]: look}
        )
    right.legend(loc="upper left")
    right.set(title="The sup loss costs a logarithm", ylabel="compensated sup risk")
    return figure
