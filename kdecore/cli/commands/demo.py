"""`kdecore demo`."""

import time
import timeit
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kdecore._utils.files import check_writable
from kdecore.cli import output
from kdecore.cli.commands.compress import description

if TYPE_CHECKING:
    from kdecore import KDE, KDECoreset

_CREDIT = "Data: GeoNames (geonames.org), CC BY 4.0"
_BANDWIDTH_IN_DEGREES = 3.0
_TOLERANCE = 0.01
_QUERIES = 2000
_SAME_LABEL = ""
"""The label of a printed line that continues the one above."""


@click.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="out",
    metavar="DIR",
    help="The folder for the pictures and tables. [out]",
)
def command(out: Path) -> None:
    """Compress the density of the world's cities, then run a small rate study."""
    import numpy as np

    from kdecore import KDE, compress
    from kdecore.cli.commands.rates import demonstrate
    from kdecore.domains import Sphere

    out.mkdir(parents=True, exist_ok=True)
    check_writable(out / "cities.npz")
    with resources.as_file(resources.files("kdecore") / "data" / "cities.csv.gz") as path:
        cities = np.loadtxt(path, delimiter=",", skiprows=1)
    click.echo(f"The density of {len(cities):,} cities, to within {_TOLERANCE:.0%}. {_CREDIT}.\n")
    with output.announcing_compilation():
        kde = KDE(
            cities,
            bandwidth=_BANDWIDTH_IN_DEGREES,
            domain=Sphere(),
            columns=["longitude", "latitude"],
        )
        core = compress(kde, tol=_TOLERANCE, rng=0)
        core.save(out / "cities.npz")
        _draw(kde, core, out / "cities.png")
        files = {"picture": str(out / "cities.png"), "coreset": str(out / "cities.npz")}
        output.print_fields(description(core, kde.n) | _speed_ups(kde, core) | files)
        click.echo()
        demonstrate(out)


def _speed_ups(kde: "KDE", core: "KDECoreset") -> dict[str, str]:
    """Lines that say how much faster the coreset's density is evaluated than the full one."""
    queries = kde.sample(_QUERIES, rng=0)

    def milliseconds(estimate: "KDE", **accuracy: float) -> float:
        def evaluate() -> None:
            # A new estimate has kept no work from the last call.
            estimate.with_points(estimate.points, estimate.weights).pdf(queries, **accuracy)

        evaluate()  # The first call may compile.
        calls, seconds = timeit.Timer(evaluate, timer=time.process_time).autorange()
        return 1e3 * seconds / calls

    def line(by_what_method: str, **accuracy: float) -> str:
        full = milliseconds(kde, **accuracy)
        small = milliseconds(core.kde, **accuracy)
        return f"{full / small:.3g} times {by_what_method} ({full:.1f} to {small:.1f} ms of CPU)"

    return {
        "speed-up": line(f"by exact sums at {_QUERIES:,} places", tol=0),
        _SAME_LABEL: line("by the default pdf, which may use Fourier sums"),
    }


def _draw(kde: "KDE", core: "KDECoreset", path: Path) -> None:
    with output.drawing(path) as pictures:
        import matplotlib.pyplot as plt

        figure, panels = plt.subplot_mosaic(
            [["coreset", "coreset"], ["full", "difference"]],
            figsize=(10, 7),
            height_ratios=[2, 1],
            layout="constrained",
            subplot_kw={"projection": "mollweide"},
        )
        axes = [panels["full"], panels["coreset"], panels["difference"]]
        pictures.compare(kde, core, axes)
        for ax in axes:
            ax.set(xticklabels=[], yticklabels=[], xlabel="", ylabel="")
        figure.supxlabel(_CREDIT, x=0.005, ha="left", fontsize="small", color="#666666")
