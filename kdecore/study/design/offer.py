"""The values at one place of a study, which its functions may ask for."""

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
        """Call the value if it is a function of n and the grid, and else return it as it is.

        `what` names the value in an error's message.
        """
        if isinstance(value, type):
            raise ValueError(f"give an object such as {value.__name__}(), not the class itself")
        if not callable(value) or any(hasattr(value, name) for name in _OBJECT_METHODS):
            return value
        calls.check_function_of_n(value, self.values, what)
        self.asked.update(calls.variables(value, self.values))
        return calls.evaluate(value, self.values)

    def made(self, function: Any, what: str) -> Any:
        """Return a function of the data, calling the given function first if it is a factory.

        A factory is known by its first parameter, which is n or one of the grid's.
        """
        if callable(function) and calls.first_name(function) in self.values:
            return self.at(function, what)
        return function

    def taken(
        self, function: Any, leading: int, what: str, later: Sequence[str] = ()
    ) -> dict[str, Any]:
        """The keyword arguments that a function asks for, after `leading` positional ones.

        It is refused if it needs any other, except for the names that a trial supplies `later`.
        """
        calls.check_call(function, leading, [*self.values, *later], what)
        names = calls.names_taken(function, leading, self.values)
        self.asked.update(names)
        return {name: self.values[name] for name in names}
