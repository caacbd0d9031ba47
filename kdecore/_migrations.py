"""All that exists only to open the data and results that earlier releases stored.

A pickle names each class by its module, and holds its attributes. So a class that moves gets a
line in `_MOVED`. A class whose attributes change gets a function here, from any earlier state to
today's, which its `__setstate__` calls. `import kdecore` loads this, so it imports nothing heavy.
"""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from itertools import zip_longest
from types import ModuleType
from typing import Any

_MOVED = {
    "result": {"KDECoreset": "compression.KDECoreset"},
    "nearconvex.classification": {"Hinge": "nearconvex.Hinge", "Logistic": "nearconvex.Logistic"},
    "nearconvex.custom": {"NearConvex": "nearconvex.NearConvex"},
    "nearconvex.distance": {"SquaredDistance": "nearconvex.SquaredDistance"},
    "nearconvex.factorisation": {"FSVD": "nearconvex.FSVD"},
    "nearconvex.lottery": {"Lottery": "nearconvex.importance_sampling.ImportanceSampler"},
    "nearconvex.regression": {"Lz": "nearconvex.Lz"},
    "nearconvex.resistant": {"Resistant": "nearconvex.Resistant"},
    "streaming.density": {"KDEAccumulator": "streaming.KDEAccumulator"},
    "streaming.losses": {"LossAccumulator": "streaming.LossAccumulator"},
    "streaming.spending": {"Spent": "streaming.error_budget.NodeError"},
    "streaming.tree": {name: f"streaming.merge_reduce.{name}" for name in ("Node", "Rows", "Tree")},
    "study.curves": {"Curve": "study.core.places.Curve", "Curves": "_migrations.Discarded"},
    "study.estimators.gaussian": {"HigherOrderGaussian": "study.estimators.HigherOrderGaussian"},
    "study.estimators.histogram": {"Histogram": "study.estimators.Histogram"},
    "study.estimators.kernel": {n: f"study.estimators.{n}" for n in ("Kernel", "Statsmodels")},
    "study.estimators.lepski": {"Lepski": "study.estimators.Lepski"},
    "study.estimators.projection": {"Projection": "study.estimators.Projection"},
    "study.losses": {name: f"study.{name}" for name in ("Lp", "Pointwise")},
    "study.rates": {"Study": "study.Study"},
    "study.slopes": {"Estimate": "study.Estimate"},
    "study.trials": {
        "Cell": "study.core.places.Cell",
        "Outcome": "study.core.trials.Outcome",
        "Trial": "study.core.places.Trial",
    },
}
"""For each module of an earlier release that is gone, where its classes are today."""

_RENAMED = {
    "nearconvex.sampling": {"_Plan": "nearconvex.plans.SamplingPlan"},
    "sklearn": {"_Cosine": "sklearn.conventions._Cosine"},
}
"""The same for modules that remain. Each takes its `__getattr__` from `former_names`."""


def former_names(module: str) -> Callable[[str], Any]:
    """A `__getattr__` for a module, which imports a class only when a pickle asks for it."""
    homes = (_MOVED | _RENAMED)[module.removeprefix("kdecore.")]

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        home, _, today = homes[name].rpartition(".")
        return getattr(import_module(f"kdecore.{home}"), today)

    return find


def register_former_modules() -> None:
    for name in _MOVED:
        module = sys.modules[f"kdecore.{name}"] = ModuleType(f"kdecore.{name}")
        vars(module)["__getattr__"] = former_names(name)


class Discarded:
    """Stands for a part of a pickle that is made anew."""


def importance_sampler_state(state: dict[str, Any]) -> dict[str, Any]:
    """Release 4b52dbb knew only two classes, by the mask `positive`, and 1d9b932 knew none."""
    today = {name: value for name, value in state.items() if "positive" not in name}
    today.setdefault("classes", state.get("positive"))
    return today


def kernel_density_state(state: dict[str, Any]) -> dict[str, Any]:
    """Up to 4b52dbb a fitted model held only its coreset, and 1d9b932 had no `floor`."""
    fitted = {"_tails": None} if "coreset_" in state else {}
    return {"floor": None} | fitted | state


def sampler_state(state: dict[str, Any]) -> dict[str, Any]:
    """Up to release 4b52dbb, a `Sampler` did not keep the data frame that it was given."""
    return {"_frame": None} | state


def trial_row(row: Mapping[str, str]) -> dict[str, str]:
    """A study of 1d9b932 had only the L2 loss, and no inner products, and 4b52dbb no errors."""
    return {"loss_name": "l2", "cross": "", "numerical_error": "0"} | dict(row)


def study_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Up to 4b52dbb every study was the plain problem, and its slopes keep their bootstrap."""
    if "grid" in manifest:
        return manifest
    losses = manifest.get("losses", {"l2": "l2"})
    settings = [
        setting
        | {"point": {}, "scope": "this density", "plain": bool(setting.get("beta"))}
        | {"is_bumps": setting["density"].startswith("Bumps(")}
        for setting in manifest["settings"]
    ]
    theory = []
    for row in manifest.get("theory", ()):
        is_sup = (row["quantity"], losses[row["loss"]]) == ("risk", "sup")
        theory.append(row | {"against": "n/log n" if is_sup else "n", "fixed": {}})
    later = {"tolerance": None, "estimators": {}, "losses": losses, "grid": {}, "baseline": "full"}
    later |= {"slope_intervals": "bootstrap", "powers": dict.fromkeys(losses, 1)}
    return later | manifest | {"settings": settings, "theory": theory}


def search_row(
    row: Mapping[str, str], sizes_on_ladder: Callable[[Mapping[str, str]], list[int]]
) -> dict[str, str]:
    """A study of 1d9b932 did not list a search's sizes: they are those measured on its ladder."""
    today = {"loss": "l2"} | dict(row)
    if "sizes_tried" not in today:
        sizes = sizes_on_ladder(today) if today["least_size"] else []
        today["sizes_tried"] = " ".join(map(str, sizes))
    return today


def takes_last_crossing(manifest: Mapping[str, Any]) -> bool:
    """A study of 1d9b932 took the first size that was good enough, and its results keep that."""
    return "rungs" in manifest


def results_arguments(state: dict[str, Any]) -> tuple[Any, ...]:
    """Up to 4b52dbb a pickle held tables too, with fewer columns, so they are made anew."""
    return state["_outcomes"], state["_searched"], state["manifest"]


def kde_state(state: dict[str, Any] | tuple[Any, ...]) -> dict[str, Any]:
    """Up to 4b52dbb this was a tuple, of which 1d9b932 had only the first seven entries."""
    if isinstance(state, dict):
        return dict(state)
    names = ["points", "weights", "kernel", "bandwidth", "covariance", "bounds", "columns"]
    names += ["_total_count", "domain", "factors", "_errors", "_condition"]
    return dict(zip_longest(names, state))


def error_report_state(state: dict[str, Any]) -> dict[str, Any]:
    """Release 1d9b932 proved both errors or neither, and knew no relative one."""
    later = {"relative": None, "floor": None, "l2_interval": None}
    return later | {"l2_certified": state["certified"]} | state


def verdict(word: str) -> str:
    """Ledgers of 1d9b932 and 4b52dbb had other words for two verdicts."""
    return {"false as printed": "refuted", "holds": "no counterexample found"}.get(word, word)
