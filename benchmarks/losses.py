"""A logistic coreset of a million rows, beside scikit-learn's fit to all of them."""

import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np

from kdecore import nearconvex as nc

COLUMNS = 20
SIZE = 500
REPEATS = 5


def _seconds(*calls: Callable[[], Any]) -> Any:
    """Each call's least wall and CPU time. They take turns, so that a busy spell slows all."""
    times = np.empty((REPEATS, len(calls), 2))
    for repeat, at in np.ndindex(REPEATS, len(calls)):
        wall, cpu = time.perf_counter(), time.process_time()
        calls[at]()
        times[repeat, at] = time.perf_counter() - wall, time.process_time() - cpu
    return times.min(axis=0).tolist()


def _measure(features: str, X: Any, rng: np.random.Generator) -> dict[str, Any]:
    from sklearn.linear_model import LogisticRegression

    y = (X @ rng.normal(0, 0.3, COLUMNS) + rng.logistic(size=len(X)) > 0).astype(int)

    def subsample() -> None:
        nc.coreset(X, y, loss=nc.Logistic(C=1.0), size=SIZE, rng=0)

    ours, theirs = _seconds(subsample, lambda: LogisticRegression(C=1.0).fit(X, y))
    tracemalloc.start()
    subsample()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {
        "features": features,
        "n": len(X),
        "d": COLUMNS,
        "size": SIZE,
        "seconds": ours[0],
        "sklearn_seconds": theirs[0],
        "time_ratio": ours[0] / theirs[0],
        "cpu_ratio": ours[1] / theirs[1],
        "extra_memory_ratio": peak / X.nbytes,
    }


def run(n: int = 10**6) -> list[dict[str, Any]]:
    """One row for independent features, which suit scikit-learn best, and one for correlated."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, COLUMNS))
    rows = [_measure("independent", X, rng)]
    X = X @ rng.normal(0, COLUMNS**-0.5, (COLUMNS, COLUMNS))
    return [*rows, _measure("correlated", X, rng)]


if __name__ == "__main__":
    for row in run():
        print({key: round(v, 3) if isinstance(v, float) else v for key, v in row.items()})
