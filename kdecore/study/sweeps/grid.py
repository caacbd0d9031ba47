"""Any function of a grid's values, run with replicates, as tidy rows."""

import inspect
import json
import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kdecore._utils.files import PathLike
from kdecore._utils.validation import as_count, check_memory
from kdecore.study.sweeps import ownership
from kdecore.study.sweeps.runner import Sweep, describe, describe_error, generator, sweeping
from kdecore.study.tables import Row, write_manifest, write_table

_ROWS = "rows.csv"
_BYTES_PER_TRIAL = 2000
_UNCHANGED_BY_JSON = {float, int, bool, str, type(None)}


def sweep(
    trial: Callable[..., Mapping[str, Any]],
    grid: Mapping[str, Iterable[Any]],
    *,
    replicates: int = 1,
    seed: int = 0,
    out: PathLike | None = None,
    jobs: int | None = None,
    progress: bool = False,
) -> list[Row]:
    """Run a function at every point of a grid, several times, and collect its results.

    Parameters
    ----------
    trial : callable
        It takes one value of each of the grid's names, and a Generator `rng`, all by keyword. It
        returns a dict of numbers, text or lists.
    grid : dict
        The values for each name, as a list. They may also be a dict: the trial then gets its
        values, and the rows show its keys.
    replicates : int
        The number of runs at each point.
    seed : int
        The root of every `rng`. Besides it, a trial's stream depends only on its own point and
        replicate, so neither the workers nor a larger grid can change a result.
    out : path, optional
        A folder of its own, for rows.csv and manifest.json. A second run there does only the
        trials that are new, that failed, or whose code or inputs have changed.
    jobs : int, optional
        The `n_jobs` of joblib. By default it, like the back end, is that of the enclosing
        `joblib.parallel_config`, which may be Dask's.
    progress : bool
        Show a bar on standard error.

    Returns
    -------
    list of dict
        One row for each point and replicate, in order, which `pandas.DataFrame` accepts. A trial
        that raises is warned of, and its row has the message under "failure".

    Notes
    -----
    Finished trials go into trials.sqlite in `out`. One is reused only if your code and its state,
    the files and environment variables that it read, and the packages are all known to be the same.
    Where that cannot be known it is run again, and a warning says why. Only the caller writes to
    disk, so workers need no shared folder, and ``jobs=1`` always stays in the calling process.
    `Study.run` works in the same way.

    Examples
    --------
    >>> from kdecore.study import sweep
    >>> def trial(n, rng):
    ...     return {"error": abs(rng.normal(size=n).mean())}
    >>> rows = sweep(trial, {"n": [10, 1000]}, replicates=50)
    >>> len(rows), list(rows[0])
    (100, ['n', 'replicate', 'error'])
    """
    axes = {name: _axis(name, values) for name, values in grid.items()}
    replicates = as_count(replicates, "replicates")
    seed = as_count(seed, "seed", minimum=0)
    _check_arguments(trial, list(axes))
    count = replicates * math.prod(len(axis) for axis in axes.values())
    check_memory(
        _BYTES_PER_TRIAL * count, f"{count:,} trials", "lower replicates, or thin the grid"
    )
    shown = {name: _texts(axis) for name, axis in axes.items()}
    manifest = {"trial": describe(trial), "grid": shown, "replicates": replicates, "seed": seed}
    if out is not None:
        ownership.check(out, [_ROWS], manifest)
    with sweeping(out, jobs, progress) as runner:
        rows = _rows(runner, trial, axes, replicates, seed)
    if out is not None:
        # The manifest goes first, since it marks the table as one that a later run may replace.
        write_manifest(Path(out, ownership.MANIFEST), manifest)
        write_table(Path(out, _ROWS), rows, exact=True)
    if failures := [row for row in rows if "failure" in row]:
        message = f"{len(failures)} of {len(rows)} trials failed; the first: {failures[0]}"
        warnings.warn(message, stacklevel=2)
    return rows


class _Level(NamedTuple):
    """One `value` on an axis of the grid. Rows show its `label`, and seeds use its `text`."""

    value: Any
    label: Any
    text: str


def _texts(axis: list[_Level]) -> list[str]:
    return [level.text for level in axis]


def _rows(
    runner: Sweep, trial: Any, axes: Mapping[str, list[_Level]], replicates: int, seed: int
) -> list[Row]:
    """Run the trial at each point and replicate, and return a row for each run."""
    rows: list[Row] = []
    tasks = []
    trial_hash = runner.fingerprint(trial)
    for levels in product(*axes.values()):
        point = dict(zip(axes, levels, strict=True))
        arguments = {name: level.value for name, level in point.items()}
        labels = {name: level.label for name, level in point.items()}
        texts = sorted((name, level.text) for name, level in point.items())
        argument_hashes = " ".join(
            runner.fingerprint(arguments[name]) for name in sorted(arguments)
        )
        for replicate in range(replicates):
            stream = seed, texts, replicate
            work = partial(_run_trial, trial, arguments, stream)
            key = f"{trial_hash} {seed} {texts} {argument_hashes} {replicate}"
            row_number = len(rows)
            tasks.append((work, {key: row_number}))
            rows.append(labels | {"replicate": replicate})
    results = runner.run(tasks, failed=lambda result: "failure" in result)
    for row_number, row in enumerate(rows):
        _add_result(row, results[row_number])
    return rows


def _add_result(row: Row, result: Row) -> None:
    for name, label in row.items():
        changes_label = result.get(name, label) != label
        if changes_label:
            raise ValueError(f"the trial's result {name!r} would hide that column; rename it")
    row |= result


def _axis(name: str, values: Any) -> list[_Level]:
    pairs = labelled_values(name, values)
    axis = [_Level(value, label, describe(label)) for label, value in pairs]
    check_distinct(name, _texts(axis), len(pairs))
    return axis


def labelled_values(name: str, values: Any) -> list[tuple[Any, Any]]:
    """The (label, value) pairs on one axis of a grid. In a list, each value is its own label."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ValueError(f"the grid's {name!r} must be a list of values, such as [{values!r}]")
    if isinstance(values, Mapping):
        pairs = list(values.items())
    else:
        pairs = [(value, value) for value in values]
    return [(_as_builtin(label), _as_builtin(value)) for label, value in pairs]


def check_distinct(name: str, texts: list[str], count: int) -> None:
    """Refuse an axis that is empty, or has fewer distinct texts than its `count` of values."""
    if count == 0 or len(set(texts)) < count:
        raise ValueError(
            f"the grid's {name!r} needs one or more values that can be told apart; name them with "
            "a dict"
        )


def _as_builtin(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _check_arguments(trial: Any, names: list[str]) -> None:
    if reserved := {"rng", "replicate", "failure"}.intersection(names):
        raise ValueError(f"the name {reserved.pop()!r} is the sweep's own; give the grid another")
    keywords = [*names, "rng"]
    try:
        inspect.signature(trial).bind(**dict.fromkeys(keywords))
    except TypeError as error:
        raise ValueError(f"the trial must take {', '.join(keywords)} ({error})") from None


def _run_trial(trial: Any, arguments: Row, stream: tuple[Any, ...], _batch: list[int]) -> list[Row]:
    """Run a batch that holds one trial. An exception becomes the row's "failure"."""
    try:
        result = trial(**arguments, rng=generator(*stream))
        if not isinstance(result, Mapping):
            raise TypeError(f"a trial must return a dict, not {type(result).__name__}")
        return [_as_stored(dict(result))]
    except Exception as error:
        return [{"failure": describe_error(error)}]


def _as_stored(result: dict[Any, Any]) -> Row:
    """The result after a round trip through JSON, so that fresh and stored results are alike."""
    plain = {name: _as_builtin(value) for name, value in result.items()}
    has_text_keys = all(type(name) is str for name in plain)
    has_plain_values = all(type(value) in _UNCHANGED_BY_JSON for value in plain.values())
    if has_text_keys and has_plain_values:
        return plain
    return json.loads(json.dumps(result, default=_numpy_to_json))


def _numpy_to_json(value: Any) -> Any:
    if not isinstance(value, np.generic | np.ndarray):
        raise TypeError(f"a result must be a number, text or a list, not {type(value).__name__}")
    return value.tolist()
