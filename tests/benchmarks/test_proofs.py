"""The proofs benchmark's own parts. The prover is never run on the held-out lemmas here."""

import pytest
from sympy import Max, Min, sqrt
from sympy.abc import x, y

from benchmarks import lemmas, proofs, sums_of_squares, textbook
from benchmarks.sums_of_squares import Given, Problem, is_valid


@pytest.mark.parametrize(
    ("problem", "solution", "valid"),
    [
        (Problem(x**2 - 2 * x + 1, []), (x - 1) ** 2, True),
        (Problem(x**2 - 2 * x, []), (x - 1) ** 2, False),
        (Problem(x**2 - 2 * x, []), (x - 1) ** 2 - 1, False),
        (Problem(x**3, [x]), x**2 * Given(x), True),
        (Problem(x**3, []), x**2 * Given(x), False),
        (Problem(x**3, []), x**3, False),
        (Problem(x + y - 2 * sqrt(x * y), [x, y]), (sqrt(x) - sqrt(y)) ** 2, True),
        (Problem(Max(x, y) - x, []), Max(x, y) - x, True),
        (Problem(Min(x, y) - x, []), Min(x, y) - x, False),
        (Problem(x, []), abs(x), False),
    ],
)
def test_a_solution_is_valid_only_if_it_equals_the_gap_and_is_nonnegative(problem, solution, valid):
    assert is_valid(problem, solution) == valid


def test_each_of_the_peers_problems_is_a_lemma():
    assert sums_of_squares.algebraic().keys() <= lemmas.LEMMAS.keys()
    assert textbook.algebraic().keys() <= textbook.LEMMAS.keys()
    assert not lemmas.LEMMAS.keys() & textbook.LEMMAS.keys()


def test_the_targets_count_only_what_is_proved():
    rows = [
        {"set": proofs.DEVELOPMENT, "status": "proved", "seconds": 1},
        {"set": proofs.DEVELOPMENT, "status": "proved", "seconds": 3},
        {"set": proofs.DEVELOPMENT, "status": "unknown", "seconds": 1},
        {"set": proofs.HELD_OUT, "status": "proved", "seconds": 1},
        {"set": proofs.HELD_OUT, "status": "refuted", "seconds": 1},
    ]
    assert [target.measured for target in proofs.targets(rows)] == [2, 1, 1 / 30]
