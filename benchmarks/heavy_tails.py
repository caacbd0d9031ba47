"""Requests whose cost could outgrow the job: heavy tails, and a tolerance that rounding hides."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import kdecore
from benchmarks.measure import in_child, once
from benchmarks.report import Report, Target
from kdecore.compression.selection import compress_unchecked


def _compress(law: str, n: int, d: int, h: float, **goal: Any) -> kdecore.KDECoreset:
    points = getattr(np.random.default_rng(0), f"standard_{law}")((n, d))
    return compress_unchecked(kdecore.KDE(points, bandwidth=h), rng=0, **goal)


def _seconds(law: str, n: int, d: int, h: float, **goal: Any) -> float:
    """For a child process, which must load the compiled loops before its clock starts."""
    _compress("cauchy", 300, d, h, size=20)
    return once(partial(_compress, law, n, d, h, **goal)).seconds


def _cost(law: str, n: int, d: int, h: float, **goal: Any) -> tuple[float, float]:
    """Seconds, and the MB of peak memory above that of a process that compresses two rows."""
    call = partial(_seconds, law, n, d, h, **goal)
    in_child(call)  # It may compile, which takes both time and memory.
    seconds, peak = in_child(call)
    _, idle = in_child(partial(_seconds, law, 2, d, h, size=1))
    return seconds, 1000 * (peak - idle)


def _beside_normal_rows(d: int, h: float) -> Iterator[Target]:
    cauchy, normal = (_cost(law, 10**5, d, h, size=256) for law in ("cauchy", "normal"))
    name = f"10^5 × {d} Cauchy rows to 256, h = {h}"
    yield Target(f"{name}: time over normal rows", cauchy[0] / normal[0], "≤", 3)
    yield Target(f"{name}: added memory over normal rows", cauchy[1] / normal[1], "≤", 3)


def _hidden_tolerance() -> Iterator[Target]:
    _compress("normal", 10**4, 2, 0.2, size=256)
    hidden, usual = (
        once(partial(_compress, "normal", 10**4, 2, 0.2, **goal))
        for goal in ({"tol": 1e-15}, {"size": 256})
    )
    name = "10^4 × 2 normal rows, tol=1e-15"
    yield Target(f"{name}: rows", hidden.result.size, "≥", 10**4)
    yield Target(f"{name}: time over size=256", hidden.seconds / usual.seconds, "≤", 0.1)


def run(data: Path | None) -> Report:
    _, added = _cost("cauchy", 10**4, 1, 0.1)
    on_a_line = Target("10^4 Cauchy values, h = 0.1, tol=1e-3: added MB", added, "≤", 150)
    return Report(targets=[*_hidden_tolerance(), *_beside_normal_rows(3, 0.2), on_a_line])
