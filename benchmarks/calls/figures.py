"""Figures, from the data to a saved PDF."""

import io
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import kdecore
from benchmarks import peers
from benchmarks.calls.case import Case, Job, Race
from benchmarks.calls.inputs import BANDWIDTH, SEED, skewed
from kdecore import KDE, plot, study, targets, testing


def _saved(draw: Callable[[Any], Any], panels: int = 1) -> Job:
    """A job that draws on new axes, and saves the figure."""

    def job() -> None:
        with plot.style("journal"):
            figure = Figure(figsize=(3 * panels, 3))
            draw(figure.subplots(1, panels))
            figure.savefig(io.BytesIO(), format="pdf")

    return job


def _density(d: int, n: int) -> Race:
    points = skewed(n, d)

    def by_hand(ax: Any) -> None:
        nodes, values = peers.kdepy_grid(points, BANDWIDTH, 256, "gaussian")
        if d == 1:
            ax.plot(nodes, values)
        else:
            ax.contourf(*(column.reshape(256, 256) for column in (*nodes.T, values)))

    ours = _saved(lambda ax: plot.density(KDE(points, bandwidth=BANDWIDTH), ax))
    return Race(ours, _saved(by_hand))


def _coreset(n: int) -> Race:
    points = skewed(n, 2)
    core = kdecore.compress(KDE(points, bandwidth=BANDWIDTH), size=100, rng=SEED)
    return Race(_saved(lambda axes: plot.compare(KDE(points, bandwidth=BANDWIDTH), core, axes), 3))


def _rates(n: int) -> Race:
    sizes = np.geomspace(100, 10**6, n)
    rows = {"n": sizes, "risk": sizes**-0.4}
    return Race(
        _saved(lambda ax: plot.rates(rows, ax, theory=-0.4)),
        _saved(lambda ax: ax.loglog(sizes, rows["risk"], "o-")),
    )


def _charts(n: int) -> Race:
    x = np.linspace(1, 4, n)
    rows = {"n": 10**x, "beta": x, "seconds": x, "method": ["mine"] * n}
    rows |= {"risk": 1 / x, "slope": -1 / x, "error": 1 / x}
    claims = {"statement": [f"Lemma {k}" for k in range(n)], "ratio": 1 / x}

    def draw(axes: Any) -> None:
        plot.compensated(rows, axes[0], theory=-0.5)
        plot.exponents(rows, axes[1])
        plot.error_against_time(rows, axes[2])
        plot.tightness(claims, axes[3])

    return Race(_saved(draw, 4))


def _panels(replicates: int) -> Race:
    results = study.Study(
        targets=[targets.Cusp(1), targets.Cusp(2)],
        n=[100, 200, 400],
        estimators={"histogram": study.estimators.Histogram(1)},
        losses=["l1", "l2", "sup"],
        replicates=replicates,
    ).run()

    def ours() -> None:
        with plot.style("neurips"):
            plot.panels(results, row="target", col="loss").savefig(io.BytesIO(), format="pdf")

    return Race(ours)


@cache
def _poincare(evaluations: int) -> Any:
    def claim(f: Any) -> tuple[float, float]:
        return f.norm(2), f.derivative().norm(2)

    return testing.worst_case(claim, f=testing.Functions(0, 1), evaluations=evaluations, rng=SEED)


def _extremal(evaluations: int) -> Race:
    def draw(axes: Any) -> None:
        plot.extremal(_poincare(evaluations), axes[0])
        plot.refinement(_poincare(evaluations), axes[1])

    return Race(_saved(draw, 2))


def _in_plot(*names: str) -> tuple[str, ...]:
    return tuple(f"plot.{name}" for name in names)


PEER = "KDEpy and Matplotlib"
CASES = [
    Case("plot.density, 1-d", partial(_density, 1), _in_plot("density", "style"), 100, 10**5, PEER),
    Case("plot.density, 2-d", partial(_density, 2), (), 100, 10**5, PEER),
    Case("plot.compare", _coreset, _in_plot("compare", "coreset", "difference"), 1000, 50_000),
    Case("plot.rates, n sizes", _rates, _in_plot("rates"), 5, 50, "Matplotlib"),
    Case(
        "Four charts of n rows",
        _charts,
        _in_plot("compensated", "exponents", "error_against_time", "tightness"),
        2,
        3,
    ),
    Case("plot.panels, n replicates", _panels, _in_plot("panels"), 2, 4),
    Case("plot.extremal, n evaluations", _extremal, _in_plot("extremal", "refinement"), 30, 60),
]
