"""Every operation on functions, on floats and on balls, against mpmath."""

import pickle
from fractions import Fraction
from functools import partial
from itertools import pairwise

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import BSpline

from kdecore._splines.bsplines import BSplines
from kdecore._splines.floats import FLOATS, Searching
from kdecore._splines.function import from_piecewise
from kdecore._splines.tape import Tape, Taped, gradient_of
from kdecore.targets import Besov, Holder, Sobolev
from kdecore.targets.classes.charts import as_spline
from kdecore.targets.classes.spaces import coarsest_charts
from kdecore.testing import Function, Functions
from kdecore.testing.confirmation import on_balls
from kdecore.testing.spaces.functions import with_spaces

examples = partial(settings, derandomize=True, deadline=None, database=None)


class Naive:
    """A function as a formula in mpmath's numbers, with the points where it is not smooth."""

    def __init__(self, formula, corners):
        self.formula = formula
        self.corners = sorted(set(corners))

    @classmethod
    def of(cls, knots, pieces):
        ends = [mpmath.mpf(str(knot)) for knot in knots]

        def formula(x):
            inside = (row for row, (a, b) in zip(pieces, pairwise(ends), strict=True) if a <= x < b)
            return mpmath.polyval(next(inside, [0])[::-1], x)

        return cls(formula, ends + real_roots(ends, pieces))

    def integral(self, integrand=lambda x, value: value, method="gauss-legendre"):
        corners = sorted({*self.corners, 0})
        return mpmath.quad(lambda x: integrand(x, self.formula(x)), corners, method=method)

    def combined(self, operation, other):
        corners = self.corners + other.corners
        return Naive(lambda x: operation(self.formula(x), other.formula(x)), corners)

    def convolved_at(self, other, x):
        mirrored = Naive(lambda t: other.formula(x - t), [x - it for it in other.corners])
        return self.combined(lambda a, b: a * b, mirrored).integral()


def real_roots(ends, pieces):
    """And the real parts of the others, near which a power is nearly as rough."""
    roots = []
    for row, (low, high) in zip(pieces, pairwise(ends), strict=True):
        if len(trimmed := np.trim_zeros(row[::-1], "f")) > 1:
            found = mpmath.polyroots(trimmed, maxsteps=2000, extraprec=300)
            roots += [root.real for root in found if low < root.real < high]
    return roots


@st.composite
def definitions(draw):
    """Half of them have equal pieces, for which a convolution takes another way."""
    count = draw(st.integers(1, 3))
    widths = draw(st.lists(st.integers(1, 12), min_size=count, max_size=count))
    widths = [draw(st.sampled_from([3, 6]))] * count if draw(st.booleans()) else widths
    knots = np.cumsum([draw(st.integers(-15, 5)), *widths]) / 10
    piece = st.lists(st.integers(-4, 4), min_size=1, max_size=4)
    return knots.tolist(), draw(st.lists(piece, min_size=count, max_size=count))


@pytest.fixture(autouse=True, scope="module")
def _precision():
    with mpmath.workdps(24):
        yield


def enclosure(measure, *functions):
    with on_balls() as lifter:
        ball = lifter.given(measure)(*lifter.given(functions)).arb
        return mpmath.mpf(ball.mid().str(40, radius=False)), float(ball.rad())


def check(measure, functions, truth):
    """A float is right to rounding, and a ball is narrow and holds the truth."""
    size = 1 + abs(truth)
    assert abs(measure(*functions) - truth) < 1e-10 * size
    middle, radius = enclosure(measure, *functions)
    assert abs(middle - truth) <= radius + 1e-19 * size
    assert radius < 1e-11 * size


@examples(max_examples=25)
@given(definitions(), st.sampled_from([1, 2, 3, 4, Fraction(4, 3), Fraction(28, 13), 21]))
def test_norms(definition, p):
    power = mpmath.mpf(p.numerator) / p.denominator
    total = Naive.of(*definition).integral(lambda x, value: abs(value) ** power, "tanh-sinh")
    check(lambda f: f.norm(p * 1.0), [Function(*definition)], total ** (1 / power))


@examples(max_examples=30)
@given(definitions())
def test_the_sup_norm(definition):
    knots, pieces = definition
    heights = []
    for row, ends in zip(pieces, pairwise(mpmath.mpf(str(knot)) for knot in knots), strict=True):
        turns = real_roots(ends, [[power * c for power, c in enumerate(row)][1:]])
        heights += [abs(mpmath.polyval(row[::-1], x)) for x in (*ends, *turns)]
    check(lambda f: f.norm(np.inf), [Function(*definition)], max(heights))


@examples(max_examples=15)
@given(definitions(), st.integers(0, 3))
def test_integrals_and_moments(definition, k):
    f = [Function(*definition)]
    naive = Naive.of(*definition)
    check(lambda f: f.moment(k), f, naive.integral(lambda x, value: x**k * value))
    check(lambda f: f.moment(k, absolute=True), f, naive.integral(lambda x, y: abs(x) ** k * y))
    rough = naive.integral(lambda x, value: abs(x) ** (k + 0.25) * value, "tanh-sinh")
    check(lambda f: f.moment(k + 0.25, absolute=True), f, rough)
    window = Naive.of([-0.35, 0.5], [[1]])
    part = naive.combined(lambda a, b: a * b, window).integral()
    check(lambda f: f.integral(-0.35, 0.5), f, part)
    check(lambda f: f.integral(0.5, -np.inf) - f.integral(-0.35, -np.inf), f, -part)


@examples(max_examples=20)
@given(definitions(), definitions())
def test_arithmetic(first, second):
    def formula(f, g):
        return np.sqrt(2) * abs(f) * g - f**2 / 3 + (-g) * 2

    def truth(f, g):
        return mpmath.sqrt(2) * abs(f) * g - f**2 / 3 - 2 * g

    functions = Function(*first), Function(*second)
    naive = Naive.of(*first).combined(truth, Naive.of(*second))
    check(lambda f, g: formula(f, g).moment(1), functions, naive.integral(lambda x, y: x * y))
    check(lambda f, g: formula(f, g).norm(2) ** 2, functions, naive.integral(lambda x, y: y * y))
    check(lambda f, g: formula(f, g)(0.03), functions, naive.formula(mpmath.mpf("0.03")))


@examples(max_examples=30)
@given(definitions(), definitions(), st.integers(-30, 30))
def test_convolutions_and_their_derivatives(first, second, place):
    functions = Function(*first), Function(*second)
    f, g = Naive.of(*first), Naive.of(*second)
    x = mpmath.mpf(2 * place + 1) / 20
    at = float(x)
    check(lambda f, g: f.convolve(g)(at), functions, f.convolved_at(g, x))
    size = Naive(lambda t: abs(f.formula(t)), f.corners)
    check(lambda f, g: abs(f).convolve(g)(at), functions, size.convolved_at(g, x))
    # By parts, ∫ x (f∗g)' is -∫f ∫g.
    check(
        lambda f, g: f.convolve(g).derivative().moment(1), functions, -f.integral() * g.integral()
    )


def test_an_irrational_factor_is_enclosed_through_a_convolution():
    tent = Function([-1, 0, 1], [[1, 1], [1, -1]])
    check(lambda f: (f / f.norm(2)).convolve(np.pi * f)(0), [tent], mpmath.pi * mpmath.sqrt(6) / 3)


def test_irrational_limits_and_bandwidths_are_enclosed():
    tent = [Function([-1, 0, 1], [[1, 1], [1, -1]])]
    check(lambda f: f.integral(np.pi / 4, np.inf), tent, (1 - mpmath.pi / 4) ** 2 / 2)
    root = mpmath.sqrt(2)
    check(lambda f: f.rescale(np.sqrt(2), np.pi).norm(2) ** 2, tent, root / 3)
    check(lambda f: f.rescale(np.sqrt(2))(1), tent, (1 - 1 / root) / root)
    check(lambda f: f.convolve(f.rescale(np.sqrt(2))).moment(2), tent, mpmath.mpf(1) / 2)


def test_a_norm_stays_narrow_beside_a_multiple_root():
    check(lambda f: (f**4).norm(1.5) ** 1.5, [Function([-1, 1], [[1, 0, -1]])], mpmath.beta(0.5, 7))


def test_a_polynomial_weight_keeps_a_function_smooth():
    tent = Function([-1, 0, 1], [[1, 1], [1, -1]])
    check(lambda f, x: (x * f).derivative()(0.25), [tent, Function([-1, 1], [[0, 1]])], 0.5)
    with pytest.raises(ValueError, match="may jump"):
        (tent * Function([-0.5, 1], [[0, 1]])).derivative()
    assert tent([-np.inf, np.inf]).tolist() == [0, 0]


def test_a_long_sum_is_pickled_and_enclosed():
    kde = sum(Function([0, 1], [[1]]).rescale(0.5, k % 7 / 10) for k in range(400))
    assert enclosure(lambda f: f.integral(), pickle.loads(pickle.dumps(kde))) == (400, 0)


def test_a_convolution_keeps_its_digits_at_scales_far_apart():
    parabola = Function([-1, 0.3, 1], [[1, 0, -1], [1, 0, -1]])
    smoothed = parabola.convolve(Function([-1, 1], [[0.75, 0, -0.75]]).rescale(1e-6))
    assert smoothed([0.5, 0.9]) == pytest.approx([0.75, 0.19], abs=1e-11)


@pytest.mark.parametrize("degree", range(6))
def test_splines_match_scipy_and_survive_halving(degree):
    rng = np.random.default_rng(degree)
    shares = np.sort(rng.random(10))
    splines = BSplines(-1, 2, shares, rng.normal(size=9 - degree), degree)
    x = np.linspace(-1.2, 2.2, 200)
    elements = [
        BSpline.basis_element(3 * shares[j : j + degree + 2] - 1, False) for j in range(9 - degree)
    ]
    for each in splines, splines.halved():
        f = from_piecewise(each.pieces(FLOATS), degree, periodic=False)
        for order in range(degree + 1):
            truth = splines.coefficients @ np.nan_to_num(
                [element(x, order) for element in elements]
            )
            assert f.derivative(order)(x) == pytest.approx(truth, abs=1e-8 * abs(truth).max())


@examples(max_examples=25)
@given(st.data(), st.integers(0, 5), st.booleans())
def test_a_drawn_function_is_exactly_in_its_space(data, smoothness, positive):
    f = data.draw(Functions(-0.1, np.pi, smoothness=smoothness, positive=positive).strategy())
    with on_balls() as lifter:
        exact = lifter.given(f)
        assert exact._pieces.smoothness() >= smoothness
        assert exact.knots[0] >= Fraction(-1, 10)
        assert not exact.knots[-1].arb >= exact.knots[-1].arb.pi()
        assert not positive or exact.norm(1) == exact.integral()
    assert float(enclosure(lambda f: f.norm(2), f)[0]) == pytest.approx(f.norm(2), rel=1e-9)


CLASSES = [
    Holder(0.3, 5),
    Holder(0.5, 0.01, periodic=True),
    Holder(1, 4.5),
    Holder(1, 300, periodic=True),
    Holder(1.5, 40),
    Holder(2, 33),
    Holder(3, 1000, periodic=True),
    Holder(5, 1e6),
    Sobolev(1, 16),
    Sobolev(2.5, 100),
    Besov(1.5, 1, np.inf, 3),
]


@pytest.mark.parametrize("over", CLASSES, ids=str)
@examples(max_examples=12)
@given(st.data())
def test_a_drawn_member_is_in_its_class(over, data):
    f = data.draw(over.strategy())
    assert over.contains(f)
    x = np.linspace(-0.5, 0.5, 23)
    assert f(x) == pytest.approx(as_spline(f).pdf(x), abs=1e-10)
    assert f(x + 3) == pytest.approx(f(x) * over.periodic, abs=1e-10)
    assert enclosure(lambda f: f.integral(), f) == (1, 0)


def test_a_periodic_member_wraps_round():
    chart = coarsest_charts(Holder(2, 100, periodic=True))[0]
    f = chart.function(chart.start(np.random.default_rng(0)))
    kernel = Function([-0.3, 0.9], [[1, 2]])
    knots = [mpmath.mpf(k) / 16 for k in range(-40, 41)]
    naive = Naive(lambda x: mpmath.mpf(f(float(x))), knots)
    with mpmath.workdps(12):
        smoothed = naive.convolved_at(Naive.of([-0.3, 0.9], [[1, 2]]), 0.45)
        circular = naive.convolved_at(Naive(lambda x: naive.formula(x) * (0 < x < 1), knots), 0.45)
    for measure, truth in [
        (lambda f, K: K.convolve(f)(0.45), smoothed),
        (lambda f, K: f.convolve(f)(0.45), circular),
        (lambda f, K: (f - 1).integral(0.3, 2.3), 0),
        (lambda f, K: (f * Function([0.25, 3.25], [[1]])).integral(), 3),
    ]:
        assert measure(f, kernel) == pytest.approx(float(truth), abs=1e-9)
        assert float(enclosure(measure, f, kernel)[0]) == pytest.approx(float(truth), abs=1e-9)


def everything(f):
    g = f.convolve(f.derivative()) - (f * f).rescale(0.7, 0.1) / f.norm(1)
    return (
        g.norm(2.5)
        + np.log1p(g.norm(np.inf)) * abs(f).moment(0.5, absolute=True)
        + f.derivative()(0.11) ** 2
    )


@pytest.mark.parametrize(
    "over", [Functions(-1, 1, smoothness=2), Holder(0.5, 4), Holder(2.5, 400)], ids=str
)
@pytest.mark.parametrize("kind", [0, -1])
def test_the_tape_gives_the_gradient(over, kind):
    rng = np.random.default_rng(0)
    chart = with_spaces({"f": over})["f"]._charts()[kind]
    here = chart.start(rng)
    variable = Taped(here, Tape())
    gradient = gradient_of(everything(chart.function(variable, Searching(16))), variable)
    step = 1e-5 * rng.normal(size=chart.size)
    ahead, behind = (everything(chart.function(here + it, Searching(16))) for it in (step, -step))
    assert gradient @ step == pytest.approx((ahead - behind) / 2, rel=1e-3)


def test_a_pickled_function_still_runs_on_balls():
    f = pickle.loads(pickle.dumps(Function([0, 1], [[0, 1]]).rescale(0.1) * 3))
    assert enclosure(lambda f: f.integral(), f) == (1.5, 0)


BOX = Function([0, 1], [[1]])


@pytest.mark.parametrize(
    ("call", "cure"),
    [
        (BOX.derivative, "smoothness=1"),
        (lambda: abs(BOX.convolve(BOX).convolve(BOX)).derivative(2), "may jump"),
        (lambda: BOX + 1, "not zero far away"),
        (lambda: BOX.norm(0.5), "at least 1"),
        (lambda: BOX.moment(-1), "not negative"),
        (lambda: BOX.rescale(1, -2).moment(0.5), "absolute=True"),
        (lambda: BOX**0.5, "whole number"),
        (lambda: BOX.rescale(0), "above zero"),
        (lambda: Function([1, 0], [[1]]), "rising order"),
        (lambda: Function([0, 1], [1]), "lists of coefficients"),
        (lambda: Function([0, np.inf], [[1]]), "finite"),
        (lambda: Functions(0, np.inf), "finite ends"),
        (lambda: Functions(0, 1, smoothness=1.5), "whole number"),
        (Holder(1, 16, dim=2).strategy, "dim=1"),
        (Holder(2, 16).strategy, "raise L"),
        (lambda: Holder(1, 16).contains(BOX), "drawn from a class"),
    ],
)
def test_what_has_no_right_answer_is_refused(call, cure):
    with pytest.raises(ValueError, match=cure):
        call()
