"""The Hölder test densities, and the two kernels with their transforms."""

from matplotlib.figure import Figure

from paper_figs import style
from paper_figs.tables import Tables


def draw(tables: Tables) -> Figure:
    densities = tables.of_study("illustrations", "densities", needs="x").set_index("x")
    kernels = tables.of_study("illustrations", "kernels", needs="kernel u value omega transform")
    figure = style.canvas(3.3)
    left, right = figure.subfigures(1, 2, width_ratios=(2.3, 1), squeeze=False)[0]

    panels = left.subplots(2, 3, sharex=True)
    for ax, (name, values) in zip(panels.flat, densities.items(), strict=True):
        family, beta = str(name).split("_")
        ax.plot(values, color=style.BLUE, linewidth=0.6)
        ax.fill_between(values.index, values, color=style.BLUE, alpha=0.15, linewidth=0)
        ax.set(title=rf"{family.title()}, $\beta = {beta}$", xlim=(-0.5, 0.5), ylim=(0, None))
        ax.set_xticks([-0.5, 0, 0.5], ["$-1/2$", "0", "1/2"])
        ax.locator_params(axis="y", nbins=5, integer=True)
    for ax in panels[:, 0]:
        ax.set_ylabel("density $f(x)$")
    for ax in panels[-1]:
        ax.set_xlabel("$x$")

    space, frequency = right.subplots(2, 1)
    for name, rows in kernels.groupby("kernel"):
        plain = {"marker": "", "linestyle": "-" if name == "flat-top" else (0, (4, 1))}
        label = style.LOOKS[name].short
        style.curve(space, rows, "u", "value", name, label=label, **plain)
        style.curve(frequency, rows, "omega", "transform", name, **plain)
    space.axhline(0, color=style.GREY, linewidth=0.4, zorder=0)
    space.set(title="Kernels $k(u)$", xlabel="$u$", xlim=(-10, 10))
    space.legend(loc="upper right", handlelength=1.1, borderpad=0)
    frequency.set(title="Their Fourier transforms", xlabel=r"$\omega$", xlim=(-4, 4), ylim=(0, 1.1))
    return figure
