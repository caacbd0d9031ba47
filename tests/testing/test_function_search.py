"""The search among functions, and a user's own space."""

import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import strategies as st

from benchmarks.function_claims import EPANECHNIKOV, agmon, epanechnikov, sharp_claims
from kdecore import plot
from kdecore.targets import Holder, Sobolev
from kdecore.testing import (
    Function,
    Functions,
    Integers,
    Interval,
    Space,
    claim,
    growth,
    prove,
    worst_case,
)
from kdecore.testing.proof.result import Untraceable

LIPSCHITZ = Functions(-1, 1)
KERNELS = Functions(-1, 1, positive=True)


def search(function, evaluations=600, **arguments):
    return worst_case(function, evaluations=evaluations, rng=0, **arguments)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Nash", "Landau–Kolmogorov", "Young", "A kernel's bias"])
def test_a_cut_constant_is_refuted_by_no_more_than_the_cut(name):
    """A larger ratio would have refuted the true claim."""
    case = sharp_claims()[name]
    worst = search(case.function, 1500, cut=0.98, **case.spaces)
    assert worst.refuted
    assert worst.ratio <= 1 / 0.98 + 1e-12


def test_the_best_kernel_is_found_and_drawn():
    worst = search(epanechnikov, K=KERNELS, cut=1)
    assert (worst.status, worst.reason, worst.supremum) == ("not refuted", "", "attained")
    K = worst.witness["K"] / worst.witness["K"].integral()
    assert (K - EPANECHNIKOV.rescale(np.sqrt(5 * K.moment(2)))).norm(1) < 0.02
    ratios = list(worst.history.values())
    assert ratios == sorted(ratios)
    assert ratios[-1] == pytest.approx(worst.ratio, abs=1e-6)
    x, y = plot.extremal(worst).lines[0].get_data()
    assert y == pytest.approx(worst.witness["K"](x))
    assert list(plot.refinement(worst).lines[0].get_ydata()) == ratios
    plt.close("all")
    with pytest.raises(ValueError, match="over Functions"):
        plot.extremal(search(lambda x: (x, 1), 50, x=Interval(0, 1)))


def test_a_claim_that_is_an_equation_is_not_refuted_by_rounding():
    def by_parts(f):
        return f.derivative().norm(2) ** 2, -(f * f.derivative(2)).integral()

    worst = search(by_parts, 100, f=Functions(0.1, np.e, smoothness=2))
    assert (worst.status, worst.reason) == ("not refuted", "")


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (lambda f: (f.moment(1), f.integral()), "limit"),
        (lambda f: (f.integral(), 2 * f.norm(np.inf)), "limit"),
        (lambda f: (f.norm(2), 100 * f.norm(1)), "unbounded"),
    ],
)
def test_functions_concentrate_and_spread(function, kind):
    worst = worst_case(function, f=KERNELS, rng=0)
    assert worst.supremum == kind
    assert worst.refuted if kind == "unbounded" else 0.999 < worst.ratio <= 1


def test_a_claim_that_loses_the_tape_is_still_climbed():
    def poincare(f):
        return math.sqrt((f * f).integral()), 0.63 * f.derivative().norm(2)

    assert search(poincare, f=LIPSCHITZ).refuted


def test_functions_mix_with_numbers_and_arrays_of_sides():
    def pointwise(f, k, share):
        return k * share * abs(f(np.array([0.5, 0.0]))), 6.9 / np.sqrt(2) * f.derivative().norm(2)

    worst = search(pointwise, f=LIPSCHITZ, k=Integers(1, 7), share=Interval(0, 1))
    assert worst.refuted
    assert worst.ratio == pytest.approx(7 / 6.9, rel=1e-3)


def test_a_bandwidth_may_be_given_or_be_computed_in_the_claim():
    def bias(f, h, at):
        box = Function([-h, h], [[1 / (2 * h)]])
        return f.convolve(box)(at) - f(at), 0.99 * 4 * h / 2

    over = Holder(1, 4, periodic=True)
    worst = search(bias, 300, f=over, h=0.1, at=0.0)
    assert worst.refuted
    assert over.contains(worst.witness["f"])
    worst = search(lambda f: bias(f, np.sqrt(1 / 63), 0), 300, f=over)
    assert worst.status == "unconfirmed"
    assert "not a fraction" in worst.reason


@pytest.mark.parametrize(
    ("function", "where", "spaces"),
    [
        (
            lambda f: (f.integral(), 0.25),
            lambda f: f.derivative().norm(np.inf) <= 1,
            {"f": Functions(0, 1)},
        ),
        (
            lambda f: (f.moment(1), 0.75),
            lambda f: f.integral() <= 1 and not f.norm(np.inf) > 2,
            {"f": Functions(0, 1, smoothness=0, positive=True)},
        ),
        (
            lambda f: (f.norm(2), f.derivative().norm(2) / (2 * np.pi)),
            lambda f: abs(f.integral()) <= 1e-3 * f.norm(1),
            {"f": Functions(0, 1)},
        ),
        (
            lambda f, x: (f(x), np.sqrt(3) / 4 * f.derivative().norm(2)),
            lambda f, x: x <= 0.25,
            {"f": Functions(0, 1), "x": Interval(0, 1)},
        ),
    ],
    ids=["slope", "two bounds", "thin", "a number"],
)
@pytest.mark.slow
def test_a_climb_slides_along_a_side_condition(function, where, spaces):
    assert search(function, None, where=where, **spaces).ratio == pytest.approx(1, abs=0.02)


def test_a_smooth_class_uses_up_its_radius_and_no_more():
    worst = search(lambda f: (f.derivative().norm(2), 2), 100, f=Sobolev(1, 2))
    assert 1 - 1e-6 < worst.ratio <= 1


def test_growth_takes_spaces_of_functions_and_a_fixed_function():
    def scaled(f, K):
        return K.integral() * f.norm(2), f.derivative().norm(2)

    found = growth(
        scaled, [1, 2, 4], f=lambda n: Functions(0, n), K=EPANECHNIKOV, evaluations=150, rng=0
    )
    assert found.exponent == pytest.approx(1, abs=0.02)


class Circle(Space):
    size = 1

    def point(self, coordinates):
        return {"x": np.cos(coordinates[0]), "y": np.sin(coordinates[0])}


def test_a_point_of_ones_own_space_is_exactly_a_member():
    """On floats, rounding puts some points outside the circle."""
    worst = search(lambda u: (1e20 * (u["x"] ** 2 + u["y"] ** 2 - 1), 1), u=Circle())
    assert not worst.refuted
    worst = search(lambda u: (u["x"] + u["y"], 1.414), u=Circle())
    assert worst.refuted
    assert worst.witness["u"]["x"] == pytest.approx(np.sqrt(0.5), abs=1e-3)


@pytest.mark.parametrize(
    "space", [Circle(), LIPSCHITZ, Holder(1, 16)], ids=["own", "functions", "class"]
)
def test_the_prover_refuses_a_space_that_is_not_of_numbers(space):
    with pytest.raises(Untraceable, match="use worst_case"):
        prove(lambda u: (0, 1), u=space)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (lambda f, share: agmon(f, share), {"f": LIPSCHITZ, "share": st.just(0.1)}),
        (lambda u, bound: (u["x"], bound), {"u": Circle(), "bound": st.just(0.5)}),
        (lambda f: (f(0), 3.9), {"f": Holder(1, 16)}),
    ],
)
def test_a_ledgers_row_is_refuted(function, arguments):
    checked = claim("A lemma", false=True, examples=100, **arguments)(function).kdecore_claim
    row = {}
    checked.judge(row)
    assert row["verdict"] == "refuted"


def test_a_cut_is_tried_at_a_point_of_a_users_space_and_not_at_its_coordinates():
    declare = claim("A lemma", u=Circle(), bound=st.just(1.05), examples=20)
    row = {}
    declare(lambda u, bound: (u["x"], bound)).kdecore_claim.judge(row)
    assert (row["verdict"], row["rejects"]) == ("no counterexample found", "a cut of 10%")
