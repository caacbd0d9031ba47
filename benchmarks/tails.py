"""What `norm="relative"` needs, and how well it keeps the least likely points.

There are 10^5 fresh points, from the mixture itself, or for quakes from the KDE.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import kdecore
from benchmarks.measure import once
from benchmarks.report import Report, Row, Target
from benchmarks.workloads import Array, fresh_mix, mix, quakes
from kdecore.compression.selection import compress_unchecked
from kdecore.density.derived import unchecked

_FRESH = 10**5


def _trial(name: str, kde: kdecore.KDE, fresh: Array, floor: float, **goal: Any) -> Row:
    """`kept` is the share of the least likely 1% of the fresh points that stay in that 1%."""
    timed = once(partial(compress_unchecked, kde, norm="relative", floor=floor, rng=0, **goal))
    core = timed.result
    plain_timed = once(partial(compress_unchecked, kde, size=core.size, rng=0))
    plain = plain_timed.result
    estimates = kde, unchecked(core.kde), unchecked(plain.kde)
    exact, ours, usual = (estimate.logpdf(fresh) for estimate in estimates)
    lowest = [np.argsort(scores)[: _FRESH // 100] for scores in (exact, ours, usual)]
    above = exact > exact.max() + np.log(floor)
    return {
        "data": name,
        "floor": floor,
        "rows": core.size,
        "seconds": timed.seconds,
        "seconds_under_l2": plain_timed.seconds,
        "relative_error": core.error.relative,
        "worst_log_gap": np.abs(ours - exact)[above].max(),
        "kept": np.isin(lowest[0], lowest[1]).mean(),
        "kept_under_l2": np.isin(lowest[0], lowest[2]).mean(),
    }


def _on_mix(d: int, power: int, **goal: Any) -> Row:
    points, h = mix(d, 2**power)
    kde, fresh = kdecore.KDE(points, bandwidth=h), fresh_mix(d, 2**power, _FRESH)
    return _trial(f"mix({d}, 2^{power})", kde, fresh, 1e-4, **goal)


def run(data: Path | None) -> Report:
    line, plane, space = _on_mix(1, 16), _on_mix(2, 16), _on_mix(3, 13)
    wide, real = _on_mix(4, 15, size=1000), {}
    if data is not None:
        kde = kdecore.KDE(quakes(data), bandwidth="scott")
        real = _trial("quakes", kde, kde.sample(_FRESH, rng=1), 1e-3)
    worst = max(row["worst_log_gap"] for row in (line, plane, space))
    targets = [
        Target("relative tol=0.02, mix(2, 2^16): rows", plane["rows"], "≤", 420),
        Target("relative tol=0.02, mix(2, 2^16): least likely kept", plane["kept"], "≥", 0.98),
        Target("relative tol=0.02, quakes: rows", real.get("rows"), "≤", 480),
        Target("relative tol=0.02, quakes: least likely kept", real.get("kept"), "≥", 0.98),
        Target("relative tol=0.02, d ≤ 3: worst log-density above the floor", worst, "≤", 0.05),
        Target("relative, mix(4, 2^15) at 1,000 rows: least likely kept", wide["kept"], "≥", 0.8),
    ]
    return Report(table=[row for row in (line, plane, real, space, wide) if row], targets=targets)
