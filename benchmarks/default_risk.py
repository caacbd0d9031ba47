"""The default bandwidth's MISE on the Marron-Wand densities, beside other libraries' defaults.

Each method sees the same samples. Its mean ISE is divided by that of the Gaussian KDE at the one
fixed bandwidth with the least exact MISE, which only an oracle knows.
"""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks import peers
from benchmarks.report import Report, Row, Target
from benchmarks.workloads import Array
from kdecore import KDE, targets

REPLICATES = {200: 400, 1000: 60, 2000: 60, 20_000: 20}
NODES = np.linspace(-6, 6, 2**13)
SEED = 2027
MOST_MEAN, MOST_WORST = 1.12, 1.6

Method = Callable[[Array], Array]


def kdecore_values(sample: Array, bandwidth: str | float | None = None) -> Array:
    return KDE(sample, bandwidth=bandwidth).grid(len(NODES), extent=NODES[[0, -1]])[1]


def ratios(
    number: int, n: int, methods: Mapping[str, Method], replicates: int, seed: int = SEED
) -> Row:
    """Each method's mean ISE over the oracle's."""
    target = targets.MarronWand(number)
    truth = target.pdf(NODES)
    oracle = partial(kdecore_values, bandwidth=targets.best_bandwidth(target, n))
    rng = np.random.default_rng([seed, number, n])
    samples = [target.sample(n, rng=rng).ravel() for _ in range(replicates)]

    def total(method: Method) -> float:
        return sum(np.square(method(sample) - truth).sum() for sample in samples)

    least = total(oracle)
    return {name: total(method) / least for name, method in methods.items()}


def run(data: Path | None) -> Report:
    methods: dict[str, Method] = {
        "kdecore": kdecore_values,
        "GetDist": partial(peers.getdist_density, nodes=NODES),
        "ArviZ": partial(peers.arviz_density, nodes=NODES),
        "SciPy": lambda sample: kdecore_values(sample, peers.scipy_bandwidth(sample)),
    }
    table: list[Row] = []
    goals = []
    for n, replicates in REPLICATES.items():
        found = pd.DataFrame([ratios(number, n, methods, replicates) for number in range(1, 16)])
        means = found.apply(gmean)
        table.append({"n": n, "over the 15 densities": "geometric mean", **means})
        table.append({"n": n, "over the 15 densities": "worst", **found.max()})
        name = f"default bandwidth, n = {n:,}: MISE over the best fixed bandwidth's"
        goals.append(Target(f"{name}, geometric mean", means["kdecore"], "≤", MOST_MEAN))
        goals.append(Target(f"{name}, worst", found["kdecore"].max(), "≤", MOST_WORST))
    return Report(table=table, targets=goals)
