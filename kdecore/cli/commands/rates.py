"""`kdecore rates`: measure how the risk and the least coreset size grow with the sample."""

import pkgutil
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kdecore.cli.cluster import connected, scheduler_option
from kdecore.cli.options import comma_list, seed_option
from kdecore.cli.output import write_figure

if TYPE_CHECKING:
    from kdecore.study import Results

# By dimension: as much as fits in a minute.
_LARGEST_N = {1: 2**16, 2: 2**14, 3: 2**12}
_METHODS = {
    1: ["random", "halving", "adaptive"],
    2: ["random", "quantile", "adaptive"],
    3: ["random", "quantile"],
}


@click.command()
@click.option("--beta", type=float, default=1.0, metavar="B", help="Smoothness, up to 4. [1]")
@click.option("--dim", type=click.IntRange(1, 3), default=1, metavar="D", help="Dimension. [1]")
@click.option(
    "--methods",
    metavar="A,B",
    callback=comma_list,
    help="Methods to compare. [random,halving,adaptive if D is 1, else cheaper ones]",
)
@click.option(
    "--estimator",
    "estimators",
    multiple=True,
    metavar="MODULE:NAME",
    help="Your function from a sample to a density, in place of the default methods. Repeatable.",
)
@click.option(
    "--loss",
    "losses",
    multiple=True,
    metavar="L",
    help="l1, l2 or another Lp, sup, hellinger, 'pointwise(X)' or MODULE:NAME. Repeatable. [l2]",
)
@click.option(
    "--tolerance", type=float, metavar="T", help="Judge whether each slope is within T of theory."
)
@click.option(
    "--target",
    type=click.Choice(["plateau", "lacunary"]),
    help="The plateau is the hard case for equal weights. [plateau for methods if D is 1]",
)
@click.option("--kernel", metavar="K", help="The kernel. [gaussian if B is under 2, else flat-top]")
@click.option(
    "--max-n",
    type=click.IntRange(min=4096),
    metavar="N",
    help="Samples go from 1024 to N in steps of 4. [65536, 16384 or 4096, by D]",
)
@click.option(
    "--replicates",
    type=click.IntRange(min=2),
    default=4,
    metavar="R",
    help="Samples at each n. [4]",
)
@seed_option
@click.option("--jobs", type=int, default=-1, metavar="J", help="Worker processes. [all cores]")
@scheduler_option
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="out/rates",
    metavar="DIR",
    help="Folder for the tables and the report. A stopped run resumes from it. [out/rates]",
)
def command(
    beta: float,
    dim: int,
    methods: list[str] | None,
    estimators: tuple[str, ...],
    losses: tuple[str, ...],
    tolerance: float | None,
    target: str | None,
    kernel: str | None,
    max_n: int | None,
    replicates: int,
    seed: int,
    jobs: int,
    scheduler: str | None,
    out: Path,
) -> None:
    """Measure the risk and the least coreset size against n, beside the minimax theory."""
    largest = max_n or _LARGEST_N[dim]
    methods = methods or ([] if estimators else _METHODS[dim])
    with _exiting_on_sigterm(), connected(scheduler):
        _report(
            out,
            beta=beta,
            dim=dim,
            methods=list(dict.fromkeys(name.strip().lower() for name in methods)),
            estimators=_by_name(estimators),
            losses=_by_name(losses or ["l2"], built_in=True),
            tolerance=tolerance,
            target=target or ("plateau" if dim == 1 and methods else "lacunary"),
            # The Gaussian is the cheaper, but cannot use a smoothness of 2 or more in full.
            kernel=kernel or ("gaussian" if beta < 2 else "flat-top"),
            ns=[2**power for power in range(10, largest.bit_length(), 2)],
            replicates=replicates,
            seed=seed,
            jobs=jobs,
        )


def demonstrate(out: Path) -> None:
    """A study of a few seconds."""
    _report(out, methods=["random", "quantile", "adaptive"], ns=[2**10, 2**12, 2**14])


@contextmanager
def _exiting_on_sigterm() -> Iterator[None]:
    """The signal would end this process alone. An exception lets joblib end its workers too."""
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _by_name(references: Sequence[str], *, built_in: bool = False) -> dict[str, Any]:
    """What each MODULE:NAME refers to, under its NAME if that is distinct."""
    references = list(dict.fromkeys(references))
    names = [reference.rpartition(":")[2] for reference in references]
    return {
        name if names.count(name) == 1 else reference: (
            reference if built_in and ":" not in reference else _imported(reference)
        )
        for name, reference in zip(names, references, strict=True)
    }


def _imported(reference: str) -> Any:
    """Like `python -m`, it looks in the current folder first."""
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, folder)
    try:
        return pkgutil.resolve_name(reference)
    except Exception as error:  # The user's module may raise anything.
        raise ValueError(
            f"cannot load {reference!r} ({type(error).__name__}: {error}); give MODULE:NAME, such "
            "as mine:fit for the function fit of mine.py in this folder"
        ) from None


def _report(
    out: Path,
    *,
    methods: Sequence[str],
    ns: Sequence[int],
    beta: float = 1.0,
    dim: int = 1,
    target: str = "plateau",
    kernel: str = "gaussian",
    replicates: int = 4,
    jobs: int = 1,
    **options: Any,
) -> None:
    from kdecore.study import Study, plot_rates
    from kdecore.targets import Lacunary, Plateau, best_bandwidth

    def density(n: int) -> Lacunary | Plateau:
        hard = target == "plateau"
        return Plateau.for_sample(n, beta=beta, dim=dim) if hard else Lacunary(beta, dim)

    middle = ns[len(ns) // 2]
    anchor = best_bandwidth(density(middle), middle, kernel=kernel)
    study = Study(
        targets={target: density},
        n=ns,
        bandwidth=lambda n: anchor * (n / middle) ** (-1 / (2 * beta + dim)),
        methods=methods,
        kernel=kernel,
        replicates=replicates,
        **options,
    )
    results = study.run(out, jobs=jobs, progress=True)
    title = f"{target.capitalize()} density, beta = {beta:g}, d = {dim}, {kernel} kernel"
    click.echo(f"{title}; n from {ns[0]:,} to {ns[-1]:,}, {replicates} replicates")
    _print_slopes(results)
    if methods:
        click.echo(f"The least size is the one whose risk is {study.factor} times the full KDE's.")
    click.echo("Theory is the worst case, for large n and up to logarithms.")
    write_figure(out / "rates.png", plot_rates(results, title=title))
    results.report(out / "report.html", title=title)
    click.echo(f"Tables, rates.png and report.html are in {out}")
    if results.failures:
        raise ValueError(f"{len(results.failures)} trials failed; see {out / 'losses.csv'}")


def _print_slopes(results: "Results") -> None:
    from kdecore.study.report.columns import judged

    def name(row: dict[str, Any]) -> str:
        method = "the full KDE" if row["method"] == "full" else row["method"]
        text = f"risk of {method}" if row["quantity"] == "risk" else f"least size, {method}"
        text += f", {row['loss']}" * (list(results.manifest["losses"]) != ["l2"])
        return text + f" (against {row['against']})" * (row["against"] != "n")

    width = max(26, *(len(name(row)) for row in results.slopes))
    click.echo(f"{'slope against n of':{width}}{'theory':>8}{'measured':>10}   95% interval")
    for row in map(judged, results.slopes):
        theory = "" if row["theory"] is None else f"{row['theory']:.3f}"
        numbers = f"{theory:>8}{row['slope']:10.3f}   {row['low']:.3f} to {row['high']:.3f}"
        click.echo(f"{name(row):{width}}{numbers}   {row['verdict'] or ''}".rstrip())
