"""A table of risks for a paper, in LaTeX, in Markdown or as a data frame."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, Any

from kdecore._utils.tables import Marked, Span, Table, latex, markdown
from kdecore._utils.tables.phrases import joined, with_formulas
from kdecore._utils.validation import look_up
from kdecore._utils.words import LOSS_NAMES, METHOD_NAMES
from kdecore.study.report import numbers
from kdecore.study.report.columns import grid_label
from kdecore.study.report.entries import Layout, Levels
from kdecore.study.report.ties import LEVEL, name_of_test

if TYPE_CHECKING:
    from pandas import DataFrame, Index

_FACTOR_NAMES = {
    "target": "Target",
    "method": "Method",
    "loss": "Loss",
    "size": "Size",
    "n": Marked("n", latex="$n$"),
}
_USUAL_NAMES = {"loss": LOSS_NAMES, "method": METHOD_NAMES}
_NOT_MEASURED = "–"
_HEADING_WIDTH = 13
"""LaTeX wraps a column's heading at this many characters, which is about the width of an entry."""
_ROW_LABEL_WIDTH = 24
_LONG_COUNT = 10**7
"""A count from this size on is printed as a power, if it is one."""


class RiskTable:
    """What `Results.table` returns. Printing it shows the Markdown.

    Parameters
    ----------
    layout : Layout
        The entries, and where each goes.
    labels : dict
        What to print for a factor or a level.

    Examples
    --------
    >>> from kdecore.study import Study
    >>> from kdecore.targets import Cusp
    >>> table = Study(targets=[Cusp()], n=[100, 6400], bandwidth=0.05).run().table()
    >>> table.to_frame().shape
    (2, 1)
    """

    def __init__(self, layout: Layout, labels: Mapping[Any, str]) -> None:
        self._layout = layout
        self._labels = labels
        self._powers = {}  # The power of ten of each loss.
        for loss in layout.level_order["loss"]:
            entries = [entry for entry in layout.entries if entry.levels["loss"] == loss]
            if entries:
                self._powers[loss] = numbers.common_power(entries)

    @property
    def caption(self) -> str:
        """Sentences that explain the entries. They need no escaping in LaTeX or Markdown."""
        replicates = len(self._layout.entries[0].losses)
        if replicates == 1:
            return "Each entry is the loss on one sample." + self._note_on_worst_cases()
        caption = (
            f"Each entry is a mean loss over {replicates} replicates, with its standard error in "
            "parentheses."
        )
        caption += self._note_on_worst_cases()
        if any(entry.is_bold for entry in self._layout.entries):
            caption += (
                " Bold marks the least risk of each comparison, and those that a "
                f"{name_of_test(replicates)} cannot tell from it at the level {LEVEL}, with Holm's "
                "correction."
            )
        return caption

    def to_latex(self) -> str:
        r"""Set the table in LaTeX, for a document that uses the package booktabs.

        Returns
        -------
        str
            A `tabular` environment, to go in a `table` with your own caption or with `caption`.

        Examples
        --------
        >>> from kdecore.study import Study
        >>> from kdecore.targets import Cusp
        >>> table = Study(targets=[Cusp()], n=[100, 6400], bandwidth=0.05).run().table()
        >>> print(table.to_latex().splitlines()[0])
        \begin{tabular}{rr}
        """
        header = self._row_headings()
        for labels in self._column_labels():
            header.append(latex.wrapped(labels[-1], _HEADING_WIDTH, align="r"))
        table = self._table(header)
        return latex.tabular(table._replace(spans=self._spans(), block_starts=self._block_starts()))

    def to_markdown(self) -> str:
        """Write the table in Markdown.

        Returns
        -------
        str
            The table, and under it a paragraph that gives the units and the caption.

        Examples
        --------
        >>> from kdecore.study import Study
        >>> from kdecore.targets import Cusp
        >>> table = Study(targets=[Cusp()], n=[100, 6400], bandwidth=0.05).run().table()
        >>> table.to_markdown().splitlines()[0].replace(" ", "")
        '|n|fullKDE|'
        """
        header = self._row_headings()
        for outermost, *inner in self._column_labels():
            heading = outermost
            for label in inner:
                heading = joined(heading, ", ", label)
            header.append(heading)
        table = markdown.table(self._table(header), aligned=True)
        return f"{table}\n{markdown.text(self._title())}. {self.caption}\n"

    def to_frame(self, values: str = "risk") -> "DataFrame":
        """Give the table's numbers as a pandas data frame, unscaled and with every digit.

        Parameters
        ----------
        values : {"risk", "se", "bold"}
            The risks, their standard errors, or whether each is bold.

        Returns
        -------
        DataFrame
            It has the table's rows and columns, under the study's own names. A risk that failed or
            was not measured is NaN.

        Examples
        --------
        >>> from kdecore.study import Study
        >>> from kdecore.targets import Cusp
        >>> table = Study(targets=[Cusp()], n=[100, 6400], bandwidth=0.05).run().table()
        >>> bool(table.to_frame("se").loc[6400, "full"] < 0.01)
        True
        """
        import pandas as pd

        attribute = look_up(values, {"risk": "risk", "se": "se", "bold": "is_bold"}, "values")
        numbers_by_entry = {entry: getattr(entry, attribute) for entry in self._layout.entries}
        missing = False if attribute == "is_bold" else math.nan
        cells = self._layout.arranged(numbers_by_entry, missing)
        index = self._index(self._layout.row_factors)
        return pd.DataFrame(cells, index, self._index(self._layout.column_factors))

    def __repr__(self) -> str:
        return self.to_markdown()

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def _note_on_worst_cases(self) -> str:
        """Return a space and a sentence about worst risks, if the table holds any."""
        searched_sets = {entry.worst_over for entry in self._layout.entries}
        if searched_sets == {None}:
            return ""
        if len(searched_sets) > 1:
            subject = " For a class or a list of targets, it is the worst risk found there"
        else:
            subject = f" It is the worst risk found over {searched_sets.pop()}"
        return f"{subject}, so it estimates the supremum from below."

    @property
    def _quantity(self) -> str:
        is_worst = all(entry.worst_over for entry in self._layout.entries)
        return "worst risk" if is_worst else "risk"

    def _index(self, factors: list[str]) -> "Index | None":
        import pandas as pd

        if not factors:
            return None
        index = pd.MultiIndex.from_tuples(self._layout.distinct(factors), names=factors)
        return index if len(factors) > 1 else index.get_level_values(0)

    def _table(self, header: list[str]) -> Table:
        rows = zip(self._row_labels(), self._cells(), strict=True)
        numeric = [self._is_numeric(factor) for factor in self._layout.row_factors]
        entry_columns = len(header) - len(numeric)
        numeric += [True] * entry_columns
        return Table(header, [labels + cells for labels, cells in rows], numeric)

    def _cells(self) -> list[list[str]]:
        """Return the text of the entries, by row and column."""
        layout = self._layout
        texts = {}
        # Entries are compared both along rows and down columns, so a loss has one precision.
        for loss, power in self._powers.items():
            group = [entry for entry in layout.entries if entry.levels["loss"] == loss]
            decimals = numbers.decimals_for(group, power)
            for entry in group:
                texts[entry] = numbers.cell_text(entry, power, decimals)
        return layout.arranged(texts, missing=_NOT_MEASURED)

    def _row_headings(self) -> list[str]:
        return [self._factor_name(factor) for factor in self._layout.row_factors]

    def _row_labels(self) -> list[list[str]]:
        """Return the labels of each row. Outer labels that repeat the row above are blank."""
        factors = self._layout.row_factors
        rows = []
        previous: Levels = ()
        for levels in self._layout.distinct(factors):
            labels = []
            for depth, factor in enumerate(factors):
                is_repeated = levels[: depth + 1] == previous[: depth + 1]
                label = "" if is_repeated else self._level_name(factor, levels[depth])
                labels.append(latex.wrapped(label, _ROW_LABEL_WIDTH, align="l"))
            rows.append(labels)
            previous = levels
        return rows

    def _block_starts(self) -> list[int]:
        """Return the rows at which the outermost factor changes, unless it does so on every row."""
        rows = self._layout.distinct(self._layout.row_factors)
        starts = []
        for index, (above, row) in enumerate(pairwise(rows), start=1):
            if row[0] != above[0]:
                starts.append(index)
        block_count = len(starts) + 1
        return starts if block_count < len(rows) else []

    def _column_labels(self) -> list[list[str]]:
        """Return the labels of each column, from the outermost factor to the innermost."""
        factors = self._layout.column_factors
        if not factors:
            return [[self._quantity.capitalize()]]
        columns = []
        for levels in self._layout.distinct(factors):
            pairs = zip(factors, levels, strict=True)
            columns.append([self._column_label(factor, level) for factor, level in pairs])
        return columns

    def _column_label(self, factor: str, level: Any) -> str:
        """Name a level in a heading, where a bare number would not say what it is."""
        name = self._level_name(factor, level)
        if isinstance(level, str):
            return name
        return joined(self._factor_name(factor), " = ", name)

    def _spans(self) -> list[list[Span]]:
        """Return LaTeX's lines above the header: the title, and then each outer factor's levels."""
        row_factor_count = len(self._layout.row_factors)
        gap = [Span("", row_factor_count)] if row_factor_count else []
        columns = self._column_labels()
        lines = [[*gap, Span(self._title(), len(columns))]]
        for depth in range(1, len(self._layout.column_factors)):
            spans = []
            for outer_labels, run in groupby(labels[:depth] for labels in columns):
                spans.append(Span(outer_labels[-1], len(list(run))))
            lines.append(gap + spans)
        return lines

    def _title(self) -> str:
        """Say what the entries are. If the losses label rows or columns, their units go there."""
        if "loss" in self._layout.row_factors + self._layout.column_factors:
            return self._quantity.capitalize()
        loss = self._layout.entries[0].levels["loss"]  # All the entries share it.
        return joined(self._name("loss", loss), f" {self._quantity}", self._units(loss))

    def _units(self, loss: str) -> str:
        if self._powers[loss] == 0:
            return ""
        return joined(" (units of ", numbers.as_power(10, self._powers[loss]), ")")

    def _is_numeric(self, factor: str) -> bool:
        return not any(isinstance(level, str) for level in self._layout.level_order[factor])

    def _factor_name(self, factor: str) -> str:
        if factor in self._labels:
            return with_formulas(self._labels[factor])
        return _FACTOR_NAMES.get(factor, factor)

    def _level_name(self, factor: str, level: Any) -> str:
        if factor == "loss":
            return joined(self._name(factor, level), self._units(level))
        if isinstance(level, str):
            return self._name(factor, level)
        if level is None:
            return "all"  # An estimator keeps every point, so it has no size.
        if factor in ("n", "size"):
            return _count(level)
        return _distinct_label(level, self._layout.level_order[factor])

    def _name(self, factor: str, level: str) -> str:
        """Return the caller's label for a level, or our usual one, or else the level as text."""
        usual_names = _USUAL_NAMES.get(factor, {})
        label = self._labels.get(level, usual_names.get(level))
        return level if label is None else with_formulas(label)


def _count(count: int) -> str:
    if count >= _LONG_COUNT:
        for base in (10, 2):
            exponent = round(math.log(count, base))
            if base**exponent == count:
                return numbers.as_power(base, exponent)
    return f"{count:,}"


def _distinct_label(value: Any, others: Sequence[Any]) -> str:
    """Write a value of the grid briefly, or with every digit if it would read like another."""
    labels = [grid_label(other) for other in others]
    if labels.count(grid_label(value)) > 1:
        return str(value)
    return grid_label(value)
