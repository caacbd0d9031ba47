"""Curves of a quantity against a parameter on log scales: their rows, and how each is drawn."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from kdecore._utils.validation import Array
from kdecore._utils.words import LOSS_NAMES, QUANTITY_NAMES
from kdecore.plot import axes, studies, styles, ticks
from kdecore.plot import rows as tidy
from kdecore.plot.legends import Entry
from kdecore.plot.text import Labels, named

if TYPE_CHECKING:
    from pandas import DataFrame

Theory = float | Mapping[Any, float] | None

LOG_TITLE = r"slopes against $n\,/\,\log\,n$"
_USUAL_HEIGHTS = ("risk", "least_size", "loss", "error")
_X_LABELS = {"n": "sample size $n$"}
_STUDY_HEIGHT = "height"
"""The column that holds a study's risk or size, whichever its row's "quantity" names."""
_LONGEST_BAR = 1.5
"""The axes grow to show an interval only up to this factor from its mark, since it may be huge."""


class Curve(NamedTuple):
    """A series and its `theory`: a slope, or NaN, against `abscissa`, which is x or x / log x."""

    series: tidy.Series
    summary: tidy.Summary
    abscissa: Array
    theory: float

    @property
    def has_theory(self) -> bool:
        return not math.isnan(self.theory)

    @property
    def fitted_slope(self) -> float:
        heights = self.summary.y
        if len(heights) < 2 or not np.isfinite(heights).all():
            return math.nan
        slope, _ = np.polyfit(np.log(self.abscissa), np.log(heights), 1)
        return float(slope)

    @property
    def fitted_theory(self) -> Array:
        """The theory's power law, at the height that fits the curve best."""
        power_law = self.abscissa**self.theory
        return power_law * geometric_mean(self.summary.y / power_law)


class Bound(NamedTuple):
    """A lower bound on the risk at each x."""

    label: str
    x: Array
    y: Array


@dataclass(frozen=True)
class CurveRows:
    """The rows to draw, and the roles of their columns.

    `study` is the `Results` that the rows came from, if any. `parameters` are the study's
    parameters other than x.
    """

    table: "DataFrame"
    x: str
    y: str
    labels: Labels | None
    study: Any = None
    parameters: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        source: Any,
        x: str,
        y: tidy.Columns | None,
        by: tidy.Columns | None,
        labels: Labels | None,
    ) -> "CurveRows":
        """Take the rows from a study or a table. Only for a study may `y` be a list."""
        if studies.is_study(source):
            quantities = ["risk"] if y is None else tidy.as_list(y)
            return cls._of_study(source, x, quantities, labels)
        table = tidy.as_table(source)
        if y is None:
            _, sweep_results = tidy.sweep_columns(table)
            y = tidy.first_numeric(table, [*_USUAL_HEIGHTS, *sweep_results])
        tidy.check_column(table, x, "x")
        tidy.check_column(table, str(y), "y")
        # Of a study's files, risks.csv has "ratio_low", and losses.csv has "loss_name".
        is_from_study_file = "size" in table and ("ratio_low" in table or "loss_name" in table)
        if is_from_study_file and by is None and x == "n":
            # Coresets are also measured at the sizes that a search tries, and those make no curve.
            table = table[table["size"].isna() | (table.method == "full")]
        return cls(table, x, str(y), labels)

    @classmethod
    def _of_study(
        cls, results: Any, x: str, quantities: list[str], labels: Labels | None
    ) -> "CurveRows":
        import pandas as pd

        slope_parameter = x if x in results.manifest["grid"] else "n"
        tables = []
        for quantity in quantities:
            table = studies.curves_of(results, quantity, slope_parameter)
            tables.append(table.assign(**{_STUDY_HEIGHT: table[quantity]}))
        table = pd.concat(tables, ignore_index=True)
        tidy.check_column(table, x, "x")
        parameters = studies.other_parameters(results, slope_parameter)
        return cls(table, x, _STUDY_HEIGHT, labels, results, parameters)

    @property
    def loss_column(self) -> str:
        """The column that names the loss. In a study's trials, "loss" holds its value."""
        return "loss_name" if "loss_name" in self.table else "loss"

    @property
    def loss_names(self) -> list[str]:
        text_columns = self.table.select_dtypes(exclude="number")
        if self.loss_column not in text_columns:
            return []
        return self.table[self.loss_column].drop_duplicates().tolist()

    @property
    def is_against_log(self) -> bool:
        """Whether the theory is a power of n / log n."""
        return "against" in self.table and bool((self.table.against == "n/log n").all())

    @property
    def xlabel(self) -> str:
        return named(self.x, self.labels, _X_LABELS.get(self.x))

    def ylabel(self, *, with_loss: bool = True) -> str:
        """Name the height, and the loss too if the rows have just one."""
        quantity = self.y if self.study is None else self.table["quantity"].iloc[0]
        usual_name = QUANTITY_NAMES.get(quantity)
        is_studys_risk = self.study is not None and quantity == "risk"
        if is_studys_risk and studies.are_worst_cases(self.study, self.table["target"]):
            usual_name = "worst risk"
        label = named(quantity, self.labels, usual_name)
        is_callers_label = self.labels is not None and quantity in self.labels
        if is_callers_label or not with_loss or len(self.loss_names) != 1:
            return label
        loss = self.loss_label(self.loss_names[0])
        if quantity in ("risk", "loss"):
            return f"{loss} {label}"
        return f"{label}, {loss} loss"

    def loss_label(self, loss: str) -> str:
        return named(loss, self.labels, LOSS_NAMES.get(loss))

    def with_table(self, table: "DataFrame") -> "CurveRows":
        return replace(self, table=table)

    def chosen(self, wanted_by_column: Mapping[str, Any]) -> "CurveRows":
        """Keep the rows with the wanted value, or values, in each column. None keeps all."""
        table = self.table
        for column, wanted in wanted_by_column.items():
            if wanted is None:
                continue
            if self.study is not None:
                wanted = self.study.levels(column, wanted)
            table_column = self.loss_column if column == "loss" else column
            table = tidy.choose(table, table_column, wanted)
        return self.with_table(table)

    def with_one_loss(self, distinguished: Sequence[str]) -> "CurveRows":
        """Keep only the first loss, unless the loss is among the `distinguished` columns."""
        if not self.loss_names or self.loss_column in distinguished:
            return self
        return self.with_table(tidy.choose_or_first(self.table, self.loss_column, wanted=None))

    def series(self, by: tidy.Columns | None, excluded: Sequence[str] = ()) -> list[tidy.Series]:
        """Split the rows into series. The columns `excluded` tell panels apart, and not series."""
        if not (tidy.numbers(self.table, self.x) > 0).all():
            raise ValueError(
                f"{self.x!r} must be above zero in every row, since its axis is logarithmic"
            )
        excluded = [self.x, self.y, self.loss_column, *excluded]
        columns = tidy.series_columns(self.table, by, parameters=self.parameters, excluded=excluded)
        return list(tidy.series(self.table, columns, self.labels))

    def curve(self, series: tidy.Series, theory: Theory) -> Curve:
        """Summarise a series. A height that a log scale cannot show becomes NaN."""
        x, y, low, high = tidy.summary(series.rows, self.x, self.y)
        can_be_shown = (y > 0) & np.isfinite(y)
        y, low, high = np.where(can_be_shown, [y, low, high], np.nan)
        is_against_log = self.with_table(series.rows).is_against_log
        abscissa = x / np.log(x) if is_against_log else x
        return Curve(series, tidy.Summary(x, y, low, high), abscissa, _theory_of(series, theory))

    def bounds(self) -> list[Bound]:
        """Return a lower bound for each kind of density, or only one if all agree."""
        table = self.table[tidy.numbers(self.table, "bound") > 0]
        if table.empty:
            return []
        by = []
        bounds_at_each_x = table.groupby(self.x).bound.nunique()
        if (bounds_at_each_x > 1).any():
            by = [name for name in ("target", "beta", "dim", "loss") if name in table]

        name = named("bound", self.labels, "minimax lower bound")
        bounds = []
        for series in tidy.series(table, by, self.labels):
            rows = series.rows.drop_duplicates([self.x, "bound"]).sort_values(self.x)
            label = f"{series.label}, {name}" if series.label else name
            bounds.append(Bound(label, tidy.numbers(rows, self.x), tidy.numbers(rows, "bound")))
        return bounds


def _theory_of(series: tidy.Series, theory: Theory) -> float:
    """Return the caller's slope for the series, or else that of its rows, or NaN."""
    if isinstance(theory, Real):
        return float(theory)
    if not isinstance(theory, Mapping | None):
        raise ValueError(f"theory must be a slope, or a dict of slopes by name, not {theory!r}")
    given = axes.entries_for(series.key, theory)
    slope = given[-1] if given else tidy.numbers(series.rows, "theory")[0]  # The last match wins.
    return math.nan if slope is None else float(slope)


def draw_marks(
    ax: Axes, curve: Curve, look: dict[str, Any], *, joined: bool, divisor: Any = 1
) -> Line2D:
    """Draw the curve's heights and their intervals, each divided by `divisor`."""
    x, y, low, high = curve.summary
    defaults: dict[str, Any] = {"linestyle": "-" if joined else "", "label": curve.series.label}
    [line] = ax.plot(x, y / divisor, **(defaults | look))
    axes.error_bars(ax, x, low / divisor, high / divisor, line.get_color())
    for end in (low, high):
        end_in_view = np.clip(end, y / _LONGEST_BAR, y * _LONGEST_BAR)
        ax.update_datalim(np.column_stack([x, end_in_view / divisor]))
    return line


def draw_with_theory(ax: Axes, curve: Curve, look: dict[str, Any]) -> Entry:
    """Draw the marks with the theory's dashes, or joined if there is no theory.

    Return the legend's entry, which states the slopes.
    """
    marks = draw_marks(ax, curve, look, joined=not curve.has_theory)
    handle: Any = marks
    slope = _signed(curve.fitted_slope)
    slopes = f"slope {slope}"
    if curve.has_theory:
        dashes_look: dict[str, Any] = styles.GUIDE | {"color": marks.get_color()}
        [dashes] = ax.plot(curve.summary.x, curve.fitted_theory, **dashes_look)
        handle = (dashes, marks)
        slopes += f", theory {_signed(curve.theory)}"
    name = curve.series.label
    if not name:
        return Entry(handle, slopes, shorter=[f"slope {slope}"])
    return Entry(handle, f"{name}: {slopes}", shorter=[f"{name}: {slope}", name])


def draw_bounds(ax: Axes, bounds: list[Bound]) -> list[Entry]:
    """Draw the first bound solid, and each later one dotted with wider gaps."""
    entries = []
    for index, bound in enumerate(bounds):
        dashes = (1, index) if index > 0 else ()  # The lengths of a dot and of a gap.
        [line] = ax.plot(
            bound.x, bound.y, color=styles.GREY, linewidth=1.6, dashes=dashes, label=bound.label
        )
        short_label = bound.label.replace("minimax lower bound", "lower bound")
        entries.append(Entry(line, bound.label, shorter=[short_label]))
    return entries


def set_scales(ax: Axes) -> None:
    ax.margins(0.06, 0.08)
    ticks.log_scales(ax)


def geometric_mean(values: Array) -> float:
    """Return the geometric mean of the finite values, or NaN if there are none."""
    finite = values[np.isfinite(values)]
    if len(finite) == 0:
        return math.nan
    return float(np.exp(np.log(finite).mean()))


def _signed(slope: float) -> str:
    if math.isnan(slope):
        return "unknown"
    return f"{slope:z.2f}".replace("-", "−")
