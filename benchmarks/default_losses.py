"""The default loss coreset beside sensitivity sampling: its fit, its error far out, and its time.

The loss is logistic with C = 1. A fit's shift is its Mahalanobis distance from the full fit under
the Laplace approximation, so no coefficient moves by more posterior standard deviations than that.
The far error is the worst relative error in the loss over standard normal queries.
"""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from benchmarks import peers
from benchmarks.measure import once, timed
from benchmarks.report import Duel, Report, Row, Side, Target
from benchmarks.workloads import Array
from kdecore import nearconvex as nc
from simulations import datasets

LOSS = nc.Logistic(C=1.0)
SIZE = 500
COLUMNS = 20
QUERIES = 500
SEEDS = range(100, 105)
NARROW = {"htru2": "HTRU2", "skin": "Skin", "cod_rna": "cod-rna"}
NAMES = NARROW | {"w8a": "w8a"}


class Truth(NamedTuple):
    """What all the rows give. The Hessian is written out, apart from the library's."""

    fit: Array
    hessian: Array
    queries: Array
    losses: Array

    @classmethod
    def of(cls, X: Array, y: Any) -> "Truth":
        fit = nc.fit(X, y, loss=LOSS)
        design = np.column_stack([X, np.ones(len(y))])
        chances = expit(design @ fit)
        prior = np.diag(np.append(np.ones(X.shape[1]), 0))
        hessian = (design.T * (chances * (1 - chances))) @ design + prior
        queries = np.random.default_rng(1).normal(size=(QUERIES, len(fit)))
        return cls(fit, hessian, queries, nc.total_loss(queries, X, y, loss=LOSS))

    def errors(self, core: nc.LossCoreset) -> tuple[float, float]:
        """The fit's shift, and the far error."""
        gap = nc.fit(core.X, core.y, loss=LOSS, weights=core.weights) - self.fit
        found = nc.total_loss(self.queries, core.X, core.y, loss=LOSS, weights=core.weights)
        return float(np.sqrt(gap @ self.hessian @ gap)), float(abs(found / self.losses - 1).max())


def _measure(X: Array, y: Any, seeds: range) -> Row:
    """Medians over the seeds, and the default's largest shift."""
    truth = Truth.of(X, y)
    rows = sparse.csr_array(X) if np.count_nonzero(X) < X.size / 10 else X
    make = partial(nc.coreset, rows, y, loss=LOSS, size=SIZE)
    runs = [once(partial(make, rng=seed)) for seed in seeds]
    ours = np.array([truth.errors(run.result) for run in runs])
    theirs = np.array([truth.errors(make(method="sensitivity", rng=seed)) for seed in seeds])
    return {
        "shift": np.median(ours[:, 0]),
        "largest_shift": ours[:, 0].max(),
        "sensitivity_shift": np.median(theirs[:, 0]),
        "far_error": np.median(ours[:, 1]),
        "sensitivity_far_error": np.median(theirs[:, 1]),
        "seconds": np.median([run.seconds for run in runs]),
    }


def _targets(dataset: str, rows: list[Row]) -> list[Target]:
    """The worse of the raw and the standardised columns is judged."""

    def worst(figure: str, over: str | None = None) -> float | None:
        return max((row[figure] / (row[over] if over else 1) for row in rows), default=None)

    name = f"default loss coreset, {NAMES[dataset]}"
    far = worst("far_error", over="sensitivity_far_error")
    targets = [Target(f"{name}: far error over sensitivity's", far, "≤", 1)]
    if dataset not in NARROW:
        shift = worst("shift", over="sensitivity_shift")
        return [*targets, Target(f"{name}: shift over sensitivity's", shift, "≤", 1)]
    return [
        *targets,
        Target(f"{name}: shift, in standard deviations", worst("largest_shift"), "≤", 0.5),
        Target(f"{name}: seconds", worst("seconds"), "≤", 2),
    ]


def _on_file(dataset: str, path: Path | None, seeds: range) -> list[Row]:
    if path is None:
        return []
    X, y = datasets.SOURCES[dataset].read(path)
    forms = {"raw": X, "standardised": (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-300)}
    return [
        {"data": NAMES[dataset], "columns": form, **_measure(rows, y, seeds)}
        for form, rows in forms.items()
    ]


def _race(n: int) -> Duel:
    """Independent features, which suit scikit-learn best."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, COLUMNS))
    y = (X @ rng.normal(0, 0.3, COLUMNS) + rng.logistic(size=n) > 0).astype(int)
    subsample = partial(nc.coreset, X, y, loss=LOSS, size=SIZE, rng=0)
    return Duel(
        f"{n:,} rows of {COLUMNS} independent features",
        Side(f"default logistic coreset of {SIZE}", timed(subsample).seconds),
        Side("scikit-learn's full fit", timed(partial(peers.sklearn_logistic, X, y)).seconds),
    )


def run(data: Path | None, n: int = 10**6, seeds: range = SEEDS) -> Report:
    """A data set that the folder lacks is skipped."""
    duel = _race(n)
    table: list[Row] = []
    targets = [
        Target("default loss coreset: time over scikit-learn's fit", duel.time_ratio, "≤", 8)
    ]
    paths = {} if data is None else datasets.find(data)
    for dataset in NAMES:
        rows = _on_file(dataset, paths.get(dataset), seeds)
        table += rows
        targets += _targets(dataset, rows)
    return Report(table=table, duels=[duel], targets=targets)
