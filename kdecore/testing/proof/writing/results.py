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
from kdecore.testing.proof.writing.statement import fixed_integers, statement
from kdecore.testing.proof.writing.steps import written_steps

_MOST_REGIONS_SHOWN = 6
_TITLES = {"proved": "Lemma", "refuted": "False claim", "unknown": "Unproved claim"}


def _result(traced: Traced, status: str, summary: str, latex_body: str, **fields: Any) -> Proof:
    title = f"\\noindent\\textbf{{{_TITLES[status]}.}}"
    return Proof(
        status,
        statement(traced, Text()),
        summary=summary,
        leaves_points_out=any(case.needs for case in traced.cases),
        latex=f"{title} {statement(traced, Latex())}\n\n\\medskip\\noindent {latex_body}",
        **fields,
    )


def proved(traced: Traced, proofs: Sequence[Step | None]) -> Proof:
    summary, steps = written_steps(proofs, Text())
    opening, items = written_steps(proofs, Latex())
    # The steps cite each other by number, so the numbers are written out.
    numbered = "".join(f"\\item[{number}.] {item}\n" for number, item in enumerate(items, 1))
    body = f"\\textit{{Proof.}} {opening}\n\\begin{{enumerate}}\n{numbered}\\end{{enumerate}}"
    return _result(traced, "proved", summary, body, steps=tuple(steps))


def refuted(traced: Traced, witness: dict[str, Any], lhs: float, rhs: float) -> Proof:
    def summary(notation: Notation) -> str:
        values = []
        for name, value in witness.items():
            number = notation.numbers(np.asarray(value).tolist())
            values.append(notation.inline(Symbol(name), "==", number))
        left = notation.inline(notation.numbers(lhs))
        right = notation.inline(notation.numbers(rhs))
        sides = f"the left side is {left} and the right is {right}"
        return f"It fails at {listed(values)}, where {sides}."

    return _result(traced, "refuted", summary(Text()), summary(Latex()), witness=witness)


def unknown(traced: Traced, remaining: Sequence[tuple[Case, Region]], reason: str) -> Proof:
    def regions(notation: Notation) -> tuple[str, ...]:
        texts = [_remaining_part(case, region, notation) for case, region in remaining]
        return tuple(dict.fromkeys(texts))

    def summary(notation: Notation) -> str:
        texts = regions(notation)
        places = "; ".join(texts[:_MOST_REGIONS_SHOWN])
        if len(texts) > _MOST_REGIONS_SHOWN:
            places += f"; and {len(texts) - _MOST_REGIONS_SHOWN} more"
        return f"{reason} Still unproved for {places}."

    return _result(traced, "unknown", summary(Text()), summary(Latex()), remaining=regions(Text()))


def _remaining_part(case: Case, region: Region, notation: Notation) -> str:
    parts = fixed_integers(case, notation)
    if region:
        parts.append(written(region, notation))
    return " and ".join(parts) if parts else "all real values"
