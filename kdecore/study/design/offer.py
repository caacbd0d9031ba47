"""The sample size and grid parameters that a study offers to a user's functions by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kdecore.study.core import calls

_OBJECT_METHODS = ("pdf", "sample", "rvs", "select", "estimate")
"""A callable that has one of these is a target or a method, and not a function that makes one."""


@dataclass(frozen=True)
class Offer:
    """The sample size and the grid's parameters that a user's functions can ask for by name."""

    n: int
    parameters: Mapping[str, Any]
    asked: set[str]
    """The names that any function has asked for. All the offers of one study share this set."""

    @property
    def values(self) -> dict[str, Any]:
        return {"n": self.n, **self.parameters}

    def at(self, value: Any, what: str) -> Any:
        """Evaluate a function of n and the grid's parameters. Return any other value unchanged.

        `what` names the value in an error's message.
        """
        if isinstance(value, type):
            raise ValueError(f"give an object such as {value.__name__}(), not the class itself")
        if not callable(value) or any(hasattr(value, name) for name in _OBJECT_METHODS):
            return value
        calls.check_function_of_n(value, self.values, what)
        self.asked.update(calls.variables(value, self.values))
        return calls.evaluate(value, self.values)

    def call_if_factory(self, function: Any, what: str) -> Any:
        """Return the function that a factory makes, or any other function unchanged.

        A factory is a function whose first parameter is n or one of the grid's, and not the data.
        """
        if callable(function) and calls.first_name(function) in self.values:
            return self.at(function, what)
        return function

    def register(
        self, function: Any, leading: int, what: str, from_trial: Sequence[str] = ()
    ) -> None:
        """Check that a study can call the function, and add the names that it takes to `asked`.

        The function gets `leading` positional arguments. By name it may take this offer's values,
        and the names in `from_trial`, which each trial supplies.
        """
        calls.check_call(function, leading, [*self.values, *from_trial], what)
        self.asked.update(calls.names_taken(function, leading, self.values))

    def arguments_for(self, function: Any, leading: int, what: str) -> dict[str, Any]:
        """Register the function, and return the offered values that it takes by name."""
        self.register(function, leading, what)
        names = calls.names_taken(function, leading, self.values)
        return {name: self.values[name] for name in names}
