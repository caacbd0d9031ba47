"""The entries of a table of risks: which risks it holds, where each goes, and which are bold."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kdecore.study.report.columns import grid_label
from kdecore.study.report.factors import factors_of, levels_of
from kdecore.study.report.ties import tied_with_best
from kdecore.study.tables import Row

Factors = str | Sequence[str]
Levels = tuple[Any, ...]


@dataclass(eq=False)
class Entry:
    """One risk, with its level of each factor and the loss of each replicate.

    The size of an estimator, or of the full KDE, is None.
    """

    levels: dict[str, Any]
    risk: float
    se: float
    numerical_error: float
    losses: list[float]
    worst_over: str | None = None
    """The class or the list over which this is the worst risk, in words, or None for one target."""
    is_bold: bool = False

    def levels_at(self, factors: Iterable[str]) -> Levels:
        return tuple(self.levels[factor] for factor in factors)


@dataclass(frozen=True)
class Layout:
    """The entries, and the factors of the rows and columns with the order of their levels."""

    entries: list[Entry]
    row_factors: list[str]
    column_factors: list[str]
    compared_factors: list[str]
    level_order: dict[str, list[Any]]

    def distinct(self, factors: Sequence[str]) -> list[Levels]:
        """Return each combination of these factors' levels that has an entry, in order."""

        def rank(levels: Levels) -> list[int]:
            pairs = zip(factors, levels, strict=True)
            return [self.level_order[factor].index(level) for factor, level in pairs]

        return sorted({entry.levels_at(factors) for entry in self.entries}, key=rank)

    def arranged(self, values: Mapping[Entry, Any], missing: Any) -> list[list[Any]]:
        """Arrange the entries' values by row and column, with `missing` where there is no entry."""
        all_factors = self.row_factors + self.column_factors
        by_levels = {entry.levels_at(all_factors): values[entry] for entry in self.entries}
        columns = self.distinct(self.column_factors)
        grid = []
        for row in self.distinct(self.row_factors):
            grid.append([by_levels.get(row + column, missing) for column in columns])
        return grid

    def groups(self, varying: Sequence[str]) -> list[list[Entry]]:
        """Return the sets of entries that differ only in the factors `varying`."""
        all_factors = self.row_factors + self.column_factors
        shared = [factor for factor in all_factors if factor not in varying]
        groups = defaultdict(list)
        for entry in self.entries:
            groups[entry.levels_at(shared)].append(entry)
        return list(groups.values())


def lay_out(
    results: Any,
    rows: Factors | None,
    cols: Factors,
    bold: Factors | None,
    chosen: Mapping[str, Any],
) -> Layout:
    """Select and arrange a study's risks, given the arguments of `Results.table`."""
    manifest = results.manifest
    level_order = {factor: levels_of(manifest, factor) for factor in factors_of(manifest)}
    for factor, wanted in chosen.items():
        level_order[factor] = levels_of(manifest, factor, wanted)
    level_order["size"].append(None)  # None is an estimator's size, and is never filtered out.
    entries = _chosen_entries(results, level_order)
    varying = _varying_levels(entries, level_order)

    column_factors = _as_factors(cols, "cols", manifest)
    if rows is None:
        row_factors = [factor for factor in varying if factor not in column_factors]
    else:
        row_factors = _as_factors(rows, "rows", manifest)
    _check_one_risk_per_cell(row_factors + column_factors, varying)

    compared_factors = _as_factors(bold, "bold", manifest)
    if "loss" in compared_factors:
        raise ValueError("risks under different losses cannot be compared; leave loss out of bold")
    layout = Layout(entries, row_factors, column_factors, compared_factors, level_order)
    for group in layout.groups(compared_factors):
        _mark_best(group)
    return layout


def _chosen_entries(results: Any, level_order: Mapping[str, list[Any]]) -> list[Entry]:
    """Return the risks at the chosen levels. Sizes that only a search for m* tried are left out."""

    def levels_in(row: Row, loss: str) -> Levels:
        size = None if row["method"] == results.manifest["baseline"] else row["size"]
        levels = row | {"loss": loss, "size": size}
        return tuple(levels[factor] for factor in level_order)

    replicates = defaultdict(list)
    for trial in results.losses:
        replicates[levels_in(trial, trial["loss_name"])].append(trial["loss"])

    worst_over = _searched_sets(results.manifest)
    entries = []
    for row in results.risks:
        key = levels_in(row, row["loss"])
        levels = dict(zip(level_order, key, strict=True))
        if all(levels[factor] in level_order[factor] for factor in levels):
            entry = Entry(levels, row["risk"], row["se"], row["numerical_error"], replicates[key])
            entry.worst_over = worst_over.get(row["target"])
            entries.append(entry)
    if not entries:
        raise ValueError(
            "the study has no such risk; a coreset's method has risks only at the study's sizes=, "
            "and its least sizes are in to_latex('least_sizes')"
        )
    return entries


def _searched_sets(manifest: Mapping[str, Any]) -> dict[str, str]:
    """Describe the set that was searched for a worst case, by the name of each such target."""
    searched = {case["target"] for case in manifest.get("worst_cases", [])}
    descriptions = defaultdict(set)
    for setting in manifest["settings"]:
        if setting["target"] in searched:
            descriptions[setting["target"]].add(_set_in_words(setting["class"]))
    # A class may change with n, or with a parameter of the grid.
    return {
        target: texts.pop() if len(texts) == 1 else "its class"
        for target, texts in descriptions.items()
    }


def _set_in_words(record: Mapping[str, Any] | None) -> str:
    if record is None:
        return "its list of targets"
    arguments = [f"{name}={grid_label(value)}" for name, value in record.items() if name != "kind"]
    return f"the class {record['kind'].capitalize()}({', '.join(arguments)})"


def _varying_levels(
    entries: list[Entry], level_order: Mapping[str, list[Any]]
) -> dict[str, list[Any]]:
    """Return the levels of each factor that has several among the entries."""
    varying = {}
    for factor, order in level_order.items():
        present = {entry.levels[factor] for entry in entries} - {None}
        if len(present) > 1:
            varying[factor] = [level for level in order if level in present]
    return varying


def _as_factors(given: Factors | None, argument: str, manifest: Mapping[str, Any]) -> list[str]:
    if given is None:
        return []
    factors = list(given) if isinstance(given, list | tuple) else [given]
    known = factors_of(manifest)
    for factor in factors:
        if factor not in known:
            raise ValueError(f"{argument} takes one or more of {known}, not {factor!r}")
    return list(map(str, factors))


def _check_one_risk_per_cell(shown: list[str], varying: Mapping[str, list[Any]]) -> None:
    for factor in shown:
        if shown.count(factor) > 1:
            raise ValueError(f"{factor!r} is named twice; give it once, in rows or in cols")
    for factor, levels in varying.items():
        if factor not in shown:
            raise ValueError(
                f"a cell would hold a risk for each {factor} in {levels}; add {factor!r} to rows "
                f"or cols, or choose one, as in {factor}={levels[0]!r}"
            )


def _mark_best(group: list[Entry]) -> None:
    losses = np.array([entry.losses for entry in group], dtype=float)
    numerical_errors = [entry.numerical_error for entry in group]
    for entry, is_tied in zip(group, tied_with_best(losses, numerical_errors), strict=True):
        entry.is_bold = is_tied
