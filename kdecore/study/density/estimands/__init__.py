"""Estimands: each turns a target into the truth, which is a number or a function."""

from typing import Any


def check_class(estimand: Any, over: Any) -> None:
    """Refuse an estimand that knows that some densities of the class `over` do not have it."""
    if hasattr(estimand, "_check_class"):
        estimand._check_class(over)
