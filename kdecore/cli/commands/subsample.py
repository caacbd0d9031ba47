"""`kdecore subsample`: a few weighted rows of a table, with nearly the loss of all of them."""

import pkgutil
from pathlib import Path
from typing import Any

import click

from kdecore.cli import options, output

# Each loss's class in `kdecore.nearconvex`, and the option that sets its parameter.
_LOSSES = {
    "logistic": ("Logistic", "C"),
    "hinge": ("Hinge", "C"),
    "lz": ("Lz", "z"),
    "resistant": ("Resistant", "z"),
    "squared-distance": ("SquaredDistance", None),
}


@click.command()
@click.argument("file")
@click.option(
    "--label",
    metavar="COLUMN",
    help="The column of classes, or of values to predict. [a LIBSVM file's label]",
)
@click.option(
    "--loss",
    "loss_name",
    default="logistic",
    metavar="NAME",
    help=f"One of {', '.join(_LOSSES)}; or your own, as MODULE:NAME. [logistic]",
)
@click.option("--C", "C", type=float, help="scikit-learn's C, for logistic and hinge. [1]")
@click.option("--z", type=float, help="The exponent, for lz and resistant. [1]")
@click.option("--size", type=click.IntRange(min=1), metavar="N", help="The most rows to keep.")
@click.option("--epsilon", type=float, help="In place of --size: the relative error of any query.")
@click.option("--delta", type=float, help="With --epsilon: the chance of a larger error.")
@click.option("--constant", default=1.0, help="With --epsilon: the theorem's unknown constant. [1]")
@click.option(
    "--method",
    default="sensitivity",
    metavar="M",
    help="One of sensitivity, fsvd, calibrated, uniform. [sensitivity]",
)
@options.columns_option
@options.weights_option
@options.seed_option
@click.option(
    "-o",
    "--out",
    metavar="FILE",
    callback=options.output_file(*options.TABLE_SUFFIXES),
    help="A .csv, .parquet or .npy file. [CSV on standard output]",
)
@options.json_option
@options.streaming_options
@options.reading_options
def command(
    file: str,
    label: str | None,
    loss_name: str,
    C: float | None,
    z: float | None,
    columns: list[str] | None,
    weights: str | None,
    seed: int,
    out: Path | None,
    as_json: bool,
    streaming: options.Streaming,
    reading: options.Reading,
    **sampling: Any,
) -> None:
    """Choose weighted rows of FILE to fit a model on.

    The result has each row's number (from 0), its columns, its label and its weight. Fit with that
    weight as sample_weight, and with the same C. A large table, or glob of tables, is streamed.
    """
    from kdecore import nearconvex as nc
    from kdecore.cli.tables.source import Source

    given = [name for name in ("size", "epsilon", "delta") if sampling[name] is not None]
    if given not in (["size"], ["epsilon", "delta"]):
        raise click.UsageError("give either --size, or both --epsilon and --delta")
    loss = _loss(loss_name, C=C, z=z)
    classifies = getattr(loss, "classifies", False)
    takes_label = not isinstance(loss, nc.SquaredDistance | nc.NearConvex)
    if label is not None and not takes_label:
        raise click.UsageError(f"the {loss_name} loss takes no --label; leave it out")

    source = Source(file, reading, label_type=str if classifies else float)
    if label is None and takes_label and source.is_libsvm:
        label = "label"
    if label is None and classifies:
        raise click.UsageError(f"the {loss_name} loss needs --label COLUMN")
    source.choose(columns, weights, label)
    output.refuse_overwriting([out], source.paths)
    obstacle = None if given == ["size"] else "--epsilon cannot be streamed; give --size"
    table = streaming.load(source, obstacle)
    if table is None:
        from kdecore.streaming import coreset_stream

        goal = {"size": sampling["size"], "method": sampling["method"]}
        core = streaming.run(coreset_stream, source, loss=loss, rng=seed, **goal)
        indices = core.indices
    else:
        X, y = table.points, table.labels
        core = nc.coreset(X, y, loss=loss, weights=table.weights, rng=seed, **sampling)
        indices = table.rows[core.indices]

    chosen = dict(zip(source.names, core.X.T, strict=True))
    if source.label_name is not None:
        chosen[source.label_name] = core.y
    if out is not None or not as_json:
        output.write_rows(out, indices, chosen, core.weights)
    n, total = source.n_kept, core.total_sensitivity
    if as_json:
        rows = {"indices": indices, "weights": core.weights, "streamed": table is None}
        output.print_json({"n": n, "size": core.size, "total_sensitivity": total, **rows})
    else:
        bound = "" if total is None else f"; the total sensitivity is {total:.3g}"
        output.note(f"Kept {core.size:,} of {output.plural(n, 'row')}{bound}.")


def _loss(name: str, **parameters: float | None) -> Any:
    """The built-in loss of that name, or the object that MODULE:NAME imports."""
    from kdecore import nearconvex as nc

    class_name, own = _LOSSES.get(name.lower(), (None, None))
    if class_name is None and ":" not in name:
        raise ValueError(f"unknown loss {name!r}; choose from {', '.join(_LOSSES)}, or MODULE:NAME")
    for option, value in parameters.items():
        if value is not None and option != own:
            raise ValueError(f"--{option} does not apply to the {name} loss; leave it out")
    if class_name is None:
        try:
            return pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            raise ValueError(
                f"cannot load the loss {name} ({error}); is its folder on PYTHONPATH?"
            ) from None
    arguments = [] if own is None else [1.0 if parameters[own] is None else parameters[own]]
    return getattr(nc, class_name)(*arguments)
