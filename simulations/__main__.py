"""`python -m simulations [NAME...] [--quick] [--out DIR]`: run studies and judge them."""

import importlib
import math
import time
from collections.abc import Sequence
from pathlib import Path

import click

from kdecore.study import write_manifest, write_table
from simulations.report import PUBLISHED_SEED, Check, Options

STUDIES = (
    "exponents",
    "published",
    "lower_bounds",
    "losses",
    "matched",
    "bands",
    "illustrations",
    "worst_cases",
)
"""Each is a module here, with a function `run(options: Options) -> Report`."""


def _span(low: float, high: float) -> str:
    return "" if math.isnan(low) else f"{low:.3f} to {high:.3f}"


def _show(checks: Sequence[Check]) -> None:
    lines = [("", "theory", "measured", "95% interval", "band", "verdict")]
    for check in checks:
        theory = "" if math.isnan(check.theory) else f"{check.theory:.3f}"
        band = _span(*check.limits)
        interval = _span(check.low, check.high)
        lines.append((check.name, theory, f"{check.measured:.3f}", interval, band, check.verdict))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for name, *numbers, verdict in lines:
        cells = map(str.rjust, numbers, widths[1:])
        click.echo("  ".join([name.ljust(widths[0]), *cells, verdict]))


def _run_study(name: str, options: Options, out: Path) -> Sequence[Check]:
    module = importlib.import_module(f"simulations.{name}")
    click.secho(f"\n{name}: {(module.__doc__ or '').splitlines()[0]}", bold=True)
    start, cpu = time.perf_counter(), time.process_time()
    report = module.run(options)
    for table, rows in report.tables.items():
        write_table(out / f"{table}.csv", rows)
    write_table(out / f"{name}_checks.csv", [check.row() for check in report.checks])
    preset = "quick" if options.quick else "full"
    write_manifest(
        out / f"{name}_manifest.json", {"preset": preset, "seed": options.seed, **report.parameters}
    )
    _show(report.checks)
    spent = f", {time.process_time() - cpu:.0f} s of CPU" * (options.jobs == 1)
    click.echo(f"{time.perf_counter() - start:.0f} s{spent}")
    return report.checks


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(STUDIES))
@click.option("--quick", is_flag=True, help="Smaller samples and fewer replicates.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="out/simulations",
    show_default=True,
    help="Folder for the tables. A stopped run resumes from it.",
)
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Folder with the real data sets of the loss studies.",
)
@click.option("--jobs", type=int, default=-1, help="Worker processes.  [default: all cores]")
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=PUBLISHED_SEED,
    show_default=True,
    help="For the density studies. The default gives the published tables.",
)
def main(
    names: tuple[str, ...], quick: bool, out: Path, data: Path | None, jobs: int, seed: int
) -> None:
    """Run the named studies, or all. The exit status is 1 if a check does not pass."""
    missed = []
    try:
        out.mkdir(parents=True, exist_ok=True)
        for name in names or STUDIES:
            options = Options(
                quick=quick, work=out / "runs" / name, jobs=jobs, seed=seed, data=data
            )
            missed += [check.name for check in _run_study(name, options, out) if not check.passed]
    except (ValueError, OSError) as error:
        raise click.ClickException(str(error)) from None
    click.echo(f"\nTables are in {out}")
    if missed:
        raise click.ClickException(f"missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main(prog_name="python -m simulations")
