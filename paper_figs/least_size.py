"""The headline: the least size m*(n) of each method, and every exponent beside its theory."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kdecore.study import minimax_slopes
from paper_figs import style
from paper_figs.tables import Tables

_BETA = 1
# Each class of weights, with its methods, and how far above or below them its guide runs.
_CLASSES = {
    "random sample": (["random"], 2.0),
    "equal weights": (["quantile", "halving"], 2.0),
    "free weights": (["caratheodory", "adaptive"], 2.0),
}
_BAND = ("low", "high")


def _growth(ax: Axes, rows: pd.DataFrame) -> None:
    for method in style.in_order(rows.method):
        style.curve(ax, rows[rows.method == method], "n", "least_size", method, _BAND)
    for name, (methods, shift) in _CLASSES.items():
        part, slope = rows[rows.method.isin(methods)], minimax_slopes(_BETA, 1)[methods[0]]
        label = f"{name}: ${style.power('n', slope)}$"
        style.guide(ax, part.n, part.least_size, slope, label, shift=shift)
    style.log_axes(ax)
    ax.set(title=rf"Flat-top kernel, $\beta = {_BETA}$, $d = 1$", xlabel="sample size $n$")
    ax.set_ylabel("least size $m^{\\!*}\\!(n)$")


def _gaps(ax: Axes, checks: pd.DataFrame, cells: list[tuple[int, str]]) -> None:
    """A row for each dimension and method. The shade is its tolerance."""
    for row in checks.itertuples():
        place, look = cells.index((row.dim, row.method)), style.LOOKS[row.method]
        allowed = np.array([row.band_low, row.band_high]) - row.theory
        ax.fill_between(allowed, place - 0.5, place + 0.5, color=style.PALE, linewidth=0)
        ax.hlines(place, row.low - row.theory, row.high - row.theory, look.colour, linewidth=1.2)
        ax.plot(row.measured - row.theory, place, color=look.colour, marker=look.marker)
    ax.axvline(0, **style.GUIDE)
    widest = (checks.band_high - checks.theory).max()
    half = max(
        1.6 * widest, (checks.theory - checks.low).max(), (checks.high - checks.theory).max()
    )
    ax.set_xticks([-widest, widest], [f"−{widest:.2f}", f"{widest:.2f}"])
    ax.set_xlim(-1.05 * half, 1.05 * half)
    ax.set_yticks(range(len(cells)), [f"{style.LOOKS[m].label}, $d = {d}$" for d, m in cells])
    ax.set(ylim=(len(cells) - 0.5, -0.5), title=rf"$\beta = {checks.beta.iloc[0]:g}$")
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def _flattened(ax: Axes, rows: pd.DataFrame) -> None:
    """Over the theory's power of n, and over its own mean: flat if the theory is right."""
    for (dim, method), part in rows.groupby(["dim", "method"]):
        power = part.n.astype(float) ** minimax_slopes(part.beta.iloc[0], dim)[method]
        scale = power * np.exp(np.log(part.least_size / power).mean())
        scaled = part.assign(**{name: part[name] / scale for name in ("least_size", *_BAND)})
        look = {"mfc": "white", "dashes": (1, 1)} if dim == 2 else {}
        style.curve(ax, scaled, "n", "least_size", method, _BAND, label="", **look)
    ax.axhline(1, **style.GUIDE)
    ax.set(xscale="log", xlabel="sample size $n$", title=rf"$\beta = {rows.beta.iloc[0]:g}$")


def draw(tables: Tables) -> Figure:
    sizes = tables.of_study("exponents", "sizes", needs="beta dim method n least_size low high")
    checks, figure = tables.slopes("exponents"), style.canvas(4.9)
    betas = sorted(set(checks.beta))
    cells = [
        (int(dim), method)
        for dim, part in checks.groupby("dim")
        for method in style.in_order(part.method)
    ]
    top, bottom = figure.subfigures(2, 1, height_ratios=(1.65, 1), squeeze=False).flat
    left, right = top.subfigures(1, 2, width_ratios=(1, 1.6))
    _growth(left.subplots(), sizes[(sizes.beta == _BETA) & (sizes.dim == 1)])
    gaps = right.subplots(1, len(betas), sharey=True, squeeze=False)[0]
    flat = bottom.subplots(1, len(betas), sharey=True, squeeze=False)[0]
    for beta, upper, lower in zip(betas, gaps, flat, strict=True):
        _gaps(upper, checks[checks.beta == beta], cells)
        _flattened(lower, sizes[sizes.beta == beta])
    right.supxlabel("measured exponent less the theory's, with the tolerance shaded")
    flat[0].set_ylabel("$m^{\\!*}$ over the theory's power\n(hollow: $d = 2$)")
    style.shared_legend(figure, 5)
    return figure
