"""A study of rates: what is varied, and the order in which its trials are run."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from kdecore import kernels
from kdecore._utils.files import PathLike
from kdecore._utils.validation import Array, as_count, as_positive, check_memory
from kdecore.methods import resolve
from kdecore.study.fingerprint import fingerprint
from kdecore.study.least_size import Search, search
from kdecore.study.results import Results
from kdecore.study.slopes import mean_of
from kdecore.study.sweep import Sweep, sweeping
from kdecore.study.trials import FULL, Estimator, Outcome, Setting, Trial, fixes_size, run_trials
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
    bandwidth : float, function of n, or dict
        The full KDE's bandwidth. A dict has one for each target's name.
    methods : dict of name to method, or list
        Each is a method as in `compress`, an `Estimator`, or a function of n that returns one.
        The full KDE is always measured too, as "full".
    kernel : str or Kernel
        The full KDE's kernel.
    sizes : sequence of int
        Coreset sizes to measure at every n that is as large.
    factor : float or None
        Find m*, the least size whose risk is within this factor of the full KDE's. None skips it.
    replicates : int
        The number of samples at each target and n.
    seed : int
        The root of every random stream.

    Examples
    --------
    >>> from kdecore.study import Study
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

        Parameters
        ----------
        out : path, optional
            The folder. Without one, nothing is saved.
        jobs : int, optional
            The `n_jobs` of joblib. By default it, like the back end, is that of the enclosing
            `joblib.parallel_config`.
        progress : bool
            Show a bar on standard error.

        Returns
        -------
        Results
            The tables. A trial that raises is recorded and warned of, never redrawn.

        Examples
        --------
        >>> from kdecore.study import Study
        >>> from kdecore.targets import Cusp
        >>> Study(targets=[Cusp()], n=[100, 400], bandwidth=0.1, replicates=3).run("cusp")
        Results(trials=6, failures=0)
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
        with sweeping(out, jobs, progress) as sweep:
            trials = _Trials(settings, sweep)
            trials.run(planned)
            searched = trials.finish(searches)
        results = Results(trials.outcomes, searched, self._manifest(settings, sizes))
        if out is not None:
            results.save(out)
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


class _Trials:
    """A study's outcomes so far. Trials that share a sample go to one worker."""

    def __init__(self, settings: Mapping[tuple[str, int], Setting], sweep: Sweep) -> None:
        self.settings, self.sweep = settings, sweep
        self.outcomes: dict[Trial, Outcome] = {}
        self.code = {
            (*place, label): fingerprint([replace(setting, methods={}), method])
            for place, setting in settings.items()
            for label, method in {FULL: None, **setting.methods}.items()
        }

    def run(self, trials: Iterable[Trial]) -> None:
        by_sample: dict[tuple[str, int, int], dict[str, Trial]] = defaultdict(dict)
        # The largest samples go first, so that no worker is left with one at the end.
        for trial in sorted(trials, key=lambda trial: -trial.n):
            if trial not in self.outcomes:
                code = self.code[trial.target, trial.n, trial.method]
                by_sample[trial[:3]][f"{code} {trial}"] = trial
        batches = [(partial(run_trials, self.settings[s[:2]]), by_sample[s]) for s in by_sample]
        self.outcomes |= {trial: Outcome(*row) for trial, row in self.sweep.run(batches).items()}

    def losses(self, cell: Cell, size: int, count: int) -> Array:
        return np.array([self.outcomes[trial].loss for trial in _trials(cell, size, count)])

    def finish(self, searches: Mapping[Cell, Search]) -> dict[Cell, list[int]]:
        """Advance all the searches together, so that each round can share samples and workers."""
        requests = {cell: next(steps) for cell, steps in searches.items()}
        searched: dict[Cell, list[int]] = {cell: [] for cell in searches}
        while requests:
            self.run(trial for cell, asked in requests.items() for trial in _trials(cell, *asked))
            for cell, (size, count) in list(requests.items()):
                full = self.losses((*cell[:2], FULL), cell[1], count)
                # Their mean is the ratio of the risks, and their spread is that of paired gaps.
                ratios = 1 + (self.losses(cell, size, count) - full) / mean_of(full)
                try:
                    requests[cell] = searches[cell].send(ratios)
                except StopIteration as end:
                    searched[cell] = end.value
                    del requests[cell]
        return searched
