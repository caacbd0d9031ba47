"""A study's setting at each place, and the manifest that records them."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any

from kdecore import kernels
from kdecore._utils.validation import as_count, as_positive, check_memory
from kdecore.study.core.places import Place
from kdecore.study.core.rate import Rate
from kdecore.study.core.theory import as_rate, expected_slopes
from kdecore.study.core.trials import Setting
from kdecore.study.coresets.theory import FULL
from kdecore.study.design.competitors import Competitors
from kdecore.study.design.grid import Grid
from kdecore.study.design.losses import as_loss, loss_at
from kdecore.study.design.names import find, name_of, named
from kdecore.study.design.offer import Offer
from kdecore.study.design.problems import Problems
from kdecore.study.sweeps.runner import describe
from kdecore.study.tables import Row

_BYTES_PER_TRIAL = 2000
_SIZES_PER_SEARCH = 8
"""About how many sizes a search for the least size tries."""


class Plan:
    """A study's `settings` and `manifest`. Bad arguments are refused here, before any trial."""

    def __init__(self, study: Any) -> None:
        self._study = study
        self._grid = Grid.of(study.grid)
        self._targets = named(study.targets, "targets")
        self._competitors = Competitors(study)
        self._losses = named(study.losses, "losses", _default_loss_name)
        self._seed = as_count(study.seed, "seed", minimum=0)
        self._ns = _counts(study.n, "n", minimum=2)
        self._sizes = _counts(study.sizes, "sizes", minimum=1)
        if not self._targets or not self._ns:
            raise ValueError("a study needs at least one target and one n")
        if not self._losses:
            raise ValueError("a study needs at least one loss, such as 'l2'")
        replicates = as_count(study.replicates, "replicates")
        self.check_replicates(replicates)
        self.settings = self._settings()
        self._check_sizes()
        self.manifest = self._manifest(replicates)

    def check_replicates(self, replicates: int) -> None:
        """Raise a ValueError if the tables for this many replicates would not fit in memory."""
        sizes = len(self._sizes)
        if self._study.factor is not None:
            sizes += _SIZES_PER_SEARCH
        method_fits = len(self._competitors.methods) * max(sizes, 1)
        fits = len(self._competitors.estimators) + method_fits
        if self._study.bandwidth is not None:
            fits += 1  # The full KDE.
        grid_points = math.prod(len(axis) for axis in self._grid.axes.values())
        places = len(self._targets) * len(self._ns) * grid_points
        trials = places * fits * len(self._losses) * replicates
        check_memory(_BYTES_PER_TRIAL * trials, f"a study of {trials:,} trials", "lower replicates")

    def _settings(self) -> dict[Place, Setting]:
        study = self._study
        problems = Problems(study.observe, study.estimand, study.cells)
        asked: set[str] = set()
        settings = {}
        for name, point, n in product(self._targets, self._grid.points(), self._ns):
            offer = Offer(n, self._grid.values(point), asked)
            problem = problems.at(name, self._targets[name], offer)
            losses = {key: loss_at(loss, problem, offer) for key, loss in self._losses.items()}
            procedures = self._competitors.at(name, problem.example, offer)
            stream = self._seed, self._name_in_seeds(name)
            settings[Place(name, n, point)] = Setting(problem, procedures, losses, stream)
        for name in self._grid.axes:
            if name not in asked:
                raise ValueError(
                    f"nothing asks for the grid's {name!r}; name it as an argument of observe, an "
                    "estimator or a function that returns a target"
                )
        return settings

    def _name_in_seeds(self, name: str) -> str:
        """The name that a target's seeds are made from.

        For a target in a list it is the default name, which adding a similar target cannot change.
        """
        if isinstance(self._study.targets, Mapping):
            return name
        return name_of(self._targets[name])

    @property
    def _first_setting(self) -> Setting:
        return next(iter(self.settings.values()))

    def _check_sizes(self) -> None:
        factor = self._study.factor
        if self._sizes and self._competitors.estimators and not self._competitors.methods:
            raise ValueError(
                "sizes are for methods, and there is none; estimators use the whole sample"
            )
        if factor is not None and as_positive(factor, "factor") <= 1:
            raise ValueError(f"factor must be above 1, or None, not {factor!r}")
        for name, procedure in self._first_setting.procedures.items():
            if factor is None and not procedure.sizes(max(self._ns), self._sizes):
                raise ValueError(
                    f"the method {name!r} would never run; give a factor, or sizes up to n. "
                    "What uses the whole sample goes in estimators="
                )

    def _manifest(self, replicates: int) -> dict[str, Any]:
        """The study's arguments, in a form that JSON can hold."""
        study = self._study
        losses = self._first_setting.losses
        tolerance = study.tolerance
        theories = {}
        if study.theory is not None:
            theories = dict(self._theories(study.theory, frozenset()))
        return {
            "kernel": kernels.name_of(self._competitors.kernel),
            "sizes": self._sizes,
            "factor": None if study.factor is None else float(study.factor),
            "replicates": replicates,
            "seed": self._seed,
            "rungs": as_count(study.rungs, "rungs"),
            "tolerance": None if tolerance is None else as_positive(tolerance, "tolerance"),
            "slope_intervals": "jackknife",
            "baseline": FULL,
            "grid": self._grid.labels,
            "observe": None if study.observe is None else describe(study.observe),
            "estimand": None if study.estimand is None else describe(study.estimand),
            "estimators": _described(self._competitors.estimators),
            "losses": {name: loss.kind for name, loss in losses.items()},
            "powers": {name: float(loss.power) for name, loss in losses.items()},
            "settings": [self._summary(place, setting) for place, setting in self.settings.items()],
            "theory": list(expected_slopes(self.settings, self._grid.labels, theories)),
        }

    def _summary(self, place: Place, setting: Setting) -> Row:
        """The manifest's entry for one setting. The problem's own summary overrides defaults."""
        procedures: Any = setting.procedures
        bandwidth = procedures[FULL].bandwidth if FULL in procedures else None
        if not isinstance(bandwidth, float | str | None):
            bandwidth = describe(bandwidth)
        methods = {name: procedures[name].method for name in self._competitors.methods}
        return {
            "target": place.target,
            "n": place.n,
            "point": dict(place.point),
            "bandwidth": bandwidth,
            "density": describe(setting.problem.target),
            "methods": _described(methods),
            "plain": False,
            "is_bumps": False,
            "class": None,
            **setting.problem.summary(),
        }

    def _theories(
        self, theory: Any, names: frozenset[str]
    ) -> Iterator[tuple[frozenset[str], Rate | None]]:
        """Flatten nested dicts of theories into rates, each with the keys that lead to it."""
        if not isinstance(theory, Mapping):
            yield names, as_rate(theory, list(self._grid.axes))
            return
        competitors = self._competitors.estimators | self._competitors.methods
        if self._study.bandwidth is not None:
            competitors[FULL] = FULL
        for key, inner in theory.items():
            parts = key if isinstance(key, tuple) else (key,)
            found: Any = [find(part, competitors, self._targets, self._losses) for part in parts]
            if None in found:
                raise ValueError(
                    f"the theory's key {key!r} names no estimator, target or loss; they are "
                    f"{[*competitors, *self._targets, *self._losses]}"
                )
            yield from self._theories(inner, names.union(found))


def _default_loss_name(loss: Any) -> str:
    return str(as_loss(loss)).lower()


def _described(items: Mapping[str, Any]) -> dict[str, str]:
    return {name: describe(item) for name, item in items.items()}


def _counts(values: Any, name: str, minimum: int) -> list[int]:
    """The distinct whole numbers in a list, in rising order."""
    if not isinstance(values, Iterable):
        raise ValueError(f"{name} must be a list of whole numbers, such as [{values!r}]")
    return sorted({as_count(value, f"each of {name}", minimum=minimum) for value in values})
