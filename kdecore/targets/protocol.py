"""What a study asks of a density."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array, as_floats


@runtime_checkable
class Target(Protocol):
    """A known density. Any object with these three members will do.

    Three more are used if present. `characteristic(omega)` and `energy`, which is the integral of
    the squared density, make losses exact; without them both come from quadrature. With
    `periodic = True` the support is a torus, and estimates wrap around it.
    """

    @property
    def support(self) -> ArrayLike:
        """A box `[(low, high), ...]` that holds all the mass, with one pair for each axis."""
        ...

    def pdf(self, x: Array) -> ArrayLike:
        """The density at each row of an `(m, d)` array."""
        ...

    def sample(self, n: int, *, rng: np.random.Generator) -> ArrayLike:
        """`n` independent draws, with shape `(n,)` or `(n, d)`."""
        ...


def support_of(target: Any) -> Array:
    """The checked support of a target, as a `(d, 2)` array."""
    missing = [name for name in ("support", "pdf", "sample") if not hasattr(target, name)]
    if missing:
        raise ValueError(
            f"a target needs support, pdf and sample, but {type(target).__name__} has no "
            f"{' or '.join(missing)}; see kdecore.targets.Target"
        )
    box = np.atleast_2d(as_floats(target.support, "a target's support"))
    if box.shape[1:] != (2,) or not np.isfinite(box).all() or (box[:, 0] >= box[:, 1]).any():
        raise ValueError(
            f"a target's support must be finite pairs (low, high), not {target.support!r}; "
            "for a density with tails, give a box outside which the mass is negligible"
        )
    return box
