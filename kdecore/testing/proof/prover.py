"""`prove`: trace the claim, search for a proof and for a counterexample, and check the proof."""

import math
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from numbers import Real
from typing import Any

from kdecore.testing.proof.result import Proof, Untraceable
from kdecore.testing.search.worst import checked_arguments


def prove(
    claim: Callable[..., Any],
    /,
    *,
    where: Callable[..., Any] | None = None,
    seconds: float = 60,
    **arguments: Any,
) -> Proof:
    """Prove an inequality on the whole of its spaces, or refute it.

    Parameters
    ----------
    claim : callable
        It takes the arguments by name, and returns `(lhs, rhs)` for the claim lhs ≤ rhs. The
        sides are numbers, or arrays that are compared entry by entry.
    where : callable, optional
        A side condition. It takes the same arguments, and says whether the claim applies.
    seconds : float
        About how long to try.
    **arguments
        A space for each variable, such as `Positive` or `Simplex`, with at most 30 numbers in all.
        Any other value is passed as it is.

    Returns
    -------
    Proof
        The verdict, the statement as it was read, and the steps or a counterexample. It is true,
        as a Boolean, only if the claim is proved.

    Raises
    ------
    ValueError
        If the function does something that has no formula. The message names it.

    Notes
    -----
    The function is run on variables in place of numbers, once for each path through its
    branches. A search then splits the region, differentiates and takes limits, until each part
    is settled by Z3's real arithmetic [1]_ or by balls. Only a separate checker, which replays
    every step, can set the status to "proved".

    Read `statement` before citing a proof: points where a side is undefined are left out, and
    are listed there.

    References
    ----------
    .. [1] D. Jovanović and L. de Moura, "Solving non-linear arithmetic", IJCAR (2012).

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore.testing import Positive, prove
    >>> proof = prove(lambda x: (np.log(1 + x), x), x=Positive())
    >>> proof.status
    'proved'
    >>> print(proof.statement)
    For all real x with x > 0:
        log(x + 1) ≤ x.
    """
    arguments = checked_arguments(claim, arguments)
    check_seconds(seconds, "seconds")
    return _attempt(claim, arguments, where, seconds, is_searched=False)


def try_to_prove(
    claim: Callable[..., Any],
    arguments: Mapping[str, Any],
    where: Callable[..., Any] | None,
    seconds: float,
) -> Proof | None:
    """Run `prove` on a claim that `worst_case` has searched. Return None if it is untraceable."""
    try:
        return _attempt(claim, arguments, where, seconds, is_searched=True)
    except (Untraceable, ModuleNotFoundError):
        return None


def check_seconds(seconds: Any, name: str) -> None:
    if not isinstance(seconds, Real) or not 0 < seconds < math.inf:  # type: ignore[operator]
        raise ValueError(f"{name} must be a positive number of seconds, not {seconds!r}")


def _attempt(
    claim: Callable[..., Any],
    arguments: Mapping[str, Any],
    where: Callable[..., Any] | None,
    seconds: float,
    *,
    is_searched: bool,
) -> Proof:
    for module in ("flint", "sympy", "z3"):
        if not find_spec(module):
            raise ModuleNotFoundError(f'{module} is missing; pip install "kdecore[testing]"')
    from kdecore.testing.proof.attempt import Attempt

    return Attempt(claim, arguments, where, seconds).run(is_searched=is_searched)
