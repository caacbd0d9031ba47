"""A study's arguments, checked before any work, as a `Setting` for each target and n."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import product
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from kdecore import kernels
from kdecore._utils.validation import as_count, as_positive, check_memory
from kdecore.density.estimator import KDE
from kdecore.methods import resolve as resolve_method
from kdecore.study.estimators.base import Reference
from kdecore.study.losses import Loss
from kdecore.study.losses import resolve as resolve_loss
from kdecore.study.sweeps.runner import describe
from kdecore.study.tables import Row
from kdecore.study.theory import expected_slope, smoothness_of
from kdecore.study.trials import FULL, Estimator, Setting, fixes_size
from kdecore.targets.counts import check_cells
from kdecore.targets.protocol import support_of

Settings: TypeAlias = Mapping[tuple[str, int], Setting]


def settings_of(study: Any) -> Settings:
    """The study at each target and n."""
    targets, methods = _named(study.targets, "targets"), _named(study.methods, "methods")
    ns, seed = _counts(study.n, "n", 2), as_count(study.seed, "seed", minimum=0)
    if not targets or not ns:
        raise ValueError("a study needs at least one target and one n")
    estimators, losses = _estimators(study, methods), _losses(study.losses)
    kernel, settings = _kernel(study.kernel), {}
    for name, n in product(targets, ns):
        target = _at(targets[name], n)
        box = support_of(target)
        for loss in losses.values():
            loss._check(box)
        chosen = {label: _method(_at(method, n)) for label, method in methods.items()}
        width = None if study.bandwidth is None else _bandwidth(study, name, n, kernel)
        cells = _at(study.cells, n)
        if cells is None:
            check_memory(
                32 * n * (len(box) + 2), f"a trial on {n:,} points", "lower n, or give cells"
            )
        else:
            cells = check_cells(box, n, cells, width)
        settings[name, n] = Setting(target, width, kernel, cells, seed, chosen, estimators, losses)
    return settings


def manifest_of(study: Any, settings: Settings) -> dict[str, Any]:
    """The parameters, in a form that JSON can hold."""
    sizes, first = _counts(study.sizes, "sizes", 1), next(iter(settings.values()))
    if study.factor is not None and as_positive(study.factor, "factor") <= 1:
        raise ValueError(f"factor must be above 1, or None, not {study.factor!r}")
    if study.factor is None and min(sizes, default=math.inf) > max(n for _, n in settings):
        for name, method in first.methods.items():
            if not fixes_size(method):
                raise ValueError(
                    f"the method {name!r} would never run; give a factor, or sizes up to n. "
                    "What uses the whole sample goes in estimators="
                )
    tolerance = None if study.tolerance is None else as_positive(study.tolerance, "tolerance")
    return {
        "kernel": kernels.name_of(first.kernel),
        "sizes": sizes,
        "factor": None if study.factor is None else float(study.factor),
        "replicates": as_count(study.replicates, "replicates"),
        "seed": first.seed,
        "rungs": as_count(study.rungs, "rungs"),
        "tolerance": tolerance,
        "estimators": {name: describe(fit) for name, fit in first.estimators.items()},
        "losses": {name: loss._kind for name, loss in first.losses.items()},
        "settings": [_summary(*place, setting) for place, setting in settings.items()],
        "theory": list(_theory(settings)),
    }


def _estimators(study: Any, methods: Mapping[str, Any]) -> dict[str, Any]:
    estimators = _named(study.estimators, "estimators")
    if FULL in methods or FULL in estimators:
        raise ValueError(f"the name {FULL!r} is the full KDE's; give yours another")
    if study.bandwidth is None and (methods or not estimators):
        raise ValueError(
            "give a bandwidth for the full KDE, which the methods compress, or give estimators "
            "and no methods"
        )
    if not methods and _counts(study.sizes, "sizes", 1) and estimators:
        raise ValueError(
            "sizes are for methods, and there is none; estimators use the whole sample"
        )
    for name, fit in estimators.items():
        if name in methods:
            raise ValueError(f"{name!r} names an estimator and a method; give distinct names")
        if not callable(fit) or (isinstance(fit, type) and issubclass(fit, Reference)):
            raise ValueError(
                f"the estimator {name!r} must be a function of the sample, or an object such as "
                f"estimators.Histogram(beta=1.0), not {fit!r}"
            )
        if study.cells is not None and not getattr(fit, "takes_counts", False):
            raise ValueError(
                f"the estimator {name!r} needs points; leave out cells, or set its takes_counts "
                "if it can read a kdecore.targets.Counts"
            )
    return estimators


def _losses(losses: Any) -> dict[str, Loss]:
    named = _named(losses, "losses", lambda loss: str(resolve_loss(loss)))
    if not named:
        raise ValueError("a study needs at least one loss, such as 'l2'")
    return {name: resolve_loss(loss) for name, loss in named.items()}


def _kernel(kernel: Any) -> kernels.Kernel:
    if isinstance(kernel, list | tuple | dict):
        raise ValueError(
            "kernel is the full KDE's alone; to compare several, give estimators such as "
            "kdecore.study.estimators.Kernel(kernel=...)"
        )
    return kernels.resolve(kernel)


def _method(method: Any) -> Any:
    return method if isinstance(method, Estimator) else resolve_method(method)


def _bandwidth(study: Any, name: str, n: int, kernel: kernels.Kernel) -> Any:
    by_target = isinstance(study.bandwidth, Mapping)
    width = _at(study.bandwidth.get(name) if by_target else study.bandwidth, n)
    if width is None or isinstance(width, Real):
        return as_positive(width, f"the bandwidth for {name}")
    if study.cells is not None:
        raise ValueError(f"on counts the bandwidth is a number or a function of n, not {width!r}")
    if isinstance(width, str):  # A trial run finds a misspelt rule before any work.
        KDE(np.random.default_rng(0).normal(size=200), bandwidth=width, kernel=kernel)
    return width


def _summary(name: str, n: int, setting: Setting) -> Row:
    width = setting.bandwidth
    return {
        "target": name,
        "n": n,
        "bandwidth": width if isinstance(width, float | str | None) else describe(width),
        "density": describe(setting.target),
        "methods": {label: describe(method) for label, method in setting.methods.items()},
        "cells": setting.cells,
        "beta": smoothness_of(setting.target),
        "support": support_of(setting.target).tolist(),
    }


def _theory(settings: Settings) -> Iterator[Row]:
    """The slope that each curve should have."""
    for name, setting in {name: setting for (name, _), setting in settings.items()}.items():
        curves = [("risk", label) for label in setting.estimators]
        curves += [("risk", FULL)] * (setting.bandwidth is not None)
        for label, method in setting.methods.items():
            quantities = ["risk", "kept"] if fixes_size(method) else ["least_size"]
            curves += [(quantity, label) for quantity in quantities]
        for (quantity, label), loss in product(curves, setting.losses):
            curve = {"quantity": quantity, "target": name, "method": label, "loss": loss}
            yield curve | {"slope": expected_slope(setting, quantity, label, loss)}


def _at(value: Any, n: int) -> Any:
    """The value itself, or its result at n if it is a function."""
    if isinstance(value, type):
        raise ValueError(f"give an object such as {value.__name__}(), not the class itself")
    is_object = any(hasattr(value, name) for name in ("pdf", "select", "estimate"))
    return value(n) if callable(value) and not is_object else value


def _counts(values: Any, name: str, minimum: int) -> list[int]:
    if not isinstance(values, Iterable):
        raise ValueError(f"{name} must be a list of whole numbers, such as [{values!r}]")
    return sorted({as_count(value, f"each of {name}", minimum=minimum) for value in values})


def _name_of(item: Any) -> str:
    return item if isinstance(item, str) else getattr(item, "__name__", type(item).__name__)


def _named(items: Any, what: str, name_of: Callable[[Any], str] = _name_of) -> dict[str, Any]:
    if isinstance(items, Mapping):
        return {str(name): item for name, item in items.items()}
    named = {}
    for item in [items] if isinstance(items, str) or not isinstance(items, Iterable) else items:
        if (name := name_of(item).lower()) in named:
            raise ValueError(f"two {what} are called {name!r}; give a dict of distinct names")
        named[name] = item
    return named
