"""`kdecore subsample`: a few weighted rows of a table, with nearly the loss of all of them."""

import dataclasses
import pkgutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kdecore.cli import options, output

if TYPE_CHECKING:
    from kdecore.cli.tables.source import Source

# Each loss's class in `kdecore.nearconvex`, and the option that sets its parameter.
_LOSSES = {
    "logistic": ("Logistic", "C"),
    "hinge": ("Hinge", "C"),
    "lz": ("Lz", "z"),
    "resistant": ("Resistant", "z"),
    "squared-distance": ("SquaredDistance", None),
    "poisson": ("Poisson", None),
    "softmax": ("Softmax", "C"),
    "pinball": ("Pinball", "tau"),
}
_DEFAULTS = {"C": 1.0, "z": 1.0, "tau": 0.5}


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
@click.option("--C", "C", type=float, help="scikit-learn's C, for the classifiers. [1]")
@click.option("--z", type=float, help="The exponent, for lz and resistant. [1]")
@click.option("--tau", type=float, help="The quantile, for pinball. [0.5]")
@click.option("--size", type=click.IntRange(min=1), metavar="N", help="The most rows to keep.")
@click.option("--epsilon", type=float, help="In place of --size: the relative error to allow.")
@click.option(
    "--delta", type=float, help="With --epsilon: the chance of a larger error. [0.001 for matched]"
)
@click.option("--constant", default=1.0, help="With --epsilon: the theorem's unknown constant. [1]")
@click.option(
    "--method",
    default="auto",
    metavar="M",
    help="One of auto, sensitivity, fsvd, calibrated, uniform, matched. [auto]",
)
@click.option(
    "--queries",
    "query_file",
    metavar="FILE",
    help="A table with a query in each row, from where the loss will be asked. [around the fit]",
)
@click.option(
    "--assess/--no-assess",
    default=True,
    help="Measure the error on all the rows, which takes longer than fitting them. [assess]",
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
    tau: float | None,
    query_file: str | None,
    assess: bool,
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
    import numpy as np

    from kdecore import nearconvex as nc
    from kdecore.nearconvex.plans import as_method

    matched = as_method(sampling["method"]) == "matched"
    _check_goal(sampling, matched)
    loss = _loss(loss_name, C=C, z=z, tau=tau)
    source = _open(file, reading, columns, weights, label, loss, loss_name)
    output.refuse_overwriting([out], source.paths)
    queries = None if query_file is None else _queries(query_file, source.names, out)
    sampling["queries"] = queries if matched else None
    obstacle = None if sampling["size"] else "--epsilon cannot be streamed; give --size"
    table = streaming.load(source, obstacle)
    if table is None:
        from kdecore.streaming import coreset_stream

        goal = {name: sampling[name] for name in ("size", "method", "queries")}
        core = streaming.run(coreset_stream, source, loss=loss, rng=seed, **goal)
        indices = core.indices
        measure = partial(streaming.run, partial(_assess_stream, core), source)
    else:
        X = table.points
        y = table.labels
        core = nc.coreset(X, y, loss=loss, weights=table.weights, rng=seed, **sampling)
        indices = table.rows[core.indices]
        measure = partial(nc.assess, core, X, y, weights=table.weights)

    chosen = dict(zip(source.names, np.asarray(core.X).T, strict=True))
    if source.label_name is not None:
        chosen[source.label_name] = core.y
    if out is not None or not as_json:
        output.write_rows(out, indices, chosen, core.weights)
    n = source.n_kept
    total = core.total_sensitivity
    if not as_json:
        bound = "" if total is None else f"; the total sensitivity is {total:.3g}"
        output.note(f"Kept {core.size:,} of {output.plural(n, 'row')}{bound}.")
    try:
        assessment = measure(loss=loss, queries=queries, rng=seed) if assess else None
    except ValueError as error:  # The rows are of use without it.
        assessment = None
        output.note(f"The error was not measured: {error}")
    if as_json:
        rows = {"indices": indices, "weights": core.weights, "streamed": table is None}
        summary = {"n": n, "size": core.size, "total_sensitivity": total}
        output.print_json(summary | _figures(assessment) | rows)
    elif assessment is not None:
        output.note(str(assessment))


def _check_goal(sampling: dict[str, Any], matched: bool) -> None:
    given = [name for name in ("size", "epsilon", "delta") if sampling[name] is not None]
    allowed = [["size"], ["epsilon", "delta"]]
    if matched:
        allowed.append(["epsilon"])
    if given not in allowed:
        raise click.UsageError(
            "give either --size, or both --epsilon and --delta (--method matched needs no --delta)"
        )


def _open(
    file: str,
    reading: options.Reading,
    columns: list[str] | None,
    weights: str | None,
    label: str | None,
    loss: Any,
    loss_name: str,
) -> "Source":
    """The table, with its columns chosen and a label if the loss wants one."""
    from kdecore.cli.tables.source import Source
    from kdecore.cli.tables.weights import choose_sample
    from kdecore.nearconvex.losses.base import needs_labels, takes_labels
    from kdecore.nearconvex.protocol import classifies

    if label is not None and not takes_labels(loss):
        raise click.UsageError(f"the {loss_name} loss takes no --label; leave it out")
    source = Source(file, reading, label_type=str if classifies(loss) else float)
    if label is None and takes_labels(loss):
        label = source.files[0].label_name
    if label is None and needs_labels(loss):
        raise click.UsageError(f"the {loss_name} loss needs --label COLUMN")
    return choose_sample(source, columns, weights, label)


def _queries(file: str, names: Sequence[str], out: Path | None) -> Any:
    """The queries in a file, with the data's columns first and any other, the intercept, last."""
    from kdecore._utils.frames import positions_of
    from kdecore.cli.tables.source import Source

    source = Source(file, options.Reading(totals=False)).choose(None)
    output.refuse_overwriting([out], source.paths)
    named = positions_of(names, source.names) or []
    others = [at for at in range(len(source.names)) if at not in named]
    return source.read().points[:, named + others]


def _assess_stream(core: Any, chunks: Any, buffer: int | None, **arguments: Any) -> Any:
    """`assess_stream`, for `Streaming.run`, which passes a `buffer` that is not needed here."""
    from kdecore.streaming.loss_passes import assess_stream

    return assess_stream(core, chunks, **arguments)


def _figures(assessment: Any) -> dict[str, float | None]:
    """The assessment's part of the JSON object. Without one, its figures are null."""
    figures = {} if assessment is None else dataclasses.asdict(assessment)
    names = "relative_error", "coverage", "excess", "least_loss"
    return {name: output.finite_or_none(figures.get(name)) for name in names}


def _loss(name: str, **parameters: float | None) -> Any:
    """The built-in loss of that name, or the object that MODULE:NAME imports."""
    from kdecore import nearconvex as nc

    class_name, own_option = _LOSSES.get(name.lower(), (None, None))
    if class_name is None and ":" not in name:
        raise ValueError(f"unknown loss {name!r}; choose from {', '.join(_LOSSES)}, or MODULE:NAME")
    for option, value in parameters.items():
        if value is not None and option != own_option:
            raise ValueError(f"--{option} does not apply to the {name} loss; leave it out")
    if class_name is None:
        try:
            return pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            raise ValueError(
                f"cannot load the loss {name} ({error}); is its folder on PYTHONPATH?"
            ) from None
    loss_class = getattr(nc, class_name)
    if own_option is None:
        return loss_class()
    value = parameters[own_option]
    return loss_class(_DEFAULTS[own_option] if value is None else value)
