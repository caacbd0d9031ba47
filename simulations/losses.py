"""Loss coresets against uniform sampling, by the protocol of the near-convex paper's section 7.

A coreset's error is the full loss at its optimum over the full optimum, less 1. Its query error is
its worst relative error in the loss over random queries. "newton" is a baseline, not a coreset: the
"sensitivity" coreset's fit, then one Newton step on all the data.

Features are standardised, and scaled into the unit ball for the classifiers. Repeated rows are
merged first, which leaves 34,780 of w8a's 49,749. The curves have 20 sizes and 40 trials, except
for cod-rna (10 and 20) and w8a (4 and 8).

losses_NAME.csv has, for each loss, method and size, the median `error` with a 95% interval (`low`,
`high`), its `mean` and `sd`, and the same median and interval for the worst error over 100 random
queries (`query_error`). A sample of one class counts as an infinite error in the medians, and is
left out of the mean. losses_NAME_gains.csv has the gains over uniform sampling, with intervals.

In losses_NAME_times.csv, scikit-learn runs `LogisticRegression` and `LinearSVC(loss="hinge")` at
their defaults, and the latter stops at its limit of iterations.

The folder of --data may hold any of HTRU_2.csv, Skin_NonSkin.txt (or skin.csv), cod-rna, w8a and
3D_spatial_network.txt. Without it the study runs on statsmodels' RAND health data, and leaves the
other tables alone.
"""

import math
import time
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import binom
from threadpoolctl import threadpool_limits

from kdecore import nearconvex as nc
from kdecore.nearconvex.matching.method import MAX_SIZE
from simulations import datasets
from simulations.datasets import Dataset
from simulations.recipes import Batch
from simulations.report import Check, Options, Report

CLASSIFIERS: dict[str, nc.Loss] = {"logistic": nc.Logistic(C=1.0), "hinge": nc.Hinge(C=1.0)}
REGRESSIONS: dict[str, nc.Loss] = {"l0.5": nc.Lz(0.5), "l0.8": nc.Lz(0.8)}
METHODS = ("uniform", "fsvd", "sensitivity", "calibrated")
QUERIES = 100

TARGETS = {
    ("logistic", "sensitivity"): 1.8,
    ("hinge", "sensitivity"): 1.8,
    ("logistic", "calibrated"): 100.0,
    ("hinge", "calibrated"): 10.0,
}
"""The least gain over uniform sampling at size 500, on the data sets below, over 400 trials."""

JUDGED = ("htru2", "skin")

RESOLUTION = 1e-12
"""Smaller errors are rounding, and count as this."""


@dataclass(frozen=True)
class Preset:
    """How many sizes and trials the curves have, and how many trials the gains."""

    sizes: int
    trials: int
    gain_trials: int


FULL, QUICK = Preset(20, 40, 400), Preset(4, 10, 100)

SHORTER = {"cod_rna": Preset(10, 20, 100), "w8a": Preset(4, 8, 8)}
"""In place of the full preset, so that these two take ten minutes in all."""


@dataclass(frozen=True)
class Case:
    """One loss on one data set."""

    dataset: str
    loss_name: str
    data: Dataset

    @property
    def loss(self) -> nc.Loss:
        return (CLASSIFIERS | REGRESSIONS)[self.loss_name]

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream that does not depend on which other cases are run."""
        key = f"{self.dataset} {self.loss_name} {purpose}"
        return np.random.default_rng(zlib.crc32(key.encode()))

    def on(self, function: Any, *first: Any, rows: Any = None, **options: Any) -> Any:
        """Call one of the library's functions on all the data, or on a coreset's `rows`."""
        rows = self.data if rows is None else rows
        return function(*first, rows.X, rows.y, loss=self.loss, weights=rows.weights, **options)

    @cached_property
    def optimum(self) -> Any:
        return self.on(nc.fit)

    @cached_property
    def queries(self) -> Any:
        """Random directions from the optimum, at 0.1 to 10 times its length."""
        rng, length = self.rng("queries"), np.linalg.norm(self.optimum)
        steps = rng.normal(size=(QUERIES, len(self.optimum))) / math.sqrt(len(self.optimum))
        return self.optimum + length * 10 ** rng.uniform(-1, 1, (QUERIES, 1)) * steps

    @cached_property
    def query_losses(self) -> Any:
        return self.on(nc.total_loss, self.queries)

    def coresets(self, method: str, sizes: Sequence[int], trials: int) -> Iterator[Any]:
        """A coreset of each size for each trial. None stands for one that missed a class."""
        rng, sampler = self.rng(f"{method} {sizes}"), None
        for _ in range(trials):
            if sampler is None or method == "calibrated":  # each trial gets its own pilot
                sampler = self.on(nc.Sampler, method=method, rng=rng)
            for size in sizes:
                core = sampler.draw(size, rng=rng)
                yield None if self.loss_name in CLASSIFIERS and np.ptp(core.y) == 0 else core

    def loss_at(self, fits: Sequence[Any]) -> Any:
        """The full loss at each fit, in one batch. It is infinite where there is no fit."""
        values, present = np.full(len(fits), np.inf), [fit is not None for fit in fits]
        if any(present):
            values[present] = self.on(nc.total_loss, [fit for fit in fits if fit is not None])
        return values

    def query_error(self, core: Any) -> float:
        return float(
            abs(self.on(nc.total_loss, self.queries, rows=core) / self.query_losses - 1).max()
        )


def _errors(case: Case, sizes: Sequence[int], trials: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each method's errors and query errors, as `(trials, sizes)` arrays."""
    losses: dict[str, Any] = {}
    worst: dict[str, list[float]] = {}
    for method in METHODS:
        fits, worst[method] = [], []
        for core in case.coresets(method, sizes, trials):
            fits.append(None if core is None else case.on(nc.fit, rows=core))
            worst[method].append(math.inf if core is None else case.query_error(core))
        losses[method] = case.loss_at(fits)
        if method == "sensitivity":
            steps = [None if fit is None else case.on(nc.newton_step, fit) for fit in fits]
            losses["newton"] = case.loss_at(steps)
    # Below z = 1 the solver's minimum is a local one, and a coreset may find a better.
    least = min(case.loss_at([case.optimum])[0], *(values.min() for values in losses.values()))
    return (
        {
            method: np.maximum(v.reshape(trials, -1) / least - 1, RESOLUTION)
            for method, v in losses.items()
        },
        {method: np.reshape(values, (trials, -1)) for method, values in worst.items()},
    )


def _median_with_interval(values: Any) -> list[float]:
    """The median, and order statistics that bracket it with probability at least 0.95."""
    ordered, outside = np.sort(values), max(int(binom.ppf(0.025, len(values), 0.5)) - 1, 0)
    return [float(np.median(values)), float(ordered[outside]), float(ordered[-1 - outside])]


def _curves(case: Case, sizes: Sequence[int], trials: int) -> list[dict[str, Any]]:
    errors, worst = _errors(case, sizes, trials)
    rows = []
    for method in errors:
        for at, size in enumerate(sizes):
            values = errors[method][:, at]
            fitted = values[np.isfinite(values)]
            row = {"dataset": case.dataset, "loss": case.loss_name, "method": method, "size": size}
            row |= {"trials": trials, "one_class_trials": trials - len(fitted)}
            row |= zip(("error", "low", "high"), _median_with_interval(values), strict=True)
            row |= {"mean": float(fitted.mean()), "sd": float(fitted.std(ddof=1))}
            if method in worst:
                names = ("query_error", "query_low", "query_high")
                row |= zip(names, _median_with_interval(worst[method][:, at]), strict=True)
            rows.append(row)
    return rows


def _band(case: Case, method: str, trials: int) -> tuple[float, float] | None:
    """Fewer trials, or the bundled data, must only show that the method beats uniform sampling."""
    target = TARGETS.get((case.loss_name, method))
    if target is None or case.dataset not in (*JUDGED, datasets.BUNDLED):
        return None
    return target if case.dataset in JUDGED and trials >= FULL.gain_trials else 1.0, math.inf


def _gains(case: Case, size: int, trials: int) -> list[Check]:
    """Uniform's median error over each method's, with a bootstrap interval."""
    errors, _ = _errors(case, [size], trials)
    rng = case.rng("bootstrap")
    medians = {
        method: np.median(rng.choice(values[:, 0], (2000, trials)), axis=1)
        for method, values in errors.items()
    }
    checks, uniform = [], np.median(errors.pop("uniform"))
    for method, values in errors.items():
        low, high = np.quantile(medians["uniform"] / medians[method], [0.025, 0.975])
        labels = {"dataset": case.dataset, "loss": case.loss_name, "method": method}
        checks.append(
            Check(
                f"{' '.join(labels.values())}: gain over uniform",
                float(uniform / np.median(values)),
                float(low),
                float(high),
                band=_band(case, method, trials),
                labels={**labels, "size": size, "trials": trials, "error": np.median(values)},
            )
        )
    return checks


def _times(case: Case, size: int) -> list[dict[str, Any]]:
    """One fit by each route, coreset included, in CPU seconds with BLAS on one thread."""
    if case.loss_name not in CLASSIFIERS:
        return []
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import LinearSVC

    # LinearSVC penalises its intercept, so its error shows how near it comes to this loss's fit.
    peer = {"logistic": LogisticRegression(), "hinge": LinearSVC(loss="hinge", random_state=0)}
    rng, (X, y, weights) = case.rng("times"), case.data
    if sparse.issparse(X):  # It takes only 32-bit indices.
        X = sparse.csr_matrix(
            (X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape
        )

    def by_peer() -> Any:
        model = peer[case.loss_name].fit(X, y, sample_weight=weights)
        return np.append(model.coef_, model.intercept_)

    def by_coreset(method: str) -> Any:
        return case.on(nc.fit, rows=case.on(nc.coreset, size=size, method=method, rng=rng))

    routes: dict[str, Any] = {
        "scikit-learn, all rows": by_peer,
        "nc.fit, all rows": partial(case.on, nc.fit),
    }
    methods = (*METHODS, "matched") if size <= MAX_SIZE else METHODS
    routes |= {method: partial(by_coreset, method) for method in methods}
    rows, least = [], case.loss_at([case.optimum])[0]
    for name, route in routes.items():
        with threadpool_limits(1):
            start, fit = time.process_time(), route()
            seconds = time.process_time() - start
        row = {"dataset": case.dataset, "loss": case.loss_name, "route": name}
        rows.append(row | {"seconds": seconds, "error": case.loss_at([fit])[0] / least - 1})
    return rows


def _trial(case: Case, preset: Preset, rng: np.random.Generator) -> dict[str, Any]:
    """The case has streams of its own, so that each method's draws do not depend on the others."""
    span = (4000, 16000) if case.dataset == "w8a" else (50, 500)
    preset = SHORTER.get(case.dataset, preset) if preset == FULL else preset
    sizes = np.linspace(*span, preset.sizes).round().astype(int).tolist()
    trials = preset.trials if case.dataset in ("w8a", "road") else preset.gain_trials
    gains = [asdict(check) for check in _gains(case, sizes[-1], trials)]
    times = _times(case, sizes[-1]) if case.dataset in SHORTER else []
    return {"curves": _curves(case, sizes, preset.trials), "gains": gains, "times": times}


def _cases(name: str, X: Any, y: Any) -> list[Case]:
    """The paper's losses for a data set. Narrow labelled ones also predict their last feature."""
    if name == "road":
        return [Case(name, loss, datasets.for_regression(X, y)) for loss in REGRESSIONS]
    labelled = datasets.for_classification(X, y)
    cases = [Case(name, loss, labelled) for loss in CLASSIFIERS]
    if name != "w8a":
        unlabelled = datasets.for_regression(X[:, :-1], X[:, -1])
        cases += [Case(name, loss, unlabelled) for loss in REGRESSIONS]
    return cases


def run(options: Options) -> Report:
    """Separate tables for each data set, so that a run on some leaves the others' tables alone."""
    preset = QUICK if options.quick else FULL
    if options.data is None:
        cases = _cases(datasets.BUNDLED, *datasets.read_bundled())
        credits = {datasets.BUNDLED: datasets.BUNDLED_CREDIT}
    else:
        files = datasets.find(options.data)
        sources = {name: datasets.SOURCES[name] for name in files}
        cases = [case for name in files for case in _cases(name, *sources[name].read(files[name]))]
        credits = {name: source.credit for name, source in sources.items()}

    tables: dict[str, list[dict[str, Any]]] = {}
    checks = []
    grid = {"case": {f"{case.dataset} {case.loss_name}": case for case in cases}}
    found = Batch(options).sweep("cases", partial(_trial, preset=preset), grid, 1)
    for case, row in zip(cases, found, strict=True):
        if "failure" in row:
            raise ValueError(f"the case {row['case']} failed with {row['failure']}")
        gains = [Check(**fields) for fields in row["gains"]]
        tables.setdefault(f"losses_{case.dataset}", []).extend(row["curves"])
        tables.setdefault(f"losses_{case.dataset}_gains", []).extend(gain.row() for gain in gains)
        if row["times"]:
            tables.setdefault(f"losses_{case.dataset}_times", []).extend(row["times"])
        checks += gains
    shorter = {
        name: vars(own) for name, own in SHORTER.items() if name in credits and preset == FULL
    }
    parameters = {**vars(preset), "shorter": shorter, "queries": QUERIES, "data": credits}
    return Report(tables, checks, parameters)
