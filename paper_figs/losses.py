"""Error against sample size, for each loss and data set."""

from matplotlib.figure import Figure

from kdecore import plot
from paper_figs import style
from paper_figs.tables import Tables

_DATASETS = {
    "htru2": "HTRU2",
    "skin": "Skin",
    "cod_rna": "cod-rna",
    "w8a": "w8a",
    "road": "3D road network",
}
_LOSSES = {
    "logistic": "logistic",
    "hinge": "hinge",
    "l0.5": r"$\ell_{0.5}$",
    "l0.8": r"$\ell_{0.8}$",
}


def draw(tables: Tables) -> Figure:
    """A row for each real data set that has a table, or else one for the bundled data."""
    present = [name for name in _DATASETS if tables.has(f"losses_{name}")] or ["randhie"]
    figure = style.canvas(0.7 + 1.55 * len(present))
    grid = figure.subplots(len(present), len(_LOSSES), squeeze=False)
    for panels, dataset in zip(grid, present, strict=True):
        table = tables.of_study("losses", dataset, needs="loss method size error low high")
        for ax, (loss, title) in zip(panels, _LOSSES.items(), strict=True):
            rows = table[table.loss == loss]
            if rows.empty:
                ax.remove()
                continue
            for method in style.in_order(rows.method):
                part, sparse = rows[rows.method == method], max(rows["size"].nunique() // 6, 1)
                dashes = {"linestyle": ":"} if method == "newton" else {}
                band = "low", "high"
                style.curve(ax, part, "size", "error", method, band, markevery=sparse, **dashes)
            plot.log_scales(ax, "y")
            ax.set_title(f"{_DATASETS.get(dataset, dataset)}, {title}")
            ax.locator_params(axis="x", nbins=2 if rows["size"].max() > 9999 else 3)
    figure.supxlabel("rows in the sample (lines are medians, and bands their 95% intervals)")
    figure.supylabel("excess loss on all rows, of a fit to the sample (relative)")
    style.shared_legend(figure, 5)
    return figure
