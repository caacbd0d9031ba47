"""A class on a line as a space of functions, for `kdecore.testing`: its charts and its strategy.

A "chart" maps unconstrained coordinates to members of the class, which is the argument `over`.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from kdecore._splines.charts import Chart
from kdecore._splines.function import Function
from kdecore.targets.classes.charts import ClassChart
from kdecore.targets.classes.cones import ConeChart
from kdecore.targets.classes.shrinking import ShrinkingChart

_FEWEST_PIECES = 8


def coarsest_charts(over: Any) -> list[Chart]:
    """Return each kind of chart of a class, with the fewest pieces at which it has a member."""
    if over.dim != 1:
        raise ValueError(f"a claim's functions live on a line; give a class with dim=1, not {over}")
    [beta] = over._smoothness
    charts: list[ClassChart]
    if over._radius_is_largest_quotient and beta <= 1:
        charts = [ConeChart(over, _FEWEST_PIECES, kind) for kind in ("valleys", "peaks")]
    else:
        charts = [ShrinkingChart(over, _FEWEST_PIECES)]
    while not charts[0].has_members:
        if not charts[0].can_refine:
            raise ValueError(
                f"{over} is empty or nearly so, since a density must come down to zero at the "
                "edges; raise L, or give periodic=True"
            )
        charts = [replace(chart, pieces=2 * chart.pieces) for chart in charts]
    return list(charts)


def member_strategy(over: Any) -> Any:
    """Return a Hypothesis strategy for members, from the smoothest to those with the radius L."""
    from hypothesis import strategies as st

    return st.builds(
        _member,
        chart=st.sampled_from(coarsest_charts(over)),
        eighths=st.lists(st.integers(-16, 16), min_size=_FEWEST_PIECES, max_size=_FEWEST_PIECES),
        refinements=st.integers(0, 4),
        noise=st.sampled_from([0, 0, 1e-4, 0.01, 1]),  # Listing 0 twice makes it twice as likely.
        seed=st.integers(0, 999),
    )


def _member(
    chart: Chart, eighths: list[int], refinements: int, noise: float, seed: int
) -> Function:
    """Build a member from coarse coordinates 1 + eighths/8, then refine it and add noise."""
    repeats = chart.size // len(eighths)
    coordinates = 1 + np.repeat(eighths, repeats) / 8
    for _ in range(refinements):
        refined = chart.finer(coordinates)
        if refined is None:
            break
        chart, coordinates = refined
    change = noise * np.random.default_rng(seed).normal(size=chart.size)
    return chart.function(coordinates + change)
