"""False claims that `worst_case` was not tuned on, each with a known counterexample.

They were written once the search was fixed, and before any search ran on them. If the search is
ever tuned on them, they belong in `hard_claims.py`.
"""

import itertools
import math
from typing import Any

import numpy as np
from scipy.special import gammaln

from benchmarks.false_claims import Case
from kdecore.testing import Integers, Interval, Positive, Reals

_HILBERT_DENOMINATORS = np.add.outer(np.arange(5), np.arange(1, 6))
_NODES = np.cos(np.pi * np.arange(21) / 20)
_TRIANGLES = np.array(list(itertools.combinations(range(5), 3))).T


def _vasc(a: Any, b: Any, c: Any) -> Any:
    """Without the last term it is true, with equality where a = b = c and on three more rays."""
    squares = a**2 + b**2 + c**2
    spread = (a - b) ** 2 + (b - c) ** 2 + (c - a) ** 2
    return 3 * (a**3 * b + b**3 * c + c**3 * a) + squares * spread / 1000, squares**2


def _hilbert(x: Any) -> Any:
    """The least eigenvalue of Hilbert's matrix of order 5 is 3.288e-6."""
    return 3.3e-6 * (x @ x), (x[:, None] * x / _HILBERT_DENOMINATORS).sum()


def _chebyshev(c: Any) -> Any:
    """A monic quintic can stay within 1/16."""
    values = _NODES**5 + sum(c[k] * _NODES**k for k in range(5))
    return 1 / 16, abs(values).max()


def _heilbronn(x: Any) -> Any:
    """The smallest triangle of five points in a unit square can have area √3/9 = 0.1925."""
    u = x[_TRIANGLES[1]] - x[_TRIANGLES[0]]
    v = x[_TRIANGLES[2]] - x[_TRIANGLES[0]]
    return abs(u[:, 0] * v[:, 1] - u[:, 1] * v[:, 0]).min() / 2, 0.19


def _shubert(x: Any) -> Any:
    k = np.arange(1, 6)
    return -(k * np.cos((k + 1) * x[:, None] + k)).sum(axis=1).prod(), 186.7


def _egg_holder(x: Any, y: Any) -> Any:
    first = (y + 47) * np.sin(np.sqrt(abs(x / 2 + y + 47)))
    return first + x * np.sin(np.sqrt(abs(x - y - 47))), 959


def _hundred_digits(x: Any, y: Any) -> Any:
    """The fourth problem of Trefethen's challenge has the minimum -3.3069."""
    in_x = np.exp(np.sin(50 * x)) + np.sin(70 * np.sin(x)) + x**2 / 4
    in_y = np.sin(60 * np.exp(y)) + np.sin(np.sin(80 * y)) + y**2 / 4
    return np.sin(10 * (x + y)) - in_x - in_y, 3.3


def _cubes(a: Any, b: Any, c: Any) -> Any:
    return 2, abs(a**3 + b**3 - c**3)


def _sine_of_an_integer(n: Any) -> Any:
    return 1 / (50 * n), abs(np.sin(n))


def _gear_train(a: Any, b: Any, c: Any, d: Any) -> Any:
    return 1e-4, abs(1 / 6.931 - a * b / (c * d))


def _secretary(n: Any, r: Any) -> Any:
    """The chance of choosing the best of n, after letting r pass, as n grows."""
    return r / n * np.log(n / r), 1 / math.e


def _poisson(k: Any, mean: Any) -> Any:
    """The bound is approached where the mean is k, as k grows."""
    return np.exp(k * np.log(mean) - mean - gammaln(k + 1)), 1 / np.sqrt(2 * np.pi * k)


def _side_lobe(n: Any, x: Any) -> Any:
    """Only for n = 10 is the first side lobe of Dirichlet's kernel this deep."""
    return -np.sin(n * x) / (n * np.sin(x)), 0.224


def _vessel(shell: Any, head: Any, radius: Any, length: Any) -> Any:
    """The cheapest pressure vessel costs 6059.7. The thicknesses are in sixteenths."""
    s, h = shell / 16, head / 16
    material = 0.6224 * s * radius * length + 1.7781 * h * radius**2
    return 6070, material + s**2 * (3.1661 * length + 19.84 * radius)


def _vessel_holds(shell: Any, head: Any, radius: Any, length: Any) -> Any:
    volume = np.pi * radius**2 * (length + 4 * radius / 3)
    return shell / 16 >= 0.0193 * radius and head / 16 >= 0.00954 * radius and volume >= 1_296_000


def _spring(wire: Any, coil: Any, turns: Any) -> Any:
    """The lightest spring weighs 0.012665."""
    return 0.0127, (turns + 2) * coil * wire**2


def _spring_holds(wire: Any, coil: Any, turns: Any) -> Any:
    shear = (4 * coil**2 - wire * coil) / (12566 * wire**3 * (coil - wire)) + 1 / (5108 * wire**2)
    deflects = coil**3 * turns >= 71785 * wire**4
    return deflects and shear <= 1 and coil**2 * turns <= 140.45 * wire and wire + coil <= 1.5


def _keane(x: Any, y: Any) -> Any:
    """His bump reaches 0.36498, on the edge of the side condition."""
    return (np.cos(x) ** 2 - np.cos(y) ** 2) ** 2 / np.sqrt(x**2 + 2 * y**2), 0.364


def unseen_claims() -> dict[str, tuple[Case, dict[str, Any]]]:
    """Each claim, and a point at which it fails."""
    vessel: dict[str, Any] = dict.fromkeys(["shell", "head"], Integers(1, 99))
    vessel |= dict.fromkeys(["radius", "length"], Interval(10, 200))
    spring = {"wire": Interval(0.05, 2), "coil": Interval(0.25, 1.3), "turns": Interval(2, 15)}
    return {
        # The variables are real, with a ridge of ties, bad conditioning or kinks.
        "Vasc's quartic, strengthened": (
            Case(_vasc, dict.fromkeys("abc", Positive())),
            {"a": 0.9505, "b": 0.6113, "c": 0.1883},
        ),
        "Hilbert's matrix": (
            Case(_hilbert, {"x": Reals(5)}),
            {"x": [0.0061739, -0.1166927, 0.5061637, -0.7671912, 0.3762455]},
        ),
        "Chebyshev's quintic, cut": (
            Case(_chebyshev, {"c": Reals(5)}).cut(),
            {"c": [0, 0.3125, 0, -1.25, 0]},
        ),
        "Heilbronn's triangles": (
            Case(_heilbronn, {"x": Interval(0, 1, (5, 2))}),
            {"x": [[0, 0.3333], [0.5774, 0], [1, 0.4226], [0.6667, 1], [0, 1]]},
        ),
        # There are many peaks.
        "Shubert's function": (
            Case(_shubert, {"x": Interval(-10, 10, 2)}),
            {"x": [-7.0835, 4.858]},
        ),
        "Egg holder": (
            Case(_egg_holder, dict.fromkeys("xy", Interval(-512, 512))),
            {"x": 512, "y": 404.2319},
        ),
        "Hundred-digit challenge": (
            Case(_hundred_digits, dict.fromkeys("xy", Interval(-1, 1))),
            {"x": -0.0244, "y": 0.2106},
        ),
        # The variables are integers, with too many combinations to try.
        "Near misses of Fermat": (
            Case(_cubes, dict.fromkeys("abc", Integers(5, 200))),
            {"a": 9, "b": 10, "c": 12},
        ),
        "Sine of an integer": (Case(_sine_of_an_integer, {"n": Integers(1, 10**5)}), {"n": 355}),
        "Gear train": (
            Case(_gear_train, dict.fromkeys("abcd", Integers(12, 60))),
            {"a": 16, "b": 19, "c": 43, "d": 49},
        ),
        "Secretary, cut by 1e-9": (
            Case(_secretary, dict.fromkeys("nr", Integers(1, 10**6))).cut(1e-9),
            {"n": 2721, "r": 1001},
        ),
        # Integers and reals are mixed.
        "Poisson's peak, cut by 1e-6": (
            Case(_poisson, {"k": Integers(1, 10**6), "mean": Positive()}).cut(1e-6),
            {"k": 10**6, "mean": 10**6},
        ),
        "Dirichlet's side lobe": (
            Case(_side_lobe, {"n": Integers(10, 10**5), "x": Interval(1e-6, 1.5)}),
            {"n": 10, "x": 0.4508},
        ),
        # There are side conditions.
        "Pressure vessel": (
            Case(_vessel, vessel, _vessel_holds),
            {"shell": 13, "head": 7, "radius": 42.098, "length": 176.65},
        ),
        "Coil spring": (
            Case(_spring, spring, _spring_holds),
            {"wire": 0.0517, "coil": 0.3569, "turns": 11.29},
        ),
        "Keane's bump": (
            Case(_keane, dict.fromkeys("xy", Interval(0, 10)), lambda x, y: x * y >= 0.75),
            {"x": 1.6009, "y": 0.4685},
        ),
    }
