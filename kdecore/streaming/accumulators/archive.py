"""An accumulator as a versioned .npz file. docs/streaming.md describes the format."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kdecore import kernels, methods
from kdecore._utils import archives
from kdecore._utils.archives import blaming
from kdecore._utils.files import PathLike
from kdecore._utils.validation import as_count, as_floats, as_points, as_weights
from kdecore.nearconvex.data import as_labels
from kdecore.nearconvex.losses import LOSSES
from kdecore.streaming.chunks import Tally
from kdecore.streaming.lattice.absorption import Absorbed
from kdecore.streaming.lattice.cells import Cells
from kdecore.streaming.merge_reduce import Node, Rows, Tree, concatenate

_NEWEST_VERSION = 3
_BUILT_IN: dict[str, Mapping[str, Any]] = {
    "kernel": {type(kernel).__name__: type(kernel) for kernel in kernels.KERNELS.values()},
    "method": {type(method).__name__: type(method) for method in methods.METHODS.values()},
    "loss": LOSSES,
}
"""For each option that holds an object, the classes that a file can restore, by name."""


class State(NamedTuple):
    """All that an accumulator is made of."""

    options: dict[str, Any]
    seed: int
    tally: Tally
    tree: Tree


def described(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options as JSON values. Of a user's own object there is only the name of its class."""

    def plain(name: str, value: Any) -> Any:
        if name not in _BUILT_IN or isinstance(value, str):
            return value
        if type(value) in _BUILT_IN[name].values():
            return {"class": type(value).__name__, "fields": asdict(value)}
        return {"class": type(value).__name__}

    return json.loads(_as_json({name: plain(name, value) for name, value in options.items()}))


def write(path: PathLike, kind: str, version: int, state: State) -> None:
    """Write the state atomically. The buckets become `level3_X` and so on."""
    options, seed, tally, tree = state
    arrays: dict[str, Any] = {"options": _as_json(described(options)), "seed": seed}
    arrays["levels"] = np.array(sorted(tree.buckets), dtype=np.int64)
    for level, (rows, cost) in tree.buckets.items():
        arrays |= _row_arrays(f"level{level}", rows) | _cost_arrays(f"level{level}", cost)
    if tree.pending:
        arrays |= _row_arrays("pending", concatenate(tree.pending))
    if tree.spared is not None:
        arrays |= _row_arrays("spared", tree.spared)
    if tree.absorbed is not None:
        arrays |= _lattice_arrays(tree.absorbed)
    # `dropped` serves only the reader of a table, and version 1 has no `sum_of_squares`.
    left_out = ("dropped", "sum_of_squares") if version == 1 else ("dropped",)
    counts = {name: value for name, value in vars(tally).items() if name not in left_out}
    arrays["tally"] = _as_json(counts)
    archives.write_archive(path, kind, version, arrays)


def read(path: PathLike, kind: str, cost_type: Any, own: Mapping[str, Any]) -> State:
    """The state that `write` wrote. `own` holds the user's own objects, which a file cannot."""
    arrays = archives.read_archive(path, kind, _NEWEST_VERSION)
    with blaming(path, kind):
        options, own_classes = _options(str(arrays["options"]))
        tally = _tally(str(arrays["tally"]))
        tree = _tree(arrays, tally, cost_type)
        seed = int(arrays["seed"])
    for name, class_name in own_classes.items():
        if type(own.get(name)).__name__ != class_name:
            raise ValueError(
                f"{path} was made with a {name} of the class {class_name}, which is not built in; "
                f"pass that object as {name}="
            )
    if unused := own.keys() - own_classes.keys():
        raise ValueError(f"{path} holds its own options; leave out {', '.join(sorted(unused))}")
    return State(options | dict(own), seed, tally, tree)


def _options(text: str) -> tuple[dict[str, Any], dict[str, str]]:
    """The options with built-in objects restored, and the class names of the user's own."""
    options = dict(json.loads(text))
    own_classes = {}
    for name, classes in _BUILT_IN.items():
        saved = options.get(name)
        if not isinstance(saved, dict):
            continue
        if "fields" in saved:
            options[name] = classes[saved["class"]](**saved["fields"])
        else:
            own_classes[name] = saved["class"]
    return options, own_classes


def _tally(text: str) -> Tally:
    counts = dict(json.loads(text))
    counts |= {name: tuple(value) for name, value in counts.items() if isinstance(value, list)}
    return Tally(**counts)


def _tree(arrays: Mapping[str, Any], tally: Tally, cost_type: Any) -> Tree:
    tree = Tree()
    for level in arrays["levels"].tolist():
        cost = _cost(arrays, f"level{level}", cost_type)
        tree.buckets[level] = Node(_rows(arrays, f"level{level}", tally), cost)
    if len(tree.buckets) != sum(name.endswith("_cost") for name in arrays):
        raise ValueError("a bucket is not listed")
    if "pending_index" in arrays:
        tree.set_pending([_rows(arrays, "pending", tally)])
    if "spared_index" in arrays:
        tree.spared = _rows(arrays, "spared", tally)
    if "lattice_sums" in arrays:
        tree.absorbed = _absorbed(arrays, tree.reduced_rows())
    # The errors are divided by the total weight, so a wrong one would falsify the bound.
    has_weight = 0 < tally.weight < math.inf
    weight_fits = has_weight if tree.held else tally.weight == 0
    if not weight_fits:
        raise ValueError("its total weight does not fit its rows")
    return tree


def _as_json(value: Any) -> str:
    def listed(item: Any) -> Any:
        if not isinstance(item, np.ndarray | np.generic):
            raise ValueError(f"cannot record {item!r}; use numbers or text for labels and options")
        return item.tolist()

    return json.dumps(value, default=listed)


def _row_arrays(prefix: str, rows: Rows) -> dict[str, Any]:
    arrays = {"index": rows.index, "weights": rows.weights, "X": rows.X, "y": _storable(rows.y)}
    if sparse.issparse(rows.X):
        arrays |= {"X": rows.X.data, "X_indices": rows.X.indices, "X_indptr": rows.X.indptr}
    return {f"{prefix}_{name}": array for name, array in arrays.items()}


def _cost_arrays(prefix: str, cost: Any) -> dict[str, Any]:
    """A cost's numbers as one array. A loss's cost also has `missing`, an array or None."""
    numbers = cost._asdict()
    missing = numbers.pop("missing", None)
    return {f"{prefix}_cost": np.array(list(numbers.values())), f"{prefix}_missing": missing}


def _cost(arrays: Mapping[str, Any], prefix: str, cost_type: Any) -> Any:
    numbers = arrays[f"{prefix}_cost"]
    missing = arrays.get(f"{prefix}_missing")
    if not (numbers >= 0).all():
        raise ValueError("an error bound is negative or NaN")
    if missing is not None and not (missing.ndim == 1 and np.isfinite(missing).all()):
        raise ValueError("a sum to match is not finite")
    values = numbers.tolist()
    if "missing" in cost_type._fields:
        values.append(missing)
    return cost_type._make(values)


def _lattice_arrays(absorbed: Absorbed) -> dict[str, Any]:
    geometry = {field.name: getattr(absorbed.cells, field.name) for field in fields(Cells)}
    arrays = geometry | {"sums": absorbed.sums, "count": absorbed.count}
    return {f"lattice_{name}": array for name, array in arrays.items()}


def _absorbed(arrays: Mapping[str, Any], held: Rows) -> Absorbed:
    """The saved lattice. Compiled loops will index by it, so every shape is checked."""
    origin = as_floats(arrays["lattice_origin"], "origin")
    whitening = as_floats(arrays["lattice_whitening"], "whitening")
    places = arrays["lattice_places"].astype(np.intp, casting="safe")
    cells = Cells(origin, whitening, float(arrays["lattice_side"]), places)
    sums = as_floats(arrays["lattice_sums"], "sums")
    dim = held.X.shape[1]
    is_sound = (
        dim <= 2
        and origin.shape == (dim,)
        and whitening.shape == (dim, dim)
        and cells.side > 0
        and sums.shape == cells.sums_shape
        and np.isfinite(sums).all()
    )
    if not is_sound:
        raise ValueError("its lattice does not fit its rows")
    count = as_count(arrays["lattice_count"].item(), "its count of absorbed rows", minimum=0)
    return replace(Absorbed.over(cells, held), sums=sums, count=count)


def _storable(labels: NDArray[Any] | None) -> NDArray[Any] | None:
    """The labels as an array of numbers or of text, since Python objects would be pickled."""
    if labels is None or labels.dtype.kind != "O":
        return labels
    typed = np.array(labels.tolist())
    if typed.dtype.kind == "O" or typed.tolist() != labels.tolist():
        raise ValueError("cannot save labels of mixed types; make them all numbers or all text")
    return typed


def _rows(arrays: Mapping[str, Any], prefix: str, tally: Tally) -> Rows:
    index = arrays[f"{prefix}_index"].astype(np.int64, casting="safe")
    X = arrays[f"{prefix}_X"]
    if f"{prefix}_X_indptr" in arrays:
        parts = X, arrays[f"{prefix}_X_indices"], arrays[f"{prefix}_X_indptr"]
        X = sparse.csr_array(parts, shape=(len(index), tally.dim), dtype=np.float64)
        X.check_format()
    else:
        X = as_points(X)
    if X.shape != (len(index), tally.dim) or index.min() < 0 or index.max() >= tally.n:
        raise ValueError("its rows do not fit its tally")
    y = as_labels(arrays[f"{prefix}_y"], len(index)) if tally.labelled else None
    return Rows(index, X, y, as_weights(arrays[f"{prefix}_weights"], len(index)))
