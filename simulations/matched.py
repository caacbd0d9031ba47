"""The worst error in the loss at fresh queries, for matched coresets and for sampled ones.

Features are standardised, and C is 1. "posterior" queries come from the Laplace approximation to
the logistic fit's posterior, and "normal" ones from N(0, I). "matched" is given a sample of them,
except for the logistic loss on its posterior, where it finds its own.
"""

import math
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from kdecore import nearconvex as nc
from simulations import datasets
from simulations.losses import CLASSIFIERS
from simulations.recipes import Batch
from simulations.report import Check, Options, Report, Row

METHODS = ("uniform", "sensitivity", "calibrated", "matched")
SIZE, GIVEN, FRESH = 300, 2000, 500
REPLICATES, QUICK_REPLICATES = 5, 1

LIMITS = {
    ("logistic", "posterior"): 1e-5,
    ("hinge", "posterior"): 5e-4,
    ("logistic", "normal"): 0.004,
    ("hinge", "normal"): 0.04,
}
"""On HTRU2, the most that the median error of "matched" may be."""

LEAST_GAIN = 100.0
"""On Skin's posterior, the least that uniform sampling's median error may be over that."""


def _source(data: datasets.Dataset, kind: str, rng: np.random.Generator) -> Any:
    """A function that draws queries. The posterior is written out, apart from the library's."""
    X, y, weights = data
    design = np.column_stack([X, np.ones(len(y))])
    mean, covariance = np.zeros(design.shape[1]), np.eye(design.shape[1])
    if kind == "posterior":
        mean = nc.fit(X, y, loss=CLASSIFIERS["logistic"], weights=weights)
        chances, covariance[-1, -1] = expit(design @ mean), 0
        hessian = (design.T * weights * chances * (1 - chances)) @ design + covariance
        covariance = np.linalg.inv(hessian)
    return partial(rng.multivariate_normal, mean, covariance)


def _trial(dataset: Any, loss: nc.Loss, queries: str, rng: np.random.Generator) -> Row:
    X, y, weights = dataset
    draw, errors = _source(dataset, queries, rng), {}
    given = None if isinstance(loss, nc.Logistic) and queries == "posterior" else draw(GIVEN)
    fresh = draw(FRESH)
    totals = nc.total_loss(fresh, X, y, loss=loss, weights=weights)
    for method in METHODS:
        goal: Row = {"method": method, "queries": given if method == "matched" else None}
        core = nc.coreset(X, y, loss=loss, size=SIZE, weights=weights, rng=rng, **goal)
        found = nc.total_loss(fresh, core.X, core.y, loss=loss, weights=core.weights)
        errors[method] = float(abs(found / totals - 1).max())
    return errors


def _check(dataset: str, loss: str, queries: str, rows: list[Row]) -> Check:
    """The median error of "matched", or on other data than HTRU2 its gain over uniform sampling."""
    medians = {method: float(np.median([row[method] for row in rows])) for method in METHODS}
    errors, name = [row["matched"] for row in rows], f"{dataset} {loss} {queries}"
    labels = {"dataset": dataset, "loss": loss, "queries": queries, **medians}
    labels |= {"worst_matched": max(errors)}
    if dataset == "htru2":
        share = medians["matched"] / LIMITS[loss, queries]
        return Check(f"{name}: error over its limit", share, band=(0, 1), labels=labels)
    band = (LEAST_GAIN, math.inf) if (dataset, queries) == ("skin", "posterior") else None
    gain = medians["uniform"] / medians["matched"]
    return Check(f"{name}: gain over uniform", gain, band=band, labels=labels)


def run(options: Options) -> Report:
    """On HTRU2 and Skin, if the folder has them. Without a folder, on the bundled data."""
    read = {datasets.BUNDLED: datasets.read_bundled()} if options.data is None else {}
    for name, path in (datasets.find(options.data) if options.data else {}).items():
        if name in ("htru2", "skin"):
            read[name] = datasets.SOURCES[name].read(path)
    if not read:
        raise ValueError(f"{options.data} has neither HTRU2 nor Skin, on which this study runs")
    grid = {
        "dataset": {name: datasets.standardised(*table) for name, table in read.items()},
        "loss": CLASSIFIERS,
        "queries": ["posterior", "normal"],
    }
    batch = Batch(options)
    rows = batch.sweep("errors", _trial, grid, QUICK_REPLICATES if options.quick else REPLICATES)
    cases: dict[tuple[str, str, str], list[Row]] = {}
    for row in rows:
        if "failure" not in row:
            cases.setdefault((row["dataset"], row["loss"], row["queries"]), []).append(row)
    checks = [_check(*case, found) for case, found in cases.items()]
    parameters = {"size": SIZE, "given": GIVEN, "fresh": FRESH, **batch.parameters}
    return Report({"matched": rows}, [*checks, batch.check()], parameters)
