"""Exact Gaussian sums in 4 to 128 dimensions, beside a few lines of blocked NumPy.

The times are of CPU, with BLAS on one thread. Ours includes building the estimate.
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.report import Report, Row, Target
from kdecore import KDE

POINTS = 50_000
QUERIES = 4_000
DIMENSIONS = (4, 8, 16, 32, 128)
REPEATS = 3


def blocked(points: Any, queries: Any, floor: float | None = None) -> Any:
    """Sum the kernels with no care for digits. One matrix product gives a block's exponents.

    A `floor` under the exponents spares NumPy its slow path for those that underflow.
    """
    sources = np.c_[points, -np.square(points).sum(axis=1) / 2, np.ones(len(points))]
    targets = np.c_[queries, np.ones(len(queries)), -np.square(queries).sum(axis=1) / 2]
    sums = np.zeros(len(queries))
    for i in range(0, len(queries), 64):
        for j in range(0, len(points), 1024):
            exponents = targets[i : i + 64] @ sources[j : j + 1024].T
            if floor is not None:
                np.maximum(exponents, floor, out=exponents)
            sums[i : i + 64] += np.exp(exponents, out=exponents).sum(axis=1)
    return sums


def pdf(points: Any, queries: Any, width: float = 1.0) -> Any:
    return KDE(points, bandwidth=width).pdf(queries, tol=0)


def logpdf(points: Any, queries: Any, width: float = 1.0) -> Any:
    return KDE(points, bandwidth=width).logpdf(queries)


def _nanoseconds(calls: dict[str, Callable[..., Any]], dim: int) -> Row:
    """For each pair of a point and a query. The calls take turns, and each keeps its best."""
    rng = np.random.default_rng(dim)
    points, queries = (rng.normal(size=(n, dim)) * np.sqrt(8 / dim) for n in (POINTS, QUERIES))
    best = dict.fromkeys(calls, np.inf)
    for _ in range(REPEATS):
        for name, call in calls.items():
            start = time.process_time()
            call(points, queries)
            best[name] = min(best[name], time.process_time() - start)
    return {name: 1e9 * seconds / (POINTS * QUERIES) for name, seconds in best.items()}


def run(data: Path | None) -> Report:
    with threadpool_limits(1):
        calls: dict[str, Callable[..., Any]] = {"pdf": pdf, "logpdf": logpdf, "numpy": blocked}
        rows = [{"dim": dim} | _nanoseconds(calls, dim) for dim in DIMENSIONS]
        narrow = _nanoseconds({f.__name__: partial(f, width=0.1) for f in (pdf, logpdf)}, 50)
    targets = [
        Target(
            f"Exact {name} over blocked NumPy, in the worst of 4 to 128 dimensions",
            max(row[name] / row["numpy"] for row in rows),
            "≤",
            0.6,
        )
        for name in ("pdf", "logpdf")
    ]
    ratio = narrow["logpdf"] / narrow["pdf"]
    targets.append(Target("logpdf over pdf, in 50 dimensions at a narrow width", ratio, "≤", 1.2))
    return Report(table=rows, targets=targets)
