"""`python -m paper_figs [NAME...] [--results DIR] [--out DIR]`: draw from the saved tables."""

import importlib
import io
from pathlib import Path

import click
from matplotlib.figure import Figure
from PIL import Image

from kdecore import plot
from kdecore.study import atomic_path, write_table
from paper_figs import slopes
from paper_figs.tables import Tables

FIGURES = (
    "overview",
    "densities",
    "coresets",
    "risk_by_size",
    "exponents",
    "published",
    "lower_bounds",
    "least_favourable",
    "cutoff",
    "peers",
    "baselines",
    "fsvd",
    "losses",
    "matched",
    "tightness",
    "extremals",
    "false_claims",
)
"""Each is a module here, with a function `draw(tables: Tables) -> Figure`."""

RESULTS = Path(__file__).resolve().parents[1] / "simulations" / "results"
_PRINT_DPI, _PREVIEW_DPI = 300, 200


def _save(figure: Figure, stem: Path) -> None:
    # A date would make the files of two runs differ.
    with atomic_path(stem.with_suffix(".pdf")) as scratch:
        figure.savefig(scratch, metadata={"CreationDate": None})
    figure.set_layout_engine("none")  # Laying out takes most of the time, so do it once.
    with atomic_path(stem.with_suffix(".png")) as scratch:
        figure.savefig(scratch, dpi=_PRINT_DPI)


def _save_preview(figure: Figure, path: Path) -> None:
    """A palette makes the file a third of the size."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=_PREVIEW_DPI)
    image = Image.open(buffer).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    with atomic_path(path) as scratch:
        image.save(scratch, optimize=True)


def _make(name: str, tables: Tables, out: Path, previews: Path | None) -> None:
    if name == "slopes":
        rows = slopes.rows(tables)
        write_table(out / "slopes.tex", rows)
        write_table(out / "slopes.md", rows)
        return
    with plot.style("journal", width="page"):
        figure = importlib.import_module(f"paper_figs.{name}").draw(tables)
        _save(figure, out / name)
        if previews is not None:
            _save_preview(figure, previews / f"{name}.png")


_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*FIGURES, "slopes"]))
@click.option("--results", type=_FOLDER, default=RESULTS, help="The tables. [simulations/results]")
@click.option("--out", type=_FOLDER, default="out/figures", help="Where to write. [out/figures]")
@click.option("--previews", type=_FOLDER, help="Also write small PNGs here, as for the gallery.")
def main(names: tuple[str, ...], results: Path, out: Path, previews: Path | None) -> None:
    """Draw the named figures, or all, as PDF and PNG. "slopes" is a table in LaTeX and Markdown."""
    failures = []
    for name in names or (*FIGURES, "slopes"):
        try:
            for folder in filter(None, (out, previews)):
                folder.mkdir(parents=True, exist_ok=True)
            _make(name, Tables(results), out, previews)
            click.echo(out / name)
        except (ValueError, OSError) as error:
            failures.append(f"{name}: {error}")
    if failures:
        raise click.ClickException("\n".join(failures))


if __name__ == "__main__":
    main(prog_name="python -m paper_figs")
