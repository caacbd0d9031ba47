"""Every public call and command, at a small size, a large one and ten times that, beside a peer.

Time is the wall clock. Memory is the peak of the allocations that `tracemalloc` sees in this
process, so it leaves out the input. It is not measured for searches, figures and commands.
"""

import math
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from benchmarks.calls import (
    commands,
    coresets,
    estimates,
    figures,
    functionals,
    inequalities,
    losses,
    studies,
)
from benchmarks.calls.case import Case, Job, Race
from benchmarks.report import Report, Row, Target

_ON_ARRAYS = [*estimates.CASES, *functionals.CASES, *coresets.CASES, *losses.CASES, *studies.CASES]
_IN_PYTHON = [*inequalities.CASES, *figures.CASES, *commands.CASES]
CASES = _ON_ARRAYS + [replace(case, traced=False) for case in _IN_PYTHON]

MOST_EXCESS_GROWTH = 2
"""Over a tenfold step, a logarithm or a missed cache stays under this, and n^1.5 for n does not."""

_ENOUGH_SECONDS = 0.4
_MOST_RUNS = 25
_LEAST_MEGABYTES = 10
"""Below this, a call's memory is mostly fixed costs, so its growth says nothing."""


def _least_seconds(job: Job) -> tuple[float, object]:
    """The least time of a few runs, or of one if it is long, and the last result."""
    times: list[float] = []
    while sum(times) < _ENOUGH_SECONDS and len(times) < _MOST_RUNS:
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times), result


def _peak_megabytes(job: Job) -> float:
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def _side(race: Race, job: Job | None) -> tuple[float, float]:
    """The seconds and the error of one side of a race. Either may be missing."""
    if job is None:
        return math.nan, math.nan
    seconds, result = _least_seconds(job)
    return seconds, race.error(result) if race.error else math.nan


def measure(case: Case) -> list[Row]:
    """A row for each of the case's sizes."""
    rows = []
    for size, n in case.sizes.items():
        race = case.prepare(n)
        peer = race.peer if n <= case.peer_up_to else None
        megabytes = math.nan
        # An untimed run comes first, since it may load or compile code.
        if size == "small":
            race.ours()
            _side(race, peer)
        elif case.traced:
            megabytes = _peak_megabytes(race.ours)
        seconds, error = _side(race, race.ours)
        peer_seconds, peer_error = _side(race, peer)
        rows.append(
            {
                "call": case.name,
                "size": size,
                "n": n,
                "seconds": seconds,
                "error": error,
                "peak_MB": megabytes,
                "peer": case.peer,
                "peer_seconds": peer_seconds,
                "peer_error": peer_error,
                "time_ratio": seconds / peer_seconds,
            }
        )
    return rows


def excess_growth(case: Case, rows: list[Row]) -> dict[str, float]:
    """How much time and memory grow from the large size to ten times that, over the job's need."""
    _, large, tenfold = rows
    needed = 10**case.order
    memory = tenfold["peak_MB"] / max(large["peak_MB"], _LEAST_MEGABYTES)
    return {"time": tenfold["seconds"] / large["seconds"] / needed, "memory": memory / needed}


def _limit(case: Case, rows: list[Row], limit: float) -> Target:
    row = [row for row in rows if row["n"] <= case.peer_up_to][-1]
    name = f"{case.name}, n = {row['n']:,}: time over {case.peer}"
    return Target(name, row["time_ratio"], "≤", limit)


def run(data: Path | None, cases: list[Case] = CASES) -> Report:
    table: list[Row] = []
    targets = []
    growths = {}
    for case in tqdm(cases, unit="call", leave=False):
        rows = measure(case)
        table += rows
        growths[case.name] = excess_growth(case, rows)
        if case.limit is not None:
            targets.append(_limit(case, rows, case.limit))
    for quantity in "time", "memory":
        by_call = {name: growth[quantity] for name, growth in growths.items()}
        worst = max(by_call, key=lambda name: np.nan_to_num(by_call[name]))
        name = f"Growth of {quantity} over the job's, in the worst call ({worst})"
        targets.append(Target(name, by_call[worst], "≤", MOST_EXCESS_GROWTH))
    return Report(table=table, targets=targets)
