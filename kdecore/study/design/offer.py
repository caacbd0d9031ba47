"""The values at one place of a study, which its functions may ask for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kdecore.study.core import calls

_OBJECTS = ("pdf", "sample", "rvs", "select", "estimate")


@dataclass(frozen=True)
class Offer:
    """`asked` gathers the names that any function takes, over the whole study."""

    n: int
    parameters: Mapping[str, Any]
    asked: set[str]

    @property
    def values(self) -> dict[str, Any]:
        return {"n": self.n, **self.parameters}

    def at(self, value: Any, what: str) -> Any:
        """The value itself, or its result here if it is a function of n and the grid."""
        if isinstance(value, type):
            raise ValueError(f"give an object such as {value.__name__}(), not the class itself")
        if not callable(value) or any(hasattr(value, name) for name in _OBJECTS):
            return value
        calls.check_call(value, calls.leading_n(value, self.values), self.values, what)
        self.asked.update(calls.variables(value, self.values))
        return calls.evaluate(value, self.values)

    def made(self, function: Any, what: str) -> Any:
        """A function of the data. One whose first argument is n or the grid's returns that."""
        if callable(function) and calls.first_name(function) in self.values:
            return self.at(function, what)
        return function

    def taken(self, function: Any, leading: int, what: str, *later: str) -> dict[str, Any]:
        """What a function asks for here. It may also ask for the `later` names, when it runs."""
        calls.check_call(function, leading, [*self.values, *later], what)
        names = calls.names_taken(function, leading, self.values)
        self.asked.update(names)
        return {name: self.values[name] for name in names}
