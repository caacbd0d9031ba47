"""`prove` on the lemmas that it was developed on and on held-out ones, beside Triples.

Each call has a fresh process, since both provers cache, and is stopped from outside after 60 s.
The time is that of the call alone, after the imports. Triples gets the algebraic lemmas.
"""

import importlib
import math
import multiprocessing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks import lemmas, sums_of_squares, textbook
from benchmarks.measure import Timing, once
from benchmarks.report import Report, Row, Target
from benchmarks.sums_of_squares import Problem
from kdecore import testing

LIMIT = 60
QUICK = 2

DEVELOPMENT = "development"
HELD_OUT = "held out"
SETS = {DEVELOPMENT: lemmas.LEMMAS, HELD_OUT: textbook.LEMMAS}


def _load(modules: list[str]) -> None:
    for module in modules:
        importlib.import_module(module)


def _in_fresh_process(modules: list[str], call: Callable[..., Timing], *arguments: Any) -> Timing:
    """Raises `multiprocessing.TimeoutError` at the limit, whose clock starts after the imports."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(_load, [modules])
        return pool.apply_async(call, arguments).get(LIMIT)


def _prove(group: str, name: str) -> Timing:
    claim, arguments = SETS[group][name]
    prove = testing.prove  # The first use of the name may import the prover.
    return once(lambda: prove(claim, seconds=LIMIT, **arguments))


def ours(group: str, name: str) -> Row:
    try:
        proof, seconds, _ = _in_fresh_process(["sympy", "z3"], _prove, group, name)
    except multiprocessing.TimeoutError:
        return {"status": "out of time", "seconds": LIMIT}
    except ValueError:
        return {"status": "refused"}
    except ImportError:
        raise
    except Exception as error:  # A fault of the prover is a result, and the other lemmas still run.
        return {"status": f"raised {type(error).__name__}"}
    return {"status": proof.status, "seconds": seconds, "steps": len(proof.steps)}


def triples(problem: Problem) -> Row:
    modules = ["triples", "scipy.stats"]  # Triples would import most of SciPy in its first call.
    try:
        solution, seconds, _ = _in_fresh_process(modules, sums_of_squares.solve, problem, LIMIT)
    except multiprocessing.TimeoutError:
        return {"triples": "out of time", "triples_seconds": LIMIT}
    if solution is None:
        return {"triples": "unknown", "triples_seconds": seconds}
    status = "proved" if sums_of_squares.is_valid(problem, solution) else "not confirmed"
    return {"triples": status, "triples_seconds": seconds}


def targets(rows: list[Row]) -> Iterator[Target]:
    proved = [row for row in rows if row["status"] == "proved"]
    developed = [row["seconds"] for row in proved if row["set"] == DEVELOPMENT]
    name = f"Of {len(SETS[DEVELOPMENT])} lemmas that the prover was developed on, proved"
    yield Target(f"{name} within {LIMIT} s", len(developed), "≥", 36)
    yield Target(f"{name} within {QUICK} s", sum(s <= QUICK for s in developed), "≥", 20)

    count = len(SETS[HELD_OUT])
    share = sum(row["set"] == HELD_OUT for row in proved) / count
    yield Target(f"Of {count} held-out lemmas, the share proved within {LIMIT} s", share, "≥", 0.85)


def run(data: Path | None) -> Report:
    # Triples goes first, so that its absence shows at once.
    problems = sums_of_squares.algebraic() | textbook.algebraic()
    peer = {name: triples(problem) for name, problem in problems.items()}
    blank = dict.fromkeys(["status", "seconds", "steps", "triples", "triples_seconds"], math.nan)
    rows = [
        {"set": group, "lemma": name} | blank | ours(group, name) | peer.get(name, {})
        for group, members in SETS.items()
        for name in members
    ]
    return Report(table=rows, targets=list(targets(rows)))
