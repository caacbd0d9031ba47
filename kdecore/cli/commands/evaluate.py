"""`kdecore evaluate`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kdecore.cli import options, output
from kdecore.cli.estimate import Estimate, estimate_options, ranges

if TYPE_CHECKING:
    from kdecore import KDE
    from kdecore.cli.tables.source import Source


@click.command()
@click.argument("file")
@click.option("--at", metavar="FILE", help="Evaluate at the rows of this table.")
@click.option(
    "--at-columns",
    metavar="A,B",
    callback=options.comma_list,
    help="That table's columns. [those with the density's names]",
)
@click.option("--grid", type=click.IntRange(min=2), metavar="N", help="Or at N nodes on each axis.")
@click.option(
    "--extent",
    metavar="LOW:HIGH",
    callback=ranges,
    help="The range of the grid and the picture, for each column.",
)
@click.option(
    "--log",
    is_flag=True,
    help="Give the log-density. A coreset refuses where its error is too large.",
)
@click.option(
    "-o",
    "--out",
    metavar="FILE",
    callback=options.output_file(*options.TABLE_SUFFIXES),
    help="Save the values as .csv, .parquet or .npy. [print them]",
)
@options.plot_option
@options.columns_option
@estimate_options
@options.reading_options
def command(
    file: str,
    at: str | None,
    at_columns: list[str] | None,
    grid: int | None,
    extent: list[tuple[float, float]] | None,
    log: bool,
    out: Path | None,
    plot: Path | None,
    columns: list[str] | None,
    estimate: Estimate,
    reading: options.Reading,
) -> None:
    """Evaluate the density of a saved coreset or of a table.

    FILE is a coreset's .npz, which fixes the kernel and the bandwidth, or a table of data.
    """
    import kdecore
    from kdecore.cli.tables.source import Source

    only_draws = plot and not out
    if (at and grid) or not (at or grid or only_draws):
        raise click.UsageError("give either --at FILE or --grid N")
    with output.announcing_compilation():
        core = None
        if Path(file).suffix.lower() == ".npz":
            if estimate != Estimate():
                raise click.UsageError(
                    "a saved coreset has its own weights, kernel, bandwidth and bounds, and its "
                    "error holds only for those; leave out the options that change them"
                )
            if columns and not at:
                raise click.UsageError("with a saved coreset, --columns chooses those of --at")
            core = kdecore.load(file)
            kde = core.kde
            inputs = [Path(file)]
            if at_columns is None:
                at_columns = columns
        else:
            source = estimate.open(file, columns, reading)
            kde = estimate.fit(source, source.read())
            inputs = source.paths
            # These options are about FILE's first and last lines, and would drop rows of --at.
            reading = dataclasses.replace(reading, skip=None, header=None, totals=None)
        queries = Source(at, reading).choose(at_columns) if at else None
        output.refuse_overwriting([out, plot], inputs + (queries.paths if queries else []))
        output.check_drawable(plot, kde.dim)
        if queries:
            output.write_table(out, _at_rows(kde, queries, at_columns, log))
        elif grid and not only_draws:
            output.write_table(out, _on_grid(kde, grid, extent, log))
        if plot:
            with output.drawing(plot) as pictures:
                if core is None:
                    pictures.density(kde, extent=extent)
                else:
                    pictures.coreset(core, extent=extent)


def _at_rows(kde: "KDE", queries: "Source", columns: list[str] | None, log: bool) -> dict[str, Any]:
    if columns is None and queries.named and kde.columns:
        try:
            queries.choose(kde.columns)
        except ValueError as error:
            raise ValueError(f"{error}. To use other columns, give --at-columns") from None
    if len(queries.names) != kde.dim:
        raise ValueError(
            f"the density has {output.plural(kde.dim, 'column')} and {queries.paths[0]} gives "
            f"{len(queries.names)}; choose with --at-columns"
        )
    table = queries.read()
    values = kde.logpdf(table.points) if log else kde.pdf(table.points)
    result = _table(queries.names, table.points.T, values, log)
    if queries.reading.drop_missing:
        return {output.unused_name("index", queries.names): table.rows} | result
    return result


def _on_grid(kde: "KDE", nodes: int, extent: Any, log: bool) -> dict[str, Any]:
    import numpy as np

    from kdecore._utils.validation import check_memory

    rows = min(nodes**kde.dim, 2**100)  # A larger number might not convert to a float.
    needed = 2 * 8 * (kde.dim + 1) * rows  # Two copies of each column.
    check_memory(needed, f"a table of {nodes}^{kde.dim} nodes", "lower --grid, or use --at")
    axes, values = kde.grid(nodes, extent=extent)
    coordinates = [axis.ravel() for axis in np.meshgrid(*axes, indexing="ij")]
    if log:
        values = kde.logpdf(np.column_stack(coordinates))
    names = kde.columns or [f"column{axis}" for axis in range(kde.dim)]
    return _table(names, coordinates, values.ravel(), log)


def _table(names: Sequence[str], coordinates: Any, values: Any, log: bool) -> dict[str, Any]:
    name = output.unused_name("log_density" if log else "density", names)
    return dict(zip(names, coordinates, strict=True)) | {name: values}
