"""Options that several commands share."""

import csv
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import click

from kdecore._utils.files import check_writable
from kdecore.cli.cluster import connected, scheduler_option
from kdecore.cli.output import note
from kdecore.cli.tables import Reading

if TYPE_CHECKING:
    from kdecore.cli.tables.selection import Table
    from kdecore.cli.tables.source import Source

MOST_CELLS_LOADED = 16_000_000
"""A table with more numbers is streamed by default."""

Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]


def bundle(keyword: str, record: type, options: Sequence[Decorator]) -> Decorator:
    """Add `options` to a command, which receives them as one dataclass `record` in `keyword`."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def gather(**values: Any) -> Any:
            own = {field.name: values.pop(field.name) for field in fields(record)}
            return function(**values, **{keyword: record(**own)})

        decorated: Callable[..., Any] = gather
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def comma_list(_: click.Context, __: click.Parameter, text: str | None) -> list[str] | None:
    """An option's callback that splits at commas. An item with a comma goes in double quotes."""
    if text is None:
        return None
    if not text.strip():
        return [""]
    return next(csv.reader([text.strip()], skipinitialspace=True))


def output_file(*suffixes: str) -> Callable[[click.Context, click.Parameter, Any], Path | None]:
    """An option's callback that refuses a file which could not be written, before any work."""

    def check(_: click.Context, __: click.Parameter, text: str | None) -> Path | None:
        if text is None:
            return None
        path = Path(text)
        if path.suffix.lower() not in suffixes:
            raise click.BadParameter(f"{text} must end in one of {', '.join(suffixes)}")
        check_writable(path)
        return path

    return check


TABLE_SUFFIXES = (".csv", ".parquet", ".npy")


reading_options = bundle(
    "reading",
    Reading,
    [
        click.option(
            "--delimiter",
            callback=lambda _, __, text: "\t" if text in ("tab", r"\t") else text,
            metavar="CHAR",
            help="Between cells; or 'tab', or 'spaces' for any run of them. [detected]",
        ),
        click.option(
            "--decimal", type=click.Choice([".", ","]), default=".", help="The decimal mark. [.]"
        ),
        click.option("--encoding", metavar="NAME", help="Such as cp1252 or utf-16. [utf-8]"),
        click.option(
            "--skip", type=click.IntRange(min=0), metavar="N", help="Lines above the table."
        ),
        click.option(
            "--header/--no-header", default=None, help="Is the first row names? [detected]"
        ),
        click.option(
            "--totals/--no-totals",
            default=None,
            help="Are there rows of totals to leave out? [detected]",
        ),
        click.option("--sheet", metavar="NAME", help="A workbook's sheet. [the one with numbers]"),
        click.option("--drop-missing", is_flag=True, help="Leave out rows with missing values."),
    ],
)


@dataclass(frozen=True)
class Streaming:
    """Whether to stream a table, and where. None leaves the choice to the table's size."""

    stream: bool | None = None
    buffer: int | None = None
    scheduler: str | None = None

    def load(self, source: "Source", obstacle: str | None) -> "Table | None":
        """The whole table, or None to stream it. `obstacle` is any reason against streaming."""
        asked = self.stream or self.buffer is not None or self.scheduler is not None
        if asked and self.stream is False:
            raise click.UsageError("--no-stream cannot be combined with --buffer or --scheduler")
        if asked and obstacle:
            raise click.UsageError(obstacle)
        if asked:
            return None
        if obstacle or self.stream is False:
            return source.read()
        table = source.read(MOST_CELLS_LOADED)
        if table is None:
            note("The table is large, so it is streamed; --no-stream would load it whole.")
        return table

    def run(self, function: Callable[..., Any], source: "Source", **arguments: Any) -> Any:
        """Call `compress_stream` or `coreset_stream` on the table's chunks."""
        from kdecore.cli.tables.chunks import TableStream

        if self.scheduler is not None and len(source.paths) == 1:
            note("One file is one task; split it into several files to use several workers.")
        with connected(self.scheduler):
            chunks = TableStream(source, on_cluster=self.scheduler is not None)
            return function(chunks, buffer=self.buffer, **arguments)


streaming_options = bundle(
    "streaming",
    Streaming,
    [
        click.option(
            "--stream/--no-stream",
            default=None,
            help="Read in chunks, in little memory. [if there are over 16 million numbers]",
        ),
        click.option(
            "--buffer", type=int, metavar="ROWS", help="Stream, reducing this many rows at a time."
        ),
        scheduler_option,
    ],
)

columns_option = click.option(
    "--columns",
    metavar="A,B",
    callback=comma_list,
    help="The columns to use: names, or numbers from 0. [all]",
)
weights_option = click.option("--weights", metavar="COLUMN", help="A column of weights.")
seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="S", help="The random seed. [0]"
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
plot_option = click.option(
    "--plot",
    metavar="FILE",
    callback=output_file(".png", ".pdf", ".svg", ".jpg"),
    help="Draw a picture, in one or two dimensions.",
)
