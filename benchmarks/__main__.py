"""`python -m benchmarks [NAME...] [--out DIR] [--data DIR]`: measure, judge and save."""

import importlib
import os
import platform
import time
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import click

from benchmarks import page, peers
from benchmarks.report import Report
from benchmarks.workloads import QUAKES
from kdecore.study import write_manifest, write_table

WITH_TARGETS = ("compression", "curves", "evaluation", "moments", "startup")
"""Modules here, each with a function `run(data: Path | None) -> Report`."""

TABLES_ONLY = ("losses", "streaming")
"""Modules here, each with a function `run()` that returns the rows of one table."""

ROOT = Path(__file__).resolve().parents[1]
RESULTS, PAGE = ROOT / "simulations" / "results", ROOT / "docs" / "performance.md"


def _machine() -> dict[str, Any]:
    processor, versions = platform.processor() or platform.machine(), {}
    with suppress(OSError, StopIteration), Path("/proc/cpuinfo").open() as lines:
        processor = next(line.split(":")[1].strip() for line in lines if "model name" in line)
    for package in peers.PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    cores = f"{processor}, {os.cpu_count()} cores, {platform.system()} {platform.machine()}"
    return {"hardware": cores, "peers": versions}


def _run(name: str, data: Path | None, out: Path) -> Report:
    module = importlib.import_module(f"benchmarks.{name}")
    click.secho(f"\n{name}: {(module.__doc__ or '').splitlines()[0]}", bold=True)
    start = time.perf_counter()
    report: Report = module.run(data) if name in WITH_TARGETS else Report(table=module.run())
    tables = {
        "": report.table,
        "_peers": [duel.row() for duel in report.duels],
        "_targets": [target.row() for target in report.targets],
    }
    for suffix, rows in tables.items():
        if rows:
            write_table(out / f"bench_{name}{suffix}.csv", rows)
    write_manifest(out / f"bench_{name}_manifest.json", _machine())
    for suffix in ("_peers", "_targets") if name in WITH_TARGETS else ("",):
        if tables[suffix]:
            click.echo(page.markdown(page.read(out, f"{name}{suffix}"), aligned=True) + "\n")
    click.echo(f"{time.perf_counter() - start:.0f} s")
    return report


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*WITH_TARGETS, *TABLES_ONLY]))
@click.option(
    "--out",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=RESULTS,
    help="Folder for the tables. The default, simulations/results, also rewrites "
    "docs/performance.md.",
)
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help=f"Folder with {QUAKES}. Without it, the earthquake cases are skipped.",
)
def main(names: tuple[str, ...], out: Path, data: Path | None) -> None:
    """Run the named benchmarks, or all. Leave the machine idle meanwhile."""
    if data is None:
        click.echo("Without --data DIR, the earthquake cases are skipped.", err=True)
    elif not (data / QUAKES).is_file():
        raise click.ClickException(f"{data} has no {QUAKES}; add it, or leave out --data")
    targets = []
    try:
        out.mkdir(parents=True, exist_ok=True)
        for name in names or (*WITH_TARGETS, *TABLES_ONLY):
            targets += _run(name, data, out).targets
            if out == RESULTS:
                page.rewrite(PAGE, out)
    except ModuleNotFoundError as error:
        cure = "the peers come with pip install '.[bench]'"
        raise click.ClickException(f"{error}; {cure}") from None
    except (ValueError, OSError) as error:
        raise click.ClickException(str(error)) from None
    verdicts = [target.verdict for target in targets]
    counts = [f"{verdicts.count(word)} {word.lower()}" for word in ("met", "MISSED", "skipped")]
    click.echo(f"\nTargets: {', '.join(counts)}. The tables are in {out}")


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
