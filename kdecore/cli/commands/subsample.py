"""`kdecore subsample`: a few weighted rows of a table, with nearly the loss of all of them."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kdecore.cli import options, output

if TYPE_CHECKING:
    from kdecore.nearconvex import Loss

_OWN_OPTION = {
    "logistic": "C",
    "hinge": "C",
    "lz": "z",
    "resistant": "z",
    "squared-distance": None,
}


@dataclass(frozen=True)
class LossChoice:
    """A loss as the options describe it."""

    name: str
    C: float | None
    z: float | None

    def build(self) -> "Loss":
        from kdecore import nearconvex as nc

        name = self.name.lower()
        if name not in _OWN_OPTION and ":" not in name:
            raise ValueError(
                f"unknown loss {self.name!r}; choose from {', '.join(_OWN_OPTION)}, or MODULE:NAME"
            )
        for option in ("C", "z"):
            if getattr(self, option) is not None and option != _OWN_OPTION.get(name):
                raise ValueError(f"--{option} does not apply to the {self.name} loss; leave it out")
        C, z = (1.0 if value is None else value for value in (self.C, self.z))
        known: dict[str, Loss] = {
            "logistic": nc.Logistic(C),
            "hinge": nc.Hinge(C),
            "lz": nc.Lz(z),
            "resistant": nc.Resistant(z),
            "squared-distance": nc.SquaredDistance(),
        }
        return known[name] if name in known else self._imported()

    def _imported(self) -> Any:
        module, _, attribute = self.name.partition(":")
        try:
            return getattr(import_module(module), attribute)
        except (ImportError, AttributeError) as error:
            raise ValueError(
                f"cannot load the loss {self.name} ({error}); is its folder on PYTHONPATH?"
            ) from None


loss_options = options.bundle(
    "loss_choice",
    LossChoice,
    [
        click.option(
            "--loss",
            "name",
            default="logistic",
            metavar="NAME",
            help=f"One of {', '.join(_OWN_OPTION)}; or your own, as MODULE:NAME. [logistic]",
        ),
        click.option("--C", "C", type=float, help="scikit-learn's C, for logistic and hinge. [1]"),
        click.option("--z", type=float, help="The exponent, for lz and resistant. [1]"),
    ],
)


@click.command()
@click.argument("file")
@click.option("--label", metavar="COLUMN", help="The column of classes, or of values to predict.")
@loss_options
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
    loss_choice: LossChoice,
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
    from kdecore.cli.tables import Source

    given = [name for name in ("size", "epsilon", "delta") if sampling[name] is not None]
    if given not in (["size"], ["epsilon", "delta"]):
        raise click.UsageError("give either --size, or both --epsilon and --delta")
    loss = loss_choice.build()
    classifies = getattr(loss, "classifies", False)
    if classifies and label is None:
        raise click.UsageError(f"the {loss_choice.name} loss needs --label COLUMN")
    if label is not None and isinstance(loss, nc.SquaredDistance | nc.NearConvex):
        raise click.UsageError(f"the {loss_choice.name} loss takes no --label; leave it out")

    roles: dict[str, Any] = {"columns": columns, "weights": weights, "label": label}
    source = Source(file, **roles, label_type=str if classifies else float, reading=reading)
    output.refuse_overwriting([out], source.paths)
    obstacle = None if given == ["size"] else "--epsilon cannot be streamed; give --size"
    table = streaming.load(source, obstacle)
    if table is None:
        from kdecore.cli.streams import chunks_of
        from kdecore.streaming import coreset_stream

        goal = {"size": sampling["size"], "method": sampling["method"], "buffer": streaming.buffer}
        with chunks_of(source, streaming.scheduler) as chunks:
            core = coreset_stream(chunks, loss=loss, rng=seed, **goal)
        indices = core.indices
    else:
        X, y = table.points, table.labels
        core = nc.coreset(X, y, loss=loss, weights=table.weights, rng=seed, **sampling)
        indices = table.rows[core.indices]

    chosen = dict(zip(source.names, core.X.T, strict=True))
    if source.label_name is not None:
        chosen[source.label_name] = core.y
    index, weight = (output.unused_name(name, chosen) for name in ("index", "weight"))
    if out is not None or not as_json:
        output.write_table(out, {index: indices, **chosen, weight: core.weights})
    n, total = source.n_kept, core.total_sensitivity
    if as_json:
        rows = {"indices": indices, "weights": core.weights, "streamed": table is None}
        output.print_json({"n": n, "size": core.size, "total_sensitivity": total, **rows})
    else:
        bound = "" if total is None else f"; the total sensitivity is {total:.3g}"
        output.note(f"Kept {core.size:,} of {output.plural(n, 'row')}{bound}.")
