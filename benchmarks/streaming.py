"""Streams: time and memory against length, and error beside that of a coreset made in memory."""

import math
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import kdecore
from benchmarks.measure import in_child, once
from benchmarks.report import Report, Row, Target
from benchmarks.workloads import Array, mix
from benchmarks.yardstick import Yardstick
from kdecore import nearconvex as nc
from kdecore.streaming import compress_stream, coreset_stream

SKIN = "skin.csv"
_SIZE, _CHUNK = 1024, 10**6
_METHODS = ("adaptive", "caratheodory", "halving", "herding", "quantile", "random")
_METHODS_SIZE = 256
_SKIN_SIZE, _SKIN_TRIALS = 500, 100
_SKIN_BUFFER = 2**14
"""The default buffer holds all of Skin, and would leave the tree nothing to do."""
_MEASURES = (
    "seconds",
    "cpu_seconds",
    "gridding_seconds",
    "peak_GB",
    "error",
    "reported_error",
    "error_in_memory",
)


def _row(case: str, n: int, size: int, **measured: float) -> Row:
    return {"case": case, "n": n, "size": size} | dict.fromkeys(_MEASURES, math.nan) | measured


def _clocks() -> Array:
    return np.array([time.perf_counter(), time.process_time()])


def _chunks(n: int) -> Iterator[Array]:
    """n fresh points, which are the same on every call."""
    length = min(n, _CHUNK)
    for seed in range(n // length):
        yield mix(2, length, seed)[0]


def _bandwidth(n: int) -> float:
    return n ** (-1 / 6)


def _stream(n: int) -> tuple[kdecore.KDECoreset, float, float]:
    """The coreset, and its wall and CPU times without those of drawing the points."""
    drawing = np.zeros(2)

    def timed_chunks() -> Iterator[Array]:
        before = _clocks()
        for chunk in _chunks(n):
            drawing[:] += _clocks() - before
            yield chunk
            before = _clocks()

    # This loads the compiled loops, those of the lattice included.
    compress_stream(_chunks(40_000), bandwidth=0.1, size=64, buffer=2**13)
    start = _clocks()
    core = compress_stream(timed_chunks(), bandwidth=_bandwidth(n), size=_SIZE, rng=0)
    wall, cpu = (_clocks() - start - drawing).tolist()
    return core, wall, cpu


def _gridding_seconds(n: int) -> float:
    """The time to put each chunk's estimate on a grid."""

    def on_grid(chunk: Array) -> object:
        return kdecore.KDE(chunk, bandwidth=_bandwidth(n)).grid(256)

    on_grid(next(_chunks(n)))
    return sum(once(partial(on_grid, chunk)).seconds for chunk in _chunks(n))


def _errors(core: kdecore.KDECoreset, points: Array, bandwidth: float) -> dict[str, float]:
    """The errors of a streamed coreset and of one made in memory, against all the points' KDE."""
    yardstick = Yardstick(points, bandwidth)
    loaded = kdecore.compress(kdecore.KDE(points, bandwidth=bandwidth), size=_SIZE, rng=0)
    return {
        "error": yardstick(core.kde.points, core.weights),
        "error_in_memory": yardstick(loaded.kde.points, loaded.weights),
    }


def _error_targets(name: str, row: Row, limit: float = 1.2) -> list[Target]:
    error = row["error"]
    return [
        Target(f"{name}: error over that in memory", error / row["error_in_memory"], "≤", limit),
        Target(f"{name}: error over its bound", error / row["reported_error"], "≤", 1),
    ]


def lengths(n: int = 10**8) -> Report:
    """A stream of n points, and one of a tenth as many that also fits in memory."""
    in_child(partial(_stream, n // 100))  # Compiling would add to the peak memory.
    rows = []
    for count in (n // 10, n):
        (core, wall, cpu), peak = in_child(partial(_stream, count))
        measured = {"seconds": wall, "cpu_seconds": cpu, "peak_GB": peak}
        measured["gridding_seconds"] = _gridding_seconds(count)
        measured["reported_error"] = core.error.l2
        if count < n:
            measured |= _errors(core, np.concatenate([*_chunks(count)]), _bandwidth(count))
        rows.append(_row("mix(2), drawn in chunks", count, _SIZE, **measured))
    short, long = rows
    name = f"a stream of {n:,} points"
    over_gridding = long["seconds"] / long["gridding_seconds"]
    targets = [
        Target(f"{name}: time over that of gridding its chunks", over_gridding, "≤", 8),
        Target(f"{name}: peak GB", long["peak_GB"], "≤", 0.5),
        Target(f"{name}: time over that of a tenth", long["seconds"] / short["seconds"], "≤", 12),
        *_error_targets(f"a stream of {n // 10:,} points", short),
    ]
    return Report(table=rows, targets=targets)


def _by_method(method: str, n: int) -> dict[str, float]:
    points, h = mix(2, n)
    start = _clocks()
    core = compress_stream(points, bandwidth=h, size=_METHODS_SIZE, method=method, rng=0)
    wall, cpu = (_clocks() - start).tolist()
    return {"seconds": wall, "cpu_seconds": cpu, "reported_error": core.error.l2}


def methods(n: int = 4**11) -> Report:
    """The peak memory with each method at the root, that of the n points included."""
    rows = []
    for method in _METHODS:
        measured, peak = in_child(partial(_by_method, method, n))
        rows.append(_row(f"mix(2), {method}", n, _METHODS_SIZE, peak_GB=peak, **measured))
    return Report(table=rows)


def orders(n: int = 4**11) -> Report:
    """Sixteen chunks, in random order and sorted along the first axis."""
    drawn, h = mix(2, n)
    rows = []
    targets = []
    for order, points in {"random": drawn, "sorted": drawn[np.argsort(drawn[:, 0])]}.items():
        case = f"mix(2) in 16 chunks, {order} order"
        chunks = np.split(points, 16)
        core, seconds, _ = once(partial(compress_stream, chunks, bandwidth=h, size=_SIZE, rng=0))
        errors = _errors(core, points, h) | {"reported_error": core.error.l2}
        rows.append(_row(case, n, _SIZE, seconds=seconds, **errors))
        # The rows that a sorted stream keeps as candidates all lie at one end.
        targets += _error_targets(case, rows[-1], limit=1.5)
    return Report(table=rows, targets=targets)


def skin(data: Path | None) -> Report:
    """The median excess of the full logistic loss at a coreset's fit. Skin is sorted by label."""
    case = f"Skin in its own order, logistic, buffer {_SKIN_BUFFER:,}"
    target = partial(Target, f"{case}: median error over that in memory", relation="≤", limit=3)
    if data is None or not (data / SKIN).is_file():
        return Report(targets=[target(None)])
    table, loss = np.loadtxt(data / SKIN, delimiter=",", skiprows=1), nc.Logistic(C=1.0)
    X, y = table[:, :-1], table[:, -1]
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    X /= np.linalg.norm(X, axis=1).max()
    least = nc.total_loss(nc.fit(X, y, loss=loss), X, y, loss=loss)

    def median_error(cores: list[nc.LossCoreset]) -> float:
        fits = [nc.fit(core.X, core.y, loss=loss, weights=core.weights) for core in cores]
        return float(np.median(nc.total_loss(fits, X, y, loss=loss)) / least - 1)

    chunks = list(zip(np.array_split(X, 25), np.array_split(y, 25), strict=True))
    goal: dict[str, Any] = {"loss": loss, "method": "sensitivity"}
    stream = partial(coreset_stream, chunks, **goal, size=_SKIN_SIZE, buffer=_SKIN_BUFFER)
    sampler = nc.Sampler(X, y, **goal)
    seeds = range(_SKIN_TRIALS)
    streamed = once(lambda: [stream(rng=seed) for seed in seeds])
    error = median_error(streamed.result)
    in_memory = median_error([sampler.draw(_SKIN_SIZE, rng=seed) for seed in seeds])
    seconds = streamed.seconds / _SKIN_TRIALS
    row = _row(case, len(X), _SKIN_SIZE, seconds=seconds, error=error, error_in_memory=in_memory)
    return Report(table=[row], targets=[target(error / in_memory)])


def run(data: Path | None) -> Report:
    parts = lengths(), methods(), orders(), skin(data)
    return Report(
        table=[row for part in parts for row in part.table],
        targets=[target for part in parts for target in part.targets],
    )
