"""Error against size and against time, for our methods and the peers'."""

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from paper_figs import style
from paper_figs.tables import Tables


def draw(tables: Tables) -> Figure:
    table = tables.of_benchmark("curves", needs="workload d n method size error seconds")
    table = table[table.groupby("workload")["size"].transform("nunique") > 1]
    figure = style.canvas(4.2)
    columns = figure.subplots(2, table.d.nunique(), squeeze=False).T
    for (by_size, by_time), (d, rows) in zip(columns, table.groupby("d"), strict=True):
        # Compress++ returns √n rows and no other size, so the race is run there.
        race = rows[rows["size"] ** 2 == rows.n]
        for method in style.in_order(rows.method):
            hollow = style.LOOKS[method].hollow
            part = rows[rows.method == method]
            line = {"linestyle": ":" if len(part) > 1 else "", "markersize": 4} if hollow else {}
            style.curve(by_size, part, "size", "error", method, **line)
            point = {"linestyle": "", "markersize": 5, "label": ""} | (
                {"mfc": "none"} if hollow else {}
            )
            style.curve(by_time, race[race.method == method], "seconds", "error", method, **point)
        by_time.margins(0.1)
        for ax in by_size, by_time:
            style.log_axes(ax)
        sizes = sorted(rows["size"].unique())[1::2]
        by_size.set_xticks(sizes, map(str, sizes))
        by_size.xaxis.set_minor_locator(NullLocator())
        by_size.set(title=f"$d = {d}$, from {rows.n.iloc[0]:,} points", xlabel="size allowed")
        by_time.set(title=f"$d = {d}$, at size {race['size'].iloc[0]}")
    for ax in columns[0]:
        ax.set_ylabel("relative $L_2$ error")
    figure.supxlabel("seconds (filled marks are kdecore's, and include its error report)")
    style.shared_legend(figure, 5)
    return figure
