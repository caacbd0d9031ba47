"""What a study asks of a density."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array, as_floats


@runtime_checkable
class Target(Protocol):
    """A known density: any object with `support`, `pdf` and `sample` will do.

    Three more members are used if present. `characteristic(omega)` and `energy`, which is the
    integral of the squared density, make losses exact; without them both come from quadrature.
    With `periodic = True` the support is a torus, and estimates wrap around it. A study also takes
    a frozen SciPy distribution as a target.

    Parameters
    ----------
    *args, **kwargs
        None are taken: this is a protocol, which a class need not inherit from.

    Examples
    --------
    >>> from scipy import stats
    >>> from kdecore.targets import exact_mise
    >>> class Beta:
    ...     support = [(0, 1)]
    ...     def pdf(self, x):
    ...         return stats.beta(3, 3).pdf(x[:, 0])
    ...     def sample(self, n, *, rng):
    ...         return rng.beta(3, 3, n)
    >>> round(exact_mise(Beta(), 100, bandwidth=0.1), 2)
    0.03
    """

    @property
    def support(self) -> ArrayLike:
        """A box `[(low, high), ...]` that holds all the mass, whose ends may be infinite."""
        ...

    def pdf(self, x: Array) -> ArrayLike:
        """Evaluate the density.

        Parameters
        ----------
        x : ndarray of shape (m, d)
            The points.

        Returns
        -------
        array_like of shape (m,)
            The density at each point.

        Examples
        --------
        >>> from kdecore.targets import MarronWand
        >>> MarronWand(1).pdf([[0.0], [1.0]]).round(3)
        array([0.399, 0.242])
        """
        ...

    def sample(self, n: int, *, rng: np.random.Generator) -> ArrayLike:
        """Draw an independent sample.

        Parameters
        ----------
        n : int
            The number of draws.
        rng : numpy.random.Generator
            The only source of randomness to use.

        Returns
        -------
        array_like of shape (n, d) or (n,)
            The draws.

        Examples
        --------
        >>> import numpy as np
        >>> from kdecore.targets import MarronWand
        >>> MarronWand(1).sample(5, rng=np.random.default_rng(0)).shape
        (5, 1)
        """
        ...


def support_of(target: Any, *, bounded: bool = True) -> Array:
    """Check a target, and return its support as a `(d, 2)` array. If `bounded`, it is finite."""
    missing = [name for name in ("support", "pdf", "sample") if not hasattr(target, name)]
    if missing:
        raise ValueError(
            f"a target needs support, pdf and sample, but {type(target).__name__} has no "
            f"{' or '.join(missing)}; see kdecore.targets.Target"
        )
    box = np.atleast_2d(as_floats(target.support, "a target's support"))
    if box.shape[1:] != (2,) or not np.all(box[:, 0] < box[:, 1]):
        raise ValueError(f"a target's support must be pairs (low, high), not {target.support!r}")
    must_be_finite = bounded or getattr(target, "periodic", False)
    if must_be_finite and not np.isfinite(box).all():
        raise ValueError(
            f"here a target's support must be finite, not {box.tolist()}; for a density with "
            "tails, give a box outside which the mass is negligible"
        )
    return box
