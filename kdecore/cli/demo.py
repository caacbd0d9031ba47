"""`kdecore demo`."""

import timeit
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kdecore.cli import output
from kdecore.cli.compress import description

if TYPE_CHECKING:
    from kdecore import KDE, KDECoreset

_CREDIT = "Data: GeoNames (geonames.org), CC BY 4.0"
_DEGREES = 3.0
_TOLERANCE = 0.01
_QUERIES = 2000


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
    from kdecore.cli.rates import demonstrate

    out.mkdir(parents=True, exist_ok=True)
    with resources.as_file(resources.files("kdecore") / "data" / "cities.csv.gz") as path:
        cities = np.loadtxt(path, delimiter=",", skiprows=1)
    click.echo(f"The density of {len(cities):,} cities, to within {_TOLERANCE:.0%}. {_CREDIT}.\n")
    with output.announcing_compilation():
        kde = KDE(cities, bandwidth=_DEGREES, columns=["longitude", "latitude"])
        core = compress(kde, tol=_TOLERANCE, rng=0)
        core.save(out / "cities.npz")
        _draw(kde, core, out / "cities.png")
        files = {"picture": str(out / "cities.png"), "coreset": str(out / "cities.npz")}
        output.print_fields(description(core, kde.n) | {"speed-up": _speed_up(kde, core)} | files)
        click.echo()
        demonstrate(out)


def _speed_up(kde: "KDE", core: "KDECoreset") -> str:
    queries = kde.sample(_QUERIES, rng=0)

    def seconds(estimate: "KDE") -> float:
        return min(timeit.repeat(lambda: estimate.pdf(queries, tol=0), number=1, repeat=3))

    full, small = seconds(kde), seconds(core.kde)
    return (
        f"{full / small:.0f} times: exact sums at {_QUERIES:,} places took {1e3 * small:.1f} ms, "
        f"against {1e3 * full:.1f} ms on all the points"
    )


def _draw(kde: "KDE", core: "KDECoreset", path: Path) -> None:
    with output.drawing(path) as pictures:
        import matplotlib.pyplot as plt

        figure, panels = plt.subplot_mosaic(
            "cc;fd", figsize=(10, 6.6), height_ratios=[2, 1], layout="constrained"
        )
        axes = [panels[key] for key in "fcd"]
        pictures.compare(kde, core, axes, extent=[(-170, 185), (-58, 76)])
        for ax in axes:
            ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
        figure.supxlabel(_CREDIT, x=0.005, ha="left", fontsize="small", color="#666666")
