"""A folder holds one study or one sweep, and nothing else in it is ever overwritten."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from kdecore._utils.files import PathLike, check_writable
from kdecore.study.tables import write_manifest

MANIFEST = "manifest.json"
Manifest = Mapping[str, Any]


def check(folder: PathLike, files: Iterable[str], manifest: Manifest) -> None:
    """Raise a ValueError if writing these files would overwrite another study's, or a user's."""
    present = [name for name in (*files, MANIFEST) if Path(folder, name).exists()]
    kind = _kind(manifest)
    earlier = _manifest_in(folder)
    if present and earlier is None:
        raise ValueError(
            f"{Path(folder, present[0])} is not from a {kind}, and would be overwritten; give the "
            f"{kind} a folder of its own"
        )
    conflict = None if earlier is None else _conflict(earlier, manifest)
    if conflict:
        raise ValueError(
            f"{Path(folder)} holds {conflict}, which would be overwritten; give this {kind} a "
            "folder of its own, or delete that one"
        )
    for name in present:
        check_writable(Path(folder, name))


def claim(folder: PathLike, files: Iterable[str], manifest: Manifest) -> None:
    """Check the folder, and write the manifest first, so that half-written tables count as ours."""
    check(folder, files, manifest)
    Path(folder).mkdir(parents=True, exist_ok=True)
    if not Path(folder, MANIFEST).exists():
        write_manifest(Path(folder, MANIFEST), manifest)


def _kind(manifest: Manifest) -> str:
    return "study" if "settings" in manifest else "sweep"


def _manifest_in(folder: PathLike) -> Manifest | None:
    """The folder's manifest, or None unless a study or a sweep wrote it."""
    try:
        manifest = json.loads(Path(folder, MANIFEST).read_bytes())
        _axes(manifest)  # This raises on a manifest of another form.
        return manifest if "kdecore" in manifest["versions"] else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def _axes(manifest: Manifest) -> dict[str, set[str]]:
    """For each thing that varies between rows, such as the target, the set of its labels."""
    grid = manifest.get("grid") or {}
    axes = {"parameters": set(grid)}
    for name, values in grid.items():
        axes[f"values of {name}"] = {str(value) for value in values}
    if _kind(manifest) == "sweep":
        return axes | {"trial": {manifest["trial"]}}
    settings = manifest["settings"]
    methods = {*manifest.get("estimators", ()), *settings[0].get("methods", ())}
    if settings[0].get("bandwidth") is not None:
        methods.add("full")
    return axes | {
        "targets": {setting["target"] for setting in settings},
        "n": {str(setting["n"]) for setting in settings},
        "estimators": methods,
        "observation model": {str(manifest.get("observe"))},
        "estimand": {str(manifest.get("estimand"))},
        "losses": set(manifest.get("losses", ["l2"])),
    }


def _conflict(earlier: Manifest, manifest: Manifest) -> str | None:
    """A description of the earlier study or sweep if it is a different one, and else None.

    The two count as the same if each axis has only gained labels, or only lost them.
    """
    kind = _kind(earlier)
    if kind != _kind(manifest):
        return f"a {kind}"
    as_stored = json.loads(json.dumps(manifest, default=str))
    old = _axes(earlier)
    new = _axes(as_stored)
    changed = [axis for axis in old if axis in new and not _are_nested(old[axis], new[axis])]
    if not changed:
        return None
    axis = changed[0]
    if kind == "sweep" and "parameters" not in changed:
        # A sweep may change its grid's values or its trial's name, but not both at once.
        changes_both = "trial" in changed and len(changed) > 1
        if not changes_both:
            return None
        axis = "trial"
    labels = ", ".join(sorted(old[axis]))
    return f"another {kind}, with the {axis} {labels}"


def _are_nested(first: set[str], second: set[str]) -> bool:
    return first <= second or second <= first
