"""The f-SVD: level sets between their two ellipses, and points coloured by sensitivity."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from paper_figs import style
from paper_figs.tables import Tables

_OUTLINES: dict[str, dict[str, Any]] = {
    "outer": {"label": r"$\Vert DV^{\mathrm{T}}x\Vert = 1$", "ec": style.INK, "fill": False},
    "level": {
        "label": r"loss $\Sigma_p\, |p \cdot x|^z \leq 1$",
        "ec": style.BLUE,
        "fc": "#c9daea",
    },
    "inner": {
        "label": r"$\Vert DV^{\mathrm{T}}x\Vert = 1/\alpha$",
        "ec": style.INK,
        "fill": False,
        "linestyle": (0, (3, 1.5)),
    },
}
_LOSSES = {"l0.5": r"Loss $|p \cdot x|^{0.5}$", "logistic": "Logistic loss"}


def _level_set(ax: Axes, rows: pd.DataFrame) -> None:
    half = np.exp(1j * rows.angle.to_numpy())
    for name, look in _OUTLINES.items():
        outline = np.concatenate([half * rows[name].to_numpy(), -half * rows[name].to_numpy()])
        ax.fill(outline.real, outline.imag, linewidth=0.8, **look)
    first = rows.iloc[0]
    ax.set_title(rf"$z = {first.z:g}$, $\alpha = {first.alpha:.2f}$")
    ax.set(xlabel="query $x_1$", ylabel="query $x_2$")


def _points(ax: Axes, rows: pd.DataFrame) -> None:
    ends = rows.sensitivity.min(), rows.sensitivity.max()
    scale = Normalize(*ends)
    for label, part in rows.sort_values("sensitivity").groupby("label"):
        marker, area = (("o", 7), ("^", 13))[label]
        shading: dict[str, Any] = {"cmap": "viridis_r", "norm": scale, "linewidths": 0}
        dots = ax.scatter(part.x, part.y, area, part.sensitivity, marker=marker, **shading)
    bar = ax.figure.colorbar(dots, ax=ax, location="bottom", aspect=20, pad=0.02, shrink=0.8)
    bar.set_ticks(ends, labels=[style.two_digits(end) for end in ends])
    bar.ax.spines[:].set_visible(False)
    ax.set_title(_LOSSES[rows.loss.iloc[0]])
    ax.set(xlabel="point $p_1$", ylabel="point $p_2$")


def draw(tables: Tables) -> Figure:
    level_sets = tables.of_study(
        "illustrations", "level_sets", needs="z alpha angle inner level outer"
    ).groupby("z")
    points = tables.of_study(
        "illustrations", "sensitivities", needs="loss x y label sensitivity"
    ).groupby("loss")
    figure = style.canvas(2.8)
    left, right = figure.subfigures(1, 2, squeeze=False)[0]
    for ax, (_, rows) in zip(left.subplots(1, 2), level_sets, strict=True):
        _level_set(ax, rows)
    options: dict[str, Any] = {"ncols": 2, "handlelength": 1.2, "fontsize": "medium"}
    left.legend(*ax.get_legend_handles_labels(), loc="outside lower center", **options)
    for ax, (_, rows) in zip(right.subplots(1, 2), points, strict=True):
        _points(ax, rows)
    left.suptitle("The $f$-SVD puts a level set between two ellipses")
    right.suptitle("Colour is the bound on each point's sensitivity")
    for ax in *left.axes, *right.axes[:2]:
        ax.set_aspect("equal", adjustable="datalim")
    return figure
