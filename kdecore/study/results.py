"""A study's outcomes, as tidy tables."""

from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, Self

from kdecore import _migrations
from kdecore._utils.files import PathLike, atomic_path
from kdecore._utils.validation import Array, look_up
from kdecore.study import folders, lower_bounds
from kdecore.study.curves import ABSCISSAE, Curves
from kdecore.study.losses import resolve
from kdecore.study.report import columns, latex, page
from kdecore.study.slopes import Estimate
from kdecore.study.tables import Row
from kdecore.study.trials import FULL, Cell, Outcome, Trial


class Results:
    """What `Study.run` returns. Each table is a list of dicts, which `pandas.DataFrame` accepts.

    A risk is a loss's mean over the replicates. Beside each figure, `se` is its Monte Carlo
    standard error, and `low` and `high` are the ends of a 95% interval. Both are bootstrapped.

    Parameters
    ----------
    outcomes : mapping
        The outcome of each trial.
    searched : mapping
        The sizes that each search for m* measured.
    manifest : dict
        The study's parameters.

    Notes
    -----
    An interval is the percentiles of a bootstrap over the replicates, widened by Student's t since
    they may be few. The squared bias is the mean inner product of two replicates' errors, which is
    unbiased and so can come out negative.

    There is no lower bound for the Hellinger loss, at a point where every bump vanishes, such as 0,
    or at an n that would need over 131,072 bumps.

    Examples
    --------
    >>> from kdecore.study import Study
    >>> from kdecore.targets import Cusp
    >>> results = Study(targets=[Cusp()], n=[100, 6400], bandwidth=0.05).run()
    >>> [row["n"] for row in results.risks]
    [100, 6400]
    """

    def __init__(
        self,
        outcomes: Mapping[Trial, Outcome],
        searched: Mapping[Any, list[int]],
        manifest: dict[str, Any],
    ) -> None:
        self.manifest, self._losses = manifest, manifest.get("losses", {"l2": "l2"})

        def place(t: Trial) -> tuple[Any, ...]:
            loss = list(self._losses).index(t.loss_name)
            return t.target, t.n, t.method, loss, t.size or 0, t.replicate

        self._outcomes = {trial: outcomes[trial] for trial in sorted(outcomes, key=place)}
        self._searched = {Cell(*cell): sizes for cell, sizes in searched.items()}
        self._curves = Curves(self._outcomes, self._searched, manifest)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Results.__init__(self, *_migrations.results_arguments(state))

    @cached_property
    def losses(self) -> list[Row]:
        """One row for each trial, with its `loss`, the points `kept`, and any `error`."""
        return [
            dict(zip(Trial._fields[:5], trial, strict=False))
            | outcome._asdict()
            | {"loss_name": trial.loss_name}
            for trial, outcome in self._outcomes.items()
        ]

    @property
    def failures(self) -> list[Row]:
        """The rows of `losses` whose trial raised."""
        return [row for row in self.losses if row["error"]]

    @cached_property
    def risks(self) -> list[Row]:
        """The risk at each target, n, method, size and loss, and its ratio to the full KDE's."""
        return list(self._curves.risks())

    @cached_property
    def bias_variance(self) -> list[Row]:
        """The mean squared L2 or pointwise loss of each estimator, as squared bias and variance."""
        return list(self._curves.bias_variance())

    @cached_property
    def least_sizes(self) -> list[Row]:
        """The least size m* at each target, n, method and loss. NaN means that none was found."""
        return list(self._curves.least_sizes())

    @cached_property
    def slopes(self) -> list[Row]:
        """Log-log slopes of each risk and size, against n and (as `log_slope`) against n/log n."""
        return list(self._curves.slopes())

    @cached_property
    def local_slopes(self) -> list[Row]:
        """The slope from each n to the next. Where these still drift, the limit is not reached."""
        return list(self._curves.local_slopes())

    @cached_property
    def lower_bounds(self) -> list[Row]:
        """The computed bound on the minimax risk, for targets on [-1/2, 1/2]^d with a `beta`."""
        return [
            {"target": setting["target"], "n": setting["n"], "loss": name, "bound": bound}
            for setting, (name, loss) in product(self.manifest["settings"], self._losses.items())
            if (bound := lower_bounds.for_setting(setting, loss)) is not None
        ]

    def slope(
        self,
        quantity: str,
        *,
        method: str = FULL,
        target: str | None = None,
        loss: Any = None,
        against: str | Callable[[Array], Array] = "n",
    ) -> Estimate:
        """Fit the slope of one curve, on log scales.

        Parameters
        ----------
        quantity : {"risk", "least_size", "kept"}
            What grows or falls with n.
        method : str
            The name of a method or an estimator. The default is the full KDE.
        target : str, optional
            The target's name, if there are several.
        loss : str or loss, optional
            The loss or its name, if there are several.
        against : {"n", "n/log n"} or function of n
            The abscissa. A function gives a fit with any other log factor.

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
        scale = against if callable(against) else look_up(against, ABSCISSAE, "abscissa")
        wanted = product([quantity], [target], [method], self._loss_names(loss))
        found = [
            curve
            for asked in wanted
            for key, curve in self._curves.by_n.items()
            if all(part in (None, own) for part, own in zip(asked, key, strict=True))
        ]
        if len(found) != 1:
            raise ValueError(
                f"{len(found)} slopes match; the (quantity, target, method, loss) at hand are "
                f"{list(self._curves.by_n)}, and a slope needs two or more n"
            )
        return self._curves.fit(found[0], scale)[0]

    def to_latex(self, table: str = "slopes") -> str:
        """Set a table in LaTeX, for a document that uses the package booktabs.

        Parameters
        ----------
        table : str
            "slopes", which has the theory beside each, "local_slopes", "risks", "least_sizes",
            "bias_variance" or "lower_bounds".

        Returns
        -------
        str
            A `tabular` environment.

        Examples
        --------
        >>> from kdecore.study import Study
        >>> from kdecore.targets import Lacunary
        >>> results = Study(targets=[Lacunary()], n=[100, 6400], bandwidth=0.01).run()
        >>> results.to_latex("slopes").splitlines()[2].split(" & ")[5:7]
        ['Theory', 'Slope']
        """
        name = look_up(table, {name: name for name in columns.TABLES}, "table")
        if not (rows := getattr(self, name)):
            raise ValueError(f"this study has no {name}; see what that table needs in its help")
        return latex.tabular(columns.as_text(name, rows))

    def report(self, path: PathLike, *, title: str = "Rate study") -> None:
        """Write the tables, the figure and the manifest as one web page that needs no other file.

        Parameters
        ----------
        path : path
            The HTML file. Its folder is created if need be.
        title : str
            The page's heading.

        Examples
        --------
        >>> from kdecore.study import Study
        >>> from kdecore.targets import Cusp
        >>> Study(targets=[Cusp()], n=[100, 6400], bandwidth=0.05).run().report("report.html")
        """
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as scratch:
            scratch.write_text(page.html(self, title), encoding="utf-8")

    def save(self, folder: PathLike) -> None:
        """Write the measured tables as CSV, and manifest.json.

        Parameters
        ----------
        folder : path
            It is created if need be.

        Examples
        --------
        >>> from kdecore.study import Study
        >>> from kdecore.targets import Cusp
        >>> Study(targets=[Cusp()], n=[100, 6400], bandwidth=0.05).run().save("cusp")
        """
        folders.write(folder, self)

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """Open the results that a study saved, with any release.

        Parameters
        ----------
        folder : path
            It holds the tables and manifest.json. No code is run from it.

        Returns
        -------
        Results
            With every table, made anew from the trials.

        Examples
        --------
        >>> from kdecore.study import Results, Study
        >>> from kdecore.targets import Cusp
        >>> results = Study(targets=[Cusp()], n=[100, 6400], bandwidth=0.05).run("cusp")
        >>> Results.load("cusp").slopes == results.slopes
        True
        """
        return cls(*folders.read(folder))

    def __repr__(self) -> str:
        return f"Results(trials={len(self.losses)}, failures={len(self.failures)})"

    def _loss_names(self, loss: Any) -> list[str]:
        if loss is None or (isinstance(loss, str) and loss in self._losses):
            return [name for name in self._losses if loss in (None, name)]
        kind = loss.lower() if isinstance(loss, str) else resolve(loss)._kind.lower()
        kinds = {name: own.lower() for name, own in self._losses.items()}
        return [name for name, own in kinds.items() if kind in (own, own.partition("(")[0])]
