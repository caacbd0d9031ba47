"""The default bandwidth's MISE on densities that are no mixtures of normals."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.report import Report, Row
from kdecore import KDE

REPLICATES = {200: 100, 5000: 20}
SEED = 2027
RULES = ("auto", "sj", "cv", "scott")
LAWS = {
    "logistic": stats.logistic(),
    "Student's t, 3 degrees": stats.t(3),
    "Laplace": stats.laplace(),
    "beta(2, 5)": stats.beta(2, 5),
    "gamma(3)": stats.gamma(3),
    "log-normal": stats.lognorm(1),
    "exponential": stats.expon(),
    "uniform": stats.uniform(),
}
_NODES = 2**13
_WIDTHS = np.geomspace(0.005, 1, 32)
"""The oracle's candidates, in interquartile ranges."""


def ratios(law: Any, n: int, replicates: int) -> Row:
    """Each rule's mean ISE over that of the fixed bandwidth that is best on these samples."""
    spread = law.ppf(0.75) - law.ppf(0.25)
    extent = law.ppf([0.001, 0.999]) + np.array([-spread, spread])
    truth = law.pdf(np.linspace(extent[0], extent[1], _NODES))
    samples = law.rvs((replicates, n), random_state=np.random.default_rng([SEED, n]))

    def total(bandwidth: Any) -> float:
        estimates = (KDE(x, bandwidth=bandwidth).grid(_NODES, extent=extent)[1] for x in samples)
        return sum(np.square(estimate - truth).sum() for estimate in estimates)

    least = min(map(total, spread * _WIDTHS))
    return {f'"{rule}"': total(rule) / least for rule in RULES}


def run(data: Path | None) -> Report:
    table = [
        {"density": name, "n": n, **ratios(law, n, replicates)}
        for n, replicates in REPLICATES.items()
        for name, law in LAWS.items()
    ]
    return Report(table=table)
