"""Error against time, for free weights and for equal weights, beside the baselines of each kind."""

from matplotlib.figure import Figure

from paper_figs import style
from paper_figs.tables import Tables

_COLUMNS = 4


def draw(tables: Tables) -> Figure:
    table = tables.of_benchmark("baselines", needs="workload size weights method error seconds")
    workloads = list(table.groupby("workload", sort=False))
    lines = -(-len(workloads) // _COLUMNS)
    figure = style.canvas(0.6 + 3 * lines)
    halves = figure.subfigures(2, 1, squeeze=False).flat
    for kind, half in zip(("free", "equal"), halves, strict=True):
        half.suptitle(f"{kind.capitalize()} weights", x=0.01, ha="left", weight="bold")
        axes = list(half.subplots(lines, _COLUMNS, squeeze=False).flat)
        for ax, (workload, rows) in zip(axes, workloads, strict=False):
            rows = rows[rows.weights == kind]
            for method in style.in_order(rows.method):
                marks = {"linestyle": "", "markersize": 4.5}
                marks |= {"mfc": "none"} if style.LOOKS[method].hollow else {}
                style.curve(ax, rows[rows.method == method], "seconds", "error", method, **marks)
            ax.margins(0.12)
            style.log_axes(ax)
            ax.set_title(f"{workload} to {rows['size'].iloc[0]:,}")
        for ax in axes[len(workloads) :]:
            ax.set_axis_off()
        axes[-1].legend(*axes[0].get_legend_handles_labels(), loc="center left")
    figure.supylabel("relative $L_2$ error")
    figure.supxlabel(
        "CPU seconds (a mark for each seed; ours are filled, and include the error report)"
    )
    return figure
