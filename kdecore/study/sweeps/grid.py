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
_BYTES_A_TRIAL = 2000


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
    count = replicates * math.prod(map(len, axes.values()))
    check_memory(_BYTES_A_TRIAL * count, f"{count:,} trials", "lower replicates, or thin the grid")
    shown = {name: [level.text for level in axis] for name, axis in axes.items()}
    manifest = {"trial": describe(trial), "grid": shown, "replicates": replicates, "seed": seed}
    if out is not None:
        ownership.check(out, [_ROWS], manifest)
    with sweeping(out, jobs, progress) as runner:
        rows = _rows(runner, trial, axes, replicates, seed)
    if out is not None:
        # The manifest goes first, since it is what marks the table as ours.
        write_manifest(Path(out, ownership.MANIFEST), manifest)
        write_table(Path(out, _ROWS), rows, exact=True)
    if failures := [row for row in rows if "failure" in row]:
        message = f"{len(failures)} of {len(rows)} trials failed; the first: {failures[0]}"
        warnings.warn(message, stacklevel=2)
    return rows


class _Level(NamedTuple):
    """One value on an axis of the grid: as a row shows it, and as a seed names it."""

    value: Any
    label: Any
    text: str


def _rows(
    runner: Sweep, trial: Any, axes: Mapping[str, list[_Level]], replicates: int, seed: int
) -> list[Row]:
    rows: list[Row] = []
    batches = []
    code = runner.fingerprint(trial)
    for point in product(*axes.values()):
        named = dict(zip(axes, point, strict=True))
        work = partial(_run_trial, trial, {name: level.value for name, level in named.items()})
        texts = sorted((name, level.text) for name, level in named.items())
        values = " ".join(runner.fingerprint(named[name].value) for name in sorted(named))
        key = f"{code} {seed} {texts} {values}"
        labels = {name: level.label for name, level in named.items()}
        for replicate in range(replicates):
            stream = seed, texts, replicate
            batches.append((partial(work, stream), {f"{key} {replicate}": len(rows)}))
            rows.append(labels | {"replicate": replicate})
    results = runner.run(batches, failed=lambda result: "failure" in result)
    for place, row in enumerate(rows):
        if clashes := [name for name in row if results[place].get(name, row[name]) != row[name]]:
            raise ValueError(f"the trial's result {clashes[0]!r} would hide that column; rename it")
        row |= results[place]
    return rows


def _axis(name: str, values: Any) -> list[_Level]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ValueError(f"the grid's {name!r} must be a list of values, such as [{values!r}]")
    pairs = values.items() if isinstance(values, Mapping) else ((value, value) for value in values)
    plain = [[v.item() if isinstance(v, np.generic) else v for v in pair] for pair in pairs]
    axis = [_Level(v, label, describe(label)) for label, v in plain]
    if not axis or len({level.text for level in axis}) < len(axis):
        raise ValueError(
            f"the grid's {name!r} needs one or more values that can be told apart; name them with "
            "a dict"
        )
    return axis


def _check_arguments(trial: Any, names: list[str]) -> None:
    if reserved := {"rng", "replicate", "failure"}.intersection(names):
        raise ValueError(f"the name {reserved.pop()!r} is the sweep's own; give the grid another")
    try:
        inspect.signature(trial).bind(**dict.fromkeys([*names, "rng"]))
    except TypeError as error:
        raise ValueError(f"the trial must take {', '.join([*names, 'rng'])} ({error})") from None


def _run_trial(trial: Any, arguments: Row, stream: tuple[Any, ...], _: list[int]) -> list[Row]:
    def plain(value: Any) -> Any:
        if not isinstance(value, np.generic | np.ndarray):
            raise TypeError(
                f"a result must be a number, text or a list, not {type(value).__name__}"
            )
        return value.tolist()

    try:
        result = trial(**arguments, rng=generator(*stream))
        if not isinstance(result, Mapping):
            raise TypeError(f"a trial must return a dict, not {type(result).__name__}")
        return [json.loads(json.dumps(dict(result), default=plain))]
    except Exception as error:
        return [{"failure": describe_error(error)}]
