"""A verdict is about the claim as it is written in mathematics, and not about its floats."""

import math
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
from flint import ctx
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, special, stats

from kdecore.testing import Growth, Integers, Interval, Positive, Reals, Simplex, claim, worst_case
from kdecore.testing.confirmation import Unconfirmed, enclose

ROOT = Path(__file__).parents[2]
UNIT = Interval(0, 1)
search = partial(worst_case, rng=0, evaluations=300)


def robbins(n, twelve=12):
    log_factorial = sum(np.log(k) for k in range(1, n + 1))
    return log_factorial - (n + 0.5) * np.log(n) + n - np.log(2 * np.pi) / 2, 1 / (twelve * n)


def toth(n, third=1 / 3):
    return sum(1 / k for k in range(1, n + 1)) - np.log(n) - np.euler_gamma, 1 / (2 * n + third)


def versine(h, two=2):
    return lambda x: ((1 - np.cos(h)) * x, h**2 * x / two)


def fourth_powers(n, five=5):
    return n**5 / five, (np.array(range(1, n + 1)) ** 4).sum()


@dataclass
class Versine:
    h: float
    two: float = 2

    @property
    def gap(self):
        return 1 - math.cos(self.h)

    def __call__(self, x):
        return self.gap * x, self.h**2 * x / self.two


@cache
def harmonic(n):
    return harmonic(n - 1) + 1 / n if n else 0


TRUE_AND_FALSE = {
    "rounded end": (lambda x: (10 * x - 1, 0), lambda x: (10 * x - 1, -1e-20), Interval(0, 0.1)),
    "e as an end": (
        lambda x: (0, np.log(np.log(x))),
        lambda x: (1e-14, np.log(np.log(x))),
        Interval(np.e, 10),
    ),
    "Robbins": (robbins, partial(robbins, twelve=12.0001), Integers(1, 2000)),
    "Tóth": (toth, partial(toth, third=0.334), Integers(1, 2000)),
    "overflow": (fourth_powers, partial(fourth_powers, five=4.99), Integers(1, 10**4)),
    "closure": (versine(1e-5), versine(1e-5, 2.00001), UNIT),
    "object": (Versine(1e-5), Versine(1e-5, 2.00001), UNIT),
    "cache": (
        lambda n: (harmonic(n + 1) - harmonic(n) - 1 / (n + 1), 0),
        lambda n: (harmonic(n + 1) - harmonic(n), 1 / (n + 1.001)),
        Integers(1, 50),
    ),
    "folded": (
        lambda x: (1e-9 * x, (1 - 0.999999999) * x),
        lambda x: (1e-9 * x, (1 - 0.9999999991) * x),
        UNIT,
    ),
    "underflow": (
        lambda t: (np.exp(-20000 * t**2), np.exp(-20000 * 0.2**2)),
        lambda t: (np.exp(-20000 * t**2), np.exp(-20000 * 0.26**2)),
        Interval(0.25, 1),
    ),
}


@pytest.mark.parametrize("name", TRUE_AND_FALSE)
def test_the_true_claim_stands_and_its_false_twin_falls(name):
    true, false, space = TRUE_AND_FALSE[name]
    variable = "n" if isinstance(space, Integers) else "t" if name == "underflow" else "x"
    worst = search(true, evaluations=60, **{variable: space})
    assert (worst.status, worst.reason) == ("not refuted", "")
    assert search(false, evaluations=60, **{variable: space}).refuted


@pytest.mark.parametrize(
    "claim",
    [
        lambda x: (np.trace(linalg.expm(x * np.array([[0, 1], [1, 0]]))), 3),
        lambda x: (np.trace(linalg.sqrtm(np.array([[2, x], [x, 2]]))), 2.8),
        lambda x: (stats.norm.sf(x), 0.499 * np.exp(-(x**2) / 2)),
        lambda x: (stats.binom.pmf(5, 10, x), 0.246),
        lambda x: (math.log(1 + x), 0.999 * math.sin(x)),
        lambda x: (special.logsumexp([x, 0]), x + 0.693),
    ],
)
def test_the_usual_libraries_are_confirmed(claim):
    assert search(claim, x=UNIT).refuted


def test_a_constant_that_cancelled_outside_the_function_is_doubted():
    gap = 1 - np.cos(1e-5)
    worst = search(lambda x: (gap * x, 5e-11 * x), x=UNIT)
    assert worst.status == "unconfirmed"
    assert "compute it inside" in worst.reason


@pytest.mark.parametrize(
    ("claim", "constant"),
    [
        (lambda x, c: (np.exp(-900 - x), c), np.exp(-800)),
        (lambda x, c: (x * 4e-19, 1 - c), np.cos(1e-9)),
    ],
)
def test_a_rounded_constant_may_look_exact(claim, constant):
    assert not search(claim, x=UNIT, c=constant).refuted


def test_floats_that_earlier_calls_stored_are_doubted():
    known = {}

    def remembering(n):
        if n not in known:
            known[n] = 1.1 * ((1 + 1 / 10**n) ** 10**n / 1.1)
        return known[n], np.e

    worst = search(remembering, n=Integers(1, 12))
    assert worst.status == "unconfirmed"
    assert "functools.cache" in worst.reason


def test_a_claim_cannot_catch_the_refusal():
    def guarded(x):
        try:
            return special.j0(x), 1
        except Exception:
            return 2, 1

    with pytest.raises(Unconfirmed):
        enclose(partial(guarded, 0.5))


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("(x / 3, 0.333 * x)", "refuted"),
        ("(x * 1e-9, (1 - 0.999999999) * x)", "unconfirmed"),
        ("(x * 1e-200 * 1e-200, 1e-200 * 1e-200)", "not refuted"),
    ],
)
def test_a_function_without_its_source(text, status):
    assert search(eval(f"lambda x: {text}"), x=UNIT).status == status


def test_a_drawn_example_keeps_to_its_space_and_its_side_condition():
    for options in {"x": Interval(0, 0.1)}, {"x": st.just(0.3), "where": lambda x, n: 3 * x < 0.9}:
        bound = 0.1 if "where" not in options else 0.29
        test = claim("", n=st.just(1), **options)(lambda x, n, bound=bound: (x - bound, 0))
        assert test.kdecore_claim._search(0).failure is None


def test_every_value_of_a_small_range_is_tried():
    def robin(n):
        small = [d for d in range(1, math.isqrt(n) + 1) if n % d == 0]
        return sum({*small, *(n // d for d in small)}), np.exp(np.euler_gamma) * n * np.log(
            np.log(n)
        )

    worst = worst_case(robin, n=Integers(2600, 6000), rng=0)
    assert (worst.refuted, worst.witness) == (True, {"n": 5040})


def test_integers_are_enumerated_together_and_beside_a_real():
    pair = {"m": Integers(0, 60), "n": Integers(0, 60)}
    assert worst_case(lambda m, n: (1 + (61 * m + n == 2345), 1), **pair).witness == {
        "m": 38,
        "n": 27,
    }
    worst = worst_case(lambda n, x: (x * (1 + (n == 2345)), 1), n=Integers(0, 5000), x=UNIT, rng=0)
    assert worst.witness == {"n": 2345, "x": 1}


def test_a_bug_at_most_points_is_raised():
    with pytest.raises(ValueError, match="broadcast"):
        search(lambda n: ((np.ones(n + 1) + np.ones(5)).sum(), 11), n=Integers(1, 10))


def test_skipped_points_are_counted():
    worst = search(lambda n: (math.sqrt(n), 9), n=Integers(-3, 6))
    assert (worst.skipped, worst.evaluations) == (3, 10)
    assert "undefined at 3 of 10 points" in str(worst)


@pytest.mark.parametrize("seed", range(3))
def test_a_ratio_that_grows_like_a_logarithm_is_seen_to_be_unbounded(seed):
    def reverse_pinsker(p, q):
        return p @ np.log(p / q), 75 * abs(p - q).sum()

    assert worst_case(reverse_pinsker, p=Simplex(2), q=Simplex(2), rng=seed).supremum == "unbounded"


def test_slopes_that_are_still_falling_are_not_a_power_law():
    sizes = np.array([4, 8, 16])
    hardy = [np.linalg.norm(np.tri(n) / np.arange(1, n + 1)[:, None], 2) ** 2 for n in sizes]
    text = str(Growth(sizes, np.array(hardy), 0.206, 0.01, ()))
    assert "still falling" in text
    assert "grows as" not in text
    assert "grows as" in str(Growth(sizes, sizes**0.5, 0.5, 0, ()))


@pytest.mark.filterwarnings("error::UserWarning")
def test_searches_on_threads_leave_warnings_and_precision_alone():
    """The first search ends while the second runs, which would restore the wrong filters."""
    both_running, first_done = threading.Barrier(3, timeout=60), threading.Event()
    warned, filters, precision = threading.Event(), list(warnings.filters), ctx.prec

    class Stalls(Positive):
        def _special_point(self, rng):
            if wait_for := vars(self).pop("wait_for", None):
                both_running.wait()
                wait_for.wait(60)
            return super()._special_point(rng)

    def run(wait_for):
        space = Stalls()
        space.wait_for = wait_for
        return search(lambda x: (x - np.sin(x), x**3 / 6.0001), x=space)

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.submit(run, warned), pool.submit(run, first_done)
        both_running.wait()
        with pytest.raises(UserWarning):
            warnings.warn("This thread is not searching.", stacklevel=1)
        warned.set()
        assert first.result().refuted
        first_done.set()
        assert second.result().refuted
    assert (warnings.filters, ctx.prec) == (filters, precision)


@settings(max_examples=3)
@given(st.integers(3, 9))
def test_a_search_inside_a_hypothesis_test(c):
    assert search(lambda x: (c * x, 1 + x**2), x=Reals()).refuted


@pytest.mark.slow
def test_a_search_writes_nothing(tmp_path):
    code = f"""
import sys
sys.path.insert(0, {str(ROOT)!r})
from kdecore.testing import Reals, worst_case
assert worst_case(lambda x: (2.5 * x, 1 + x**2), x=Reals(), evaluations=100, rng=0).refuted
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())
