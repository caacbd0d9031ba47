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
    """Refuse a folder in which these files, or the manifest, are not this study's to replace."""
    present = [name for name in (*files, MANIFEST) if Path(folder, name).exists()]
    kind = _kind(manifest)
    earlier = _manifest_in(folder)
    if present and earlier is None:
        raise ValueError(
            f"{Path(folder, present[0])} is not from a {kind}, and would be overwritten; give the "
            f"{kind} a folder of its own"
        )
    if earlier is not None and (other := _other(earlier, manifest)):
        raise ValueError(
            f"{Path(folder)} holds {other}, which would be overwritten; give this {kind} a folder "
            "of its own, or delete that one"
        )
    for name in present:
        check_writable(Path(folder, name))


def claim(folder: PathLike, files: Iterable[str], manifest: Manifest) -> None:
    """Check the folder and mark it, so that it is still ours if writing the tables is cut short."""
    check(folder, files, manifest)
    Path(folder).mkdir(parents=True, exist_ok=True)
    if not Path(folder, MANIFEST).exists():
        write_manifest(Path(folder, MANIFEST), manifest)


def _kind(manifest: Manifest) -> str:
    return "study" if "settings" in manifest else "sweep"


def _manifest_in(folder: PathLike) -> Manifest | None:
    """The manifest, if a study or a sweep wrote it."""
    try:
        manifest = json.loads(Path(folder, MANIFEST).read_bytes())
        is_ours = "kdecore" in manifest["versions"] and _axes(manifest)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None
    return manifest if is_ours else None


def _axes(manifest: Manifest) -> dict[str, set[str]]:
    """The labels that tell the rows apart."""
    grid = {name: set(map(str, values)) for name, values in (manifest.get("grid") or {}).items()}
    axes = {"parameters": set(grid)} | {f"values of {name}": grid[name] for name in grid}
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


def _other(earlier: Manifest, manifest: Manifest) -> str:
    """The earlier one, if it is another. To grow or shrink on each axis is to stay the same."""
    if _kind(earlier) != _kind(manifest):
        return f"a {_kind(earlier)}"
    old = _axes(earlier)
    new = _axes(json.loads(json.dumps(manifest, default=str)))
    apart = [
        axis for axis in old if axis in new and old[axis] - new[axis] and new[axis] - old[axis]
    ]
    if _kind(manifest) == "sweep" and "parameters" not in apart:
        # It may move along its grid, or have its trial renamed or wrapped, but not both at once.
        apart = ["trial"] if "trial" in apart and len(apart) > 1 else []
    if not apart:
        return ""
    return f"another {_kind(earlier)}, with the {apart[0]} {', '.join(sorted(old[apart[0]]))}"
