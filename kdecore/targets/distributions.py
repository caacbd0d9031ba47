"""SciPy's distributions, as targets."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array, Seed, as_floats

_ON_ALL_OF_SPACE = ("multivariate_normal_frozen", "multivariate_t_frozen")


@dataclass(frozen=True, repr=False)
class Distribution:
    """A law that can be drawn from. It keeps the law's own members, such as `mean`."""

    law: Any

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "law":
            raise AttributeError(name)
        return getattr(self.law, name)

    def sample(self, n: int, *, rng: Seed = None) -> Array:
        draws = self.law.rvs(size=n, random_state=np.random.default_rng(rng))
        return np.reshape(draws, (n, -1))

    def __repr__(self) -> str:
        family = getattr(self.law, "dist", self.law)
        name = getattr(family, "name", type(family).__name__.removesuffix("_frozen"))
        arguments = [str(value) for value in getattr(self.law, "args", ())]
        arguments += [f"{key}={value}" for key, value in getattr(self.law, "kwds", {}).items()]
        return f"{name}({', '.join(arguments)})" if arguments else name


class Support(tuple[tuple[float, float]]):
    """A target's one pair of ends. It can also be called for them, as SciPy's `support` is."""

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
        """The points beyond which each tail has this mass."""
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
        if name == "cdf":  # A target's cdf is one on the line, which comes with its quantiles.
            raise AttributeError(name)
        return super().__getattr__(name)

    @property
    def support(self) -> Array:
        return np.tile([-np.inf, np.inf], (self.law.dim, 1))

    def pdf(self, x: ArrayLike) -> Array:
        return np.ravel(self.law.pdf(np.reshape(as_floats(x, "x"), (-1, self.law.dim))))


class WithoutDensity(Distribution):
    """Any other, such as a discrete one. It serves where only draws are needed."""

    def __getattr__(self, name: str) -> Any:
        if name == "support":
            raise AttributeError(name)
        return super().__getattr__(name)


def as_target(target: Any) -> Any:
    """A SciPy distribution as a `Target`. Anything else is returned as it is."""
    if isinstance(target, Distribution):
        return target
    has_ends = callable(getattr(target, "support", None))
    if has_ends and hasattr(target, "icdf"):
        return RandomVariable(target)
    if not hasattr(target, "rvs") or hasattr(target, "sample"):
        return target
    if callable(target) and getattr(target, "shapes", None):
        raise ValueError(f"give the distribution its {target.shapes}: stats.{target.name}(...)")
    if has_ends and (np.shape(target.support()) != (2,) or np.isnan(target.support()).any()):
        raise ValueError("a distribution needs one valid number for each of its parameters")
    if has_ends and hasattr(target, "pdf"):
        return Univariate(target)
    if type(target).__name__ in _ON_ALL_OF_SPACE:
        return Multivariate(target)
    return WithoutDensity(target)


def _flat(x: ArrayLike) -> Array:
    """A column as a row. One number stays one number."""
    values = as_floats(x, "x")
    return values.ravel() if values.ndim else values
