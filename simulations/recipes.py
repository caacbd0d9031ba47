"""What the density studies share: sample sizes, bandwidth rules and the running of a `Study`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from kdecore.study import Results, Study, sweep
from simulations.report import Check, Options, Row

# The c in h = c n^(-1/(2β+d)) that suits the lacunary density, by (dim, beta).
_CONSTANTS = {
    "flat-top": {(1, 0.5): 0.47, (1, 1): 0.13, (1, 2): 0.058, (1, 3): 0.045}
    | {(2, 0.5): 0.37, (2, 1): 0.148, (2, 2): 0.072, (2, 3): 0.053},
    "gaussian": {(1, 0.5): 0.34, (1, 1): 0.091, (1, 2): 0.033, (1, 3): 0.036}
    | {(2, 0.5): 0.255, (2, 1): 0.102, (2, 2): 0.044, (2, 3): 0.044},
}


def ladder(top: int) -> list[int]:
    """Sample sizes from 2^10 to 2^top, in steps of 4."""
    return [2**power for power in range(10, top + 1, 2)]


def smoothness_used(beta: float, kernel: str) -> float:
    """The Gaussian's bias never falls faster than h²."""
    return min(beta, 2) if kernel == "gaussian" else beta


def rule(beta: float, dim: int, kernel: str, scale: float = 1.0) -> Callable[[int], float]:
    """The bandwidth as a function of n."""
    constant = scale * _CONSTANTS[kernel][dim, beta]
    return lambda n: constant * n ** (-1 / (2 * smoothness_used(beta, kernel) + dim))


class Batch:
    """Runs a module's studies, and keeps what its manifest and its verdict need."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.parameters: dict[str, Any] = {}
        self.failures = 0

    def run(self, name: str, study: Study) -> Results:
        study = replace(study, seed=self.options.seed)
        results = study.run(self.options.work / name, jobs=self.options.jobs, progress=True)
        widths = {str(s["n"]): s["bandwidth"] for s in results.manifest["settings"]}
        shared = {k: v for k, v in results.manifest.items() if k not in ("settings", "theory")}
        self.parameters[name] = shared | {"bandwidth_by_n": widths}
        self.failures += len(results.failures)
        return results

    def sweep(self, name: str, trial: Any, grid: dict[str, Any], replicates: int) -> list[Row]:
        options = self.options
        rows = sweep(
            trial,
            grid,
            replicates=replicates,
            seed=options.seed,
            out=options.work / name,
            jobs=options.jobs,
            progress=True,
        )
        self.parameters[name] = {axis: list(values) for axis, values in grid.items()}
        self.parameters[name]["replicates"] = replicates
        self.failures += sum("failure" in row for row in rows)
        return rows

    def check(self) -> Check:
        return Check("failed trials", self.failures, band=(0, 0), labels={"quantity": "failures"})


def losses_by_size(results: Results, method: str, sizes: list[int]) -> list[list[float]]:
    """One row of replicates for each size, from a study with one target and one n."""
    rows = [row for row in results.losses if row["method"] == method]
    return [[row["loss"] for row in rows if row["size"] == size] for size in sizes]


def make_check(quantity: str, labels: dict[str, Any], *numbers: Any, **options: Any) -> Check:
    """A check that is named after its labels."""
    shown = {"beta": "beta {:g}", "dim": "d {}", "n": "n {}", "cutoff_factor": "T {:g}/h"}
    parts = [shown.get(key, "{}").format(value) for key, value in labels.items()]
    name = f"{quantity}: {', '.join(parts)}"
    options["labels"] = {"quantity": quantity, **labels}
    return Check(name, *numbers, **options)
