"""`Study`, which simulates how risks and coreset sizes depend on the sample size."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kdecore import kernels
from kdecore._utils.files import PathLike
from kdecore._utils.validation import as_count, as_positive
from kdecore.study import folders
from kdecore.study.core.schedule import Schedule
from kdecore.study.coresets.searches import search_sizes
from kdecore.study.design.plan import Plan
from kdecore.study.results import Results
from kdecore.study.sweeps import ownership
from kdecore.study.sweeps.runner import sweeping


@dataclass(frozen=True, kw_only=True)
class Study:
    """A simulation of how the risks of estimators, and the sizes of coresets, follow n.

    All estimators and methods share each sample. Every seed comes from `seed` and the trial's own
    names and numbers, so neither the workers nor the rest of the grid can change a sample.

    Parameters
    ----------
    targets : dict of name to target, or list
        Each is a `kdecore.targets.Target`, a frozen SciPy distribution, or a function of n that
        returns one. With an `estimand`, a target needs only `sample`. For a class such as
        `kdecore.targets.Holder`, each risk is the worst over the class, as in `worst_risk`, and
        more `replicates` make that search deeper. A list of targets, given as one value of the
        dict, is treated like a class.
    n : sequence of int
        The sample sizes.
    estimators : dict of name to function, or list
        Each takes the data, by default a sample of shape `(n, d)`, and returns its estimate. A
        density is anything with `pdf(x)`, or a function of x. `kdecore.study.estimators` has some
        to compare with.
    losses : list, or dict by name
        Each is a name, a `Loss` such as `Pointwise`, or a function of the truth and an estimate.
        The names are "l1", "l2" and the like, "ise", "sup", "hellinger", "kl" and "w1", and for
        numbers "absolute" and "squared".
    observe : function, optional
        It takes the sample, and returns the data that the estimators see, in any form.
        `kdecore.study.models` has noise and contamination.
    estimand : function, optional
        It takes the target, and returns what is estimated in place of its density: a number, an
        array or a function of x. `kdecore.study.estimands` has some.
    grid : dict, optional
        The values of other parameters, each as a list, or as a dict whose keys the tables show.
        The study is run at every combination, on the same random numbers.
    theory : function, float or dict, optional
        The risk up to a constant, as a function of n and the grid's parameters, or its exponent
        of n. A dict gives a theory for each estimator, target or loss. If "l2" and "ise" share a
        theory, it describes the one listed first, and the other gets the matching power of it. By
        default there is a theory only for a density that states its `beta`, estimated from
        independent points.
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
        The search for m* tries this many sizes for each doubling of the size. More of them resolve
        a sudden fall in risk, but they make the interval too narrow if the risks at neighbouring
        sizes differ by less than their noise.
    cells : int or function of n, optional
        Draw each sample as its counts in this many cells along each axis, and not as points. The
        cost then does not depend on n, which may reach 2^62. A model needs `draw_counts` for this.
    tolerance : float, optional
        Give each slope a verdict, with this much room on either side of the theory.
    replicates : int
        The number of samples at each target and n.
    seed : int
        The root of every random stream.

    Notes
    -----
    After its first argument, an estimator, `observe` or `estimand` takes by name whichever it needs
    of `n` and the grid's parameters. The first two may also ask for a Generator `rng`, and
    `observe` for the `target`. Any function of n may ask for the grid's parameters too.

    The search for m* brackets it on a ladder of sizes, and interpolates. A risk need not fall
    steadily, so m* is the last crossing among the sizes tried. An `Estimator` that ignores its size
    is refused, and belongs in `estimators`. A method that fixes its own size, such as
    ``Caratheodory(cutoff=T)``, gets slopes of its risk and of the points that it keeps.

    With `cells`, a bandwidth narrower than one cell is refused. An odd number of cells keeps them
    out of step with the waves in the built-in targets. A method gets the cells' centres as weighted
    rows. Unlike in `kdecore.compress`, a size then counts draws and may exceed the number of cells,
    and "random" draws without replacement.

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
    observe: Callable[..., Any] | None = None
    estimand: Callable[..., Any] | None = None
    grid: Mapping[str, Iterable[Any]] | None = None
    theory: Any = None
    bandwidth: Any = None
    methods: Mapping[str, Any] | Sequence[Any] = ()
    kernel: str | kernels.Kernel = "gaussian"
    sizes: Sequence[int] = ()
    factor: float | None = 1.1
    rungs: int = 4
    cells: int | Callable[..., int] | None = None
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
            The tables. A trial that raises is counted in each, and leaves its risk missing.

        Examples
        --------
        >>> from kdecore.study import Study
        >>> from kdecore.targets import Cusp
        >>> Study(targets=[Cusp()], n=[100, 400], bandwidth=0.1, replicates=3).run("cusp")
        Results(trials=6, failures=0)
        """
        plan = Plan(self)
        allowed_width = None if width is None else as_positive(width, "width")
        most_replicates = as_count(max_replicates, "max_replicates")
        replicates = plan.manifest["replicates"]
        if out is not None:
            ownership.check(out, folders.FILES, plan.manifest)
        with sweeping(out, jobs, progress) as sweep:
            schedule = Schedule(plan.settings, sweep, replicates)
            while True:
                manifest = plan.manifest | {"replicates": replicates}
                results, has_failures = _measure(schedule, manifest)
                is_too_wide = allowed_width is not None and _widest(results) > allowed_width
                if not is_too_wide or replicates >= most_replicates:
                    break
                replicates = min(2 * replicates, most_replicates)
                plan.check_replicates(replicates)
        if out is not None:
            results.save(out)
        if is_too_wide:
            warnings.warn(
                f"after {replicates} replicates a slope's interval is still wider than {width}; "
                "raise max_replicates, or the range of n",
                stacklevel=2,
            )
        if has_failures:
            warnings.warn(_describe_failures(results), stacklevel=2)
        return results


def _measure(schedule: Schedule, manifest: dict[str, Any]) -> tuple[Results, bool]:
    """Run all the trials for the manifest. Return the results, and whether any trial failed."""
    schedule.run_planned(manifest["sizes"], manifest["replicates"])
    searched = search_sizes(schedule, manifest)
    outcomes = schedule.refined(manifest["replicates"])
    manifest = manifest | {"trials": len(outcomes)}
    if schedule.choices:
        manifest["worst_cases"] = [
            cell.columns() | {"size": size, "loss": cell.loss, "density": choice.description}
            for (cell, size), choice in schedule.choices.items()
        ]
    has_failures = any(outcome.error for outcome in outcomes.values())
    return Results(outcomes, searched, manifest), has_failures


def _widest(results: Results) -> float:
    """The width of the widest interval of a slope, leaving out slopes that could not be fitted."""
    widths = [row["high"] - row["low"] for row in results.slopes if not math.isnan(row["slope"])]
    # One replicate gives no interval, which counts as an infinitely wide one.
    return max(np.nan_to_num(widths, nan=math.inf), default=0.0)


def _describe_failures(results: Results) -> str:
    failures = results.failures
    first = failures[0]
    return (
        f"{len(failures)} of {len(results.losses)} trials failed, so their risks are missing; the "
        f"first was {first['method']!r} at n = {first['n']}, with {first['error']}"
    )
