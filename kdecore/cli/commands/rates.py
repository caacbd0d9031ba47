"""`kdecore rates`: measure how the risk and the least coreset size grow with the sample."""

from collections.abc import Sequence
from pathlib import Path

import click

from kdecore.cli.cluster import connected, scheduler_option
from kdecore.cli.options import comma_list, seed_option
from kdecore.cli.output import write_figure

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
    "--target",
    type=click.Choice(["plateau", "lacunary"]),
    help="The density. The plateau is the hard case for equal weights. [plateau if D is 1]",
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
    help="Folder for the tables and the figure. A stopped run resumes from it. [out/rates]",
)
def command(
    beta: float,
    dim: int,
    methods: list[str] | None,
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
    with connected(scheduler):
        _report(
            out,
            beta=beta,
            dim=dim,
            methods=list(dict.fromkeys(name.strip().lower() for name in methods or _METHODS[dim])),
            target=target or ("plateau" if dim == 1 else "lacunary"),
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
    seed: int = 0,
    jobs: int = 1,
) -> None:
    from kdecore.study import Study, minimax_slopes, plot_rates
    from kdecore.targets import Lacunary, Plateau, best_bandwidth

    def density(n: int) -> Lacunary | Plateau:
        hard = target == "plateau"
        return Plateau.for_sample(n, beta=beta, dim=dim) if hard else Lacunary(beta, dim)

    theory, middle = minimax_slopes(beta, dim), ns[len(ns) // 2]
    anchor = best_bandwidth(density(middle), middle, kernel=kernel)
    study = Study(
        targets={target: density},
        n=ns,
        bandwidth=lambda n: anchor * (n / middle) ** (-1 / (2 * beta + dim)),
        methods=methods,
        kernel=kernel,
        replicates=replicates,
        seed=seed,
    )
    results = study.run(out, jobs=jobs, progress=True)
    title = f"{target.capitalize()} density, beta = {beta:g}, d = {dim}, {kernel} kernel"
    click.echo(f"{title}; n from {ns[0]:,} to {ns[-1]:,}, {replicates} replicates")
    click.echo(f"{'slope against n of':26}{'theory':>8}{'measured':>10}   95% interval")
    for row in results.slopes:
        name = "risk of the full KDE" if row["method"] == "full" else f"least size, {row['method']}"
        numbers = f"{theory[row['method']]:8.3f}{row['slope']:10.3f}"
        click.echo(f"{name:26}{numbers}   {row['low']:.3f} to {row['high']:.3f}")
    click.echo(
        f"The least size is the one whose risk is {study.factor} times the full KDE's.\n"
        "Theory is the worst case, for large n and up to logarithms."
    )
    write_figure(out / "rates.png", plot_rates(results, theory=theory, title=title))
    click.echo(f"Tables and rates.png are in {out}")
    if results.failures:
        raise ValueError(f"{len(results.failures)} trials failed; see {out / 'losses.csv'}")
