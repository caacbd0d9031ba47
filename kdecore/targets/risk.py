"""The L2 loss of an estimate, and the exact risk of the full KDE."""

import math

import numpy as np

from kdecore._utils.validation import as_count, as_positive
from kdecore.density.estimator import KDE
from kdecore.kernels import Kernel
from kdecore.targets.protocol import Target, support_of
from kdecore.targets.spectrum import Spectrum


def spectrum_for(target: Target, bandwidth: float, kernel: str | Kernel) -> Spectrum:
    widths = np.full(len(support_of(target)), as_positive(bandwidth, "bandwidth"))
    return Spectrum(target, widths, kernel)


def l2_loss(target: Target, estimate: KDE) -> float:
    """||estimate - target||₂ over all of space, by Parseval's identity, in up to three dimensions.

    Examples
    --------
    >>> from kdecore.targets import MarronWand
    >>> round(l2_loss(MarronWand(1), KDE([0.0], bandwidth=2.0)), 4)
    0.2575
    """
    if estimate.covariance is not None or estimate.bounds is not None:
        raise ValueError("l2_loss needs a KDE without covariance= or bounds=; use bandwidth= alone")
    if estimate.dim != (dim := len(support_of(target))):
        raise ValueError(f"the target has {dim} axes, but the estimate has {estimate.dim}")
    spectrum = Spectrum(target, estimate.bandwidth, estimate.kernel)
    return spectrum.loss(estimate.points, estimate.weights)


def exact_bias(target: Target, *, bandwidth: float, kernel: str | Kernel = "gaussian") -> float:
    """||k_h * f - f||₂, the distance from the KDE's mean to the target. It is resolved to 1e-7.

    Examples
    --------
    >>> from kdecore.targets import MarronWand
    >>> round(exact_bias(MarronWand(1), bandwidth=0.5), 3)
    0.05
    """
    return math.sqrt(spectrum_for(target, bandwidth, kernel).squared_bias())


def exact_mise(
    target: Target, n: int, *, bandwidth: float, kernel: str | Kernel = "gaussian"
) -> float:
    """E||KDE - f||₂² on `n` draws: the integral of (1-K)²|φ|² + K²(1-|φ|²)/n.

    K is the kernel's transform at this bandwidth, and φ is the target's.

    Examples
    --------
    >>> from kdecore.targets import MarronWand
    >>> round(exact_mise(MarronWand(1), 100, bandwidth=0.4455), 5)
    0.00541
    """
    spectrum = spectrum_for(target, bandwidth, kernel)
    return spectrum.squared_bias() + spectrum.variance() / as_count(n, "n")


def best_bandwidth(target: Target, n: int, *, kernel: str | Kernel = "gaussian") -> float:
    """The bandwidth with the least exact MISE on `n` draws. The MISE may have several dips.

    Examples
    --------
    >>> from kdecore.targets import MarronWand
    >>> round(best_bandwidth(MarronWand(1), 100), 2)
    0.45
    """
    from scipy.optimize import minimize_scalar

    n, step = as_count(n, "n"), math.log(2) / 3
    scan: dict[float, float] = {}
    log_h, variance = math.log(np.ptp(support_of(target), axis=1).max()), 0.0
    # Once the variance alone is worse than the best so far, no narrower kernel can win.
    while variance <= min(scan.values(), default=math.inf):
        spectrum = spectrum_for(target, math.exp(log_h), kernel)
        variance = spectrum.variance() / n
        scan[log_h] = spectrum.squared_bias() + variance
        log_h -= step
    best = min(scan, key=scan.__getitem__)
    refined = minimize_scalar(
        lambda log_h: exact_mise(target, n, bandwidth=math.exp(log_h), kernel=kernel),
        bounds=(best - step, best + step),
        options={"xatol": 1e-3},
    )
    return math.exp(refined.x if refined.fun < scan[best] else best)
