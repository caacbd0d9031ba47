"""The Carathéodory coreset's risk and size at the paper's cutoff (Theorems 2 and 3)."""

from typing import Any, NamedTuple

from kdecore.methods import Caratheodory
from kdecore.study import Study, minimax_slopes
from kdecore.targets import Lacunary
from simulations.recipes import Batch, ladder, make_check, rule
from simulations.report import Check, Options, Report, around


class Case(NamedTuple):
    """The cutoff is `cutoff_factor` / h, and n goes up to 2^`top`."""

    beta: float
    dim: int
    kernel: str
    cutoff_factor: float
    top: int


CONTROL = Case(2, 1, "flat-top", 1.5, 20)
QUICK = [
    Case(2, 1, "flat-top", 2, 20),
    Case(1, 1, "gaussian", 3.5, 14),
    Case(2, 2, "flat-top", 2, 12),
]
FULL = [
    Case(2, 1, "flat-top", 2, 20),
    Case(1, 1, "flat-top", 2, 20),
    Case(1, 1, "gaussian", 3.5, 18),
    Case(2, 2, "flat-top", 2, 16),
]


def measure(batch: Batch, case: Case) -> tuple[list[dict[str, Any]], list[Check]]:
    beta, dim, kernel, cutoff_factor, top = case
    # In the plane, the paper's period and the best bandwidth would keep most of the sample.
    period, scale = (4.0, 1.0) if dim == 1 else (1.25, 1.5)
    h = rule(beta, dim, kernel, scale)
    study = Study(
        targets=[Lacunary(beta, dim)],
        n=ladder(top),
        bandwidth=h,
        methods={
            "caratheodory": lambda n: Caratheodory(cutoff=cutoff_factor / h(n), period=period)
        },
        kernel=kernel,
        replicates=3,
    )
    results = batch.run(f"{kernel}-beta{beta}-d{dim}-cutoff{cutoff_factor}", study)
    labels = {"beta": beta, "dim": dim, "kernel": kernel, "cutoff_factor": cutoff_factor}
    full = {row["n"]: row["risk"] for row in results.risks if row["method"] == "full"}
    found = [row for row in results.risks if row["method"] != "full"]
    rows = [
        labels
        | {"n": row["n"], "bandwidth": h(row["n"]), "cutoff": cutoff_factor / h(row["n"])}
        | {"size": row["kept"], "size_low": row["kept_low"], "size_high": row["kept_high"]}
        | {key: row[key] for key in ("risk", "low", "high", "ratio")}
        | {"full_risk": full[row["n"]]}
        for row in found
    ]
    worst = max(found, key=lambda row: row["ratio"])
    ratio = worst["ratio"], worst["ratio_low"], worst["ratio_high"]
    band = (0, 1.01) if dim == 1 else None
    checks = [
        make_check(
            "risk ratio",
            labels,
            *ratio,
            theory=1,
            band=band,
            regression=True,
            control=case == CONTROL,
        )
    ]
    if case != CONTROL:
        theory = minimax_slopes(beta, dim)
        risk, size = (results.slope(name, method="caratheodory") for name in ("risk", "kept"))
        growth = theory["caratheodory"]
        judged = around(growth, 0.05) if (dim, kernel) == (1, "flat-top") else None
        checks.append(make_check("risk slope", labels, *risk, theory=theory["full"]))
        checks.append(
            make_check("size slope", labels, *size, theory=growth, band=judged, regression=True)
        )
    return rows, checks


def run(options: Options) -> Report:
    batch = Batch(options)
    found = [measure(batch, case) for case in [*(QUICK if options.quick else FULL), CONTROL]]
    table = [row for rows, _ in found for row in rows]
    checks = [check for _, checks in found for check in checks]
    return Report({"caratheodory": table}, [*checks, batch.check()], batch.parameters)
