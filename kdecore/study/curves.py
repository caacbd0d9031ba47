"""From trials to means, least sizes and slopes, each with its bootstrap over the replicates."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kdecore import _migrations
from kdecore._utils.validation import Array
from kdecore.study.least_size import crossing
from kdecore.study.slopes import (
    Estimate,
    interval,
    resampled_means,
    resampled_slopes,
    standard_error,
)
from kdecore.study.tables import Row
from kdecore.study.trials import FULL, Cell, Outcome, Trial

Abscissa: TypeAlias = Callable[[Array], Array]

ABSCISSAE: dict[str, Abscissa] = {"n": lambda n: n, "n/log n": lambda n: n / np.log(n)}


class Curve(NamedTuple):
    """What has one slope."""

    quantity: str
    target: str
    method: str
    loss: str


class Curves:
    """The rows of a study's tables. A resampled array holds a value, then that of each resample."""

    def __init__(
        self,
        outcomes: Mapping[Trial, Outcome],
        searched: Mapping[Cell, list[int]],
        manifest: Mapping[str, Any],
    ) -> None:
        self._searched, self._manifest, self._count = searched, manifest, manifest["replicates"]
        found = defaultdict(list)
        for trial, (loss, kept, _, cross) in outcomes.items():
            found[trial.cell, trial.size].append([loss, kept, cross])
        # Rows of losses, points kept and inner products, without the sizes that only a scout saw.
        self._trials = {k: np.array(v, float).T for k, v in found.items() if len(v) == self._count}

    def risks(self) -> Iterator[Row]:
        for (cell, size), (losses, kept, _) in self._trials.items():
            count = int(np.sum(~np.isnan(losses)))
            resampled = {"": _whole_means(losses), "ratio_": self._ratio(cell, losses)}
            resampled["kept_"] = _whole_means(kept)
            row = {"target": cell.target, "n": cell.n, "method": cell.method, "size": size}
            row["replicates"], errors = count, {}
            for prefix, values in resampled.items():
                row |= _columns(values, count, prefix[:-1] or "risk", prefix)
                errors[f"{prefix}se"] = None if values is None else standard_error(values, count)
            yield row | {"loss": cell.loss} | errors

    def bias_variance(self) -> Iterator[Row]:
        for (cell, _), (losses, _, cross) in self._trials.items():
            # Independent errors have the squared bias as the mean of their inner product.
            products, squares = cross[1::2], losses[: len(losses) // 2 * 2].reshape(-1, 2) ** 2
            if (pairs := ~np.isnan(products)).any() and not np.isnan(losses).any():
                mse, bias = squares.mean(axis=1)[pairs], products[pairs]
                row = cell._asdict()
                for name, values in ("mse", mse), ("squared_bias", bias), ("variance", mse - bias):
                    means = resampled_means(values)
                    row |= {name: float(means[0]), f"{name}_se": standard_error(means, len(mse))}
                yield row

    def least_sizes(self) -> Iterator[Row]:
        for cell, resampled in self._least_sizes.items():
            yield (
                {"target": cell.target, "n": cell.n, "method": cell.method}
                | _columns(resampled, self._count, "least_size", "")
                | {"loss": cell.loss, "se": standard_error(resampled, self._count)}
                | {"sizes_tried": " ".join(map(str, self._searched[cell]))}
            )

    def slopes(self) -> Iterator[Row]:
        theories = {
            Curve(*map(row.get, Curve._fields)): row["slope"]
            for row in self._manifest.get("theory", ())
        }
        tolerance, kinds = self._manifest.get("tolerance"), self._manifest.get("losses", {})
        for curve, values in self.by_n.items():
            fits = {name: self.fit(values, abscissa) for name, abscissa in ABSCISSAE.items()}
            # The largest of many errors is above a typical one by a power of log n.
            is_sup = (curve.quantity, kinds.get(curve.loss)) == ("risk", "sup")
            against, theory = "n/log n" if is_sup else "n", theories.get(curve)
            verdict = fits[against][0].verdict(theory, tolerance) if tolerance and theory else None
            yield (
                {"quantity": curve.quantity, "target": curve.target, "method": curve.method}
                | _slope_columns(*fits["n"])
                | {"loss": curve.loss, "theory": theory, "against": against, "verdict": verdict}
                | _slope_columns(*fits["n/log n"], prefix="log_")
            )

    def local_slopes(self) -> Iterator[Row]:
        for curve, values in self.by_n.items():
            for first, last in pairwise(values):
                fit = self.fit({n: values[n] for n in (first, last)}, ABSCISSAE["n"])
                yield curve._asdict() | {"n_from": first, "n_to": last} | _slope_columns(*fit)

    def fit(self, values: Mapping[int, Array], abscissa: Abscissa) -> tuple[Estimate, float]:
        """The slope, and its standard error."""
        x = np.array([abscissa(n) for n in np.array(list(values), dtype=float)])
        slopes = resampled_slopes(x, np.array(list(values.values())))
        return interval(slopes, self._count), standard_error(slopes, self._count)

    @cached_property
    def by_n(self) -> dict[Curve, dict[int, Array]]:
        """Resampled values: of m*, and of the risk and the size where no size is asked for."""
        curves: dict[Curve, dict[int, Array]] = defaultdict(dict)
        for ((target, n, method, loss), size), (losses, kept, _) in self._trials.items():
            if method == FULL or size is None:
                curves[Curve("risk", target, method, loss)][n] = _whole_means(losses)
            if size is None and method not in self._manifest.get("estimators", ()):
                curves[Curve("kept", target, method, loss)][n] = _whole_means(kept)
        for (target, n, method, loss), resampled in self._least_sizes.items():
            curves[Curve("least_size", target, method, loss)][n] = resampled
        return {curve: values for curve, values in curves.items() if len(values) > 1}

    @cached_property
    def _least_sizes(self) -> dict[Cell, Array]:
        last = _migrations.takes_last_crossing(self._manifest)
        cross = partial(crossing, factor=self._manifest["factor"], last=last)
        found = {}
        for cell, sizes in self._searched.items():
            ratios: Any = {size: self._ratio(cell, self._trials[cell, size][0]) for size in sizes}
            nothing = resampled_means(np.full(self._count, math.nan))
            found[cell] = cross(ratios, cell.n) if ratios else nothing
        return found

    def _ratio(self, cell: Cell, losses: Array) -> Array | None:
        """To the full KDE's risk, on the same samples."""
        if (full := self._trials.get((cell._replace(method=FULL), cell.n))) is None:
            return None
        with np.errstate(invalid="ignore", divide="ignore"):
            return 1 + _whole_means(losses - full[0]) / _whole_means(full[0])


def _whole_means(values: Array) -> Array:
    """Missing if any trial failed: those that succeeded are no fair sample of them all."""
    return resampled_means(np.full_like(values, np.nan) if np.isnan(values).any() else values)


def _slope_columns(slope: Estimate, se: float, prefix: str = "") -> Row:
    names = (prefix + name for name in ("slope", "low", "high", "se"))
    return dict(zip(names, (*slope, se), strict=True))


def _columns(resampled: Array | None, count: int, name: str, prefix: str) -> Row:
    """Where all values are positive the interval is on the log scale, which keeps its ends so."""
    names = name, f"{prefix}low", f"{prefix}high"
    if resampled is None:
        return dict.fromkeys(names)
    if (resampled <= 0).any():
        return dict(zip(names, interval(resampled, count), strict=True))
    return dict(zip(names, map(math.exp, interval(np.log(resampled), count)), strict=True))
