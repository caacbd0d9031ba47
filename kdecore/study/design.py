"""A study: what is varied, and how it is run."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from kdecore import kernels
from kdecore._utils.files import PathLike
from kdecore._utils.progress import showing_progress
from kdecore._utils.validation import Array, as_count, as_positive, check_memory
from kdecore.methods import resolve
from kdecore.study.results import Results
from kdecore.study.runner import Runner, running
from kdecore.study.search import Search, search
from kdecore.study.slopes import mean_of
from kdecore.study.trials import FULL, Estimator, Setting, Trial, fixes_size
from kdecore.targets.protocol import support_of

Bandwidth: TypeAlias = float | Callable[[int], float]
Cell: TypeAlias = tuple[str, int, str]


@dataclass(frozen=True, kw_only=True)
class Study:
    """A sweep over targets, sample sizes, methods, coreset sizes and replicates.

    All methods share each sample. Every seed comes from `seed` and the trial's own names and
    numbers, so neither the workers nor the rest of the grid can change a result.

    Parameters
    ----------
    targets : dict of name to target, or list
        Each is a `kdecore.targets.Target`, or a function of n that returns one.
    n : sequence of int
        The sample sizes.
    bandwidth : float or function of n, or a dict of those by the target's name
    methods : dict of name to method, or list
        Each is a method as in `compress`, an `Estimator`, or a function of n that returns one.
        The full KDE is always measured too, as "full".
    kernel : str or Kernel
    sizes : sequence of int
        Coreset sizes to measure at every n that is as large.
    factor : float or None
        Find m*, the least size whose risk is within this factor of the full KDE's. None skips it.
    replicates, seed : int

    Examples
    --------
    >>> from kdecore.targets import Lacunary
    >>> study = Study(targets=[Lacunary(1.0)], n=[500, 8000], methods=["random"],
    ...               bandwidth=lambda n: 0.09 * n ** (-1 / 3))
    >>> round(study.run().slope("least_size", method="random").value)
    1
    """

    targets: Mapping[str, Any] | Sequence[Any]
    n: Sequence[int]
    bandwidth: Bandwidth | Mapping[str, Bandwidth]
    methods: Mapping[str, Any] | Sequence[Any] = ()
    kernel: str | kernels.Kernel = "gaussian"
    sizes: Sequence[int] = ()
    factor: float | None = 1.1
    replicates: int = 8
    seed: int = 0

    def run(
        self, out: PathLike | None = None, *, jobs: int | None = None, progress: bool = False
    ) -> Results:
        """Run the trials that the folder `out` does not hold yet, and save the tables there.

        `jobs` is joblib's `n_jobs`. By default it, like the back end, is that of the enclosing
        `joblib.parallel_config`. `progress` shows a bar on standard error. A trial that raises is
        recorded and warned of, never redrawn.
        """
        settings, sizes = self._settings(), _counts(self.sizes, "sizes", 1)
        replicates = as_count(self.replicates, "replicates")
        if self.factor is not None and as_positive(self.factor, "factor") <= 1:
            raise ValueError(f"factor must be above 1, or None, not {self.factor!r}")
        planned, searches = [], {}
        for (name, n), setting in settings.items():
            planned += _trials((name, n, FULL), n, replicates)
            for label, method in setting.methods.items():
                for size in [None] if fixes_size(method) else [m for m in sizes if m <= n]:
                    planned += _trials((name, n, label), size, replicates)
                if self.factor is not None and not fixes_size(method):
                    searches[name, n, label] = search(n, self.factor, replicates)
        folder = None if out is None else Path(out)
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        with showing_progress(progress), running(settings, folder, jobs) as runner:
            runner.run(planned)
            searched = _finish(searches, runner)
        results = Results(runner.outcomes, searched, self._manifest(settings, sizes))
        if folder:
            results.save(folder)
        if failures := results.failures:
            message = f"{len(failures)} of {len(results.losses)} trials failed and are left out"
            warnings.warn(f"{message} of the means; the first: {failures[0]}", stacklevel=2)
        return results

    def _settings(self) -> dict[tuple[str, int], Setting]:
        targets, methods = _named(self.targets, "targets"), _named(self.methods, "methods")
        ns, seed = _counts(self.n, "n", 2), as_count(self.seed, "seed", minimum=0)
        if not targets or not ns:
            raise ValueError("a study needs at least one target and one n")
        if FULL in methods:
            raise ValueError(f"the name {FULL!r} is the full KDE's; give your method another")
        settings = {}
        for name, n in product(targets, ns):
            rule = self.bandwidth
            width = rule.get(name) if isinstance(rule, Mapping) else rule
            width = as_positive(_at(width, n), f"the bandwidth for {name}")
            target = _at(targets[name], n)
            dim = len(support_of(target))
            if dim > 3:
                raise ValueError(f"losses are computed in 1 to 3 dimensions, not {dim}")
            check_memory(32 * n * (dim + 2), f"a trial on {n:,} points", "lower n")
            chosen = {label: _at(method, n) for label, method in methods.items()}
            chosen = {k: m if isinstance(m, Estimator) else resolve(m) for k, m in chosen.items()}
            settings[name, n] = Setting(target, width, kernels.resolve(self.kernel), chosen, seed)
        return settings

    def _manifest(
        self, settings: Mapping[tuple[str, int], Setting], sizes: list[int]
    ) -> dict[str, Any]:
        return {
            "kernel": kernels.name_of(kernels.resolve(self.kernel)),
            "sizes": sizes,
            "factor": None if self.factor is None else float(self.factor),
            "replicates": int(self.replicates),
            "seed": int(self.seed),
            "settings": [
                {
                    "target": name,
                    "n": n,
                    "bandwidth": setting.bandwidth,
                    "density": _describe(setting.target),
                    "methods": {k: _describe(method) for k, method in setting.methods.items()},
                }
                for (name, n), setting in settings.items()
            ],
        }


def _describe(value: Any) -> str:
    return type(value).__name__ if type(value).__repr__ is object.__repr__ else repr(value)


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


def _named(items: Any, what: str) -> dict[str, Any]:
    if isinstance(items, Mapping):
        return {str(name): item for name, item in items.items()}
    named = {}
    for item in [items] if isinstance(items, str) or not isinstance(items, Iterable) else items:
        name = item if isinstance(item, str) else getattr(item, "__name__", type(item).__name__)
        if name.lower() in named:
            raise ValueError(f"two {what} are called {name!r}; give a dict of distinct names")
        named[name.lower()] = item
    return named


def _trials(cell: Cell, size: int | None, count: int) -> list[Trial]:
    target, n, method = cell
    return [Trial(target, n, replicate, method, size) for replicate in range(count)]


def _finish(searches: Mapping[Cell, Search], runner: Runner) -> dict[Cell, list[int]]:
    """Advance all the searches together, so that each round can share samples and workers."""

    def losses(cell: Cell, size: int, count: int) -> Array:
        return np.array([runner.outcomes[trial].loss for trial in _trials(cell, size, count)])

    requests = {cell: next(steps) for cell, steps in searches.items()}
    searched: dict[Cell, list[int]] = {cell: [] for cell in searches}
    while requests:
        runner.run(trial for cell, asked in requests.items() for trial in _trials(cell, *asked))
        for cell, (size, count) in list(requests.items()):
            target, n, _ = cell
            full = losses((target, n, FULL), n, count)
            # The mean of these is the ratio of the risks, and their spread is that of paired gaps.
            ratios = 1 + (losses(cell, size, count) - full) / mean_of(full)
            try:
                requests[cell] = searches[cell].send(ratios)
            except StopIteration as end:
                searched[cell] = end.value
                del requests[cell]
    return searched
