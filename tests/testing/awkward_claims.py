"""True claims that rounding, overflow and underflow make look false.

`python -m tests.testing.awkward_claims` searches every one with 3 seeds, and counts the verdicts.
Name a family after it, such as `underflow`, to search only that.
"""

import math
import statistics
import sys
from collections import Counter
from fractions import Fraction
from functools import cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from kdecore.testing import Integers, Interval, Positive, Reals, Simplex, worst_case

UNIT = Interval(0, 1)


class Case(NamedTuple):
    function: Any
    arguments: dict

    def search(self, seed):
        return worst_case(self.function, evaluations=300, rng=seed, **self.arguments)


def case(function, **arguments):
    return Case(function, arguments)


def equation(function, **arguments):
    """Both of its inequalities, since rounding breaks one or the other."""
    yield case(function, **arguments)
    yield case(lambda **named: function(**named)[::-1], **arguments)


def ties_at_an_end():
    for k in 3, 7, 10, 49, 1000:
        yield case(lambda x, k: (k * x - 1, 0), x=Interval(0, 1 / k), k=k)
        yield case(lambda x, k: (0, k * x - 1), x=Interval(1 / k, 1), k=k)
        yield case(lambda x, k: (x**2 - k, 0), x=Interval(0, np.sqrt(k)), k=k)
        yield case(lambda x, k: (0, np.exp(x) - k), x=Interval(np.log(k), 9), k=k)
        yield case(lambda x, k: (0, np.sin(k * x)), x=Interval(0, np.pi / k), k=k)
    yield case(lambda x: (0, np.log(np.log(x))), x=Interval(np.e, 10))
    yield case(lambda x: (x - 0.3, 0), x=Interval(0, 0.1 + 0.2))
    yield case(lambda x: (0, x - 0.1), x=Interval(1 - 0.9, 1))
    yield case(lambda x: (0, x - 1e-7), x=Interval(1 - 0.9999999, 1))
    yield case(lambda x: (0, 1 - np.tan(x)), x=Interval(0, np.pi / 4))
    yield case(lambda x: (x.sum() - 0.3, 0), x=Interval(0, 0.1, 3))
    yield case(lambda x: (special.ndtr(x) - 0.975, 0), x=Interval(0, stats.norm.ppf(0.975)))
    yield case(lambda x: (np.floor(10 * x), 7), x=Interval(0, 0.7))
    yield case(lambda x: (np.ceil(100 * x), 7), x=Interval(0, 0.07))
    yield case(lambda x: (3 * x - 0.9, 0), x=UNIT, where=lambda x: x <= 0.1 + 0.2)


def stirling_remainder(n, log):
    log_factorial = sum(log(k) for k in range(1, n + 1))
    return log_factorial - (n + 0.5) * log(n) + n - log(2 * math.pi) / 2


def harmonic_gap(n):
    return (1 / np.arange(1, n + 1)).sum() - np.log(n) - np.euler_gamma


def tenths(n, x):
    total = 0.0
    for _ in range(n):
        total += 0.1
    return x * (total - n / 10), 0


def long_sums():
    far = Integers(1080, 1120)
    for log in np.log, math.log:
        yield case(lambda n, log: (stirling_remainder(n, log), 1 / (12 * n)), n=far, log=log)
        yield case(lambda n, log: (1 / (12 * n + 1), stirling_remainder(n, log)), n=far, log=log)
    yield case(lambda n: (harmonic_gap(n), 1 / (2 * n + 1 / 3)), n=far)
    yield case(lambda n: (1 / (2 * n) - 1 / (12 * n**2), harmonic_gap(n)), n=far)
    some = Integers(1, 120)
    sums = [
        lambda n: (sum(1 / (k * (k + 1)) for k in range(1, n + 1)) - n / (n + 1), 0),
        lambda n: (sum(math.log(1 + 1 / k) for k in range(1, n + 1)) - math.log(n + 1), 0),
        lambda n: (np.log(np.arange(1, n + 1)).sum() - special.gammaln(n + 1), 0),
        lambda n: (np.cumsum(np.full(n, 1 / n))[-1] - 1, 0),
        lambda n: (np.sin(2 * np.pi * np.arange(n) / n).sum(), 0),
        lambda n: (stats.binom.pmf(np.arange(n + 1), n, 0.3).sum() - 1, 0),
        lambda n: (np.linspace(0, 1, n + 1).mean() - 0.5, 0),
        lambda n: (math.prod(1 + 1 / k for k in range(1, n + 1)) - n - 1, 0),
        lambda n: (reduce(lambda a, k: a + 3**-k, range(1, n + 1), 0) - (1 - 3**-n) / 2, 0),
        lambda n: (math.fsum([0.1] * n) - 0.1 * len([0] * n), 0),
    ]
    for function in sums:
        yield from equation(function, n=some)
    for n in 10, 300:
        yield from equation(tenths, n=n, x=UNIT)


def power_sum(n, p):
    return n ** (p + 1) / (p + 1), (np.arange(1, n + 1) ** p).sum()


def large_integers():
    for p in 8, 9, 12, 20:
        yield case(power_sum, n=Integers(1, 300), p=p)
        yield case(lambda n, p: (n**p, np.array([n])[0] ** p), n=Integers(1, 10**6), p=p)
        yield case(lambda n, p: (n**p, np.prod([n] * p)), n=Integers(1, 10**6), p=p)
        yield case(lambda x, k: (0, x.argmax() * 10**18 * k), x=Reals(3), k=p)
    few, huge = Integers(1, 100), Integers(1, 10**12)
    yield case(lambda n: (2 ** (n - 1), np.prod(range(1, n + 1))), n=few)
    yield case(lambda n: (2 ** (n - 1), np.cumprod(np.arange(1, n + 1))[-1]), n=few)
    yield case(lambda n: (n, np.power(2, n)), n=few)
    yield case(lambda n: (n, np.int64(3) ** n), n=few)
    yield case(lambda n: (1, (np.arange(n) >= 0).sum() ** 30), n=few)
    yield case(
        lambda n: (n, np.ones(n, dtype=np.int8).cumsum(dtype=np.int8)[-1]), n=Integers(1, 200)
    )
    yield case(lambda n: (0, np.array([n, 1]) @ np.array([n, 1])), n=huge)
    yield case(lambda n: ((1 + 1 / n) ** n, math.e), n=huge)
    yield case(lambda n: (math.e, (1 + 1 / n) ** (n + 1)), n=huge)
    yield case(lambda n: (n * n, math.sqrt(n**4 + 1) - 1 / (3 * n * n)), n=huge)
    yield case(lambda n: (1, float(n * n + 1) - float(n * n)), n=huge)
    yield case(lambda n: (1 / (2 * np.sqrt(n + 1)), np.sqrt(n + 1) - np.sqrt(n)), n=huge)
    yield case(lambda n: (math.ceil(math.log(5**n, 5)), n), n=few)
    yield case(lambda n: (n, int(math.log10(10**n + 1))), n=few)
    yield from equation(lambda n: (special.comb(2 * n, n) - math.comb(2 * n, n), 0), n=few)
    yield from equation(lambda n: (special.factorial(n) - math.factorial(n), 0), n=few)


def underflow():
    for rate in 800, 2e4, 1e6:
        yield case(lambda x, a: (np.exp(-a * x), np.exp(-a)), x=Interval(1, 2), a=rate)
        yield case(lambda x, a: (math.exp(-a * x), math.exp(-a)), x=Interval(1, 2), a=rate)
        yield case(lambda x, a, c: (np.exp(-a * x), c), x=Interval(1, 2), a=rate, c=np.exp(-rate))
        yield case(lambda x, a: (x**a, 0.25**a), x=Interval(0, 0.25), a=rate)
        yield case(lambda x, a: (stats.norm.sf(a + x), stats.norm.sf(a)), x=UNIT, a=rate)
        yield case(lambda x, a: (x, np.exp(-a) * np.exp(a / 2) ** 2), x=UNIT, a=rate)
    yield case(lambda t: (np.exp(-20000 * t**2), np.exp(-20000 * 0.2**2)), t=Interval(0.25, 1))
    yield case(lambda x: (x * 1e-200 * 1e-200, 1e-200 * 1e-200), x=UNIT)
    yield case(lambda x: (x, 1e-200 * 1e-200 * 1e200 * 1e200), x=UNIT)
    yield case(lambda x: (x**1100, 2.0**-1100), x=Interval(0, 0.5))
    yield case(lambda x: (x * 0.1**200 * 0.1**200, 1e-400), x=UNIT)
    yield case(lambda x: (np.exp(-740 - x), np.exp(-740)), x=UNIT)
    yield case(lambda x, c: (np.exp(-740 - x), c), x=UNIT, c=np.exp(-740))
    yield case(lambda x, c: (c, np.exp(x - 742)), x=UNIT, c=np.exp(-742))
    yield case(lambda n: (stats.binom.cdf(0, n, 0.5), 0.5**n), n=Integers(1050, 1150))
    yield case(lambda x: (special.erfc(x), np.exp(-(x**2))), x=Positive())


def versine(h):
    return lambda x: ((1 - np.cos(h)) * x, h**2 * x / 2)


def entropy_gap(p):
    return abs(p - 1 / len(p)).sum() ** 2 / 2, math.log(len(p)) + p @ np.log(p)


def cancelling_constants():
    for h in 1e-3, 1e-5, 3e-7, 1e-9:
        yield case(versine(h), x=UNIT)
        yield case(lambda x, h: (x * h, math.exp(h) - 1), x=UNIT, h=h)
        yield case(lambda x, h: (x * np.log(1 + h), h), x=UNIT, h=h)
        yield case(lambda x, h: (x * (h - np.sin(h)), h**3 / 6), x=UNIT, h=h)
        yield case(lambda x, h: (x * (np.sqrt(1 + h) - 1), h / 2), x=UNIT, h=h)
        yield case(lambda x, h, c: (x * c, h**2 / 2), x=UNIT, h=h, c=1 - np.cos(h))
        yield case(lambda x, h, c: (x * h**2 / 2.1, 1 - c), x=UNIT, h=h, c=np.cos(h))
        yield case(partial(lambda x, h: (x * h, (1 + h) - 1), h=h), x=UNIT)
    equations = [
        lambda x: (x * (0.1 + 0.2 - 0.3), 0),
        lambda x: (x * (1 - 0.9999999), x * 1e-7),
        lambda x: (x * (1e16 + 1 - 1e16), x),
        lambda x: (x * ((2**0.5) ** 2 - 2), 0),
        lambda x: (x * np.sin(np.pi), 0),
        lambda x: (x * (np.log(6) - np.log(2) - np.log(3)), 0),
        lambda x, c=1 - 0.999999999: (x * c, x * 1e-9),
        lambda x: (x * (Fraction(1, 10) - 0.1), 0),
        lambda x: (x * (np.log(2) - 0.6931471805599453), 0),
        lambda x: (x * (np.linalg.det(np.array([[0.1, 0.2], [0.3, 0.6]]))), 0),
    ]
    for function in equations:
        yield from equation(function, x=UNIT)
    for k in 2, 3, 5:
        yield case(entropy_gap, p=Simplex(k))
    yield case(lambda x: (x * (1 + 1e-12) ** 1e12, np.e), x=UNIT)


class Rate:
    """A model whose constructor and methods all round."""

    SLACK = 1e-8

    def __init__(self, h):
        self.gain = math.exp(h) - 1 - h

    def sides(self, x, h):
        return x * (h**2 / 2), self.gain

    @classmethod
    def slack(cls):
        return (1 + cls.SLACK) - 1


@cache
def log_factorial(n):
    return log_factorial(n - 1) + math.log(n) if n else 0.0


def fibonacci(n):
    return np.linalg.matrix_power(np.array([[1, 1], [1, 0]]), n)[0, 1]


def steps_to_one(x):
    position, steps = 0.0, 0
    while position < 1:
        position += 0.1
        steps += 1
    return steps * x, 10


def pascal(n):
    row = np.zeros(n + 1, dtype=int)
    row[0] = 1
    for _ in range(n):
        row[1:] = row[1:] + row[:-1]
    return 2**n / (n + 1), row.max()


def imports_inside(x):
    from math import cos

    return x * (1 - cos(1e-5)), 5e-11


def alternating(n):
    yield from ((-1) ** k / math.factorial(k) for k in range(2 * n + 1))


def mixed():
    few, settings = Integers(1, 90), {"h": 1e-6, "grid": [0.1, 0.2, 0.3]}
    table = np.cumsum(np.log(np.arange(1, 2001)))
    yield case(lambda x: (x**3 - 2, 0), x=Interval(0, 2 ** (1 / 3)))
    yield case(lambda x: (0, np.cos(x)), x=Interval(-np.pi / 2, np.pi / 2))
    yield case(lambda x: (0, 1 - x - x**2), x=Interval(0, (5**0.5 - 1) / 2))
    yield case(lambda x: (np.e * x - 1, 0), x=Interval(0, 1 / np.e))
    yield case(lambda x: (0, 1 + np.log(x)), x=Interval(math.exp(-1), 1))
    yield case(lambda x: (1e300 * x - 1, 0), x=Interval(0, 1e-300))
    yield case(lambda x: (x - 1e23, 0), x=Interval(0, 10.0**23))
    yield case(lambda x: (0, x - 1.21), x=Interval(1.1**2, 2))
    yield case(lambda x: (x - 1.21, 0), x=Interval(0, 1.1**2))
    yield case(lambda x: (x @ x - 1, 0), x=Interval(0, 1 / np.sqrt(3), 3))
    yield case(lambda x: (0, np.expm1(x) - 1e-10), x=Interval(np.log(1 + 1e-10), 1))
    yield case(lambda x: (np.expm1(x) - 1e-10, 0), x=Interval(0, np.log1p(1e-10)))
    yield case(lambda x, y: (x + y - 0.3, 0), x=Interval(0, 0.1), y=Interval(0, 0.2))
    yield case(lambda x: (x // 0.1, 3), x=Interval(0, 0.1 * 3))
    yield case(lambda x: (3, x // 0.1), x=Interval(0.3, 1))
    yield from equation(lambda p: (p.sum() - 1, 0), p=Simplex(5))
    yield from equation(lambda n: (log_factorial(n) - math.lgamma(n + 1), 0), n=few)
    yield from equation(
        lambda n: (table[n - 1] - special.gammaln(n + 1), 0), n=Integers(1900, 2000)
    )
    yield case(lambda n: (1 / math.e, sum(alternating(n))), n=Integers(1, 40))
    yield case(lambda n: (0, sum(alternating(n)) - math.exp(-1)), n=Integers(1, 40))
    yield case(lambda n: (sum(k**-2.0 for k in range(1, n + 1)) + 1 / (n + 1), np.pi**2 / 6), n=few)
    yield from equation(lambda n: (sum(map(math.sqrt, [2] * n)) - n * 2**0.5, 0), n=few)
    yield from equation(lambda n: (np.var(1e9 + np.arange(n) / 10) - (n * n - 1) / 1200, 0), n=few)
    yield case(lambda n: (len(np.arange(0, n / 10, 0.1)), n), n=few)
    yield case(lambda n: (np.trapezoid(np.ones(n + 1), dx=1 / n) - 1, 0), n=few)
    yield case(steps_to_one, x=UNIT)
    yield case(pascal, n=Integers(60, 80))
    yield case(lambda n: (1.5 ** (n - 2), fibonacci(n)), n=Integers(1, 120))
    yield case(lambda n: (n**20, np.polyval([1] + [0] * 20, n)), n=few)
    yield case(lambda n: (n**12, np.vander([n], 13)[0, 0]), n=few)
    yield case(lambda n: (0, np.outer([n**9], [n**9]).trace()), n=few)
    yield case(lambda n: (0, np.argsort(np.arange(n))[-1] ** 15), n=few)
    yield case(lambda n: (0, np.arange(n).argsort()[-1] ** 15), n=few)
    yield case(lambda n: (0, np.count_nonzero(np.arange(n)) ** 15), n=few)
    yield case(lambda n: (-1, (np.zeros(n, dtype=np.uint8) + 1 - n).min() + n - 2), n=few)
    yield case(lambda n: (0, np.left_shift(1, n)), n=few)
    yield case(lambda n: (0, np.einsum("i,i", [n**5], [n**5])), n=few)
    yield case(lambda n: (2**n + 1, (2**n + 1) / 1), n=few)
    yield case(lambda n: (1, (2**n + 1) / 3 * 3 - 2**n), n=few)
    yield case(lambda n: (0, statistics.mean([n, 1, 1]) * 3 - n - 2), n=few)
    yield case(lambda x: (special.expit(-800 - x), special.expit(-800)), x=UNIT)
    yield case(lambda x: (-800 - x, np.log(np.exp(-800))), x=UNIT)
    yield case(lambda x: (x * np.exp(-900), np.prod(np.full(1000, 0.45))), x=UNIT)
    yield case(lambda x: (x * np.exp(-2000), stats.t.sf(1e200, 3)), x=UNIT)
    yield case(lambda x: (x * np.exp(-2000), stats.poisson.pmf(0, 1000)), x=UNIT)
    yield case(lambda x: (x * np.exp(-2000), stats.norm(0, 0.02).pdf(1)), x=UNIT)
    yield case(lambda x: (x * np.exp(-2000), np.linalg.det(1e-100 * np.eye(4))), x=UNIT)
    yield case(lambda x: (x * (stats.t.sf(1e200, 3) == 0), 0), x=UNIT)
    yield case(lambda x: (x * np.exp(-110), np.float32(1e-30) ** 1.55), x=UNIT)
    for h in 1e-5, 1e-7:
        yield case(lambda x, h: Rate(h).sides(x, h), x=UNIT, h=h)
    yield case(Rate(1e-5).sides, x=UNIT, h=1e-5)
    yield from equation(lambda x: (x * Rate.slack(), x * 1e-8), x=UNIT)
    yield case(imports_inside, x=UNIT)
    yield case(lambda x: (x * (1 - np.cos(settings["h"])), settings["h"] ** 2 / 2), x=UNIT)
    yield from equation(lambda x: (x * np.diff(settings["grid"], 2)[0], 0), x=UNIT)
    yield from equation(lambda x: (x * sum([0.1, 0.2, -0.3]), 0), x=UNIT)
    yield case(lambda x: (x * (0.1 + 0.2 > 0.3), 0), x=UNIT)
    yield case(lambda x: (x if 0.1 * 3 != 0.3 else 0, 0), x=UNIT)
    yield case(lambda x: (x * 29, int(0.29 * 100)), x=UNIT)
    yield case(lambda x: (x * 2.68, round(2.675, 2)), x=UNIT)
    yield from equation(
        lambda x: (x * (special.logsumexp([1e9, 1e9]) - 1e9), x * np.log(2)), x=UNIT
    )


def horner(coefficients, x):
    value = 0
    for coefficient in coefficients:
        value = value * x + coefficient
    return value


def running_mean(n):
    mean = 0.0
    for k in range(1, n + 1):
        mean += (1e8 + 0.1 * k - mean) / k
    return mean - 1e8 - (n + 1) / 20, 0


def chain(n):
    law, step = np.array([1.0, 0.0]), np.array([[0.9, 0.1], [0.3, 0.7]])
    for _ in range(n):
        law = law @ step
    return abs(law[0] - 0.75), 0.25 * 0.6**n


def catalan(n):
    numbers = np.ones(n + 1, dtype=np.int64)
    for k in range(n):
        numbers[k + 1] = numbers[: k + 1] @ numbers[k::-1]
    return 2 ** (n - 1), numbers[n]


def binomial_tail(n):
    mass = {k: math.comb(n, k) * 0.1**k * 0.9 ** (n - k) for k in range(n + 1)}
    return 1 - sum(chance for k, chance in mass.items() if k < n), 0.1**n


def from_statistics():
    few, far = Integers(1, 70), Interval(30, 60)
    hilbert = 1 / (np.arange(9)[:, None] + np.arange(9) + 1)
    yield from equation(running_mean, n=few)
    yield from equation(chain, n=Integers(1, 90))
    yield from equation(binomial_tail, n=Integers(1, 40))
    yield case(catalan, n=Integers(30, 45))
    yield case(lambda x: (0, horner([1, -6, 15, -20, 15, -6, 1], x)), x=Interval(0.99, 1.01))
    yield case(lambda x: (0, horner([1, -0.2, 0.01], x)), x=UNIT)
    yield case(lambda x: (0, x * x - 2 * x / 3 + 1 / 9), x=UNIT)
    yield case(lambda x: (0, x * x - 2 * np.sqrt(2) * x + 2), x=Positive())
    yield case(lambda x: (0, (x**2).mean() - x.mean() ** 2), x=Interval(1e8, 1e8 + 1, 3))
    yield case(lambda x: (x * stats.norm.pdf(x) / (1 + x * x), 1 - stats.norm.cdf(x)), x=far)
    yield case(lambda x: (stats.norm.sf(x), stats.norm.pdf(x) / x), x=far)
    yield case(lambda x: (np.exp(-x * x) / (4 * x), 1 - math.erf(x)), x=Interval(5, 12))
    yield case(lambda x: (special.erfc(x), special.erfc(30)), x=far)
    yield case(lambda x: (special.gammaincc(2, 30 * x), special.gammaincc(2, 900)), x=far)
    yield case(lambda x: (stats.chi2.sf(60 * x, 2), stats.chi2.sf(1800, 2)), x=far)
    yield case(lambda x: (np.exp(-30 * x), stats.expon.sf(900)), x=far)
    yield case(lambda x: (np.exp(-3 * x), 1 - np.tanh(x)), x=far)
    yield case(lambda x: (np.exp(-x) / 2, np.logaddexp(0, x) - x), x=far)
    yield case(lambda p: (0, 0.05 - 20 * p), p=Interval(0, 0.05 / 20))
    yield case(lambda p: (0, 0.05 - 7 * p), p=Interval(0, 0.05 / 7))
    yield case(lambda p: (0, 0.95 - p), p=Interval(0, 1 - 0.05))
    yield case(lambda p: (0, p - 0.05), p=Interval(1 - 0.95, 1))
    yield case(lambda p: (0, special.logit(p) - 3), p=Interval(special.expit(3), 0.99))
    yield case(lambda t: (np.exp(-2 * t * t) - 0.05, 0), t=Interval(np.sqrt(np.log(20) / 2), 5))
    yield case(lambda p: (0, 0.5 - (1 - p) ** 10), p=Interval(1 - 0.5**0.1, 1))
    yield case(lambda p: (0, (1 - p) ** 10 - 0.5), p=Interval(0, 1 - 0.5**0.1))
    yield case(lambda p: (special.entr(p).sum() - math.log(7), 0), p=Simplex(7))
    yield case(lambda p: (0, p @ p - 1 / 3), p=Simplex(3))
    yield case(lambda p: (0, special.rel_entr(p, [0.1, 0.2, 0.7]).sum()), p=Simplex(3))
    yield case(lambda p, q: (0, p @ np.log(p / q)), p=Simplex(3), q=np.ones(3) / 3)
    yield case(lambda p, q: (0, p @ np.log(p / q)), p=Simplex(2), q=special.softmax([0, 1]))
    yield case(lambda x: (0, x @ hilbert @ x), x=Reals(9))
    yield case(
        lambda n: (0, np.linalg.det(1 / (np.add.outer(range(n), range(n)) + 1))), n=Integers(10, 16)
    )
    yield case(lambda n: (0, np.dot(np.arange(4) >= 0, [2**62 - n] * 4)), n=few)
    yield case(lambda n: (0, np.prod(a=[n] * 12)), n=few)
    yield case(lambda n: (0, np.kron([n**6], (n**6,))[0]), n=few)
    yield case(lambda n: (0, np.convolve([1, n**6], [1, n**6]).min()), n=few)
    yield case(lambda n: (0, np.where(n > 0, n, 0) ** 13), n=few)
    yield case(lambda n: (0, np.full(3, n).prod() ** 5), n=few)
    yield case(lambda n: (0, np.bincount([0] * n)[0] ** 13), n=few)
    yield case(lambda n: (0, np.nonzero(np.ones(n))[0][-1] ** 13), n=few)
    yield case(
        lambda n: (0, np.ones(n).nonzero()[0].prod() + np.ones(n).nonzero()[0][-1] ** 13), n=few
    )
    yield case(lambda n: (0, np.diag([n, n]).trace() ** 13), n=few)
    yield case(lambda n: (0, np.square(np.abs(-(n**6)))), n=few)
    yield case(lambda n: (math.isqrt(10**n), np.floor(10 ** (n / 2))), n=few)
    yield case(lambda n: (np.ceil(np.log2(2.0**n)), n), n=few)
    yield case(lambda n: (n + 1, math.ceil(math.log2(2**n + 1))), n=few)
    yield case(lambda n: (math.ceil(n * 0.07 * 100), 7 * n), n=few)
    yield case(lambda n: (1 - (1 - 1e-12) ** n, n * 1e-12), n=few)
    yield case(lambda n, p: (n * p * (1 - n * p), 1 - (1 - p) ** n), n=few, p=1e-12)
    yield case(lambda n, keep: (1 - keep**n, n * 1e-12), n=few, keep=1 - 1e-12)
    yield case(lambda n, keep: (n * 1e-12 * (1 - n * 1e-12), 1 - keep**n), n=few, keep=1 - 1e-12)


FAMILIES = [
    ties_at_an_end,
    long_sums,
    large_integers,
    underflow,
    cancelling_constants,
    mixed,
    from_statistics,
]


def cases(families=FAMILIES):
    return {
        f"{family.__name__} {number}": each
        for family in families
        for number, each in enumerate(family())
    }


if __name__ == "__main__":
    for family in [it for it in FAMILIES if it.__name__ in sys.argv[1:]] or FAMILIES:
        verdicts = Counter()
        for name, each in cases([family]).items():
            for seed in range(3):
                worst = each.search(seed)
                verdicts[worst.status] += 1
                if worst.status != "not refuted" and (worst.refuted or not seed):
                    print(f"  {name}, seed {seed}: {worst}")
        print(f"{family.__name__}: {verdicts.total() // 3} claims, {dict(verdicts)}")
