"""Coresets for losses, and fits, beside scikit-learn's fit of all the rows."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks import peers
from benchmarks.calls import scratch
from benchmarks.calls.case import Case, Race, accumulator_calls
from benchmarks.calls.inputs import SEED, classification, regression
from benchmarks.workloads import Array
from kdecore import nearconvex as nc
from kdecore import streaming

COLUMNS = 12
SIZE = 400
LOGISTIC = nc.Logistic(C=1.0)
CHUNK = 50_000


def _logistic_coreset(method: str, n: int) -> Race:
    X, y = classification(n, COLUMNS)
    return Race(
        partial(nc.coreset, X, y, loss=LOGISTIC, size=SIZE, method=method, rng=SEED),
        partial(peers.sklearn_logistic, X, y),
    )


def _problem(name: str, n: int) -> tuple[Array, Any, Any, Any]:
    """Features, responses, our loss, and scikit-learn's model of the same loss."""
    from sklearn import linear_model, svm

    X, predictor = regression(n, COLUMNS)
    rng = np.random.default_rng(SEED + 1)
    noisy = predictor + rng.logistic(size=n)
    problems = {
        "Logistic": (np.sign(noisy), LOGISTIC, linear_model.LogisticRegression()),
        "Hinge": (np.sign(noisy), nc.Hinge(), svm.LinearSVC(loss="hinge", max_iter=10**5)),
        "Softmax": (np.digitize(noisy, [-1, 1]), nc.Softmax(), linear_model.LogisticRegression()),
        "Poisson": (
            rng.poisson(np.exp(predictor / 2)),
            nc.Poisson(),
            linear_model.PoissonRegressor(alpha=0),
        ),
        "Lz(2)": (noisy, nc.Lz(2), linear_model.LinearRegression()),
        "Lz(1)": (noisy, nc.Lz(1), linear_model.QuantileRegressor(alpha=0, solver="highs-ipm")),
        "Pinball": (
            noisy,
            nc.Pinball(0.9),
            linear_model.QuantileRegressor(quantile=0.9, alpha=0, solver="highs-ipm"),
        ),
    }
    return X, *problems[name]


def _fit(name: str, n: int) -> Race:
    X, y, loss, model = _problem(name, n)
    return Race(partial(nc.fit, X, y, loss=loss), partial(model.fit, X, y))


def _coreset(name: str, n: int) -> Race:
    X, y, loss, model = _problem(name, n)
    return Race(partial(nc.coreset, X, y, loss=loss, size=SIZE, rng=SEED), partial(model.fit, X, y))


def _total_loss(n: int) -> Race:
    X, y = classification(n, COLUMNS)
    queries = np.random.default_rng(SEED).normal(size=(20, COLUMNS + 1))

    def by_numpy() -> Array:
        margins = y[:, None] * (X @ queries[:, :-1].T + queries[:, -1])
        return np.logaddexp(0, -margins).sum(axis=0) + (queries[:, :-1] ** 2).sum(axis=1) / 2

    return Race(partial(nc.total_loss, queries, X, y, loss=LOGISTIC), by_numpy)


def _newton_step(n: int) -> Race:
    X, y = classification(n, COLUMNS)
    start = np.full(COLUMNS + 1, 0.1)

    def by_numpy() -> Array:
        design = np.column_stack([X, np.ones(n)])
        chances = 1 / (1 + np.exp(y * (design @ start)))
        prior = np.diag(np.append(np.ones(COLUMNS), 0))
        hessian = (design.T * (chances * (1 - chances))) @ design + prior
        return start - np.linalg.solve(hessian, prior @ start - (y * chances) @ design)

    return Race(partial(nc.newton_step, start, X, y, loss=LOGISTIC), by_numpy)


def _leverage(X: Array) -> Array:
    return (np.linalg.qr(X).Q ** 2).sum(axis=1)


def _sensitivities(n: int) -> Race:
    X, _ = regression(n, COLUMNS)
    return Race(partial(nc.sensitivities, X, loss=nc.Lz(2)), partial(_leverage, X))


def _fsvd(n: int) -> Race:
    X, _ = regression(n, 4)
    return Race(partial(nc.fsvd, X, loss=nc.Lz(1)))


def _sampler(n: int) -> Race:
    X, y = classification(n, COLUMNS)
    sampler = nc.Sampler(X, y, loss=LOGISTIC, method="sensitivity")
    rng = np.random.default_rng(SEED)
    chances = np.full(n, 1 / n)
    return Race(partial(sampler.draw, SIZE, rng=rng), lambda: X[rng.choice(n, SIZE, p=chances)])


def _assess(n: int) -> Race:
    X, y = classification(n, COLUMNS)
    core = nc.coreset(X, y, loss=LOGISTIC, size=SIZE, rng=SEED)
    return Race(partial(nc.assess, core, X, y, loss=LOGISTIC, rng=SEED))


def _chunks(X: Array, y: Array) -> list[tuple[Array, Array]]:
    count = max(2, len(y) // CHUNK)
    return list(zip(np.array_split(X, count), np.array_split(y, count), strict=True))


def _stream(n: int) -> Race:
    X, y = classification(n, COLUMNS)
    return Race(
        partial(streaming.coreset_stream, _chunks(X, y), loss=LOGISTIC, size=SIZE, rng=SEED),
        partial(nc.coreset, X, y, loss=LOGISTIC, size=SIZE, rng=SEED),
    )


def _accumulators(n: int) -> Race:
    """Two accumulators take turns with the chunks. One goes through a file, and they merge."""
    X, y = classification(n, COLUMNS)
    file = scratch.path("loss-accumulator.npz")
    new = partial(streaming.LossAccumulator, loss=LOGISTIC, size=SIZE, total_weight=n)

    def ours() -> nc.LossCoreset:
        pair = [new(rng=0), new(rng=1)]
        for number, chunk in enumerate(_chunks(X, y)):
            pair[number % 2].update(*chunk)
        pair[1].save(file)
        pair[0].merge(streaming.LossAccumulator.load(file))
        return pair[0].result()

    return Race(ours, partial(nc.coreset, X, y, loss=LOGISTIC, size=SIZE, rng=SEED))


FULL_FIT = "scikit-learn's full fit"
IN_MEMORY = "coreset in memory"
_LINEAR_PROGRAMS = ("Hinge", "Lz(1)", "Pinball")
"""scikit-learn takes minutes over these losses on the larger inputs."""


def _of_loss(call: str, prepare: Any, name: str) -> Case:
    peer_up_to = 1000 if name in _LINEAR_PROGRAMS else np.inf
    covers = (f"nearconvex.{call}",)
    return Case(
        f"{call}, {name}", partial(prepare, name), covers, 1000, 20_000, FULL_FIT, peer_up_to
    )


def _of_method(method: str, limit: float | None = None) -> Case:
    prepare = partial(_logistic_coreset, method)
    return Case(f'coreset, Logistic, "{method}"', prepare, (), 1000, 10**5, FULL_FIT, limit=limit)


def _of_function(name: str, prepare: Any, large: int, peer: str = "") -> Case:
    return Case(name, prepare, (f"nearconvex.{name}",), 1000, large, peer)


_LOSSES = ("Logistic", "Softmax", "Poisson", "Lz(2)", *_LINEAR_PROGRAMS)
CASES = [
    *(_of_loss("fit", _fit, name) for name in _LOSSES),
    *(_of_loss("coreset", _coreset, name) for name in _LOSSES),
    _of_method("sensitivity", limit=0.5),
    _of_method("calibrated"),
    _of_function("total_loss", _total_loss, 50_000, "NumPy"),
    _of_function("newton_step", _newton_step, 50_000, "NumPy"),
    _of_function("sensitivities", _sensitivities, 50_000, "NumPy's QR"),
    _of_function("fsvd", _fsvd, 10_000),
    _of_function("Sampler.draw", _sampler, 50_000, "NumPy"),
    _of_function("assess", _assess, 20_000),
    Case("coreset_stream", _stream, ("streaming.coreset_stream",), 1000, 50_000, IN_MEMORY),
    Case(
        "LossAccumulator",
        _accumulators,
        accumulator_calls("LossAccumulator"),
        1000,
        50_000,
        IN_MEMORY,
    ),
]
