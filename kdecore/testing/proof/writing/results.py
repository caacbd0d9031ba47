"""A `Proof` for each of the three outcomes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sympy import Symbol

from kdecore.testing.proof.cases import Case, Traced
from kdecore.testing.proof.goals import Region, Step
from kdecore.testing.proof.result import Proof
from kdecore.testing.proof.writing.notation import Latex, Notation, Text
from kdecore.testing.proof.writing.regions import listed, written
from kdecore.testing.proof.writing.statement import description, statement
from kdecore.testing.proof.writing.steps import written_steps

_MOST_REGIONS_SHOWN = 6
_TITLES = {"proved": "Lemma", "refuted": "False claim", "unknown": "Unproved claim"}


def _result(traced: Traced, status: str, summary: str, latex: str, **rest: Any) -> Proof:
    title = f"\\noindent\\textbf{{{_TITLES[status]}.}}"
    return Proof(
        status,
        statement(traced, Text()),
        summary=summary,
        leaves_points_out=any(case.needs for case in traced.cases),
        latex=f"{title} {statement(traced, Latex())}\n\n\\medskip\\noindent {latex}",
        **rest,
    )


def proved(traced: Traced, proofs: Sequence[Step | None]) -> Proof:
    summary, steps = written_steps(proofs, Text())
    opening, items = written_steps(proofs, Latex())
    # The steps cite each other by number, whatever list they are pasted into.
    body = "".join(f"\\item[{number}.] {item}\n" for number, item in enumerate(items, 1))
    rest = f"\\textit{{Proof.}} {opening}\n\\begin{{enumerate}}\n{body}\\end{{enumerate}}"
    return _result(traced, "proved", summary, rest, steps=tuple(steps))


def refuted(traced: Traced, witness: dict[str, Any], lhs: float, rhs: float) -> Proof:
    def summary(notation: Notation) -> str:
        values = [
            notation.inline(Symbol(name), "==", notation.numbers(np.asarray(value).tolist()))
            for name, value in witness.items()
        ]
        left, right = (notation.inline(notation.numbers(side)) for side in (lhs, rhs))
        sides = f"the left side is {left} and the right is {right}"
        return f"It fails at {listed(values)}, where {sides}."

    return _result(traced, "refuted", summary(Text()), summary(Latex()), witness=witness)


def unknown(traced: Traced, left: Sequence[tuple[Case, Region]], reason: str) -> Proof:
    def regions(notation: Notation) -> tuple[str, ...]:
        found = []
        for case, region in left:
            fixed = description(case._replace(branches=()), notation)
            parts = [part for part in (fixed, written(region, notation)) if part]
            found.append(" and ".join(parts) or "all real values")
        return tuple(dict.fromkeys(found))

    def summary(notation: Notation) -> str:
        found = regions(notation)
        more = len(found) - _MOST_REGIONS_SHOWN
        places = "; ".join(found[:_MOST_REGIONS_SHOWN]) + (f"; and {more} more" if more > 0 else "")
        return f"{reason} It is left to show for {places}."

    return _result(traced, "unknown", summary(Text()), summary(Latex()), remaining=regions(Text()))
