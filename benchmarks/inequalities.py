"""`worst_case` on sharp and on slightly false inequalities, beside Hypothesis at equal time.

Hypothesis gets the CPU time that `worst_case` took with the same seed, in runs of 200 examples. The
first 16 claims are also searched with ten seeds, both cut and uncut, for the targets.
"""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import hypothesis
import numpy as np
from hypothesis import Phase
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.false_claims import Case, classical, false_claims
from benchmarks.report import Report, Row, Target
from kdecore import testing
from kdecore.testing.claims import quiet_settings
from kdecore.testing.search.objective import Objective, Point

SEEDS = range(2000, 2010)
SHARED_SEEDS = 3
"""The first of them, which Hypothesis gets too."""
ROUND = 200
"""Examples in one run of Hypothesis, about half of which go to `target`."""

Runs = list[tuple[testing.WorstCase, float]]
Strategy = st.SearchStrategy[Any]


def search(case: Case, seeds: range) -> Runs:
    """Each result, with its CPU time."""
    runs = []
    for seed in seeds:
        start = time.process_time()
        worst = testing.worst_case(case.function, where=case.where, rng=seed, **case.spaces)
        runs.append((worst, time.process_time() - start))
    return runs


def from_floats(space: Any) -> Strategy:
    """The strategy that someone with Hypothesis alone would write."""

    def floats(low: float, high: float) -> Strategy:
        entries = st.floats(low, high)
        return arrays(float, space.shape, elements=entries) if space.shape else entries

    match space:
        case testing.Integers():
            return st.integers(space.low, space.high)
        case testing.Interval():
            return floats(space.low, space.high)
        case testing.Simplex():
            return floats(1e-6, 1).map(lambda weights: weights / weights.sum())
        case testing.PositiveDefinite():
            return floats(-10, 10).map(lambda a: a @ a.T + 1e-6 * np.eye(space.d))
        case testing.Positive():
            return floats(1e-6, 1e6)
    return floats(-1e6, 1e6)


class _Stop(BaseException):
    """Hypothesis would replay and shrink after an `Exception`."""


def hypothesis_refutes(
    case: Case, strategy: Callable[[Any], Strategy], steered: bool, seed: int, seconds: float
) -> bool:
    """It gets our score as its target, and our confirmation, so rounding does not count."""
    objective, refuted = Objective(case.function, case.spaces, case.where), False
    points = st.fixed_dictionaries({name: strategy(space) for name, space in case.spaces.items()})
    deadline = time.process_time() + seconds

    def check(point: Point) -> None:
        nonlocal refuted
        if sides := objective.sides(point):
            confirmed = sides.violated and objective.checked(point)
            refuted = bool(confirmed and confirmed.sides.refuted)
            if steered and not sides.violated:
                hypothesis.target(sides.score)
        if refuted or time.process_time() > deadline:
            raise _Stop

    settings = quiet_settings(ROUND, Phase.generate, Phase.target)
    with suppress(_Stop), np.errstate(all="ignore"):
        for number in itertools.count(1000 * seed):
            hypothesis.seed(number)(
                settings(hypothesis.given(points)(lambda point: check(point)))
            )()
    return refuted


def compare(name: str, case: Case, runs: Runs) -> Row:
    """How many seeds refute the claim, when each is given the time that `worst_case` took."""
    row: Row = {
        "claim": name,
        "cpu_seconds": np.mean([seconds for _, seconds in runs]),
        "worst_case": sum(worst.refuted for worst, _ in runs),
    }
    strategies = {"floats": from_floats, "spaces": lambda space: space.strategy()}
    for (label, strategy), steered in itertools.product(strategies.items(), [False, True]):
        row[label + "_with_target" * steered] = sum(
            hypothesis_refutes(case, strategy, steered, seed, seconds)
            for seed, (_, seconds) in zip(SEEDS, runs, strict=False)
        )
    return row


def sharpness(uncut: Runs, cut: Runs) -> Iterator[Target]:
    name = f"{len(uncut)} searches of classical inequalities"
    gap = max(abs(1 - worst.ratio) for worst, _ in uncut)
    yield Target(f"{name}: largest gap to the sharp constant", gap, "≤", 1e-4)
    yield Target(f"{name}: longest, in CPU seconds", max(s for _, s in uncut + cut), "≤", 10)
    yield Target(f"{name}: refuted", sum(worst.refuted for worst, _ in uncut), "≤", 0)
    refuted = sum(worst.refuted for worst, _ in cut)
    yield Target(f"{name}: refuted when cut by 0.1%", refuted, "≥", len(cut))


def run(data: Path | None) -> Report:
    uncut, cut, table = [], [], []
    true_claims = {f"{name}, cut": case for name, case in classical().items()}
    for name, case in false_claims().items():
        runs = search(case, SEEDS if name in true_claims else SEEDS[:SHARED_SEEDS])
        table.append(compare(name, case, runs[:SHARED_SEEDS]))
        if name in true_claims:
            uncut += search(true_claims[name], SEEDS)
            cut += runs
    tries = SHARED_SEEDS * len(table)
    total = {column: sum(row[column] for row in table) for column in list(table[0])[1:]}
    found = Target("Share of slightly false claims refuted", total["worst_case"] / tries, "≥", 0.95)
    return Report(
        table=[*table, {"claim": f"All, in {tries} tries"} | total],
        targets=[*sharpness(uncut, cut), found],
    )
