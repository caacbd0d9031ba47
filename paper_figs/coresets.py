"""One sample, with its KDE and each method's coreset."""

from matplotlib.figure import Figure

from paper_figs import style
from paper_figs.tables import Tables


def draw(tables: Tables) -> Figure:
    curves = tables.of_study("illustrations", "curves", needs="x full").set_index("x")
    points = tables.of_study("illustrations", "points", needs="method n x weight error")
    top = curves.max(axis=None)
    figure = style.canvas(3.4)
    panels = figure.subplots(2, 3, sharex=True, sharey=True)
    for ax, method in zip(panels.flat, style.in_order(points.method), strict=True):
        look, kept = style.LOOKS[method], points[points.method == method]
        full = ax.fill_between(curves.index, curves.full, color="#d9d9d9", linewidth=0)
        (line,) = ax.plot(curves[method], color=style.BLUE)
        dots = ax.scatter(
            kept.x, [-0.08 * top] * len(kept), 330 * kept.weight, style.BLUE, alpha=0.6, lw=0
        )
        ax.set_title(f"{look.label}, {len(kept)} points")
        error = f"error {style.two_digits(100 * kept.error.iloc[0])}%"
        ax.text(0.99, 0.97, error, transform=ax.transAxes, ha="right", va="top")
        ax.set(xlim=(-0.45, 0.45), ylim=(-0.15 * top, 1.03 * top), xlabel="$x$", ylabel="density")
        ax.label_outer()
    labels = [
        f"KDE of all {points.n.iloc[0]:,} points",
        "KDE of the coreset",
        "Its points, with area in proportion to weight",
    ]
    figure.legend([full, line, dots], labels, loc="outside upper center", ncols=3)
    return figure
