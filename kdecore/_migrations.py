"""Conversions that open the data and results that earlier releases stored.

A pickle names each class by its module, and holds its attributes. So a class that moves gets a
line in `_MOVED`. A class whose attributes change gets a function here, which its `__setstate__`
calls to convert any earlier state to today's.

A release is named by its commit: 1d9b932 came first, and then 4b52dbb. `import kdecore` loads this
module, so it imports nothing heavy.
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
"""For each module that remains, where its former classes are today.

Such a module sets `__getattr__ = former_names(__name__)`.
"""


def former_names(module: str) -> Callable[[str], Any]:
    """A `__getattr__` for a module, which imports a class only when a pickle asks for it."""
    short_name = module.removeprefix("kdecore.")
    new_paths = (_MOVED | _RENAMED)[short_name]

    def find(name: str) -> Any:
        if name not in new_paths:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        new_module, new_name = new_paths[name].rsplit(".", 1)
        return getattr(import_module(f"kdecore.{new_module}"), new_name)

    return find


def register_former_modules() -> None:
    """Put a stub in `sys.modules` for each module that is gone, so that pickle can import it."""
    for name in _MOVED:
        module = ModuleType(f"kdecore.{name}")
        vars(module)["__getattr__"] = former_names(name)
        sys.modules[module.__name__] = module


class Discarded:
    """A placeholder for a pickled object that is no longer read, because it is recomputed."""


def importance_sampler_state(state: dict[str, Any]) -> dict[str, Any]:
    """Fill in `classes`, which 4b52dbb stored as the mask `positive`, and 1d9b932 did not store."""
    today = {name: value for name, value in state.items() if "positive" not in name}
    today.setdefault("classes", state.get("positive"))
    return today


def kernel_density_state(state: dict[str, Any]) -> dict[str, Any]:
    """Fill in `floor`, which 1d9b932 lacked, and a fitted model's `_tails`, new since 4b52dbb."""
    fitted = {"_tails": None} if "coreset_" in state else {}
    return {"floor": None} | fitted | state


def sampler_state(state: dict[str, Any]) -> dict[str, Any]:
    """Fill in `_frame`. Up to 4b52dbb, a `Sampler` did not keep its data frame."""
    return {"_frame": None} | state


def trial_row(row: Mapping[str, str]) -> dict[str, str]:
    """Fill in the columns that older studies lack. Those of 1d9b932 had only the L2 loss."""
    return {"loss_name": "l2", "cross": "", "numerical_error": "0"} | dict(row)


def study_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Convert the manifest of a study up to 4b52dbb, which had no grid of parameters."""
    if "grid" in manifest:
        return manifest
    losses = manifest.get("losses", {"l2": "l2"})
    defaults = {
        "tolerance": None,
        "estimators": {},
        "losses": losses,
        "grid": {},
        "baseline": "full",
        "slope_intervals": "bootstrap",  # These studies keep the intervals that they reported.
        "powers": dict.fromkeys(losses, 1),
    }
    converted = {
        "settings": [_study_setting(setting) for setting in manifest["settings"]],
        "theory": [_theory_row(row, losses) for row in manifest.get("theory", ())],
    }
    return defaults | manifest | converted


def _study_setting(setting: dict[str, Any]) -> dict[str, Any]:
    return setting | {
        "point": {},
        "scope": "this density",
        "plain": bool(setting.get("beta")),
        "is_bumps": setting["density"].startswith("Bumps("),
    }


def _theory_row(row: dict[str, Any], losses: dict[str, str]) -> dict[str, Any]:
    loss = losses[row["loss"]]
    is_sup_risk = row["quantity"] == "risk" and loss == "sup"
    return row | {"against": "n/log n" if is_sup_risk else "n", "fixed": {}}


def search_row(
    row: Mapping[str, str], sizes_on_ladder: Callable[[Mapping[str, str]], list[int]]
) -> dict[str, str]:
    """Fill in `sizes_tried`, which 1d9b932 did not store, from the sizes that were measured."""
    today = {"loss": "l2"} | dict(row)
    if "sizes_tried" not in today:
        sizes = sizes_on_ladder(today) if today["least_size"] else []
        today["sizes_tried"] = " ".join(map(str, sizes))
    return today


def takes_last_crossing(manifest: Mapping[str, Any]) -> bool:
    """Whether the study is later than 1d9b932, whose searches took the first size that passed.

    Only later manifests have the key "rungs".
    """
    return "rungs" in manifest


def results_arguments(state: dict[str, Any]) -> tuple[Any, ...]:
    """Return the arguments that rebuild a `Results`. Any tables in an old pickle are ignored."""
    return state["_outcomes"], state["_searched"], state["manifest"]


def kde_state(state: dict[str, Any] | tuple[Any, ...]) -> dict[str, Any]:
    """Convert a KDE's state, which was a tuple up to 4b52dbb, and had 7 entries in 1d9b932."""
    if isinstance(state, dict):
        return dict(state)
    names = ["points", "weights", "kernel", "bandwidth", "covariance", "bounds", "columns"]
    names += ["_total_count", "domain", "factors", "_errors", "_condition"]
    return dict(zip_longest(names, state))


def error_report_state(state: dict[str, Any]) -> dict[str, Any]:
    """Fill in what 1d9b932 lacked. Its `certified` covered both the sup and the L2 error."""
    defaults = {"relative": None, "floor": None, "l2_interval": None}
    return defaults | {"l2_certified": state["certified"]} | state


def verdict(word: str) -> str:
    """Return today's wording of a verdict. Ledgers up to 4b52dbb worded two differently."""
    return {"false as printed": "refuted", "holds": "no counterexample found"}.get(word, word)
