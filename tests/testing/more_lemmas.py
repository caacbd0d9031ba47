"""True claims of many shapes, which the prover was also developed on."""

import math

import numpy as np
from numpy import arcsin, arctan, cos, cosh, exp, log, pi, sin, sinh, sqrt, tan, tanh
from scipy import stats
from scipy.special import entr, erfc, expit, gamma, gammaln, ndtr, polygamma, psi, rel_entr, xlogy

from benchmarks.lemmas import PQ, P, X, kl, lemma
from kdecore.testing import Integers, Interval, Positive, PositiveDefinite, Reals, Simplex

R = {"x": Reals()}
XY = {"x": Positive(), "y": Positive()}


def huber(x):
    return x**2 / 2 if abs(x) <= 1 else abs(x) - 1 / 2


LEMMAS = {
    "sine below": lemma(lambda x: (x - x**3 / 6, sin(x)), **X),
    "cosine above": lemma(lambda x: (cos(x), 1 - x**2 / 2 + x**4 / 24), **R),
    "absolute sine": lemma(lambda x: (abs(sin(x)), abs(x)), **R),
    "tangent": lemma(lambda x: (x + x**3 / 3, tan(x)), x=Interval(0, 1.5)),
    "Huygens": lemma(lambda x: (3 * x, 2 * sin(x) + tan(x)), x=Interval(0, pi / 2)),
    "Shafer": lemma(lambda x: (3 * x / (1 + 2 * sqrt(1 + x**2)), arctan(x)), **X),
    "arcsine": lemma(lambda x: (arcsin(x), pi * x / 2), x=Interval(0, 1)),
    "tanh": lemma(lambda x: (x / (1 + x), tanh(x)), **X),
    "sinh over x": lemma(lambda x: (sinh(x) / x, exp(x**2 / 6)), **R),
    "log cosh": lemma(lambda x: (abs(x) - log(2), log(cosh(x))), **R),
    "Topsøe": lemma(lambda x: (log(1 + x), x * (6 + x) / (6 + 4 * x)), **X),
    "e from below": lemma(lambda x: ((1 + 1 / x) ** x, np.e), **X),
    "e from above": lemma(lambda x: (np.e, (1 + 1 / x) ** (x + 1 / 2)), **X),
    "x to the x": lemma(lambda x: (exp(-1 / np.e), x**x), **X),
    "log and root": lemma(lambda x: (log(x), 2 * sqrt(x) / np.e), **X),
    "x exp(-x)": lemma(lambda x: (x**2 * exp(-x), 4 * exp(-2)), **X),
    "power and exponential": lemma(lambda x, y: (x**y * exp(-x), (y / np.e) ** y), **XY),
    "1 - exp(-x)": lemma(lambda x: ((1 - 1 / np.e) * min(x, 1), 1 - exp(-x)), **X),
    "Huber": lemma(lambda x: (log(cosh(x)), huber(x) + 0.2), **R),
    "hinge and logistic": lemma(lambda x: (max(0, 1 - x), np.log2(1 + exp(-x)) + 0.5), **R),
    "logistic slope": lemma(lambda x: (abs(expit(x) - 1 / 2), abs(x) / 4), **R),
    "softplus": lemma(lambda x, y: (np.logaddexp(x, y), max(x, y) + log(2)), y=Reals(), **R),
    "AM-GM, weighted": lemma(lambda x, y, p: (x**p * y ** (1 - p), p * x + (1 - p) * y), **XY, **P),
    "subadditive power": lemma(lambda x, y, p: ((x + y) ** p, x**p + y**p), **XY, **P),
    "logarithmic mean above": lemma(lambda x, y: ((x - y) / log(x / y), (x + y) / 2), **XY),
    "Hermite-Hadamard": lemma(
        lambda x, y: (exp((x + y) / 2), (exp(x) - exp(y)) / (x - y)), y=Reals(), **R
    ),
    "log-sum": lemma(
        lambda x, y: (x.sum() * log(x.sum() / y.sum()), x @ log(x / y)),
        x=Positive(2),
        y=Positive(2),
    ),
    "Gibbs": lemma(lambda p, q: (0, rel_entr(p, q).sum()), p=Simplex(3), q=Simplex(3)),
    "entropy of three": lemma(lambda p: (entr(p).sum(), log(3)), p=Simplex(3)),
    "Pinsker with its ends": lemma(
        lambda p, q: (2 * (p - q) ** 2, rel_entr(p, q) + rel_entr(1 - p, 1 - q)), **PQ
    ),
    "x log x": lemma(lambda x: (x - 1, xlogy(x, x)), x=Interval(0, 5)),
    "Hellinger, binary": lemma(
        lambda p, q: ((sqrt(p) - sqrt(q)) ** 2 + (sqrt(1 - p) - sqrt(1 - q)) ** 2, kl(p, q)), **PQ
    ),
    "erfc": lemma(lambda x: (erfc(x), exp(-(x**2))), **X),
    "normal mass": lemma(lambda x: (ndtr(x) - 1 / 2, x / sqrt(2 * pi)), **X),
    "Sampford": lemma(
        lambda x: (stats.norm.sf(x), 4 * stats.norm.pdf(x) / (3 * x + sqrt(x**2 + 8))), **X
    ),
    "digamma": lemma(lambda x: ([log(x) - 1 / x, psi(x)], [psi(x), log(x) - 1 / (2 * x)]), **X),
    "trigamma": lemma(lambda x: (1 / x, polygamma(1, x)), **X),
    "clipped": lemma(lambda x: (x, np.clip(x, 0, np.inf)), **R),
    "shifted bits": lemma(lambda n: (n, 1 << n), n=Integers(0, 5)),
    "Wendel": lemma(lambda x: (gamma(x + 1 / 2) / gamma(x), sqrt(x)), **X),
    "factorial": lemma(lambda n: (n * log(n) - n + 1, gammaln(n + 1)), n=Integers(1, 10**9)),
    "harmonic numbers": lemma(
        lambda n: (sum(1 / k for k in range(1, n + 1)), 1 + math.log(n)), n=Integers(1, 60)
    ),
    "true only at whole numbers": lemma(lambda n: (n, n**2), n=Integers(-1000, 1000)),
    "cube and power": lemma(lambda n: (n**3, 3**n), n=Integers(0, 10**6)),
    "Hadamard": lemma(lambda A: (np.linalg.det(A), A.diagonal().prod()), A=PositiveDefinite(2)),
    "triangle": lemma(
        lambda x, y: (np.linalg.norm(x + y), np.linalg.norm(x) + np.linalg.norm(y)),
        x=Reals(2),
        y=Reals(2),
    ),
    "on a circle": lemma(
        lambda x, y: (x + y, sqrt(2)), y=Reals(), where=lambda x, y: x**2 + y**2 == 1, **R
    ),
    "union of small events": lemma(
        lambda p, n: (1 - (1 - p) ** n, n * p), n=Integers(1, 10**6), **P
    ),
}
