"""The factors that tell a study's risks apart, such as the target and n, and their levels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kdecore.study.design.losses import as_loss
from kdecore.study.design.names import find


def factors_of(manifest: Mapping[str, Any]) -> list[str]:
    """Return the names of the factors, from the outermost to the innermost in a table."""
    return ["loss", "target", *manifest["grid"], "n", "size", "method"]


def levels_of(manifest: Mapping[str, Any], factor: str, chosen: Any = None) -> list[Any]:
    """Return all of a factor's levels in the study's order, or the chosen ones in their order."""
    if factor not in factors_of(manifest):
        raise ValueError(f"the study has no factor {factor!r}; choose from {factors_of(manifest)}")
    descriptions = _descriptions(manifest, factor)
    if chosen is None:
        return list(descriptions)
    if not isinstance(chosen, list | tuple | range | np.ndarray):
        chosen = [chosen]
    if len(chosen) == 0:
        raise ValueError(f"no {factor} was chosen; choose from {list(descriptions)}")
    levels = [_level(factor, wanted, descriptions) for wanted in chosen]
    return list(dict.fromkeys(levels))


def _descriptions(manifest: Mapping[str, Any], factor: str) -> dict[Any, str]:
    """Return each level, with the manifest's description of the object behind it, if any."""
    settings = manifest["settings"]
    if factor == "loss":
        return dict(manifest["losses"])
    if factor == "target":
        return {setting["target"]: setting["density"] for setting in settings}
    if factor == "method":
        has_full_kde = settings[0]["bandwidth"] is not None
        full_kde = {manifest["baseline"]: ""} if has_full_kde else {}
        return full_kde | manifest["estimators"] | settings[0]["methods"]
    if factor == "n":
        return dict.fromkeys(sorted(setting["n"] for setting in settings), "")
    if factor == "size":
        return dict.fromkeys(sorted(manifest["sizes"]), "")
    return dict.fromkeys(manifest["grid"][factor], "")


def _level(factor: str, wanted: Any, descriptions: Mapping[Any, str]) -> Any:
    """Return the level that the caller means by a value, a name or an object."""
    is_plain = isinstance(wanted, str | int | float | np.generic)
    if is_plain:
        matches = [level for level in descriptions if level == wanted]
    elif factor == "loss":
        kind = as_loss(wanted).kind
        matches = [level for level in descriptions if descriptions[level] == kind]
    else:
        matches = []
    if len(matches) == 1:
        return matches[0]

    if factor in ("loss", "target", "method"):
        # This also accepts a name in another letter case, or the object that the study was given.
        name = find(wanted, descriptions)
        if name is not None:
            return name
    raise ValueError(f"the study has no {factor} {wanted!r}; choose from {list(descriptions)}")
