"""What `tol="noise"` keeps, and what that costs in risk against the true density."""

from pathlib import Path

import numpy as np

import kdecore
from benchmarks.report import Report, Row, Target
from kdecore import targets

_N, _SAMPLES = 10**5, 5


def _trial(name: str, target: targets.Target) -> Row:
    """The risk is the mean integrated squared error, at the bandwidth that minimises it."""
    bandwidth, sizes, losses = targets.best_bandwidth(target, _N), [], []
    for seed in range(_SAMPLES):
        kde = kdecore.KDE(target.sample(_N, rng=np.random.default_rng(seed)), bandwidth=bandwidth)
        core = kdecore.compress(kde, tol="noise", rng=seed)
        sizes.append(core.size)
        losses.append([targets.l2_loss(target, estimate) ** 2 for estimate in (kde, core.kde)])
    full, small = np.mean(losses, axis=0)
    added = 100 * (small / full - 1)
    return {"density": name, "bandwidth": bandwidth, "rows": max(sizes), "added_risk_%": added}


def run(data: Path | None) -> Report:
    rows = [_trial(f"Marron–Wand {k}", targets.MarronWand(k)) for k in range(1, 16)]
    added = [row["added_risk_%"] for row in rows]
    name = 'tol="noise" on the 15 Marron–Wand densities'
    limits = [
        Target(f"{name}: most rows", max(row["rows"] for row in rows), "≤", 500),
        Target(f"{name}: mean added risk, %", float(np.mean(added)), "≤", 1),
        Target(f"{name}: worst added risk, %", max(added), "≤", 2),
    ]
    plane = _trial("Lacunary, β = 1, d = 2", targets.Lacunary(beta=1.0, dim=2))
    return Report(table=[*rows, plane], targets=limits)
