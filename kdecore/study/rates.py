"""A study of rates: what is varied, and which trials that calls for."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from kdecore import kernels
from kdecore._utils.files import PathLike
from kdecore._utils.validation import as_count, as_positive
from kdecore.study.least_size import Ladder, search
from kdecore.study.plan import manifest_of, settings_of
from kdecore.study.results import Results
from kdecore.study.schedule import Schedule
from kdecore.study.sweeps.runner import sweeping
from kdecore.study.trials import FULL, Cell, Setting, fixes_size
from kdecore.targets.protocol import support_of


@dataclass(frozen=True, kw_only=True)
class Study:
    """A simulation of how the risks of density estimators, and the sizes of coresets, follow n.

    All estimators and methods share each sample. Every seed comes from `seed` and the trial's own
    names and numbers, so neither the workers nor the rest of the grid can change a result.

    Parameters
    ----------
    targets : dict of name to target, or list
        Each is a `kdecore.targets.Target`, or a function of n that returns one.
    n : sequence of int
        The sample sizes.
    estimators : dict of name to function, or list
        Each takes a sample of shape `(n, d)`, and returns anything with `pdf(x)`, or a function
        of x. `kdecore.study.estimators` has some to compare with.
    losses : list, or dict by name
        Each is "l1", "l2" or another such name, "sup", "hellinger", a `Pointwise`, or a function
        of a target and an estimate.
    bandwidth : float, rule, function of n, or dict, optional
        The bandwidth of the full KDE, which is then measured too, as "full". A rule is one of
        `KDE`'s, and a dict has an entry for each target's name. Only `methods` need it.
    methods : dict of name to method, or list
        Each is a method as in `compress`, an `Estimator`, or a function of n that returns one.
    kernel : str or Kernel
        The full KDE's kernel.
    sizes : sequence of int
        Coreset sizes to measure at every n that is as large.
    factor : float or None
        Find m*, the least size whose risk is within this factor of the full KDE's. None skips it.
    rungs : int
        The search for m* tries this many sizes to an octave. More resolve a sudden fall in risk,
        but make the interval too narrow if neighbouring sizes differ by less than their noise.
    cells : int or function of n, optional
        Draw each sample as its counts in this many cells along each axis, and not as points. The
        cost then does not depend on n, which may reach 2^62.
    tolerance : float, optional
        Give each slope a verdict, with this much room on either side of the theory.
    replicates : int
        The number of samples at each target and n.
    seed : int
        The root of every random stream.

    Notes
    -----
    The search for m* brackets it on a ladder of sizes, and interpolates. A risk need not fall
    steadily, so m* is the last crossing among the sizes tried. An `Estimator` that ignores its size
    is refused, and belongs in `estimators`. A method that fixes its own size, such as
    ``Caratheodory(cutoff=T)``, gets slopes of its risk and of the points that it keeps.

    With `cells`, a bandwidth below one cell is refused, and an odd number keeps the cells out of
    step with the targets' waves. A method gets the cells' centres as weighted rows. A size then
    means draws, and may exceed the number of cells, and "random" draws without replacement.
    `kdecore.compress` keeps its own meaning of both.

    Examples
    --------
    >>> from kdecore.study import Study, estimators
    >>> from kdecore.targets import Lacunary
    >>> study = Study(targets=[Lacunary(beta=1.0)], n=[2**10, 2**16], losses=["l1", "l2"],
    ...               estimators={"histogram": estimators.Histogram(beta=1.0)})
    >>> round(study.run().slope("risk", method="histogram", loss="l1").value, 1)
    -0.3
    """

    targets: Mapping[str, Any] | Sequence[Any]
    n: Sequence[int]
    estimators: Mapping[str, Any] | Sequence[Any] = ()
    losses: Mapping[str, Any] | Sequence[Any] = ("l2",)
    bandwidth: Any = None
    methods: Mapping[str, Any] | Sequence[Any] = ()
    kernel: str | kernels.Kernel = "gaussian"
    sizes: Sequence[int] = ()
    factor: float | None = 1.1
    rungs: int = 4
    cells: int | Callable[[int], int] | None = None
    tolerance: float | None = None
    replicates: int = 8
    seed: int = 0

    def run(
        self,
        out: PathLike | None = None,
        *,
        jobs: int | None = None,
        progress: bool = False,
        width: float | None = None,
        max_replicates: int = 1024,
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
        width : float, optional
            Double the replicates until no slope's interval is wider than this.
        max_replicates : int
            Stop doubling here, with a warning.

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
        settings = settings_of(self)
        manifest = manifest_of(self, settings)
        widest = math.inf if width is None else as_positive(width, "width")
        replicates, most = manifest["replicates"], as_count(max_replicates, "max_replicates")
        with sweeping(out, jobs, progress) as sweep:
            schedule = Schedule(settings, sweep)
            while True:
                results = _measure(schedule, manifest | {"replicates": replicates})
                wide = width is not None and _widest(results) > widest
                if not wide or replicates >= most:
                    break
                replicates = min(2 * replicates, most)
        if out is not None:
            results.save(out)
        if wide:
            message = (
                f"after {replicates} replicates a slope's interval is still wider than {width}"
            )
            warnings.warn(f"{message}; raise max_replicates, or the range of n", stacklevel=2)
        if failures := results.failures:
            first = "{method!r} at n = {n}, with {error}".format_map(failures[0])
            count = f"{len(failures)} of {len(results.losses)} trials failed"
            message = f"{count}, so their risks are missing; the first was {first}"
            warnings.warn(message, stacklevel=2)
        return results


def _measure(schedule: Schedule, manifest: dict[str, Any]) -> Results:
    replicates, planned, searches = manifest["replicates"], [], {}
    for (name, n), setting in schedule.settings.items():
        sizes: dict[str, list[Any]] = {label: [None] for label in setting.estimators}
        if setting.bandwidth is not None:
            sizes[FULL] = [n]
        for label, method in setting.methods.items():
            sizes[label] = (
                [None] if fixes_size(method) else [m for m in manifest["sizes"] if m <= n]
            )
        for label, loss in product(sizes, setting.losses):
            cell = Cell(name, n, label, loss)
            planned += [trial for size in sizes[label] for trial in cell.trials(size, replicates)]
            if manifest["factor"] and label in setting.methods and sizes[label] != [None]:
                ladder, guess = Ladder(n, manifest["rungs"]), _first_guess(setting, n)
                searches[cell] = search(ladder, guess, manifest["factor"], replicates)
    schedule.run(planned)
    searched = schedule.finish(searches)
    return Results(schedule.outcomes, searched, manifest | {"trials": len(schedule.outcomes)})


def _first_guess(setting: Setting, n: int) -> float:
    """On counts √n may be far too many, so start near the kernel's Nyquist rate."""
    if setting.cells is None:
        return math.sqrt(n)
    lengths = np.ptp(support_of(setting.target), axis=1)
    return min(float(np.prod(lengths / (1.5 * setting.bandwidth))), n)


def _widest(results: Results) -> float:
    """Of the slopes' intervals. One replicate gives none, and a slope that failed is left out."""
    widths = [row["high"] - row["low"] for row in results.slopes if not math.isnan(row["slope"])]
    return max(np.nan_to_num(widths, nan=math.inf), default=0.0)
