"""`kdecore rates`: measure how the risk and the least coreset size grow with the sample."""

import math
import pkgutil
import re
import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kdecore.cli.cluster import connected, scheduler_option
from kdecore.cli.options import comma_list, seed_option
from kdecore.cli.output import write_figure

if TYPE_CHECKING:
    from kdecore.study import Results

_CLASSES = ("holder", "sobolev")
# By dimension: the samples and the methods that fit in a minute, on one density.
_LARGEST_N = {1: 2**16, 2: 2**14, 3: 2**12}
_METHODS = {
    1: ["random", "halving", "adaptive"],
    2: ["random", "quantile", "adaptive"],
    3: ["random", "quantile"],
}
_NUMERIC_ESTIMANDS = ("energy", "entropy", "mode")
_LEAST_NAME_WIDTH = 26


@click.command()
@click.option("--beta", type=float, default=1.0, metavar="B", help="Smoothness, up to 4. [1]")
@click.option("--dim", type=click.IntRange(1, 3), default=1, metavar="D", help="Dimension. [1]")
@click.option(
    "--methods",
    metavar="A,B",
    callback=comma_list,
    help="Methods to compare. [quantile over a class if D is 1; two or three on a single density]",
)
@click.option(
    "--estimator",
    "estimators",
    multiple=True,
    metavar="MODULE:NAME",
    help="Your function from the data to an estimate, in place of the default methods. Repeatable.",
)
@click.option(
    "--loss",
    "losses",
    multiple=True,
    metavar="L",
    help="l1, l2 or another Lp, ise, sup, hellinger, kl, w1, 'pointwise(X)', absolute, squared or "
    "MODULE:NAME. Repeatable. [l2, or absolute for a number]",
)
@click.option(
    "--observe",
    metavar="MODULE:NAME",
    help="Your model: a function from the sample to the data that the estimators see.",
)
@click.option(
    "--estimand",
    metavar="E",
    help="energy, entropy, mode, cdf, 'derivative(K)' or MODULE:NAME. [the density]",
)
@click.option(
    "--grid",
    multiple=True,
    metavar="NAME=A,B",
    help="Values of a parameter that your functions ask for by name. Repeatable.",
)
@click.option(
    "--theory",
    metavar="T",
    help="The risk's exponent of n, such as -1/4, or your function of n and the grid as "
    "MODULE:NAME. [the minimax rate, for the density from the plain sample]",
)
@click.option(
    "--tolerance", type=float, metavar="T", help="Judge whether each slope is within T of theory."
)
@click.option(
    "--target",
    type=click.Choice([*_CLASSES, "plateau", "lacunary"]),
    help="A class, over which each risk is the worst, or a single density. [holder, unless "
    "--methods is given]",
)
@click.option("--radius", type=float, metavar="L", help="The class's radius. [16 if B and D are 1]")
@click.option("--kernel", metavar="K", help="The kernel. [gaussian if B is under 2, else flat-top]")
@click.option(
    "--max-n",
    type=click.IntRange(min=4096),
    metavar="N",
    help="Samples go from 1024 to N in steps of 4. [4096 to 65536, by D and the target]",
)
@click.option(
    "--replicates",
    type=click.IntRange(min=2),
    metavar="R",
    help="Samples at each n. [32 over a class, else 4]",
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
    observe: str | None,
    estimand: str | None,
    grid: tuple[str, ...],
    theory: str | None,
    tolerance: float | None,
    target: str | None,
    radius: float | None,
    kernel: str | None,
    max_n: int | None,
    replicates: int | None,
    seed: int,
    jobs: int,
    scheduler: str | None,
    out: Path,
) -> None:
    """Measure the worst risk and the least coreset size against n, beside the theory."""
    if (observe or estimand) and not (estimators or methods):
        raise ValueError("--observe and --estimand need your estimator; give --estimator too")
    is_number = (estimand or "").strip().lower() in _NUMERIC_ESTIMANDS
    methods = _distinct(name.strip().lower() for name in methods or ())
    if target is None:
        target = _default_target(methods, dim)
    is_class = target in _CLASSES
    if radius is not None and not is_class:
        raise ValueError(f"--radius is for a class, and not the {target}; give --target holder")
    if not (methods or estimators):
        methods = _default_methods(is_class, dim)
    if not losses:
        losses = ("absolute",) if is_number else ("l2",)
    if max_n is None:
        max_n = _default_max_n(is_class, dim)
    if kernel is None:
        # The Gaussian is the cheaper, but cannot use a smoothness of 2 or more in full.
        kernel = "gaussian" if beta < 2 else "flat-top"
    if replicates is None:
        # Beside the search for a class's worst case, more replicates cost little.
        replicates = 32 if is_class else 4
    with _exiting_on_sigterm(), connected(scheduler):
        _report(
            out,
            beta=beta,
            dim=dim,
            methods=methods,
            estimators=_by_name(estimators),
            losses=_by_name(losses, built_in=True),
            observe=_imported(observe) if observe else None,
            estimand=_estimand(estimand) if estimand else None,
            grid=_grid(grid),
            theory=_theory(theory) if theory else None,
            tolerance=tolerance,
            target=target,
            radius=radius,
            kernel=kernel,
            ns=[2**power for power in range(10, max_n.bit_length(), 2)],  # 1024, 4096, ...
            replicates=replicates,
            seed=seed,
            jobs=jobs,
        )


def demonstrate(out: Path) -> None:
    """Run and report a study that takes a few seconds."""
    _report(out, methods=[], ns=[2**8, 2**11, 2**14])


def _distinct(names: Iterable[str]) -> list[str]:
    """The names without repeats, in their order."""
    return list(dict.fromkeys(names))


def _default_max_n(is_class: bool, dim: int) -> int:
    """A class gets one size of sample fewer than a single density, but at least two sizes."""
    return max(_LARGEST_N[dim] // 4, 4096) if is_class else _LARGEST_N[dim]


def _default_methods(is_class: bool, dim: int) -> list[str]:
    if is_class:
        return ["quantile"] if dim == 1 else []
    return _METHODS[dim]


def _default_target(methods: Sequence[str], dim: int) -> str:
    # A search for the worst case fits a thousand times at each size, too many for most methods.
    if not methods:
        return "holder"
    return "plateau" if dim == 1 else "lacunary"


@contextmanager
def _exiting_on_sigterm() -> Iterator[None]:
    """Turn SIGTERM into an exception within the block, so that joblib ends its workers too."""
    # By the shell's convention, a signal gives the exit status 128 plus its number.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _by_name(references: Sequence[str], *, built_in: bool = False) -> dict[str, Any]:
    """What each MODULE:NAME refers to, under its NAME if that is distinct.

    With `built_in`, a name without a module stands for itself.
    """
    references = _distinct(references)
    names = [reference.rpartition(":")[2] for reference in references]
    found = {}
    for name, reference in zip(names, references, strict=True):
        key = name if names.count(name) == 1 else reference
        is_built_in = built_in and ":" not in reference
        found[key] = reference if is_built_in else _imported(reference)
    return found


def _estimand(text: str) -> Any:
    from kdecore._utils.validation import look_up
    from kdecore.study import estimands

    if ":" in text:
        return _imported(text)
    if found := re.fullmatch(r"derivative\((\d+)\)", text.strip().lower()):
        return estimands.Derivative(int(found[1]))
    known = {name.lower(): getattr(estimands, name) for name in estimands.__all__}
    return look_up(text, known, "estimand")()


def _grid(axes: Sequence[str]) -> dict[str, list[Any]]:
    grid: dict[str, list[Any]] = {}
    for axis in axes:
        name, _, values = axis.partition("=")
        if not values or name.strip() in grid:
            raise ValueError(f"give --grid once for each name, as in alpha=0.5,1, not {axis!r}")
        grid[name.strip()] = [_value(value.strip()) for value in values.split(",")]
    return grid


def _value(text: str) -> Any:
    """A whole number, another number or a fraction, or else the text itself."""
    for read in int, float, lambda text: float(Fraction(text)):
        with suppress(ValueError, ZeroDivisionError):
            return read(text)
    return text


def _theory(text: str) -> Any:
    return _imported(text) if ":" in text else _value(text)


def _imported(reference: str) -> Any:
    """The object that MODULE:NAME names. As under `python -m`, the current folder comes first."""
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
    target: str = "holder",
    radius: float | None = None,
    kernel: str = "gaussian",
    replicates: int = 32,
    jobs: int = 1,
    **options: Any,
) -> None:
    """Run the study, print its slopes, and write its picture and report to `out`."""
    from matplotlib.figure import Figure

    from kdecore import plot
    from kdecore.cli.scenes import on_density, over_class
    from kdecore.study import Study
    from kdecore.study.design.plan import Plan
    from kdecore.study.sweeps import ownership

    if target in _CLASSES:
        scene = over_class(target, beta, dim, radius, kernel)
    else:
        scene = on_density(target, beta, dim, ns[len(ns) // 2], kernel)
    # The full KDE and its bandwidth suit only the plain problem, though methods always need them.
    is_plain = options.get("observe") is None and options.get("estimand") is None
    with_kde = is_plain or bool(methods)
    study = Study(
        targets={target: scene.target},
        n=ns,
        bandwidth=scene.bandwidth if with_kde else None,
        methods=methods,
        kernel=kernel,
        replicates=replicates,
        **options,
    )
    ownership.check(out, ["rates.png", "report.html"], Plan(study).manifest)
    results = study.run(out, jobs=jobs, progress=True)
    title = f"{scene.title}, beta = {beta:g}, d = {dim}"
    if with_kde:
        title += f", {kernel} kernel"
    click.echo(f"{title}; n from {ns[0]:,} to {ns[-1]:,}, {replicates} replicates")
    _print_slopes(results)
    if methods:
        click.echo(f"The least size is the one whose risk is {study.factor} times the full KDE's.")
    if study.theory is None and any(row["theory"] is not None for row in results.slopes):
        click.echo("Theory is the worst case, for large n and up to logarithms.")
    write_figure(out / "rates.png", plot.panels(results, title=title, figure=Figure()))
    results.report(out / "report.html", title=title)
    click.echo(f"Tables, rates.png and report.html are in {out}")
    if results.failures:
        raise ValueError(f"{len(results.failures)} trials failed; see {out / 'losses.csv'}")


def _print_slopes(results: "Results") -> None:
    from kdecore.study.report.columns import judged

    names = [_name(row, results.manifest) for row in results.slopes]
    width = max(_LEAST_NAME_WIDTH, *(len(name) + 1 for name in names))
    click.echo(f"{'slope against n of':{width}}{'theory':>8}{'measured':>10}   95% interval")
    for name, row in zip(names, map(judged, results.slopes), strict=True):
        theory = "" if row["theory"] is None else f"{row['theory']:.3f}"
        click.echo(f"{name:{width}}{theory:>8}{_measured(row)}")


def _name(row: dict[str, Any], manifest: dict[str, Any]) -> str:
    """The label of one slope in the printed table."""
    method = "the full KDE" if row["method"] == "full" else row["method"]
    parts = [f"risk of {method}" if row["quantity"] == "risk" else f"least size, {method}"]
    if list(manifest["losses"]) != ["l2"]:
        parts.append(row["loss"])
    parts += [
        f"{name} = {row[name]}" for name in ("n", *manifest["grid"]) if row.get(name) is not None
    ]
    against = "" if row["against"] == "n" else f" (against {row['against']})"
    return ", ".join(parts) + against


def _measured(row: dict[str, Any]) -> str:
    """The end of a slope's printed line: its value, its interval and any verdict."""
    troubles = [f"{row[kind]} {kind}" for kind in ("failed", "infinite") if row[kind]]
    note = f"   ({' and '.join(troubles)} trials)" if troubles else ""
    if math.isnan(row["slope"]):
        return f"{'none':>10}{note}"
    verdict = f"   {row['verdict']} on {row['scope']}" if row["verdict"] else ""
    return f"{row['slope']:10.3f}   {row['low']:.3f} to {row['high']:.3f}{verdict}{note}"
