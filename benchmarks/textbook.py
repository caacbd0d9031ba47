"""Thirty inequalities of the kind that textbooks on concentration use, as a held-out test.

They are model-written from memory, after the books of Boucheron, Lugosi and Massart, of Vershynin
and of Wainwright, and were not compared with the books. Their writer neither read nor ran the
prover. Tuning the prover on them would spoil the test.
"""

from typing import Any

import numpy as np
import sympy
from numpy import arcsinh, cos, exp, log, log2, pi, sqrt
from scipy.special import gammaln, xlogy

from benchmarks.lemmas import density, kl, lemma, tail
from benchmarks.sums_of_squares import Problem
from kdecore.testing import Integers, Interval, Positive, Reals, Simplex


def phi(x: Any) -> Any:
    return exp(x) - x - 1


def h(x: Any) -> Any:
    return (1 + x) * log(1 + x) - x


def h1(x: Any) -> Any:
    return 1 + x - sqrt(1 + 2 * x)


def shannon(p: Any) -> Any:
    return -(p * log(p)).sum()


def two_point_entropy(p: Any, a: Any, b: Any) -> Any:
    """Ent(Z), where Z is a with probability p and otherwise b."""
    mean = p * a + (1 - p) * b
    return p * xlogy(a, a) + (1 - p) * xlogy(b, b) - xlogy(mean, mean)


def two_point_norm(a: Any, b: Any, p: Any) -> Any:
    return ((abs(a + b) ** p + abs(a - b) ** p) / 2) ** (1 / p)


def bernstein_inverted(v: Any, c: Any, x: Any) -> Any:
    t = sqrt(2 * v * x) + 2 * c * x
    return x, t**2 / (2 * (v + c * t))


def gaussian_moment(p: Any) -> Any:
    return sqrt(2) * exp((gammaln((p + 1) / 2) - log(pi) / 2) / p), sqrt(p)


def binomial_coefficient(n: Any, k: Any) -> Any:
    log_choices = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    return [k * log(n / k), log_choices], [log_choices, k * (1 + log(n / k))]


def massart(p: Any, t: Any) -> Any:
    return t**2 / (2 * (p + t / 3) * (1 - p - t / 3)), kl(p + t, p)


def biased_log_sobolev(p: Any, a: Any, b: Any) -> Any:
    constant = log((1 - p) / p) / (1 - 2 * p)
    return two_point_entropy(p, a**2, b**2), constant * p * (1 - p) * (a - b) ** 2


def bobkov_ledoux(p: Any, a: Any, b: Any) -> Any:
    return two_point_entropy(p, a, b), p * (1 - p) * (a - b) ** 2 * (p / a + (1 - p) / b)


def bonami_beckner(a: Any, b: Any, p: Any, q: Any) -> Any:
    return two_point_norm(a, sqrt((p - 1) / (q - 1)) * b, q), two_point_norm(a, b, p)


def han(p: Any) -> Any:
    first = np.array([p[0] + p[1], p[2] + p[3]])
    second = np.array([p[0] + p[2], p[1] + p[3]])
    return shannon(p), shannon(first) + shannon(second)


LEMMAS = {
    "Bennett's comparison": lemma(
        lambda x, t: (phi(t * x), x**2 * phi(t)), x=Reals(), t=Positive(), where=lambda x, t: x <= 1
    ),
    "Bennett, two points": lemma(
        lambda v, t: ((v * exp(t) + exp(-t * v)) / (1 + v), exp(v * phi(t))),
        v=Positive(),
        t=Positive(),
    ),
    "exp(−x) below its quadratic": lemma(lambda x: (phi(-x), x**2 / 2), x=Positive()),
    "Poisson's lower tail": lemma(lambda x: (x**2 / 2, h(-x)), x=Interval(0, 1)),
    "Bennett to Prokhorov": lemma(lambda x: (x / 2 * arcsinh(x / 2), h(x)), x=Positive()),
    "Bennett to sub-gamma": lemma(lambda x: (9 * h1(x / 3), h(x)), x=Positive()),
    "The sub-gamma Cramér transform": lemma(
        lambda s, t, v, c: (s * t - v * s**2 / (2 * (1 - c * s)), v / c**2 * h1(c * t / v)),
        s=Positive(),
        t=Positive(),
        v=Positive(),
        c=Positive(),
        where=lambda s, t, v, c: c * s < 1,
    ),
    "Bernstein, inverted": lemma(bernstein_inverted, v=Positive(), c=Positive(), x=Positive()),
    "Bernstein's two regimes": lemma(
        lambda t, v, c: (min(t**2 / v, t / c) / 4, t**2 / (2 * (v + c * t))),
        t=Positive(),
        v=Positive(),
        c=Positive(),
    ),
    "Cantelli's shift": lemma(
        lambda t, u, v: (v / (v + t**2), (v + u**2) / (t + u) ** 2),
        t=Positive(),
        u=Positive(),
        v=Positive(),
    ),
    "A self-bounded quantity": lemma(
        lambda x, a, b: (x, a**2 + 2 * b),
        x=Positive(),
        a=Positive(),
        b=Positive(),
        where=lambda x, a, b: x <= a * sqrt(x) + b,
    ),
    "From a norm to its square": lemma(
        lambda z, d: (max(d, d**2), abs(z**2 - 1)),
        z=Positive(),
        d=Positive(),
        where=lambda z, d: abs(z - 1) >= d,
    ),
    "exp x ≤ x + exp(x²)": lemma(lambda x: (exp(x), x + exp(x**2)), x=Reals()),
    "The geometric series": lemma(lambda x: (1 / (1 - x), exp(2 * x)), x=Interval(0, 1 / 2)),
    "χ² is sub-exponential": lemma(
        lambda t: (exp(-t) / sqrt(1 - 2 * t), exp(2 * t**2)), t=Interval(-1 / 4, 1 / 4)
    ),
    "Γ(x) ≤ 3x^x": lemma(
        lambda x: (gammaln(x), log(3) + x * log(x)), x=Positive(), where=lambda x: x >= 1 / 2
    ),
    "The normal's moments": lemma(gaussian_moment, p=Positive(), where=lambda p: p >= 1),
    "Mills, three terms": lemma(
        lambda x: (tail(x), density(x) * (1 / x - 1 / x**3 + 3 / x**5)), x=Positive()
    ),
    "2^q q!² ≤ (2q)!": lemma(
        lambda q: (q * log(2) + 2 * gammaln(q + 1), gammaln(2 * q + 1)), q=Integers(1, 10**12)
    ),
    "Binomial coefficients": lemma(
        binomial_coefficient,
        n=Integers(1, 10**12),
        k=Integers(1, 10**12),
        where=lambda n, k: k <= n,
    ),
    "Massart's binomial rate": lemma(
        massart, p=Interval(0, 1), t=Interval(0, 1), where=lambda p, t: p + t <= 1
    ),
    "Log-Sobolev, a biased coin": lemma(biased_log_sobolev, p=Interval(0, 1), a=Reals(), b=Reals()),
    "Bobkov–Ledoux, two points": lemma(bobkov_ledoux, p=Interval(0, 1), a=Positive(), b=Positive()),
    "Bonami–Beckner, any exponents": lemma(
        bonami_beckner,
        a=Reals(),
        b=Reals(),
        p=Positive(),
        q=Positive(),
        where=lambda a, b, p, q: 1 < p <= q,
    ),
    "Talagrand's induction step": lemma(
        lambda r: (exp(-log(r) - log(r) ** 2), 2 - r), r=Interval(0, 1)
    ),
    "The cube's edge isoperimetry": lemma(
        lambda x, y: (x * log2(x) + y * log2(y) + 2 * min(x, y), (x + y) * log2(x + y)),
        x=Positive(),
        y=Positive(),
    ),
    "Han, two bits": lemma(han, p=Simplex(4)),
    "The power of a sum": lemma(
        lambda a, b, p: (abs(a + b) ** p, 2 ** (p - 1) * (abs(a) ** p + abs(b) ** p)),
        a=Reals(),
        b=Reals(),
        p=Positive(),
        where=lambda a, b, p: p >= 1,
    ),
    "Goemans–Williamson": lemma(lambda x: (0.878 * (1 - cos(x)), 2 * x / pi), x=Interval(0, pi)),
    "The spherical cap": lemma(lambda x: (cos(x), exp(-(x**2) / 2)), x=Interval(0, pi / 2)),
}


def algebraic() -> dict[str, Problem]:
    """The algebraic lemmas, for Triples."""
    a, b, c, d, r, s, t, u, v, x, z = sympy.symbols("a b c d r s t u v x z")
    # With the root left in, Triples runs out of time. So r = √(1 + 2ct/v) ≥ 1 takes the place of t.
    deviation = v * (r**2 - 1) / (2 * c)
    rate = v / c**2 * (1 + c * deviation / v - r)
    cramer = sympy.together(rate - s * deviation + v * s**2 / (2 * (1 - c * s)))
    level = sympy.sqrt(2 * v * x) + 2 * c * x
    return {
        "The sub-gamma Cramér transform": Problem(cramer, [s, r - 1, v, c, 1 - c * s]),
        "Bernstein, inverted": Problem(level**2 / (2 * (v + c * level)) - x, [v, c, x]),
        "Bernstein's two regimes": Problem(
            t**2 / (2 * (v + c * t)) - sympy.Min(t**2 / v, t / c) / 4, [t, v, c]
        ),
        "Cantelli's shift": Problem((v + u**2) / (t + u) ** 2 - v / (v + t**2), [t, u, v]),
        "A self-bounded quantity": Problem(a**2 + 2 * b - x, [x, a, b, a * sympy.sqrt(x) + b - x]),
        "From a norm to its square": Problem(
            abs(z**2 - 1) - sympy.Max(d, d**2), [z, d, abs(z - 1) - d]
        ),
    }
