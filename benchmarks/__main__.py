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
from benchmarks.report import Report, Target
from benchmarks.workloads import QUAKES
from kdecore.study import write_manifest, write_table

BENCHMARKS = (
    "compression",
    "evaluation",
    "exact_sums",
    "noise",
    "tails",
    "default_risk",
    "default_matrix",
    "default_others",
    "functionals",
    "domains",
    "default_losses",
    "matched",
    "streaming",
    "inequalities",
    "functions",
    "open_problems",
    "proofs",
    "worst_case",
    "studies",
    "curves",
    "thinning",
    "baselines",
    "calls",
    "startup",
)
"""Each is a module here, with a function `run(data: Path | None) -> Report`.

JAX and pyrecombine leave their own thread pools in the process, so their benchmarks come late.
"""

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "simulations" / "results"


def _thread_limits() -> list[str]:
    names = "NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"
    return [f"{name}={os.environ[name]}" for name in names if name in os.environ]


def _machine() -> dict[str, Any]:
    processor, versions = platform.processor() or platform.machine(), {}
    with suppress(OSError, StopIteration), Path("/proc/cpuinfo").open() as lines:
        processor = next(line.split(":")[1].strip() for line in lines if "model name" in line)
    for package in peers.PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    parts = [processor, f"{os.cpu_count()} cores", f"{platform.system()} {platform.machine()}"]
    return {"hardware": ", ".join(parts + _thread_limits()), "peers": versions}


def _run(name: str, data: Path | None, out: Path) -> Report:
    module = importlib.import_module(f"benchmarks.{name}")
    click.secho(f"\n{name}: {(module.__doc__ or '').splitlines()[0]}", bold=True)
    start = time.perf_counter()
    report: Report = module.run(data)
    tables = {
        name: report.table,
        f"{name}_peers": [duel.row() for duel in report.duels],
        f"{name}_targets": [target.row() for target in report.targets],
    }
    for table, rows in tables.items():
        path = out / f"bench_{table}.csv"
        if not rows:
            path.unlink(missing_ok=True)
            continue
        write_table(path, rows)
        if table != name or not report.duels:
            click.echo(page.markdown(page.read(out, table), aligned=True) + "\n")
    write_manifest(out / f"bench_{name}_manifest.json", _machine())
    click.echo(f"{time.perf_counter() - start:.0f} s")
    return report


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(BENCHMARKS))
@click.option(
    "--out",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=RESULTS,
    help="Folder for the tables. The default, simulations/results, is the one that the site shows.",
)
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help=f"Folder with {QUAKES} and skin.csv. Without it, their cases are skipped.",
)
def main(names: tuple[str, ...], out: Path, data: Path | None) -> None:
    """Run the named benchmarks, or all. Leave the machine idle meanwhile."""
    if data is None:
        click.echo("Without --data DIR, the cases on real data are skipped.", err=True)
    elif not (data / QUAKES).is_file():
        raise click.ClickException(f"{data} has no {QUAKES}; add it, or leave out --data")
    if limits := _thread_limits():
        click.echo(f"Threads are limited by {', '.join(limits)}.", err=True)
    targets: list[Target] = []
    failures = []
    for name in names or BENCHMARKS:
        try:
            out.mkdir(parents=True, exist_ok=True)
            targets += _run(name, data, out).targets
        except ModuleNotFoundError as error:
            failures.append(f"{name}: {error}; the peers come with pip install '.[bench]'")
        except (ValueError, OSError) as error:
            failures.append(f"{name}: {error}")
    verdicts = [target.verdict for target in targets]
    counts = [f"{verdicts.count(word)} {word.lower()}" for word in ("met", "MISSED", "skipped")]
    click.echo(f"\nTargets: {', '.join(counts)}. The tables are in {out}")
    if failures:
        raise click.ClickException("\n".join(failures))


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
