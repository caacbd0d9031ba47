"""Error against time, like for like: free weights against free, and equal against equal."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeAlias

import pandas as pd

import kdecore
from benchmarks import peers, recipes, workloads
from benchmarks.contest import OURS
from benchmarks.measure import in_cpu_seconds
from benchmarks.report import Report, Row, Target
from benchmarks.workloads import Array, Indices
from benchmarks.yardstick import Yardstick
from kdecore.compression.selection import compress_unchecked

Compressor: TypeAlias = Callable[[Array, float, int, int], tuple[Array, Array | None]]
"""From the points, the bandwidth, a size and a seed, to points and their weights."""

SEEDS = (1, 2, 3)
SMALL, LARGE = 4**7, 4**10


def _ours(method: str, points: Array, h: float, size: int, seed: int) -> tuple[Array, Array]:
    kde = kdecore.KDE(points, bandwidth=h)
    core = compress_unchecked(kde, size=size, method=OURS[method], rng=seed)
    return core.kde.points, core.weights


def _recombined(points: Array, h: float, size: int, seed: int) -> tuple[Array, Array]:
    means = recipes.kernel_means(points, h, points)
    rows, weights = peers.recombination_thinning(points, h, means, size, seed)
    return points[rows], weights


ENTRANTS: dict[str, dict[str, Compressor]] = {
    "free": {
        **{method: partial(_ours, method) for method in ("adaptive", "adaptive, fast")},
        "grid cells, NNLS": recipes.grid_cells,
        "k-means, masses": recipes.centres_by_mass,
        "k-means, NNLS": recipes.centres_by_least_squares,
        "recomb_thin": _recombined,
    },
    "equal": {method: partial(_ours, method) for method in ("halving", "herding")},
}
"""All but Compress++, whose refined runs start from its plain ones."""
ONLY_SMALL = ("k-means", "recomb_thin")
"""On a million rows recomb_thin needs 8 GB, and k-means is slow."""
OVERSAMPLING = (0, 2, 4)


def _workloads(data: Path | None) -> dict[str, Callable[[int], tuple[Array, float]]]:
    found = {f"mix({d}, 4^7)": partial(workloads.mix, d, SMALL) for d in (1, 2, 3)}
    found["Student(2, 4^7)"] = partial(workloads.student, 2, SMALL)
    found["clusters(2, 4^7)"] = partial(workloads.clusters, 2, SMALL)
    if data is not None:
        found["quakes, 4^7"] = partial(workloads.some_quakes, data, SMALL)
    return {**found, "mix(2, 4^10)": partial(workloads.mix, 2, LARGE)}


def race(name: str, points: Array, h: float, seed: int) -> Iterator[Row]:
    """Every entrant at √n points, the one size that Compress++ returns."""
    n, d = points.shape
    size = math.isqrt(n)
    yardstick = Yardstick(points, h)

    def row(weights: str, method: str, error: float, seconds: float) -> Row:
        case = {"workload": name, "d": d, "size": size, "weights": weights, "method": method}
        return case | {"seed": seed, "error": error, "seconds": seconds}

    for weights, entrants in ENTRANTS.items():
        for method, entrant in entrants.items():
            if n > SMALL and method.startswith(ONLY_SMALL):
                continue
            call = partial(entrant, points, h, size, seed)
            if seed == SEEDS[0]:
                call()  # Neither Numba's compiling nor JAX's is timed.
            timing = in_cpu_seconds(call)
            yield row(weights, method, yardstick(*timing.result), timing.seconds)
    for method, rows, seconds in _compress_plus_plus_runs(points, h, seed):
        yield row("equal", method, yardstick(points[rows]), seconds)


def _compress_plus_plus_runs(
    points: Array, h: float, seed: int
) -> Iterator[tuple[str, Indices, float]]:
    """The name, the rows and the CPU seconds of each run. A large input gets only the quickest."""
    is_small = len(points) <= SMALL
    for g in OVERSAMPLING if is_small else OVERSAMPLING[:1]:
        plain = in_cpu_seconds(partial(peers.compress_plus_plus, points, h, g, seed))
        yield f"Compress++ g={g}", plain.result, plain.seconds
        if is_small:
            refined = in_cpu_seconds(partial(recipes.refined, points, h, plain.result))
            yield f"Compress++ g={g}, refined", refined.result, plain.seconds + refined.seconds


def medians(table: pd.DataFrame) -> pd.DataFrame:
    """One row for each workload and method."""
    groups = table.groupby(["workload", "weights", "method"], sort=False)
    return groups[["error", "seconds"]].median().reset_index()


def beaten(table: pd.DataFrame) -> pd.DataFrame:
    """The pairs in which a baseline of the same kind has both less error and less time."""
    summary = medians(table)
    ours = summary.method.isin(OURS)
    pairs = summary[ours].merge(
        summary[~ours], on=["workload", "weights"], suffixes=("", "_theirs")
    )
    return pairs[(pairs.error_theirs < pairs.error) & (pairs.seconds_theirs < pairs.seconds)]


def run(data: Path | None) -> Report:
    table = [
        row
        for name, draw in _workloads(data).items()
        for seed in SEEDS
        for row in race(name, *draw(seed), seed)
    ]
    losses = beaten(pd.DataFrame(table))
    name = "workloads on which a baseline has both less error and less time than"
    targets = [
        Target(f"{name} {method}", losses[losses.method == method].workload.nunique(), "≤", 0)
        for method in ("adaptive", "adaptive, fast", "halving", "herding")
    ]
    return Report(table=table, targets=targets)
