"""`worst_case` on sharp and on slightly false inequalities, beside two peers at equal time.

Nelder–Mead with restarts and Hypothesis each get the CPU time that `worst_case` took with the same
seed. The classical claims are also searched uncut, for the targets.
"""

import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.false_claims import Case, classical, false_claims
from benchmarks.hard_claims import hard_claims
from benchmarks.report import Report, Row, Target
from benchmarks.search_peers import nelder_mead, refutes, targeted_hypothesis
from benchmarks.unseen_claims import unseen_claims
from kdecore import testing

SEEDS = range(3000, 3003)
UNCUT_SEEDS = range(3000, 3005)

Runs = list[tuple[testing.WorstCase, float]]


def search(case: Case, seeds: range) -> Runs:
    """Each result, with its CPU time."""
    runs = []
    for seed in seeds:
        start = time.process_time()
        worst = testing.worst_case(case.function, where=case.where, rng=seed, **case.spaces)
        runs.append((worst, time.process_time() - start))
    return runs


def compare(name: str, case: Case, runs: Runs) -> Row:
    """How many seeds refute the claim, and the CPU time of all of them."""
    budgets = [seconds for _, seconds in runs]
    row: Row = {
        "claim": name,
        "tries": len(runs),
        "worst_case": sum(worst.refuted for worst, _ in runs),
        "seconds": sum(budgets),
    }
    for label, peer in {"nelder_mead": nelder_mead, "hypothesis": targeted_hypothesis}.items():
        start = time.process_time()
        tries = zip(SEEDS, budgets, strict=True)
        row[label] = sum(refutes(peer, case, seed, seconds) for seed, seconds in tries)
        row[f"{label}_seconds"] = time.process_time() - start
    return row


def total(name: str, rows: list[Row]) -> Row:
    columns = [column for column in rows[0] if column != "claim"]
    return {"claim": name} | {column: sum(row[column] for row in rows) for column in columns}


def sharpness(uncut: Runs, cut: Runs) -> Iterator[Target]:
    name = f"{len(uncut)} searches of classical inequalities"
    gap = max(abs(1 - worst.ratio) for worst, _ in uncut)
    yield Target(f"{name}: largest gap to the sharp constant", gap, "≤", 1e-4)
    yield Target(f"{name}: longest, in CPU seconds", max(s for _, s in uncut + cut), "≤", 10)
    yield Target(f"{name}: refuted", sum(worst.refuted for worst, _ in uncut), "≤", 0)
    refuted = sum(worst.refuted for worst, _ in cut)
    yield Target(f"{name}: refuted when cut by 0.1%", refuted, "≥", len(cut))


def run(data: Path | None) -> Report:
    cases = false_claims()
    runs = {name: search(case, SEEDS) for name, case in cases.items()}
    first = [compare(name, case, runs[name]) for name, case in cases.items()]
    harder = [compare(name, case, search(case, SEEDS)) for name, case in hard_claims().items()]
    unseen = [
        compare(name, case, search(case, SEEDS)) for name, (case, _) in unseen_claims().items()
    ]
    sets = {"The first set": first, "The harder set": harder, "The unseen set": unseen}
    totals = [total(name, rows) for name, rows in sets.items()]

    cut = [run for name in classical() for run in runs[f"{name}, cut"]]
    uncut = [run for case in classical().values() for run in search(case, UNCUT_SEEDS)]
    share = totals[0]["worst_case"] / totals[0]["tries"]
    return Report(
        table=[*first, totals[0], *harder, totals[1], *unseen, totals[2], total("All", totals)],
        targets=[
            *sharpness(uncut, cut),
            Target("Share of slightly false claims refuted", share, "≥", 0.95),
        ],
    )
