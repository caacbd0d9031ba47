"""The bandwidth rules on a million points, beside KDEpy's."""

from functools import partial
from pathlib import Path

import numpy as np

import kdecore
from benchmarks import peers
from benchmarks.measure import timed
from benchmarks.report import Duel, Report, Side, Target

RULES = ("auto", "scott", "silverman", "sj", "isj", "cv")
SHARED_RULES = ("silverman", "isj")


def run(data: Path | None, n: int = 10**6) -> Report:
    rng = np.random.default_rng(0)
    samples = {
        "normal": rng.normal(size=n),
        "Cauchy": rng.standard_cauchy(n),
        "log-normal, sigma 3": rng.lognormal(0, 3, n),
        "normal, censored at -1": np.maximum(rng.normal(size=n), -1),
    }
    seconds = {
        name: {rule: timed(partial(kdecore.KDE, x, bandwidth=rule)).seconds for rule in RULES}
        for name, x in samples.items()
    }
    duels, targets = [], []
    for rule in SHARED_RULES:
        ours = Side(f'"{rule}"', seconds["normal"][rule])
        theirs = timed(partial(peers.kdepy_bandwidth, samples["normal"], rule))
        duels.append(Duel(f"bandwidth of {n:,} normal points", ours, Side("KDEpy", theirs.seconds)))
    for rule in RULES:
        slowest = max(by_rule[rule] for by_rule in seconds.values())
        name = f'"{rule}" on {n:,} points: seconds, on the slowest of {len(samples)} samples'
        targets.append(Target(name, slowest, "≤", 0.15 if rule == "auto" else 1))
    targets += _default_elsewhere(rng, n)
    table = [{"data": name, **by_rule} for name, by_rule in seconds.items()]
    return Report(table=table, duels=duels, targets=targets)


def _default_elsewhere(rng: np.random.Generator, n: int) -> list[Target]:
    """The default in the plane, and on few points."""

    def slowest(rows: int, dim: int) -> float:
        samples = [
            rng.normal(size=(rows, dim)),
            rng.standard_cauchy((rows, dim)),
            rng.normal(size=(rows, dim)).cumsum(axis=1).round(1),
            rng.normal(size=(rows, dim)) + 4 * rng.integers(0, 4, (rows, dim)),
        ]
        return max(timed(partial(kdecore.KDE, sample)).seconds for sample in samples)

    limits = {(n, 2): 0.3, (100, 1): 0.002, (100, 2): 0.002}
    name = '"auto" on {:,} points in {}-d: seconds, on the slowest of 4 samples'
    return [Target(name.format(*size), slowest(*size), "≤", most) for size, most in limits.items()]
