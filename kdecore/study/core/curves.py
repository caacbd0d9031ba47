"""Log-log slopes of a study's curves, against n or another parameter, and verdicts on them."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kdecore._utils.validation import Array, as_positive
from kdecore.study.core import slopes
from kdecore.study.core.calls import evaluate, variables
from kdecore.study.core.places import Curve, Place, Point, axes_of, slices, slices_along
from kdecore.study.core.replicates import Troubles
from kdecore.study.core.slopes import Estimate
from kdecore.study.tables import Row

LOG_ABSCISSA = "n/log n"

_MEANS = {"jackknife": slopes.jackknife_means, "bootstrap": slopes.bootstrap_means}
_SLOPES = {"jackknife": slopes.jackknife_slope, "bootstrap": slopes.bootstrap_slope}


class Height(NamedTuple):
    """The value of a curve at one place."""

    resampled: Array
    """The value, followed by its value in each resample."""
    resampling: str
    """Either "jackknife" or "bootstrap"."""
    troubles: Troubles
    relative_error: float = 0.0
    """A numerical error that must be added to any interval."""


Heights: TypeAlias = dict[Curve, dict[Place, Height]]


def mean_height(values: Array, resampling: str, troubles: Troubles, error: float) -> Height:
    """The mean of some replicates, whose absolute numerical error is `error`."""
    resampled = _MEANS[resampling](values)
    mean = resampled[0]
    relative_error = error / mean if mean > 0 else 0.0
    return Height(resampled, resampling, troubles, float(relative_error))


class Slope(NamedTuple):
    """A fitted slope, its standard error, and the count of bad trials behind it."""

    estimate: Estimate
    se: float
    troubles: Troubles

    def columns(self, prefix: str = "") -> Row:
        slope, low, high = self.estimate
        columns = {"slope": slope, "low": low, "high": high, "se": self.se}
        return {prefix + name: value for name, value in columns.items()}


class Curves:
    """Makes the tables of slopes. In each row, one parameter varies and the others are fixed."""

    def __init__(self, heights: Heights, manifest: Mapping[str, Any]) -> None:
        self.heights = heights
        self._manifest = manifest
        self._names = ["n", *manifest["grid"]]
        self._theories = {_theory_key(row): row for row in manifest["theory"]}
        self._scopes = {setting["target"]: setting["scope"] for setting in manifest["settings"]}

    def slopes(self) -> Iterator[Row]:
        """A row for each curve, each parameter that varies, and each setting of the others."""
        for curve, heights in self.heights.items():
            for axis in axes_of(self._manifest["grid"]):
                for fixed, places in slices_along(heights, axis).items():
                    yield self._slope_row(curve, axis, fixed, places)

    def local_slopes(self) -> Iterator[Row]:
        """A row for the slope of each curve from one n to the next."""
        for curve, heights in self.heights.items():
            for fixed, places in slices_along(heights, "n").items():
                for first, last in pairwise(places):
                    slope = self.fit(curve, [first, last], "n")
                    row = {**curve._asdict(), **dict(fixed), "n_from": first.n, "n_to": last.n}
                    yield row | slope.columns() | slope.troubles._asdict()

    def fit(self, curve: Curve, places: Sequence[Place], against: Any) -> Slope:
        """The slope of a curve over these places, against a parameter or a function of them.

        If other parameters vary too, each setting of those has its own intercept.
        """
        groups, abscissa = self._intercept_groups(places, against)
        xs = [np.fromiter(map(abscissa, group), dtype=float) for group in groups]
        if not any(np.ptp(x) > 0 for x in xs):
            name = against if isinstance(against, str) else "the abscissa"
            raise ValueError(f"a slope needs two or more values of {name}, all above zero")
        weights = slopes.slope_weights(*xs)
        heights = [self.heights[curve][place] for group in groups for place in group]
        resampled = np.array([height.resampled for height in heights])
        fit_slope = _SLOPES[heights[0].resampling]
        slope, se = fit_slope(weights, resampled, self._manifest["replicates"])
        # A height's relative error is the absolute error of its logarithm.
        log_errors = [height.relative_error for height in heights]
        margin = float(np.abs(weights) @ log_errors)
        widened = Estimate(slope.value, slope.low - margin, slope.high + margin)
        troubles = Troubles.total([height.troubles for height in heights])
        return Slope(widened, se, troubles)

    def _intercept_groups(
        self, places: Sequence[Place], against: Any
    ) -> tuple[list[list[Place]], Callable[[Place], float]]:
        """The groups of places that share an intercept, and a function that gives a place's x."""
        if callable(against):
            return self._groups_for_function(places, against)
        if against == LOG_ABSCISSA:
            return self._groups_for_function(places, lambda n: n / math.log(n))
        if against not in self._names:
            raise ValueError(
                f"unknown abscissa {against!r}; choose one of {[*self._names, LOG_ABSCISSA]}, or "
                "give a function of them"
            )
        groups = list(slices_along(places, against).values())
        return groups, lambda place: place.coordinates[against]

    def _groups_for_function(
        self, places: Sequence[Place], function: Callable[..., float]
    ) -> tuple[list[list[Place]], Callable[[Place], float]]:
        def abscissa(place: Place) -> float:
            arguments = place.coordinates | {"n": np.float64(place.n)}
            return as_positive(evaluate(function, arguments), "the abscissa")

        varying = variables(function, self._names)
        groups = list(slices(places, varying).values())
        return groups, abscissa

    def _slope_row(self, curve: Curve, axis: str, fixed: Point, places: list[Place]) -> Row:
        """The slope against one parameter, with its theory and its verdict."""
        slope = self.fit(curve, places, axis)
        by_abscissa = {axis: slope}
        if axis == "n":
            by_abscissa[LOG_ABSCISSA] = self.fit(curve, places, LOG_ABSCISSA)
            log_columns = by_abscissa[LOG_ABSCISSA].columns("log_")
        else:
            log_columns = dict.fromkeys(slope.columns("log_"))
        theory_row = self._theories.get((curve, axis, frozenset(fixed)), {})
        theory = theory_row.get("slope")
        against = theory_row.get("against", axis)

        row: Row = {"quantity": curve.quantity, "target": curve.target}
        if self._manifest["grid"]:  # The column of the parameter that varies is left empty.
            row |= dict.fromkeys(self._names)
            row |= dict(fixed)
        row["method"] = curve.method
        row |= slope.columns()
        row |= {"loss": curve.loss, "theory": theory, "against": against}
        row["verdict"] = self._verdict(by_abscissa[against].estimate, theory)
        row |= log_columns
        row["scope"] = self._scopes[curve.target]
        return row | slope.troubles._asdict()

    def _verdict(self, slope: Estimate, theory: float | None) -> str | None:
        tolerance = self._manifest["tolerance"]
        if tolerance is None or theory is None or math.isnan(slope.value):
            return None
        return slope.verdict(theory, tolerance)


def axis_of(against: str) -> str:
    """The parameter that an abscissa is a function of."""
    return "n" if against == LOG_ABSCISSA else against


def _theory_key(row: Row) -> tuple[Curve, str, frozenset[tuple[str, Any]]]:
    """The curve, the varying parameter and the fixed parameters that a manifest's theory is for."""
    curve = Curve(row["quantity"], row["target"], row["method"], row["loss"])
    return curve, axis_of(row["against"]), frozenset(row["fixed"].items())
