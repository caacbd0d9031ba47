"""A study's outcomes, as tidy tables."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from kdecore import _migrations
from kdecore._utils.files import PathLike, atomic_path
from kdecore._utils.tables import latex
from kdecore._utils.validation import look_up
from kdecore.study import folders, lower_bounds
from kdecore.study.core.curves import Curves
from kdecore.study.core.places import Cell, Trial
from kdecore.study.core.results import Risks, in_order, trial_rows
from kdecore.study.core.slopes import Estimate
from kdecore.study.core.trials import Outcome
from kdecore.study.coresets.sizes import Sizes
from kdecore.study.design.lookup import find_curve, places_at
from kdecore.study.report import columns, page
from kdecore.study.report.entries import Factors, lay_out
from kdecore.study.report.factors import levels_of
from kdecore.study.report.risk_table import RiskTable
from kdecore.study.tables import Row


class Results:
    """What `Study.run` returns. Each table is a list of dicts, which `pandas.DataFrame` accepts.

    A risk is a loss's mean over the replicates. Beside each figure, `se` is its Monte Carlo
    standard error, and `low` and `high` are the ends of a 95% interval. `failed` and `infinite`
    count its trials that raised, and those whose loss was infinite. A curve with any such trial
    has no slope.

    Parameters
    ----------
    outcomes : mapping
        The outcome of each trial.
    searched : mapping
        The sizes that each search for the least size m* measured.
    manifest : dict
        The study's parameters.

    Notes
    -----
    A risk and its slope have Student's intervals, from the jackknife on the log scale. A ratio, a
    least size and its slope have a bootstrap's percentile intervals, widened by Student's t. A
    numerical error that stays above half the standard error is added to the interval.

    The squared bias is the mean inner product of two replicates' errors. That is unbiased, and so
    can come out negative.

    Only the Lp, sup and pointwise losses have lower bounds. The bound over `Bumps` is missing at a
    point where every bump vanishes, such as 0, and at an n that would need over 131,072 bumps.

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
        self.manifest = _migrations.study_manifest(manifest)
        self._outcomes = in_order(outcomes, self.manifest)
        self._searched = {Cell(*cell): sizes for cell, sizes in searched.items()}
        self._risks = Risks(self._outcomes, self.manifest)
        self._sizes = Sizes(self._risks, self._searched, self._outcomes)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle only the trials and the manifest. The tables are computed again on loading."""
        return {name: vars(self)[name] for name in ("_outcomes", "_searched", "manifest")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Results.__init__(self, *_migrations.results_arguments(state))

    @cached_property
    def losses(self) -> list[Row]:
        """One row for each trial, with its `loss`, the points `kept`, and any `error`."""
        return list(trial_rows(self._outcomes))

    @property
    def failures(self) -> list[Row]:
        """The rows of `losses` whose trial raised."""
        return [row for row in self.losses if row["error"]]

    @cached_property
    def risks(self) -> list[Row]:
        """The risk at each target, n, method, size and loss, and its ratio to the full KDE's."""
        return list(self._risks.rows())

    @cached_property
    def comparisons(self) -> list[Row]:
        """The risk of each `method` minus that of each `other`, with its paired standard error."""
        return list(self._risks.comparisons())

    @cached_property
    def bias_variance(self) -> list[Row]:
        """Each estimator's mean squared error, split into squared bias and variance."""
        return list(self._risks.bias_variance())

    @cached_property
    def least_sizes(self) -> list[Row]:
        """The least size m* at each target, n, method and loss. NaN means that none was found."""
        return list(self._sizes.rows())

    @cached_property
    def slopes(self) -> list[Row]:
        """Log-log slopes of each risk and size, against each parameter with the others fixed."""
        return list(self._curves.slopes())

    @cached_property
    def local_slopes(self) -> list[Row]:
        """The slope from each n to the next. Where these still drift, the limit is not reached."""
        return list(self._curves.local_slopes())

    @cached_property
    def lower_bounds(self) -> list[Row]:
        """Minimax lower bounds over each target's class, or over `Bumps` for a single density.

        The column `applies` is true if the target is a class or is itself one of the `Bumps`.
        """
        rows = []
        for setting in self.manifest["settings"]:
            place = {"target": setting["target"], "n": setting["n"], **setting["point"]}
            applies = setting["is_bumps"] or bool(setting.get("class"))
            for name, loss in self.manifest["losses"].items():
                bound = lower_bounds.for_setting(setting, loss)
                if bound is not None:
                    rows.append(place | {"loss": name, "bound": bound, "applies": applies})
        return rows

    def slope(
        self,
        quantity: str,
        *,
        method: Any = None,
        target: Any = None,
        loss: Any = None,
        against: str | Callable[..., float] = "n",
        **fixed: Any,
    ) -> Estimate:
        """Fit the slope of one curve, on log scales.

        Parameters
        ----------
        quantity : {"risk", "least_size", "kept"}
            The height of the curve.
        method : str, optional
            The name of a method or an estimator. The default is the full KDE, or the only one.
        target : str or target, optional
            The target or its name, if there are several.
        loss : str or loss, optional
            The loss or its name, if there are several.
        against : str or function
            The abscissa: "n", "n/log n", a parameter of the grid, or a function of any of them.
        **fixed
            The value of n, or of a parameter of the grid, at which to fit. If a parameter is
            not fixed, its values share one slope, and each has its own intercept.

        Returns
        -------
        Estimate
            The slope and its interval. They are NaN if a trial failed or a risk is infinite.

        Examples
        --------
        >>> from kdecore.study import Study
        >>> from kdecore.targets import Cusp
        >>> results = Study(targets=[Cusp()], n=[100, 6400], bandwidth=lambda n: n**-0.25 / 5).run()
        >>> round(results.slope("risk").value, 1)
        -0.4
        """
        heights = self._curves.heights
        curve = find_curve(list(heights), self.manifest, quantity, target, method, loss)
        places = places_at(list(heights[curve]), fixed)
        return self._curves.fit(curve, places, against).estimate

    def levels(self, factor: str, chosen: Any = None) -> list[Any]:
        """List the values that a factor of the study takes, as its tables name them.

        Parameters
        ----------
        factor : str
            "target", "method", "loss", "n", "size" or a parameter of the grid.
        chosen : object or list, optional
            Values, names, or the objects that the study was given. Only these are listed.

        Returns
        -------
        list
            The values, in the order in which they were given. Those of n and size are sorted.

        Examples
        --------
        >>> from kdecore.study import Study
        >>> from kdecore.targets import Cusp
        >>> results = Study(targets=[Cusp()], n=[100, 6400], bandwidth=0.05).run()
        >>> results.levels("n"), results.levels("target", Cusp())
        ([100, 6400], ['cusp'])
        """
        return levels_of(self.manifest, factor, chosen)

    def table(
        self,
        rows: Factors | None = None,
        cols: Factors = "method",
        *,
        bold: Factors | None = "method",
        labels: Mapping[Any, str] | None = None,
        **chosen: Any,
    ) -> RiskTable:
        """Arrange the risks as a paper's table, with standard errors and the best in bold.

        The factors are "target", "method", "loss", "n", "size" and the parameters of the grid. One
        that has several levels must be in `rows` or `cols`, or have one level chosen.

        Parameters
        ----------
        rows, cols : str or list of str
            The factors of the rows and of the columns, outermost first. By default the rows take
            every factor that varies and is not in `cols`.
        bold : str, list of str or None
            Entries that differ only in these factors are compared. The least risk is bold, with
            those that a paired test cannot tell from it. None makes nothing bold.
        labels : dict, optional
            What to print for a factor or for a level's name. These may hold mathematics between
            dollar signs, whereas a name in the study is always text.
        **chosen
            The level of a factor to show, such as `loss="ise"`, or a list of levels in order.

        Returns
        -------
        RiskTable
            It has `to_latex`, `to_markdown`, `to_frame` and a `caption`.

        Notes
        -----
        Each loss has one power of ten for all its entries. The test permutes the signs of the
        replicates' differences, or is a t-test if there are fewer than 16. It is two-sided, at the
        level 0.05, with Holm's correction for all pairs in a comparison.

        An infinite risk is never bold. An entry with a failed trial reads "failed", and is left
        out of its comparison. With one replicate there is no test, and nothing is bold.

        Examples
        --------
        >>> from kdecore.study import Study, estimators
        >>> from kdecore.targets import Cusp
        >>> rivals = {"coarse": estimators.Histogram(bandwidth=0.5)}
        >>> results = Study(targets=[Cusp()], n=[6400], bandwidth=0.02, estimators=rivals).run()
        >>> table = results.table(rows=["target", "n"], cols="method", loss="l2")
        >>> table.to_frame("bold").to_dict("list")
        {'full': [True], 'coarse': [False]}
        """
        layout = lay_out(self, rows, cols, bold, chosen)
        return RiskTable(layout, {} if labels is None else labels)

    def to_latex(self, table: str = "slopes") -> str:
        """Set a whole tidy table in LaTeX, for a document that uses the package booktabs.

        To compare risks side by side, use the method `table` instead.

        Parameters
        ----------
        table : str
            "slopes", which has the theory beside each, "local_slopes", "risks", "comparisons",
            "least_sizes", "bias_variance" or "lower_bounds".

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
        rows = getattr(self, name)
        if not rows:
            raise ValueError(f"this study has no {name}; see what that table needs in its help")
        return latex.tabular(columns.as_text(name, rows, self.manifest["grid"]))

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

    @cached_property
    def _curves(self) -> Curves:
        """The curves in the tables' order: each risk with its points kept, then least sizes."""
        sizes = self._sizes.heights()
        heights = {}
        for curve, risks in self._risks.heights().items():
            heights[curve] = risks
            kept = curve._replace(quantity="kept")
            if kept in sizes:
                heights[kept] = sizes[kept]
        return Curves(heights | sizes, self.manifest)
