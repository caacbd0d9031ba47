"""Error against size and against time, for our methods and the peers'."""

from matplotlib.figure import Figure

from kdecore import plot
from paper_figs import style
from paper_figs.tables import Tables


def draw(tables: Tables) -> Figure:
    table = tables.of_benchmark("curves", needs="workload d n method size error seconds")
    table = table[table.groupby("workload")["size"].transform("nunique") > 1]
    figure = style.canvas(4.4)
    grid = figure.subplots(2, table.d.nunique(), squeeze=False)
    for (by_size, by_time), (d, rows) in zip(grid.T, table.groupby("d"), strict=True):
        plot.rates(rows, by_size, x="size", y="error", legend=False, **style.NAMES)
        by_size.set(title=f"$d = {d}$, $n$ = {rows.n.iloc[0]:,}", xlabel="size allowed", ylabel="")
        # Compress++ returns √n rows and no other size, so the race is run there.
        race = rows[rows["size"] ** 2 == rows.n]
        plot.error_against_time(race, by_time, **style.NAMES)
        by_time.set(title=f"$d = {d}$, at size {race['size'].iloc[0]}", xlabel="", ylabel="")
    figure.supylabel("relative $L_2$ error")
    figure.supxlabel("seconds (filled marks are kdecore's, and include its error report)")
    style.shared_legend(figure, 5)
    return figure
