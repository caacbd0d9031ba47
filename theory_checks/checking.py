"""The decorators that turn a statement into a test, and the search that runs it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field

import hypothesis
import pytest
from hypothesis import HealthCheck, Phase

from kdecore.testing import assert_at_most


@dataclass
class Check:
    """One row of the ledger: a statement, and the function that tests it on one example."""

    statement: str
    kind: str
    body: Callable
    strategies: dict = field(default_factory=dict)
    examples: int = 1
    tried: int = 0

    @property
    def paper(self):
        return self.body.__module__.split(".")[1].replace("_", "-")

    @property
    def summary(self):
        """The first paragraph of the docstring, which gives the statement."""
        return " ".join(inspect.getdoc(self.body).split("\n\n")[0].split())

    @property
    def repeatable(self):
        """Whether another seed brings other examples."""
        return bool(self.strategies) or self.kind == "probability"

    def run(self, seed=0, *, examples=None, shrink=True):
        if self.strategies:
            self._search(seed, examples or self.examples, shrink)
        else:
            self.tried += self.examples
            self.body(*([seed, self.examples] if self.kind == "probability" else []))

    def _search(self, seed, examples, shrink):
        # Every setting is given, so that no profile loaded elsewhere has a say here.
        @hypothesis.seed(seed)
        @hypothesis.settings(
            max_examples=examples,
            phases=[Phase.generate, Phase.target] + [Phase.shrink] * shrink,
            derandomize=False,
            database=None,
            deadline=None,
            report_multiple_bugs=False,
            suppress_health_check=[HealthCheck.too_slow],
        )
        @hypothesis.given(**self.strategies)
        def search(**example):
            self.body(**example)
            self.tried += 1

        search()


def _as_test(statement, kind, **options):
    def decorate(body):
        def test(run_check):
            run_check(test.check)

        test.check = Check(statement, kind, body, **options)
        test.__doc__ = body.__doc__
        return pytest.mark.statement.with_args(test.check)(test)

    return decorate


def inequality(statement, *, examples=100, **strategies):
    """A statement that calls `assert_at_most` on arguments drawn from `strategies`."""
    return _as_test(statement, "inequality", strategies=strategies, examples=examples)


def identity(statement, *, examples=30, **strategies):
    """An equation, for which a ratio of the two sides would say nothing."""
    return _as_test(statement, "identity", strategies=strategies, examples=examples)


def probability(statement, *, trials):
    """A statement that holds with some probability. The function takes `(seed, trials)`."""
    return _as_test(statement, "probability", examples=trials)


def counterexample(statement):
    """A statement that is false as printed. The function ends in a call to `confirm_violated`."""
    return _as_test(statement, "counterexample")


def confirm_violated(lhs, rhs):
    """Confirm that lhs ≤ rhs fails, given fractions or mpmath numbers, and record the ratio."""
    assert not isinstance(lhs, float)
    assert not isinstance(rhs, float)
    assert lhs > rhs
    with pytest.raises(AssertionError, match="exceeds its bound"):
        assert_at_most(float(lhs), float(rhs))
