"""From the heights of curves to their slopes, against n or any other parameter, and verdicts."""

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
    """One point of a curve. `doubt` is a relative numerical error that an interval must add."""

    resampled: Array
    resampling: str
    troubles: Troubles
    doubt: float = 0.0


Heights: TypeAlias = dict[Curve, dict[Place, Height]]


def mean_height(values: Array, resampling: str, troubles: Troubles, error: float) -> Height:
    """The mean of some replicates, with an absolute numerical error."""
    resampled = _MEANS[resampling](values)
    doubt = error / resampled[0] if resampled[0] > 0 else 0.0
    return Height(resampled, resampling, troubles, float(doubt))


class Slope(NamedTuple):
    """A fit, and what went wrong in the trials behind it."""

    estimate: Estimate
    se: float
    troubles: Troubles

    def columns(self, prefix: str = "") -> Row:
        names = (prefix + name for name in ("slope", "low", "high", "se"))
        return dict(zip(names, (*self.estimate, self.se), strict=True))


class Curves:
    """The tables of slopes. A row holds every parameter fixed but the one that it is against."""

    def __init__(self, heights: Heights, manifest: Mapping[str, Any]) -> None:
        self.heights = heights
        self._manifest = manifest
        self._names = ["n", *manifest["grid"]]
        self._theories = {_theory_key(row): row for row in manifest["theory"]}
        self._scopes = {setting["target"]: setting["scope"] for setting in manifest["settings"]}

    def slopes(self) -> Iterator[Row]:
        for curve, heights in self.heights.items():
            for axis in axes_of(self._manifest["grid"]):
                for fixed, places in slices_along(heights, axis).items():
                    yield self._judged(curve, axis, fixed, places)

    def local_slopes(self) -> Iterator[Row]:
        for curve, heights in self.heights.items():
            for fixed, places in slices_along(heights, "n").items():
                for first, last in pairwise(places):
                    slope = self.fit(curve, [first, last], "n")
                    row = curve._asdict() | dict(fixed) | {"n_from": first.n, "n_to": last.n}
                    yield row | slope.columns() | slope.troubles._asdict()

    def fit(self, curve: Curve, places: Sequence[Place], against: Any) -> Slope:
        """One slope. Places that differ in what `against` ignores have their own intercepts."""
        runs, abscissa = self._runs(places, against)
        xs = [np.array([abscissa(place) for place in run], dtype=float) for run in runs]
        if not any(np.ptp(x) > 0 for x in xs):
            name = against if isinstance(against, str) else "the abscissa"
            raise ValueError(f"a slope needs two or more values of {name}, all above zero")
        weights = slopes.slope_weights(*xs)
        heights = [self.heights[curve][place] for run in runs for place in run]
        resampled = np.array([height.resampled for height in heights])
        fit = _SLOPES[heights[0].resampling]
        (value, low, high), se = fit(weights, resampled, self._manifest["replicates"])
        doubt = float(np.abs(weights) @ [height.doubt for height in heights])
        troubles = Troubles.total([height.troubles for height in heights])
        return Slope(Estimate(value, low - doubt, high + doubt), se, troubles)

    def _runs(
        self, places: Sequence[Place], against: Any
    ) -> tuple[list[list[Place]], Callable[[Place], float]]:
        if callable(against):
            return self._runs_of_function(places, against)
        if against == LOG_ABSCISSA:
            return self._runs_of_function(places, lambda n: n / math.log(n))
        if against not in self._names:
            raise ValueError(
                f"unknown abscissa {against!r}; choose one of {[*self._names, LOG_ABSCISSA]}, or "
                "give a function of them"
            )
        runs = list(slices_along(places, against).values())
        return runs, lambda place: place.coordinates[against]

    def _runs_of_function(
        self, places: Sequence[Place], function: Callable[..., float]
    ) -> tuple[list[list[Place]], Callable[[Place], float]]:
        def abscissa(place: Place) -> float:
            x = evaluate(function, place.coordinates | {"n": np.float64(place.n)})
            return as_positive(x, "the abscissa")

        return list(slices(places, variables(function, self._names)).values()), abscissa

    def _judged(self, curve: Curve, axis: str, fixed: Point, places: list[Place]) -> Row:
        fits = {axis: self.fit(curve, places, axis)}
        if axis == "n":
            fits[LOG_ABSCISSA] = self.fit(curve, places, LOG_ABSCISSA)
        stated = self._theories.get((curve, axis, frozenset(fixed)), {})
        theory = stated.get("slope")
        against = stated.get("against", axis)
        row: Row = {"quantity": curve.quantity, "target": curve.target}
        if self._manifest["grid"]:
            row |= dict.fromkeys(self._names) | dict(fixed)
        row |= {"method": curve.method} | fits[axis].columns()
        row |= {"loss": curve.loss, "theory": theory, "against": against}
        row["verdict"] = self._verdict(fits[against].estimate, theory)
        with_log = fits.get(LOG_ABSCISSA, fits[axis]).columns("log_")
        row |= with_log if axis == "n" else dict.fromkeys(with_log)
        return row | {"scope": self._scopes[curve.target]} | fits[axis].troubles._asdict()

    def _verdict(self, slope: Estimate, theory: float | None) -> str | None:
        tolerance = self._manifest["tolerance"]
        if tolerance is None or theory is None or math.isnan(slope.value):
            return None
        return slope.verdict(theory, tolerance)


def axis_of(against: str) -> str:
    """The parameter that an abscissa is a function of."""
    return "n" if against == LOG_ABSCISSA else against


def _theory_key(row: Row) -> tuple[Curve, str, frozenset[tuple[str, Any]]]:
    curve = Curve(*(row[name] for name in Curve._fields))
    return curve, axis_of(row["against"]), frozenset(row["fixed"].items())
