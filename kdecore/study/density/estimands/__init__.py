"""Estimands: each turns a target into the truth, which is a number or a function."""

from typing import Any


def check_class(estimand: Any, over: Any) -> None:
    """Raise a ValueError if the estimand is known to be undefined for some densities in `over`."""
    if hasattr(estimand, "_check_class"):
        estimand._check_class(over)
