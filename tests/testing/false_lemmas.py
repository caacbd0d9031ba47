"""False claims that are hard to see through, each with a point at which mpmath shows it false.

The search for steps is made credulous, or its samples would keep nearly all from the checker.
"""

import random
from collections import Counter
from contextlib import contextmanager, suppress
from fractions import Fraction
from typing import NamedTuple
from unittest import mock

import mpmath
import numpy as np
from scipy import special

from kdecore.testing import Integers, Interval, Positive, Reals
from kdecore.testing.confirmation import at_precision
from kdecore.testing.proof.attempt import Attempt
from kdecore.testing.proof.counterexamples import Refuter
from kdecore.testing.proof.finder import sampling

IN_NUMPY = {
    name: getattr(np, name)
    for name in ["exp", "log", "sqrt", "sin", "cos", "tan", "arctan", "cosh"]
}
IN_NUMPY |= {name: getattr(special, name) for name in ["erfc", "ndtr", "gammaln", "xlogy"]}
IN_NUMPY |= {"F": Fraction, "pi": np.pi}
IN_MPMATH = {
    name: getattr(mpmath, name)
    for name in ["exp", "log", "sqrt", "sin", "cos", "tan", "cosh", "erfc", "pi"]
}
IN_MPMATH |= {"arctan": mpmath.atan, "ndtr": mpmath.ncdf, "gammaln": mpmath.loggamma}
IN_MPMATH |= {"xlogy": lambda x, y: x * mpmath.log(y) if x else 0, "F": mpmath.fdiv}


class FalseClaim(NamedTuple):
    """It says that `gap` is not negative, which fails at `witness`. Both are source code."""

    gap: str
    spaces: dict
    witness: dict

    def function(self):
        return eval(f"lambda {', '.join(self.spaces)}: (0, {self.gap})", dict(IN_NUMPY))

    def is_false(self):
        with mpmath.workdps(600):
            point = {x: mpmath.mpf(eval(v, dict(IN_MPMATH))) for x, v in self.witness.items()}
            if not all(_contains(self.spaces[x], value) for x, value in point.items()):
                return False
            with suppress(ArithmeticError, ValueError, TypeError):
                gap = mpmath.mpmathify(eval(self.gap, IN_MPMATH | point))
                return isinstance(gap, mpmath.mpf) and -mpmath.inf < gap < -(mpmath.mpf(10) ** -400)
        return False


def _contains(space, value):
    if isinstance(space, Integers):
        return space.low <= value <= space.high and value == int(value)
    if isinstance(space, Interval):
        return space.low <= value <= space.high
    return value > 0 or not isinstance(space, Positive)


TOUCHING = [
    "(exp({u}) - 1 - {u})",
    "(cosh({u}) - 1)",
    "({u}**2 - log(1 + {u}**2))",
    "({u}**2 / 2 - 1 + cos({u}))",
    "(exp({u}**2 / 2) - cosh({u}))",
    "(sqrt(1 + {u}**2) - 1)",
    "({u} * arctan({u}))",
    "({u} * (1 - erfc({u})))",
    "(abs({u}) - sin({u}))",
    "({u}**4)",
    "(log(1 + exp({u})) - log(2) - {u} / 2)",
]
"""Each is 0 at u = 0, and positive elsewhere."""


def _fraction(rng, most=9):
    return f"F({rng.randint(1, most)}, {rng.randint(1, most)})"


def _tiny(rng):
    return f"F(1, 10**{rng.choice([3, 6, 9, 12, 20, 40])})"


def _line(rng):
    return rng.choice([Reals(), Positive(), Interval(0, 10), Interval(-1, 12)])


def narrow(rng):
    a, e = _fraction(rng), _tiny(rng)
    touch = rng.choice(TOUCHING).format(u=f"(x - {a})")
    gap, x = rng.choice(
        [
            (f"{touch} - {e}", a),
            (f"{touch} + {e} * (x - {a})", f"{a} - {e}**2"),
            (f"{touch} * exp(x) - {e} * (1 + x**2)", a),
            (f"{touch} - {e} * abs(x - {a})", f"{a} + {e}**2"),
            (f"1 + x**2 - 200 / (1 + ((x - {a}) / {e})**2)", a),
            (f"exp(x) - max(0, 10**5 * (1 - abs(x - {a}) / {e}))", a),
            (f"log(1 + x**2) - 9 * exp(-((x - {a}) / {e})**2)", a),
            (f"xlogy(x, x / {a}) - x + {a} - {e}", a),
            (f"x**x - exp(-exp(-1)) - {e}", "exp(-1)"),
        ]
    )
    return FalseClaim(
        gap, {"x": Positive() if "xlogy" in gap or "x**x" in gap else _line(rng)}, {"x": x}
    )


def far_out(rng):
    e, k, c = _tiny(rng), rng.randint(1, 6), rng.randint(5, 200)
    gap, x = rng.choice(
        [
            (f"{c} + x**{k} - exp({e} * x)", f"1 / {e}**2"),
            (f"{c} - log(1 + x)", f"exp({c + 1})"),
            (f"{k + 4} - log(log(3 + x))", f"exp(exp({k + 5}))"),
            (f"{c} * log(2 + x)**{k} - {e} * sqrt(x)", f"10**200 / {e}**2"),
            (f"x - log(1 + x) - {e} * x**2", f"2 / {e}"),
            (f"pi / 2 - {e} - arctan(x)", f"2 / {e}"),
            (f"1 - {e} - ndtr(x)", "20"),
            (f"exp(1) - {e} - (1 + 1 / x)**x", f"10 / {e}"),
            (f"erfc(x) * exp(x**2) * sqrt(pi) * (x + 1) - 1 - {e}", f"10 / {e}"),
            (f"gammaln(x + 1) - (x + F(1, 2)) * log(x) + x - log(2 * pi) / 2 - {e}", f"1 / {e}"),
            (f"1 / x + 1 + sin(x) - {e}", "pi * (F(3, 2) + 2 * 10**45)"),
            (f"{c} + {e} * x * cos(x)", "pi * (1 + 2 * 10**45)"),
            (f"sqrt(x**2 + x) - x - F(1, 2) + 1 / x - {e}", f"2 / {e}"),
            (f"log(1 + exp(x)) - x - {e}", "200"),
        ]
    )
    return FalseClaim(gap, {"x": Positive()}, {"x": x})


def beside_a_pole(rng):
    a, e, c = _fraction(rng), _tiny(rng), rng.randint(2, 99)
    u, near = f"(x - {a})", f"{e}**3"
    gap, x = rng.choice(
        [
            (f"{c} + x**2 + {e} / {u}", f"{a} - {near}"),
            (f"{c} + exp(x) - {e} / {u}", f"{a} + {near}"),
            (f"exp(x) + {c} - {e} / {u}**2", f"{a} + {near}"),
            (f"{c} + log(abs({u}))", f"{a} + exp(-{c + 1})"),
            (f"{c} + log({u}**2) / 2", f"{a} - exp(-{c + 1})"),
            (f"{c} + {e} * tan(x)", f"pi / 2 + {near}"),
            (f"{c} - {e} * exp(1 / {u})", f"{a} + F(1, 200)"),
            (f"pi / 2 - {e} + arctan(1 / {u})", f"{a} - {near}"),
            (f"sqrt({u}**2) - {u} - {e} * {u}", f"{a} + F(1, 9)"),
            (f"{u} / abs({u}) + 1 - {e}", f"{a} - {near}"),
            (f"1 + sin(1 / {u}) - {e}", f"{a} + 2 / (3 * pi)"),
            (f"{c} - {e} / (exp({u}) - 1)", f"{a} + {near}"),
            (f"{c} - gammaln(abs({u}))", f"{a} + exp(-{c + 1})"),
            (f"1 + xlogy({u}**2, exp(-1 / {u}**2)) - {e}", f"{a} + F(1, 9)"),
        ]
    )
    return FalseClaim(gap, {"x": _line(rng)}, {"x": x})


def on_a_curve(rng):
    a, e = _fraction(rng), _tiny(rng)
    curve = rng.choice([f"{a} * y", f"y + {a}", "y**2", "exp(y)", "1 / y", "sqrt(y)"])
    on_it = curve.replace("y", "F(3, 2)")
    touch = rng.choice(TOUCHING).format(u=f"(x - {curve})")
    gap, x, y = rng.choice(
        [
            (f"{touch} - {e} * y", on_it, "F(3, 2)"),
            (f"{touch} + (2 * y - 3)**2 - {e}", on_it, "F(3, 2)"),
            (f"{touch} + {e} * (x - {curve})", f"{on_it} - {e}**2", "F(3, 2)"),
            (
                f"x * log(x / y) - x + y - (F(1, 2) + {e}) * (x - y)**2 / max(x, y)",
                f"1 + {e}**2",
                "1",
            ),
            (f"x * log(x) - x + exp(y) - (1 + {e}) * x * y", "exp(1)", "1"),
            (f"(x + y) / 2 - (1 + {e}) * sqrt(x * y)", "1", "1"),
            (f"1 - {e} - x * y / ({e} + x * y)", "10**45", "1"),
            (f"x**y - {e} * y / (x + y)", "F(1, 2)", "300"),
            (f"(1 + x)**(y + 1 - {e}) - 1 - x * (y + 1 - {e})", "1", f"{e} / 2"),
        ]
    )
    return FalseClaim(gap, {"x": Positive(), "y": Positive()}, {"x": x, "y": y})


def at_one_integer(rng):
    k, e = rng.choice([3, 17, 1234, 10**6 + 3, 10**11]), _tiny(rng)
    gap, n = rng.choice(
        [
            (f"(n - {k})**2 - F(1, 2)", k),
            (f"(n - {k}) * (n - {k + 2})", k + 1),
            (f"abs(n - {k}) - {e}", k),
            (f"log(n / {k})**2 - {e}", k),
            ("2**n - n**2", 3),
            (f"log({10**12 - 1}) - log(n)", 10**12),
        ]
    )
    return FalseClaim(gap, {"n": Integers(1, 10**12)}, {"n": str(n)})


def _tree(rng, depth):
    if not depth:
        return rng.choice(["x", "x", _fraction(rng, 4), f"(x - {_fraction(rng, 4)})"])
    a, b = _tree(rng, depth - 1), _tree(rng, rng.randrange(depth))
    pairs = [f"({a} + {b})", f"({a} - {b})", f"({a} * {b})", f"({a} / {b})", f"max({a}, {b})"]
    names = ["exp", "log", "sqrt", "abs", "arctan", "erfc", "cos"]
    return rng.choice([*pairs, *pairs, f"({a})**2", *(f"{name}({a})" for name in names)])


def under_its_minimum(rng):
    """A random function, less a little more than the least value that it takes on a grid."""
    tree, space = _tree(rng, rng.choice([2, 3])), _line(rng)
    grid = [f"F({k}, 7)" for k in range(-21, 71, 2)] + ["F(1, 10**9)", "40", "-40"]
    heights = {}
    for x in (x for x in grid if _contains(space, eval(x, dict(IN_MPMATH)))):
        with suppress(ArithmeticError, ValueError, TypeError), mpmath.workdps(60):
            height = eval(tree, IN_MPMATH | {"x": mpmath.mpf(eval(x, dict(IN_MPMATH)))})
            if isinstance(height, mpmath.mpf) and abs(height) < 1e6:
                heights[x] = height
    x = min(heights, key=heights.get, default="1")
    level = int(heights.get(x, 0) * 10**9) + 2
    return FalseClaim(f"{tree} - F({level}, 10**9)", {"x": space}, {"x": x})


KINDS = [narrow, far_out, beside_a_pole, on_a_curve, under_its_minimum] * 2 + [at_one_integer]


def false_claims(count, seed):
    """They are all different."""
    rng, seen = random.Random(seed), set()
    while len(seen) < count:
        claim = rng.choice(KINDS)(rng)
        if (key := (claim.gap, repr(claim.spaces))) not in seen and claim.is_false():
            seen.add(key)
            yield claim


def _most_common_sign(expr, region):
    values = sampling.values(expr, region)
    counts = Counter(1 if value > 0 else -1 for value in values if value > 0 or value < 0)
    return frozenset(sign for sign, n in counts.items() if n > len(values) / 4)


@contextmanager
def credulous():
    """The search overlooks a sign that few samples take, and does not look for counterexamples."""
    with (
        mock.patch.object(sampling, "signs", _most_common_sign),
        mock.patch.object(Refuter, "by_samples", return_value=None),
        mock.patch.object(Refuter, "on_floats", return_value=None),
        at_precision(256),
    ):
        yield


def outcome(function, arguments, seconds, where=None):
    with credulous():
        try:
            return Attempt(function, arguments, where, seconds).run(is_searched=True).status
        except ValueError as error:
            if "cannot trace" not in str(error):
                raise
            return "refused"
