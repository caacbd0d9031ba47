"""The Carathéodory coreset's error against its Fourier cutoff, beside the certificate."""

from matplotlib.figure import Figure

from kdecore import plot
from paper_figs import style
from paper_figs.tables import Tables

_NORMS = {"l2": "Relative $L_2$ error", "sup": "Largest error, over the peak"}
_COLUMNS = "kernel n cutoff size l2 l2_bound sup sup_bound kernel_tail"


def draw(tables: Tables) -> Figure:
    table = tables.of_study("illustrations", "cutoffs", needs=_COLUMNS)
    figure = style.canvas(2.8)
    *panels, sizes = figure.subplots(1, 3, sharex=True, width_ratios=(1, 1, 0.7))
    panels[1].sharey(panels[0])
    for ax, (norm, title) in zip(panels, _NORMS.items(), strict=True):
        for kernel, rows in table.groupby("kernel"):
            name = style.LOOKS[kernel].short
            bound = {"marker": "", "label": f"{name}: certified bound"}
            style.curve(ax, rows, "cutoff", norm, kernel, linestyle="", label=f"{name}: measured")
            style.curve(ax, rows, "cutoff", f"{norm}_bound", kernel, **bound)
        ax.axvline(2, **style.GUIDE)
        plot.log_scales(ax, "y")
        ax.set_title(title)
        note, edge = "flat-top's\nspectrum\nends", ax.get_xaxis_transform()
        style.note(ax, note, (2, 0.03), (-4, 0), xycoords=edge, ha="right", va="bottom")

    gaussian = table[table.kernel == "gaussian"]
    panels[0].plot(gaussian.cutoff, gaussian.kernel_tail, **style.GUIDE)
    middle = gaussian.iloc[len(gaussian) // 2]
    note = "share of the Gaussian's\nnorm beyond $T$"
    style.note(panels[0], note, (middle.cutoff, middle.kernel_tail), (2, 2), va="bottom")

    style.curve(sizes, gaussian, "cutoff", "size", "caratheodory", label="", markersize=2.4)
    sizes.set(title=f"Points kept, of {table.n.iloc[0]:,}", ylim=(0, None), xlim=(0, None))
    sizes.grid(True)
    figure.supxlabel(r"the Carathéodory coreset's Fourier cutoff $T$, times the bandwidth $h$")
    style.shared_legend(figure, 4)
    return figure
