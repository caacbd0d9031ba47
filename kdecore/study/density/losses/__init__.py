"""Losses on densities and other functions. Each is one module, and one entry in `LOSSES`."""

from kdecore.study.density.integration.estimate import as_estimate
from kdecore.study.density.losses.base import FunctionDistance
from kdecore.study.density.losses.hellinger import Hellinger
from kdecore.study.density.losses.kullback_leibler import KullbackLeibler
from kdecore.study.density.losses.lp import ISE, Lp
from kdecore.study.density.losses.pointwise import Pointwise
from kdecore.study.density.losses.sup import Sup
from kdecore.study.density.losses.wasserstein import Wasserstein

__all__ = ["ISE", "Hellinger", "Lp", "Pointwise", "Sup", "as_estimate", "resolve"]

LOSSES: list[type[FunctionDistance]] = [
    Lp,
    ISE,
    Sup,
    Hellinger,
    KullbackLeibler,
    Wasserstein,
    Pointwise,
]


def resolve(name: str) -> FunctionDistance:
    """The built-in loss with this name, in any letter case."""
    text = name.strip().lower() if isinstance(name, str) else ""
    for kind in LOSSES:
        if loss := kind._named(text):
            return loss
    names = ", ".join(repr(kind._name) for kind in LOSSES if kind is not Lp)
    raise ValueError(
        f"unknown loss {name!r}; choose 'l1', 'l2' or another such name, {names}, for a number "
        "'absolute' or 'squared', or a function of the truth and an estimate"
    )
