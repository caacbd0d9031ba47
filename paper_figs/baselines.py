"""Error against time, for free weights and for equal weights, beside the baselines of each kind."""

import re

from matplotlib.figure import Figure

from kdecore import plot
from paper_figs import style
from paper_figs.tables import Tables

_COLUMNS = 4


def draw(tables: Tables) -> Figure:
    table = tables.of_benchmark("baselines", needs="workload size weights method error seconds")
    workloads = list(table.groupby("workload", sort=False))
    lines = len(workloads) // _COLUMNS + 1  # The last panel holds the legend.
    figure = style.canvas(0.6 + 3.1 * lines)
    halves = figure.subfigures(2, 1, squeeze=False).flat
    for kind, half in zip(("free", "equal"), halves, strict=True):
        half.suptitle(f"{kind.capitalize()} weights", x=0.01, ha="left", weight="bold")
        axes = list(half.subplots(lines, _COLUMNS, squeeze=False).flat)
        for ax, (workload, rows) in zip(axes, workloads, strict=False):
            plot.error_against_time(rows[rows.weights == kind], ax, **style.NAMES).legend().remove()
            name = re.sub(r"(\d+)\^(\d+)", r"$\1^{\2}$", workload)
            ax.set(title=f"{name} to {rows['size'].iloc[0]:,}", xlabel="", ylabel="")
        for ax in axes[len(workloads) :]:
            ax.set_axis_off()
        legend = axes[-1].legend(*axes[0].get_legend_handles_labels(), loc="center right")
        legend.set_in_layout(False)
    figure.supylabel("relative $L_2$ error")
    figure.supxlabel(
        "CPU seconds (a mark for each seed; ours are filled, and include the error report)"
    )
    return figure
