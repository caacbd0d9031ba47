"""`kdecore thin`."""

from pathlib import Path
from typing import Any

import click

from kdecore.cli import options, output


@click.command()
@click.argument("file")
@options.columns_option
@click.option(
    "--size",
    type=click.IntRange(min=1),
    default=200,
    metavar="N",
    help="Keep at most N rows. [200]",
)
@click.option(
    "--kernel",
    metavar="K",
    help="gaussian, matern or inverse-multiquadric. [gaussian, or the last with --score]",
)
@click.option(
    "--score",
    metavar="A,B",
    callback=options.comma_list,
    help="The columns of the log-density's gradient, in the order of the others.",
)
@click.option(
    "--method",
    metavar="M",
    default="adaptive",
    help="adaptive, or for equal weights halving or herding. [adaptive]",
)
@options.weights_option
@options.seed_option
@click.option(
    "-o",
    "--out",
    metavar="FILE",
    callback=options.output_file(*options.TABLE_SUFFIXES),
    help="Save the rows as .csv, .parquet or .npy. [print them]",
)
@options.json_option
@options.reading_options
def command(
    file: str,
    columns: list[str] | None,
    score: list[str] | None,
    weights: str | None,
    seed: int,
    out: Path | None,
    as_json: bool,
    reading: options.Reading,
    **choices: Any,
) -> None:
    """Thin a table, such as a Markov chain, to a few weighted rows with the same averages.

    The result has each row's number (from 0), its columns and its weight. With --score it aims at
    the target density itself, which also removes a burn-in.
    """
    from kdecore import thin
    from kdecore.cli.tables.source import Source
    from kdecore.cli.tables.weights import choose_sample

    source = Source(file, reading)
    gradients = source.choose(score).names if score else ()
    choose_sample(source, columns, weights)
    if gradients:
        if not columns:
            columns = [name for name in source.names if name not in gradients]
        if len(columns) != len(gradients):
            raise ValueError(
                f"--score needs one column for each of the {len(columns)} that are thinned, not "
                f"{len(gradients)}; name those with --columns"
            )
        source.choose([*columns, *gradients], source.weights_name)
    output.refuse_overwriting([out], source.paths)
    table = source.read()
    d = len(source.names) - len(gradients)
    points = table.points[:, :d]
    scores = table.points[:, d:] if gradients else None
    with output.announcing_compilation():
        core = thin(points, score=scores, weights=table.weights, rng=seed, **choices)
    indices = table.rows[core.indices]
    if out is not None or not as_json:
        chosen = dict(zip(source.names[:d], points[core.indices].T, strict=True))
        output.write_rows(out, indices, chosen, core.weights)
    if as_json:
        facts = {
            "n": source.n_kept,
            "size": core.size,
            "mmd": core.mmd,
            "estimated": core.estimated,
        }
        output.print_json(facts | {"indices": indices, "weights": core.weights})
    else:
        measure = "kernel Stein discrepancy" if gradients else "MMD"
        value = f"an estimated {core.mmd:.3g}" if core.estimated else f"{core.mmd:.3g}"
        rows = output.plural(source.n_kept, "row")
        output.note(f"Kept {core.size:,} of {rows}; the {measure} is {value}.")
