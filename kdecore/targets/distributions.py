"""SciPy's continuous distributions, as targets."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array, Seed, as_floats


def as_target(target: Any) -> Any:
    """A SciPy distribution as a `Target`. Anything else is returned as it is."""
    if hasattr(target, "rvs") and not hasattr(target, "sample"):
        return _from_rvs(target)
    if hasattr(target, "icdf") and callable(getattr(target, "support", None)):
        return RandomVariable(target)
    return target


@dataclass(frozen=True, repr=False)
class Univariate:
    """A frozen distribution on the line, such as ``scipy.stats.t(3)``."""

    law: Any

    @property
    def support(self) -> Array:
        return np.array([self.law.support()], dtype=float)

    def pdf(self, x: ArrayLike) -> Array:
        return self.law.pdf(np.ravel(as_floats(x, "x")))

    def cdf(self, x: ArrayLike) -> Array:
        return self.law.cdf(np.ravel(as_floats(x, "x")))

    def quantile(self, p: ArrayLike) -> Array:
        return self.law.ppf(p)

    def sample(self, n: int, *, rng: Seed = None) -> Array:
        return self.law.rvs(size=(n, 1), random_state=np.random.default_rng(rng))

    def __repr__(self) -> str:
        family = getattr(self.law, "dist", self.law)
        arguments = [str(value) for value in getattr(self.law, "args", ())]
        arguments += [f"{name}={value}" for name, value in getattr(self.law, "kwds", {}).items()]
        return f"{family.name}({', '.join(arguments)})"


class RandomVariable(Univariate):
    """One of SciPy's newer distributions, such as ``scipy.stats.Normal()``."""

    def quantile(self, p: ArrayLike) -> Array:
        return self.law.icdf(p)

    def sample(self, n: int, *, rng: Seed = None) -> Array:
        return self.law.sample((n, 1), rng=np.random.default_rng(rng))

    def __repr__(self) -> str:
        return " ".join(str(self.law).split())


@dataclass(frozen=True, repr=False)
class Multivariate:
    """A frozen distribution on all of R^d, such as ``scipy.stats.multivariate_t(...)``."""

    law: Any

    @property
    def support(self) -> Array:
        return np.tile([-np.inf, np.inf], (self.law.dim, 1))

    def pdf(self, x: ArrayLike) -> Array:
        return np.ravel(self.law.pdf(np.reshape(as_floats(x, "x"), (-1, self.law.dim))))

    def sample(self, n: int, *, rng: Seed = None) -> Array:
        draws = self.law.rvs(size=n, random_state=np.random.default_rng(rng))
        return np.reshape(draws, (n, self.law.dim))

    def __repr__(self) -> str:
        return type(self.law).__name__.removesuffix("_frozen")


def _from_rvs(law: Any) -> Univariate | Multivariate:
    if not hasattr(law, "pdf"):
        raise ValueError("a target needs a density, and a discrete distribution has none")
    if callable(law) and getattr(law, "numargs", 0):
        raise ValueError(f"give the distribution its {law.shapes}, as in stats.{law.name}(...)")
    if callable(getattr(law, "support", None)):
        if np.shape(law.support()) != (2,) or np.isnan(law.support()).any():
            raise ValueError("a distribution needs one valid number for each of its parameters")
        return Univariate(law)
    if type(law).__name__ not in ("multivariate_normal_frozen", "multivariate_t_frozen"):
        raise ValueError(
            "of SciPy's multivariate distributions, a frozen multivariate_normal or "
            f"multivariate_t is a target; give a {type(law).__name__} support, pdf and sample"
        )
    return Multivariate(law)
