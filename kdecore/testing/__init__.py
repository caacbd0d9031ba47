"""Tools for proving an inequality, or testing it by searching for its worst case.

A "claim" is a function that returns the two sides of an inequality, lhs ≤ rhs. A "witness" is the
point at which it comes nearest to failing. A "ball" is an interval that is sure to hold a value.

The search needs Hypothesis, confirming a counterexample needs python-flint, and a proof needs SymPy
and Z3. To get them all, run ``pip install "kdecore[testing]"``.

Examples
--------
>>> from kdecore import testing
>>> def mean_is_at_most_twice_the_median(x):
...     return x.mean(), 2 * sorted(x)[1]
>>> testing.worst_case(mean_is_at_most_twice_the_median, x=testing.Positive(3), rng=0).refuted
True
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kdecore.testing.assertions import Tightness, assert_at_most, assert_usually_at_most, record
    from kdecore.testing.data import kdes, kernels, labelled_data, point_sets, queries
    from kdecore.testing.decorator import claim
    from kdecore.testing.probability import Discrete, TailProbability, assert_probability_at_most
    from kdecore.testing.proof.prover import prove
    from kdecore.testing.proof.result import Proof
    from kdecore.testing.scalars import between, numbers, scales, seeds, vectors
    from kdecore.testing.search.exponents import Growth, growth
    from kdecore.testing.search.worst import WorstCase, worst_case
    from kdecore.testing.spaces import (
        Function,
        Functions,
        Integers,
        Interval,
        Positive,
        PositiveDefinite,
        Reals,
        Simplex,
        Space,
    )
    from kdecore.testing.verdicts import Verdict

__all__ = [
    "Discrete",
    "Function",
    "Functions",
    "Growth",
    "Integers",
    "Interval",
    "Positive",
    "PositiveDefinite",
    "Proof",
    "Reals",
    "Simplex",
    "Space",
    "TailProbability",
    "Tightness",
    "Verdict",
    "WorstCase",
    "assert_at_most",
    "assert_probability_at_most",
    "assert_usually_at_most",
    "between",
    "claim",
    "growth",
    "kdes",
    "kernels",
    "labelled_data",
    "numbers",
    "point_sets",
    "prove",
    "queries",
    "record",
    "scales",
    "seeds",
    "vectors",
    "worst_case",
]

# Names load on first use, because every run of pytest imports this package for its plugin.
# They are looked for in these modules, in this order, which puts the slowest imports last.
_MODULES = (
    "verdicts",
    "scalars",
    "spaces",
    "assertions",
    "data",
    "probability",
    "search.worst",
    "search.exponents",
    "proof.result",
    "proof.prover",
    "decorator",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if not find_spec("hypothesis"):
            raise ModuleNotFoundError('Hypothesis is missing; pip install "kdecore[testing]"')
        for module_name in _MODULES:
            module = import_module(f"{__name__}.{module_name}")
            if name in vars(module):
                break
        value = getattr(module, name)
        globals()[name] = value  # Later lookups then find it without calling this function.
        return value


def __dir__() -> list[str]:
    return __all__
