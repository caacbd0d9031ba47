"""SciPy's distributions, as targets."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array, Seed, as_floats

_ON_ALL_OF_SPACE = ("multivariate_normal_frozen", "multivariate_t_frozen")
"""The names of SciPy's multivariate distributions whose support is all of R^d."""


@dataclass(frozen=True, repr=False)
class Distribution:
    """A wrapper that gives a SciPy distribution `sample`, and passes on members such as `mean`."""

    law: Any

    def __getattr__(self, name: str) -> Any:
        # While unpickling, `law` is not yet set, and looking it up here would recurse for ever.
        if name.startswith("_") or name == "law":
            raise AttributeError(name)
        return getattr(self.law, name)

    def sample(self, n: int, *, rng: Seed = None) -> Array:
        draws = self.law.rvs(size=n, random_state=np.random.default_rng(rng))
        return np.reshape(draws, (n, -1))

    def __repr__(self) -> str:
        family = getattr(self.law, "dist", self.law)
        class_name = type(family).__name__.removesuffix("_frozen")
        name = getattr(family, "name", class_name)
        positional = getattr(self.law, "args", ())
        keywords = getattr(self.law, "kwds", {})
        arguments = [str(value) for value in positional]
        arguments += [f"{key}={value}" for key, value in keywords.items()]
        if not arguments:
            return name
        return f"{name}({', '.join(arguments)})"


class Support(tuple[tuple[float, float]]):
    """The support `[(low, high)]` of a target on the line.

    Calling it returns `(low, high)`, so that code written for SciPy's `support()` works too.
    """

    def __call__(self) -> tuple[float, float]:
        return self[0]


class Univariate(Distribution):
    """A frozen distribution with a density on the line, such as ``scipy.stats.t(3)``."""

    @property
    def support(self) -> Support:
        low, high = self.law.support()
        return Support([(float(low), float(high))])

    def pdf(self, x: ArrayLike) -> Array:
        return self.law.pdf(_flat(x))

    def cdf(self, x: ArrayLike) -> Array:
        return self.law.cdf(_flat(x))

    def quantile(self, p: ArrayLike) -> Array:
        return self.law.ppf(p)

    def reach(self, tail: float) -> tuple[float, float]:
        """Return the two points beyond which each tail has this mass."""
        return self.law.ppf(tail), self.law.isf(tail)


class RandomVariable(Univariate):
    """One of SciPy's newer distributions, such as ``scipy.stats.Normal()``."""

    def quantile(self, p: ArrayLike) -> Array:
        return self.law.icdf(p)

    def reach(self, tail: float) -> tuple[float, float]:
        return self.law.icdf(tail), self.law.iccdf(tail)

    def sample(self, n: int, *, rng: Seed = None) -> Array:
        return self.law.sample((n, 1), rng=np.random.default_rng(rng))

    def __repr__(self) -> str:
        return " ".join(str(self.law).split())


class Multivariate(Distribution):
    """A frozen distribution on all of R^d, such as ``scipy.stats.multivariate_t(...)``."""

    def __getattr__(self, name: str) -> Any:
        # A study takes a `cdf` to mean a distribution on the line, which has quantiles too.
        if name == "cdf":
            raise AttributeError(name)
        return super().__getattr__(name)

    @property
    def support(self) -> Array:
        return np.tile([-np.inf, np.inf], (self.law.dim, 1))

    def pdf(self, x: ArrayLike) -> Array:
        rows = np.reshape(as_floats(x, "x"), (-1, self.law.dim))
        return np.ravel(self.law.pdf(rows))


class WithoutDensity(Distribution):
    """Any other frozen distribution, such as a discrete one. It can only be sampled from."""

    def __getattr__(self, name: str) -> Any:
        if name == "support":  # SciPy's method of this name is not a target's `support`.
            raise AttributeError(name)
        return super().__getattr__(name)


def as_target(target: Any) -> Any:
    """Wrap a SciPy distribution as a `Target`. Anything else is returned as it is."""
    if isinstance(target, Distribution):
        return target
    has_support_method = callable(getattr(target, "support", None))
    if has_support_method and hasattr(target, "icdf"):
        return RandomVariable(target)
    is_classic_scipy = hasattr(target, "rvs") and not hasattr(target, "sample")
    if not is_classic_scipy:
        return target
    is_unfrozen = callable(target)  # A family, such as stats.t, is called with its parameters.
    if is_unfrozen and getattr(target, "shapes", None):
        raise ValueError(f"give the distribution its {target.shapes}: stats.{target.name}(...)")
    if has_support_method:
        # SciPy gives arrays of ends for arrays of parameters, and NaN for invalid ones.
        ends = target.support()
        if np.shape(ends) != (2,) or np.isnan(ends).any():
            raise ValueError("a distribution needs one valid number for each of its parameters")
        if hasattr(target, "pdf"):
            return Univariate(target)
    if type(target).__name__ in _ON_ALL_OF_SPACE:
        return Multivariate(target)
    return WithoutDensity(target)


def _flat(x: ArrayLike) -> Array:
    """Flatten points of shape `(m, 1)` to `(m,)`. A single number stays a single number."""
    values = as_floats(x, "x")
    return values.ravel() if values.ndim > 0 else values
