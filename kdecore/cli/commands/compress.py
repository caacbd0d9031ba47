"""`kdecore compress`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kdecore.cli import options, output
from kdecore.cli.estimate import Estimate, estimate_options

if TYPE_CHECKING:
    from kdecore import KDECoreset


def _number_or_noise(_: click.Context, __: click.Parameter, text: str | None) -> Any:
    if text is None or text.strip().lower() == "noise":
        return text
    try:
        return float(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is neither a number like 0.01 nor noise") from None


@click.command()
@click.argument("file")
@options.columns_option
@click.option("--size", type=click.IntRange(min=1), metavar="N", help="Keep at most N points.")
@click.option(
    "--tol",
    metavar="T",
    callback=_number_or_noise,
    help="Or keep the error within T. noise is a tenth of the estimate's own sampling error. "
    "[0.001, or 0.02 if relative]",
)
@click.option(
    "--norm",
    type=click.Choice(["l2", "sup", "relative"]),
    default="l2",
    help="The error's norm. relative is right in the tails too. [l2]",
)
@click.option(
    "--floor",
    type=float,
    metavar="F",
    help="The share of the peak down to which the relative error holds. [0.0001]",
)
@click.option(
    "--method",
    metavar="M",
    default="adaptive",
    help="adaptive, caratheodory, halving, herding, quantile or random. [adaptive]",
)
@options.seed_option
@estimate_options
@click.option(
    "-o",
    "--out",
    metavar="FILE",
    callback=options.output_file(".npz", ".csv", ".parquet"),
    help="Save the coreset: whole as .npz, or its rows as .csv or .parquet.",
)
@options.plot_option
@options.json_option
@options.streaming_options
@options.reading_options
def command(
    file: str,
    columns: list[str] | None,
    seed: int,
    estimate: Estimate,
    out: Path | None,
    plot: Path | None,
    as_json: bool,
    streaming: options.Streaming,
    reading: options.Reading,
    **goal: Any,
) -> None:
    """Shrink a table to a few weighted rows with the same density.

    FILE is CSV, Parquet or .npy, or a quoted glob of such files. A large table is streamed.
    """
    from kdecore import compress

    if goal["size"] is not None and goal["tol"] is not None:
        raise click.UsageError("give --size or --tol, not both")
    if estimate.variable and out and out.suffix.lower() != ".npz":
        raise click.UsageError("a table cannot hold each row's own bandwidth; save it as .npz")
    source = estimate.open(file, columns, reading)
    output.refuse_overwriting([out, plot], source.paths)
    output.check_drawable(plot, len(source.names))
    table = streaming.load(source, estimate.obstacle_to_streaming())
    with output.announcing_compilation():
        if table is None:
            from kdecore.streaming import compress_stream

            arguments = estimate.arguments(len(source.names)) | goal
            kde = None
            core = streaming.run(compress_stream, source, rng=seed, **arguments)
        else:
            kde = estimate.fit(source, table)
            core = compress(kde, rng=seed, **goal)
            core = dataclasses.replace(core, indices=table.rows[core.indices], n=source.n_rows)
        if out:
            _save(out, core, source.names)
        if plot:
            with output.drawing(plot) as pictures:
                if kde is None:
                    pictures.coreset(core)
                else:
                    pictures.compare(kde, core)
    if as_json:
        facts = {"method": goal["method"], "seed": seed, "dropped": core.n - source.n_kept}
        facts["streamed"] = table is None
        output.print_json(_summary(core, source.n_kept, source.names) | facts)
    else:
        output.print_fields(description(core, source.n_kept))


def _save(path: Path, core: "KDECoreset", names: Sequence[str]) -> None:
    """Save a coreset as .npz, or save its rows and print the options that restore its kernel."""
    from kdecore.density.domains import as_text
    from kdecore.kernels import name_of

    if path.suffix.lower() == ".npz":
        core.save(path)
        return
    kde = core.kde
    output.write_rows(path, core.indices, dict(zip(names, kde.points.T, strict=True)), core.weights)
    if kde.covariance is None:
        width = f"--bandwidth {','.join(map(repr, kde.bandwidth.tolist()))}"
    else:
        width = f"--covariance {','.join(map(repr, kde.covariance.ravel().tolist()))}"
    settings = f"{width} --kernel {name_of(kde.kernel)}"
    if kde.bounds is not None:
        settings += " --bounds=" + ",".join(f"{low}:{high}" for low, high in kde.bounds.tolist())
    if kde.domain is not None:
        kinds = as_text(kde.domain)
        settings += f" --domain {kinds if isinstance(kinds, str) else ','.join(kinds)}"
    output.note(f"{path} holds only rows and weights. Read it with: {settings}")


def _summary(core: "KDECoreset", n: int, names: Sequence[str]) -> dict[str, Any]:
    from kdecore.density.domains import as_text
    from kdecore.kernels import name_of

    error = {name: value for name, value in vars(core.error).items() if value is not None}
    if core.error.certified:
        del error["l2_certified"]
    summary = {
        "n": n,
        "size": core.size,
        "columns": names,
        "kernel": name_of(core.kde.kernel),
        "bandwidth": core.kde.bandwidth,
        "covariance": core.kde.covariance,
        "error": {name: output.finite_or_none(value) for name, value in error.items()},
    }
    if domain := as_text(core.kde.domain):
        summary["domain"] = domain
    if core.kde.factors is not None:
        summary["variable"] = True
    return summary


def description(core: "KDECoreset", n: int) -> dict[str, str]:
    """The size, bandwidth and error of a coreset of `n` points, as labelled lines."""
    from kdecore.domains import Sphere

    error = str(core.error).replace("l2", "L2").replace("≤", "<=").replace("≈", "~")
    kde = core.kde
    widths = ", ".join(f"{h:.6g}" for h in kde.bandwidth)
    if kde.domain == Sphere():
        widths = f"{kde.bandwidth[0]:.6g} degrees, on the sphere"
    elif kde.domain is not None:
        widths += f", for {kde.domain}"
    if kde.covariance is not None and kde.dim == 2:
        widths += f", with correlation {kde.covariance[0, 1] / kde.bandwidth.prod():.4g}"
    elif kde.covariance is not None and kde.dim > 2:
        widths += ", with a full covariance"
    if kde.factors is not None:
        widths += f", times {kde.factors.min():.2g} to {kde.factors.max():.2g}"
    return {
        "size": f"{core.size:,} of {output.plural(n, 'point')}",
        "bandwidth": widths,
        "error": error,
    }
