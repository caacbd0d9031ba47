"""Classical results that the code was not built around: saturation, adaptation and the sup loss."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

from kdecore.study import Lp, Results, Study, estimators
from kdecore.targets import Counts, Lacunary
from simulations.oracle import least_over_bandwidths
from simulations.recipes import Batch, make_check
from simulations.report import Check, Options, Report, Row

TOLERANCE = 0.03
FINE_TOLERANCE = 0.01
"""For the sup loss, and at β = 3, where the rates with and without saturation are 0.029 apart."""

SMOOTHERS: dict[str, Any] = {
    "histogram": partial(estimators.Histogram, support=(-0.5, 0.5)),
    "gaussian": estimators.Kernel,
    "fourth order": partial(estimators.Kernel, order=4),
}
# These are rules of `KDE` itself, which run on points.
RULES = {"gaussian lepski": "lepski", "gaussian scott": "scott"}


class Case(NamedTuple):
    """An estimator on the lacunary density, whose rate should be that of the smoothness `used`.

    Its bandwidth is near `scale` n^(-1/(2 used + 1)), which says only how many cells are needed.
    """

    name: str
    beta: float
    used: float
    scale: float
    powers: range
    replicates: int = 12

    def width(self, n: int) -> float:
        return self.scale * n ** (-1 / (2 * self.used + 1))

    def cells(self, n: int) -> int:
        return math.ceil(12 / self.width(n)) | 1


SATURATION = [
    Case("histogram", 2, 1, 0.3, range(12, 25, 3)),
    Case("gaussian", 3, 2, 0.035, range(20, 36, 5), 24),
    Case("fourth order", 3, 3, 0.045, range(21, 43, 7)),
]
QUICK = [*SATURATION, Case("lepski", 1, 1, 0.15, range(12, 28, 3))]
FULL = [
    Case("histogram", 0.5, 0.5, 1.0, range(12, 21, 2)),
    Case("histogram", 1, 1, 0.4, range(15, 28, 3), 24),
    Case("gaussian", 1, 1, 0.09, range(12, 25, 3)),
    Case("gaussian", 2, 2, 0.03, range(15, 36, 5), 24),
    *QUICK,
    Case("lepski", 0.5, 0.5, 0.5, range(12, 21, 2)),
    Case("lepski", 2, 2, 0.06, range(15, 41, 5)),
    *(Case("gaussian lepski", beta, beta, 0, range(12, 21, 2), 16) for beta in (0.5, 1, 2)),
]
RULE_OF_THUMB = Case("gaussian scott", 0.5, 0.5, 0, range(12, 19, 2), 4)
SUP_BETA, SUP_N = 2, [2**power for power in range(20, 41, 5)]


@dataclass(frozen=True)
class Oracle:
    """The smoother at whichever bandwidth has the least loss on the sample in hand."""

    smoother: Callable[..., Any]
    target: Lacunary
    case: Case
    takes_counts: ClassVar[bool] = True

    def __call__(self, sample: Counts) -> Any:
        loss = partial(Lp(2), self.target)
        best, _ = least_over_bandwidths(
            lambda h: loss(self.smoother(bandwidth=h)(sample)), self.case.width(sample.n)
        )
        return self.smoother(bandwidth=best)(sample)


def measure(batch: Batch, case: Case) -> Results:
    target = Lacunary(case.beta, octaves=16)
    fit: Any = estimators.Lepski()
    if case.name in SMOOTHERS:
        fit = Oracle(SMOOTHERS[case.name], target, case)
    elif case.name in RULES:
        fit = estimators.Kernel(bandwidth=RULES[case.name])
    study = Study(
        targets=[target],
        n=[2**power for power in case.powers],
        estimators={case.name: fit},
        cells=None if case.name in RULES else case.cells,
        replicates=case.replicates,
    )
    return batch.run(f"{case.name}-beta{case.beta}", study)


def rate(smoothness: float) -> float:
    return -smoothness / (2 * smoothness + 1)


def judge(case: Case, results: Results) -> list[Check]:
    labels, slope = (
        {"method": case.name, "beta": case.beta},
        results.slope("risk", method=case.name),
    )
    tolerance = FINE_TOLERANCE if case.beta == 3 else TOLERANCE

    def against(smoothness: float, name: str, *, control: bool) -> Check:
        judged = {"theory": rate(smoothness), "tolerance": tolerance, "control": control}
        return make_check(name, labels, *slope, **judged)

    checks = [against(case.used, "risk slope", control=case is RULE_OF_THUMB)]
    if case in SATURATION:  # The rate that it would have if the textbooks were wrong.
        other = case.beta if case.used < case.beta else 2
        checks.append(against(other, "the same against the other rate", control=True))
    return checks


def sup_width(n: int) -> float:
    """At this constant most of the error is noise, so the log factor is measured and not put in."""
    return 0.035 * (math.log(n) / n) ** (1 / (2 * SUP_BETA + 1))


def under_sup_loss(batch: Batch) -> tuple[Results, list[Check]]:
    name, theory = "fourth order", rate(SUP_BETA)
    study = Study(
        targets=[Lacunary(SUP_BETA, octaves=16)],
        n=SUP_N,
        estimators={name: estimators.Kernel(bandwidth=sup_width, order=4)},
        losses=["sup"],
        cells=lambda n: math.ceil(4 / sup_width(n)) | 1,
        replicates=48 if batch.options.quick else 96,
    )
    results, labels = batch.run("sup", study), {"method": name, "beta": SUP_BETA}
    with_log, plain = (results.slope("risk", method=name, against=x) for x in ("n/log n", "n"))
    closer = abs(with_log.value - theory) / abs(plain.value - theory)
    judged = {"theory": theory, "tolerance": FINE_TOLERANCE}
    return results, [
        make_check("sup risk slope against n/log n", labels, *with_log, **judged),
        make_check("sup risk slope against n", labels, *plain, theory=theory),
        make_check("the first's gap over the second's", labels, closer, band=(0, 1)),
    ]


def rows_of(beta: float, results: Results) -> list[Row]:
    columns = ("method", "loss", "n", "risk", "low", "high", "se")
    return [{"beta": beta} | {key: row[key] for key in columns} for row in results.risks]


def run(options: Options) -> Report:
    batch, table, checks = Batch(options), [], []
    for case in [*(QUICK if options.quick else FULL), RULE_OF_THUMB]:
        results = measure(batch, case)
        table += rows_of(case.beta, results)
        checks += judge(case, results)
    results, of_sup = under_sup_loss(batch)
    table += rows_of(SUP_BETA, results)
    return Report({"textbook": table}, [*checks, *of_sup, batch.check()], batch.parameters)
