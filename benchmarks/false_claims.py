"""Claims that are false by a little. Each returns (lhs, rhs), and is listed with its spaces."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln, log_ndtr

from kdecore.testing import Integers, Interval, Positive, PositiveDefinite, Reals, Simplex


class Case(NamedTuple):
    function: Callable[..., Any]
    spaces: dict[str, Any]
    where: Callable[..., Any] | None = None

    def cut(self, share: float = 1e-3) -> "Case":
        """The same claim, with its positive bound cut by this share."""
        factor = 1 - share

        def function(**arguments: Any) -> Any:
            lhs, rhs = self.function(**arguments)
            return lhs, factor * rhs

        return self._replace(function=function)


def _ledger(module: str) -> dict[str, Case]:
    tests = vars(import_module(f"theory_checks.classical.test_{module}"))
    claims = [test.kdecore_claim for name, test in tests.items() if name.startswith("test_")]
    return {claim.statement: Case(claim.function, claim.arguments) for claim in claims}


def classical() -> dict[str, Case]:
    """The ledger's classical inequalities, which are true and sharp."""
    return _ledger("inequalities")


def _hinge(t: Any, b: Any, penalty: Any) -> Any:
    """Lemma 28(i) of the near-convex paper, with its sharp constant."""
    return penalty + max(0, 1 + t + b), (3 + np.sqrt(10)) / 2 * (t**2 + max(1, b, penalty))


def sine_remainder(x: Any) -> Any:
    return x - np.sin(x), x**3 / 6


def _samuelson(x: Any) -> Any:
    centred = x - x.mean()
    return centred[0] ** 2, (len(x) - 1) * (centred**2).mean()


def _kantorovich(p: Any, x: Any) -> Any:
    return (p @ x) * (p @ (1 / x)), 25 / 16


def _commutator(A: Any, B: Any) -> Any:
    """The inequality of Böttcher and Wenzel."""
    return ((A @ B - B @ A) ** 2).sum(), 2 * (A**2).sum() * (B**2).sum()


def _determinant(A: Any) -> Any:
    return np.linalg.det(A), (A.trace() / len(A)) ** len(A)


def _volume(x: Any) -> Any:
    return x.prod(), 1 / 27


def _holder(x: Any, y: Any) -> Any:
    return x @ y, np.linalg.norm(x, 3) * np.linalg.norm(y, 1.5)


def _carleman(a: Any) -> Any:
    """For three terms the best constant is 4/3, where the whole series has e."""
    return sum(a[:k].prod() ** (1 / k) for k in (1, 2, 3)), 4 / 3 * a.sum()


def _popoviciu(p: Any, x: Any) -> Any:
    return p @ (x - p @ x) ** 2, (x.max() - x.min()) ** 2 / 4


def _normal_tail(x: Any) -> Any:
    """The best constant in front of exp(-x²/2) is 1/2."""
    return log_ndtr(-x), np.log(0.4995) - x**2 / 2


def _stirling(n: Any) -> Any:
    """The remainder tends to 1/12n from below."""
    return gammaln(n + 1) - (n + 0.5) * np.log(n) + n - np.log(2 * np.pi) / 2, 1 / (12.001 * n)


def _binary_entropy(p: Any) -> Any:
    """The largest exponent that works is 1/ln 4 = 0.7213."""
    return -p * np.log2(p) - (1 - p) * np.log2(1 - p), (4 * p * (1 - p)) ** 0.725


def false_claims() -> dict[str, Case]:
    sharp = classical() | {
        "Hinge loss": Case(_hinge, {"t": Reals(), "b": Reals(), "penalty": Positive()}),
        "Sine's remainder": Case(sine_remainder, {"x": Positive()}),
        "Samuelson": Case(_samuelson, {"x": Reals(6)}),
        "Kantorovich": Case(_kantorovich, {"p": Simplex(3), "x": Interval(1, 4, 3)}),
        "Commutator": Case(_commutator, {"A": Reals((2, 2)), "B": Reals((2, 2))}),
        "Determinant and trace": Case(_determinant, {"A": PositiveDefinite(3)}),
        "Hölder": Case(_holder, {"x": Reals(3), "y": Reals(3)}),
        "Carleman": Case(_carleman, {"a": Positive(3)}),
        "Popoviciu": Case(_popoviciu, {"p": Simplex(3), "x": Reals(3)}),
        "Volume, where Σx ≤ 1": Case(_volume, {"x": Positive(3)}, lambda x: x.sum() <= 1),
    }
    return {f"{name}, cut": case.cut() for name, case in sharp.items()} | {
        "Normal tail, on a log scale": Case(_normal_tail, {"x": Positive()}),
        "Stirling's remainder": Case(_stirling, {"n": Integers(1, 1000)}),
        "Binary entropy": Case(_binary_entropy, {"p": Interval(1e-9, 1 - 1e-9)}),
        "Shapiro, n = 14": _ledger("shapiro")["Shapiro, n = 14"],
    }
