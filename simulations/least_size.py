"""The least size m*(n) whose risk is within 1.1 times the full KDE's (Theorems 5 to 7)."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from kdecore.study import Study, minimax_slopes
from kdecore.targets import Lacunary, Plateau, Torus
from simulations.recipes import Batch, ladder, make_check, rule
from simulations.report import Check, Options, Report, around


class Case(NamedTuple):
    """One curve on the line, with n up to 2^`top`, and the band on its slope."""

    target: str
    beta: float
    method: str
    top: int
    replicates: int
    band: tuple[float, float] | None = None
    kernel: str = "flat-top"


RANDOM, HALVING, CARATHEODORY = around(1, 0.03), (0.53, 0.70), (0.30, 0.41)
QUICK = [
    Case("plateau", 1, "random", 18, 4, RANDOM),
    Case("plateau", 1, "quantile", 18, 4, (0.57, 0.70)),
    Case("plateau", 1, "herding", 18, 4),
    Case("plateau", 1, "halving", 16, 4, HALVING),
    Case("plateau", 1, "caratheodory", 18, 4, CARATHEODORY),
    Case("plateau", 1, "adaptive", 16, 4),
    Case("torus", 1, "quantile", 18, 4, (0.31, 0.44)),
]
FULL = [
    Case("plateau", 1, "random", 20, 16, RANDOM),
    Case("plateau", 1, "quantile", 22, 16, (2 / 3 - 0.07, 2 / 3 + 0.02)),
    Case("plateau", 1, "herding", 20, 8),
    Case("plateau", 1, "halving", 18, 8, HALVING),
    Case("plateau", 1, "caratheodory", 20, 8, CARATHEODORY),
    Case("plateau", 1, "adaptive", 20, 4),
    Case("torus", 1, "quantile", 22, 16, (0.33, 0.40)),
    Case("plateau", 2, "random", 20, 16, RANDOM),
    Case("plateau", 2, "quantile", 22, 16, (3 / 5 - 0.07, 3 / 5 + 0.02)),
    Case("plateau", 2, "caratheodory", 20, 4),
    *(Case("lacunary", 1, method, 18, 8) for method in ("random", "quantile", "herding")),
    *(Case("lacunary", 1, method, 16, 4) for method in ("halving", "caratheodory", "adaptive")),
    # Theorems 5 and 6 are for kernels that are never negative, and Theorem 3 is for the Gaussian.
    *(Case("plateau", 1, method, 18, 8, kernel="gaussian") for method in ("quantile", "halving")),
    Case("plateau", 1, "caratheodory", 16, 4, kernel="gaussian"),
]


def measure(batch: Batch, case: Case) -> tuple[list[dict[str, Any]], Check]:
    name, beta, method, top, replicates, band, kernel = case
    targets = {
        "plateau": partial(Plateau.for_sample, beta=beta),
        "lacunary": Lacunary(beta),
        "torus": Torus(beta),
    }
    study = Study(
        targets={name: targets[name]},
        n=ladder(top),
        # The plateau's peak is the lacunary density at half the width.
        bandwidth=rule(beta, 1, kernel, scale=0.5 if name == "plateau" else 1.0),
        methods=[method],
        kernel=kernel,
        replicates=replicates,
    )
    results = batch.run(f"{name}-beta{beta}-{kernel}-{method}", study)
    labels = {"target": name, "beta": beta, "dim": 1, "kernel": kernel, "method": method}
    slope, theory = results.slope("least_size", method=method), minimax_slopes(beta, 1)[method]
    check = make_check("least size slope", labels, *slope, theory=theory, band=band)
    return [labels | row for row in results.least_sizes], check


def run(options: Options) -> Report:
    batch = Batch(options)
    found = {case: measure(batch, case) for case in (QUICK if options.quick else FULL)}
    judged = {case[:3]: check for case, (_, check) in found.items() if case.band}
    # Where the density is nowhere small, equal weights must not need the plateau's many points.
    torus, plateau = judged["torus", 1, "quantile"], judged["plateau", 1, "quantile"]
    control = replace(
        torus,
        name="the torus's slope, in the plateau's band",
        band=plateau.band,
        control=True,
        labels={**torus.labels, "quantity": "control"},
    )
    table = [row for rows, _ in found.values() for row in rows]
    checks = [check for _, check in found.values()]
    return Report({"least_size": table}, [*checks, control, batch.check()], batch.parameters)
