"""How a figure's rows of data are divided among a grid of panels, and what each is called."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from kdecore.plot import rows as tidy
from kdecore.plot.curves import CurveRows

_MOST_SIDE_BY_SIDE = 4
"""If only `col` is given, more panels than this continue on further rows."""


class Panel(NamedTuple):
    """A panel's position, its data, and the titles, if any, above it and on its right."""

    row: int
    column: int
    data: CurveRows
    top_title: str
    side_title: str = ""


@dataclass(frozen=True)
class Facets:
    """The variables that change `down` the grid of panels, and those that change `across` it."""

    down: list[str]
    across: list[str]

    @classmethod
    def of(cls, data: CurveRows, row: tidy.Columns | None, col: tidy.Columns | None) -> "Facets":
        """Check the caller's `row` and `col`. With neither, divide by target, quantity and loss."""
        if row is None and col is None:
            return cls._default(data)
        down = _checked_columns(data, row, "row")
        across = _checked_columns(data, col, "col")
        for name in down + across:
            if (down + across).count(name) > 1:
                raise ValueError(f"{name!r} is named twice; give it once, in row or in col")
        return cls(down, across)

    @classmethod
    def _default(cls, data: CurveRows) -> "Facets":
        def if_it_varies(name: str) -> list[str]:
            varies = name in data.table and data.table[name].nunique() > 1
            return [name] if varies else []

        targets = if_it_varies("target")
        quantities = if_it_varies("quantity")
        losses = [data.loss_column] if len(data.loss_names) > 1 else []
        if targets and (quantities or losses):
            return cls(targets, quantities + losses)
        if quantities and losses:
            return cls(quantities, losses)
        return cls([], targets + quantities + losses)

    @property
    def columns(self) -> list[str]:
        return self.down + self.across

    def panels(self, data: CurveRows) -> list[Panel]:
        """Divide the data into panels. A place in the grid that has no data gets no panel."""
        if self.down and self.across:
            return list(self._crossed(data))
        parts = list(tidy.series(data.table, self.columns, None))
        column_count = 1
        if self.across:
            row_count = math.ceil(len(parts) / _MOST_SIDE_BY_SIDE)
            column_count = math.ceil(len(parts) / row_count)
        panels = []
        for index, part in enumerate(parts):
            row, column = divmod(index, column_count)
            panels.append(Panel(row, column, data.with_table(part.rows), self._title(data, part)))
        return panels

    def _crossed(self, data: CurveRows) -> Iterator[Panel]:
        """Yield the panels of a full grid, titled atop each column and beside each row."""
        grid_columns = list(tidy.series(data.table, self.across, None))
        titled_columns = set()
        for row, grid_row in enumerate(tidy.series(data.table, self.down, None)):
            panels = []
            for column, grid_column in enumerate(grid_columns):
                is_in_column = grid_row.rows.index.isin(grid_column.rows.index)
                table = grid_row.rows[is_in_column]
                if table.empty:
                    continue
                title = "" if column in titled_columns else self._title(data, grid_column)
                titled_columns.add(column)
                panels.append(Panel(row, column, data.with_table(table), title))
            panels[-1] = panels[-1]._replace(side_title=self._title(data, grid_row))
            yield from panels

    def _title(self, data: CurveRows, part: tidy.Series) -> str:
        """Describe the values that a row or a column of panels shares."""
        words = []
        for name, value in part.key.items():
            if name == data.loss_column:
                is_callers_label = data.labels is not None and value in data.labels
                label = data.loss_label(value)
                words.append(label if is_callers_label else f"{label} loss")
            elif name == "quantity" and data.study is not None:
                continue  # The y axis names a study's quantity.
            else:
                words.append(tidy.label_of({name: value}, data.labels))
        return ", ".join(words)


def _checked_columns(data: CurveRows, given: tidy.Columns | None, argument: str) -> list[str]:
    columns = []
    for name in tidy.as_list(given):
        column = data.loss_column if name == "loss" else name
        if column == data.x:
            raise ValueError(f"{name!r} is on the x axis; give x= another, or leave out {argument}")
        if data.study is None:
            tidy.check_column(data.table, column, argument)
        else:
            known = ["target", "method", "loss", "quantity", *data.parameters]
            if column not in known:
                raise ValueError(f"{argument} takes one or more of {known}, not {name!r}")
        columns.append(column)
    return columns
