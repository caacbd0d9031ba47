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


def _row(case: str, n: int, size: int, **measured: float) -> Row:
    columns = ("seconds", "cpu_seconds", "peak_GB", "error", "reported_error", "error_in_memory")
    return {"case": case, "n": n, "size": size} | dict.fromkeys(columns, math.nan) | measured


def _clocks() -> Array:
    return np.array([time.perf_counter(), time.process_time()])


def _stream(n: int) -> dict[str, float]:
    """The times, less those of making the points, and the bound on the error."""
    base, making = mix(2, min(n, _CHUNK))[0], np.zeros(2)
    bandwidth, rng = n ** (-1 / 6), np.random.default_rng(0)

    def chunks() -> Iterator[Array]:
        for _ in range(n // len(base)):
            before, chunk = _clocks(), base + rng.normal(0, 0.05, base.shape)
            making[:] += _clocks() - before
            yield chunk

    compress_stream([base[:20_000]], bandwidth=0.1, size=_SIZE, buffer=2**13)  # Loads the loops.
    start = _clocks()
    core = compress_stream(chunks(), bandwidth=bandwidth, size=_SIZE, rng=0)
    wall, cpu = (_clocks() - start - making).tolist()
    return {"seconds": wall, "cpu_seconds": cpu, "reported_error": core.error.l2}


def lengths(n: int = 10**8) -> Report:
    """A stream of n points and one of a tenth as many, each in a process of its own."""
    rows = []
    for count in (n // 10, n):
        measured, peak = in_child(partial(_stream, count))
        rows.append(_row("mix(2), drawn in chunks", count, _SIZE, peak_GB=peak, **measured))
    (short, long), name = rows, f"a stream of {n:,} points"
    targets = [Target(f"{name}: peak GB", long["peak_GB"], "≤", 1)] + [
        Target(f"{name}: {label} over that of a tenth", long[key] / short[key], "≤", 12)
        for label, key in (("time", "seconds"), ("CPU time", "cpu_seconds"))
    ]
    return Report(table=rows, targets=targets)


def _by_method(method: str, n: int) -> dict[str, float]:
    points, h = mix(2, n)
    start = _clocks()
    core = compress_stream(points, bandwidth=h, size=_METHODS_SIZE, method=method, rng=0)
    wall, cpu = (_clocks() - start).tolist()
    return {"seconds": wall, "cpu_seconds": cpu, "reported_error": core.error.l2}


def methods(n: int = 4**10) -> Report:
    """The peak memory with each method at the root, that of the n points included."""
    rows = []
    for method in _METHODS:
        measured, peak = in_child(partial(_by_method, method, n))
        rows.append(_row(f"mix(2), {method}", n, _METHODS_SIZE, peak_GB=peak, **measured))
    return Report(table=rows)


def orders(n: int = 4**10) -> Report:
    """Sixteen chunks, in random order and sorted along the first axis."""
    (drawn, h), rows, targets = mix(2, n), [], []
    for order, points in {"random": drawn, "sorted": drawn[np.argsort(drawn[:, 0])]}.items():
        case, yardstick = f"mix(2) in 16 chunks, {order} order", Yardstick(points, h)
        loaded = kdecore.compress(kdecore.KDE(points, bandwidth=h), size=_SIZE, rng=0)
        timing = once(
            partial(compress_stream, np.split(points, 16), bandwidth=h, size=_SIZE, rng=0)
        )
        error, in_memory = (yardstick(c.kde.points, c.weights) for c in (timing.result, loaded))
        bound = timing.result.error.l2
        errors = {"error": error, "reported_error": bound, "error_in_memory": in_memory}
        rows.append(_row(case, n, _SIZE, seconds=timing.seconds, **errors))
        targets += [
            Target(f"{case}: error over that in memory", error / in_memory, "≤", 1.5),
            Target(f"{case}: error over its bound", error / bound, "≤", 1),
        ]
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
