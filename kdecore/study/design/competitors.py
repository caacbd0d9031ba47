"""Makes the procedures that a study compares, from its estimators, bandwidth and methods."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from kdecore import kernels
from kdecore._utils.validation import as_positive
from kdecore.density.estimator import KDE
from kdecore.study.core.calls import names_taken
from kdecore.study.core.procedure import Procedure
from kdecore.study.coresets.procedures import FullKDE, as_procedure
from kdecore.study.coresets.theory import FULL
from kdecore.study.density.estimators.base import Reference, smoothing_of
from kdecore.study.density.theory import DensityEstimator
from kdecore.study.design.names import named
from kdecore.study.design.offer import Offer
from kdecore.targets.counts import check_cells


class Competitors:
    """What a study compares, by name."""

    def __init__(self, study: Any) -> None:
        self.estimators = named(study.estimators, "estimators")
        self.methods = named(study.methods, "methods")
        self.kernel = _kernel(study.kernel)
        self._bandwidth = study.bandwidth
        self._on_counts = study.cells is not None
        if FULL in self.methods or FULL in self.estimators:
            raise ValueError(f"the name {FULL!r} is the full KDE's; give yours another")
        needs_full_kde = bool(self.methods) or not self.estimators
        if needs_full_kde and study.bandwidth is None:
            raise ValueError(
                "give a bandwidth for the full KDE, which the methods compress, or give estimators "
                "and no methods"
            )
        if clashes := self.estimators.keys() & self.methods.keys():
            raise ValueError(
                f"{min(clashes)!r} names an estimator and a method; give distinct names"
            )

    def at(self, target: str, problem: Any, offer: Offer) -> dict[str, Procedure]:
        """The procedures for one target, at the n and grid parameters that `offer` holds."""
        procedures = {
            name: estimator_at(fit, f"the estimator {name!r}", offer, on_counts=self._on_counts)
            for name, fit in self.estimators.items()
        }
        if self._bandwidth is None:
            return procedures
        is_density = hasattr(problem.truth, "pdf")
        # An estimand such as the CDF has `read`, which derives its estimate from a density's.
        is_derived_from_density = hasattr(problem.truth, "read")
        kde_can_estimate = is_density or is_derived_from_density
        if not kde_can_estimate:
            raise ValueError(
                "the full KDE and the methods estimate a density, and the estimand is something "
                "else; leave out bandwidth, and give estimators"
            )
        bandwidth = self._bandwidth_at(target, problem, offer)
        full = FullKDE(bandwidth, self.kernel, self._on_counts)
        procedures[FULL] = full
        for name, given in self.methods.items():
            method = offer.at(given, f"the method {name!r}")
            procedures[name] = as_procedure(method, full)
        return procedures

    def _bandwidth_at(self, target: str, problem: Any, offer: Offer) -> Any:
        """The full KDE's bandwidth for one target, n and grid point, as a number or a rule."""
        given = self._bandwidth
        if isinstance(given, Mapping):
            given = given.get(target)
        width = offer.at(given, "the bandwidth")
        if width is None or isinstance(width, Real):  # `as_positive` refuses a missing bandwidth.
            width = as_positive(width, f"the bandwidth for {target}")
            if self._on_counts:
                check_cells(problem.box(offer.n), offer.n, problem.cells, width)
        elif self._on_counts:
            raise ValueError(
                f"on counts the bandwidth is a number or a function of n, not {width!r}"
            )
        elif isinstance(width, str):  # A small fit finds a misspelt rule before any work.
            sample = np.random.default_rng(0).normal(size=200)
            KDE(sample, bandwidth=width, kernel=self.kernel)
        return width


def estimator_at(given: Any, what: str, offer: Offer, *, on_counts: bool) -> Procedure:
    """The procedure for a user's estimator. Raise a ValueError if a study cannot call it."""
    if isinstance(given, type):
        # A class such as KDE fits as it is constructed. A reference estimator needs an instance.
        fit = given
        is_usable = not issubclass(given, Reference)
    else:
        fit = offer.call_if_factory(given, what)
        is_usable = callable(fit)
    if not is_usable:
        raise ValueError(
            f"{what} must be a function of the sample, or an object such as "
            f"estimators.Histogram(beta=1.0), not {fit!r}"
        )
    if on_counts and not getattr(fit, "takes_counts", False):
        raise ValueError(
            f"{what} needs points; leave out cells, or set its takes_counts if it can read a "
            "kdecore.targets.Counts"
        )
    offer.register(fit, leading=1, what=what, from_trial=["rng"])
    takes = names_taken(fit, leading=1, offered=[*offer.values, "rng"])
    return DensityEstimator(fit, tuple(takes), smoothing_of(fit))


def _kernel(kernel: Any) -> kernels.Kernel:
    if isinstance(kernel, list | tuple | dict):
        raise ValueError(
            "kernel is the full KDE's alone; to compare several, give estimators such as "
            "kdecore.study.estimators.Kernel(kernel=...)"
        )
    return kernels.resolve(kernel)
