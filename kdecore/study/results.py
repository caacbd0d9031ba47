"""A study's outcomes, as tidy tables."""

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kdecore._utils.files import PathLike
from kdecore._utils.validation import Array
from kdecore.study.least_size import crossing
from kdecore.study.slopes import Estimate, interval, resampled_means, resampled_slope
from kdecore.study.tables import Row, write_manifest, write_table
from kdecore.study.trials import FULL, Outcome, Trial

_TABLES = ("losses", "risks", "least_sizes", "slopes")


class Results:
    """What `Study.run` returns. Each table is a list of dicts, which `pandas.DataFrame` accepts.

    A loss is ||estimate - target||₂, and a risk is its mean over the replicates. `low` and `high`
    are the ends of a 95% interval, bootstrapped over the replicates.

    Parameters
    ----------
    outcomes : mapping
        The outcome of each trial.
    searched : mapping
        The sizes that each search for m* measured.
    manifest : dict
        The study's parameters.

    Examples
    --------
    >>> from kdecore.study import Study
    >>> from kdecore.targets import Cusp
    >>> results = Study(targets=[Cusp()], n=[100, 6400], bandwidth=lambda n: n**-0.25 / 5).run()
    >>> [row["n"] for row in results.risks]
    [100, 6400]
    """

    def __init__(
        self,
        outcomes: Mapping[Trial, Outcome],
        searched: Mapping[tuple[str, int, str], list[int]],
        manifest: dict[str, Any],
    ) -> None:
        def place(trial: Trial) -> tuple[Any, ...]:
            return trial.target, trial.n, trial.method, trial.size or 0, trial.replicate

        self.manifest = manifest
        self._outcomes = {trial: outcomes[trial] for trial in sorted(outcomes, key=place)}
        self._searched, self._count = searched, manifest["replicates"]
        cells = defaultdict(list)
        for trial, outcome in self._outcomes.items():
            cells[trial.target, trial.n, trial.method, trial.size].append(outcome[:2])
        # Rows of losses and of points kept, without the sizes that only a search's scout saw.
        self._cells = {cell: np.array(v).T for cell, v in cells.items() if len(v) == self._count}

    @cached_property
    def losses(self) -> list[Row]:
        """One row for each trial: target, n, replicate, method, size, loss, kept and error."""
        return [trial._asdict() | outcome._asdict() for trial, outcome in self._outcomes.items()]

    @property
    def failures(self) -> list[Row]:
        """The rows of `losses` whose trial raised."""
        return [row for row in self.losses if row["error"]]

    @cached_property
    def risks(self) -> list[Row]:
        """The risk at each target, n, method and size, and its ratio to the full KDE's."""
        rows = []
        for (target, n, method, size), (losses, kept) in self._cells.items():
            count = int(np.sum(~np.isnan(losses)))
            rows.append(
                {"target": target, "n": n, "method": method, "size": size, "replicates": count}
                | _columns(resampled_means(losses), count, "risk", "")
                | _columns(self._ratio(target, n, losses), count, "ratio", "ratio_")
                | _columns(resampled_means(kept), count, "kept", "kept_")
            )
        return rows

    @cached_property
    def least_sizes(self) -> list[Row]:
        """The least size m* at each target, n and method. NaN means that none was found."""
        return [
            {"target": target, "n": n, "method": method}
            | _columns(resampled, self._count, "least_size", "")
            for (target, n, method), resampled in self._least_sizes.items()
        ]

    @cached_property
    def slopes(self) -> list[Row]:
        """Log-log slopes against n: of m*, and of the risk and size where no size is asked for."""
        curves: dict[tuple[str, str, str], dict[int, Array]] = defaultdict(dict)
        for (target, n, method, size), (losses, kept) in self._cells.items():
            if method == FULL or size is None:
                curves["risk", target, method][n] = resampled_means(losses)
            if size is None:
                curves["kept", target, method][n] = resampled_means(kept)
        for (target, n, method), resampled in self._least_sizes.items():
            curves["least_size", target, method][n] = resampled
        rows = []
        for (quantity, target, method), curve in curves.items():
            if len(curve) > 1:
                ns, values = np.array(list(curve), dtype=float), np.array(list(curve.values()))
                slope, low, high = resampled_slope(ns, values, self._count)
                labels = {"quantity": quantity, "target": target, "method": method}
                rows.append(labels | {"slope": slope, "low": low, "high": high})
        return rows

    def slope(self, quantity: str, *, method: str = FULL, target: str | None = None) -> Estimate:
        """Look up one row of `slopes`.

        Parameters
        ----------
        quantity : {"risk", "least_size", "kept"}
            What grows or falls with n.
        method : str
            The method's name. The default is the full KDE.
        target : str, optional
            The target's name, if there are several.

        Returns
        -------
        Estimate
            The slope and its interval.

        Examples
        --------
        >>> from kdecore.study import Study
        >>> from kdecore.targets import Cusp
        >>> results = Study(targets=[Cusp()], n=[100, 6400], bandwidth=lambda n: n**-0.25 / 5).run()
        >>> round(results.slope("risk").value, 1)
        -0.4
        """
        known = {(row["quantity"], row["method"], row["target"]): row for row in self.slopes}
        found = [known[k] for k in known if k[:2] == (quantity, method) and target in (None, k[2])]
        if len(found) != 1:
            raise ValueError(
                f"{len(found)} slopes match; the (quantity, method, target) at hand are "
                f"{list(known)}, and a slope needs two or more n"
            )
        return Estimate(found[0]["slope"], found[0]["low"], found[0]["high"])

    def save(self, folder: PathLike) -> None:
        """Write each table as CSV, and manifest.json.

        Parameters
        ----------
        folder : path
            It is created if need be.

        Examples
        --------
        >>> from kdecore.study import Study
        >>> from kdecore.targets import Cusp
        >>> results = Study(targets=[Cusp()], n=[100, 6400], bandwidth=lambda n: n**-0.25 / 5).run()
        >>> results.save("cusp")
        """
        Path(folder).mkdir(parents=True, exist_ok=True)
        for table in _TABLES:
            write_table(Path(folder, f"{table}.csv"), getattr(self, table))
        write_manifest(Path(folder, "manifest.json"), self.manifest)

    def __repr__(self) -> str:
        return f"Results(trials={len(self.losses)}, failures={len(self.failures)})"

    def _ratio(self, target: str, n: int, losses: Array) -> Array:
        full = self._cells[target, n, FULL, n][0]
        return 1 + resampled_means(losses - full) / resampled_means(full)

    @cached_property
    def _least_sizes(self) -> dict[tuple[str, int, str], Array]:
        found = {}
        for (target, n, method), sizes in self._searched.items():
            losses = {size: self._cells[target, n, method, size][0] for size in sizes}
            ratios = {size: self._ratio(target, n, row) for size, row in losses.items()}
            found[target, n, method] = (
                crossing(ratios, n, self.manifest["factor"])
                if ratios
                else resampled_means(np.full(self._count, math.nan))
            )
        return found


def _columns(resampled: Array, count: int, name: str, prefix: str) -> Row:
    """An interval on the log scale, which keeps its ends above zero."""
    value, low, high = map(math.exp, interval(np.log(resampled), count))
    return {name: value, f"{prefix}low": low, f"{prefix}high": high}
