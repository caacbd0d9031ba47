"""The L2 loss of an estimate, and the exact risk of the full KDE."""

import math

import numpy as np

from kdecore._utils.validation import as_count, as_positive
from kdecore.density.estimator import KDE
from kdecore.kernels import Kernel
from kdecore.targets.protocol import Target, support_of
from kdecore.targets.spectrum import Spectrum, is_plain

_LOG_BANDWIDTH_STEP = math.log(2) / 3
"""`best_bandwidth` scans three bandwidths in each octave."""


def spectrum_for(target: Target, bandwidth: float, kernel: str | Kernel) -> Spectrum:
    """Return the target's spectrum under a kernel with the same bandwidth on every axis."""
    dim = len(support_of(target))
    widths = np.full(dim, as_positive(bandwidth, "bandwidth"))
    return Spectrum(target, widths, kernel)


def l2_loss(target: Target, estimate: KDE) -> float:
    """Compute the L2 distance from a KDE to the true density, by Parseval's identity.

    Parameters
    ----------
    target : Target
        The true density f, in up to three dimensions.
    estimate : KDE
        The estimate g, without `covariance` or `bounds`. Its points lie in the target's support.

    Returns
    -------
    float
        The norm ||g - f||₂, over all of space.

    Examples
    --------
    >>> from kdecore import KDE
    >>> from kdecore.targets import MarronWand, l2_loss
    >>> round(l2_loss(MarronWand(1), KDE([0.0], bandwidth=2.0)), 4)
    0.2575
    """
    if not is_plain(estimate):
        raise ValueError(
            "l2_loss needs a KDE without covariance= or bounds=, a domain or Variable; use one "
            "bandwidth= alone, or a Study, which takes any estimate"
        )
    dim = len(support_of(target))
    if estimate.dim != dim:
        raise ValueError(f"the target has {dim} axes, but the estimate has {estimate.dim}")
    spectrum = Spectrum(target, estimate.bandwidth, estimate.kernel)
    return float(np.linalg.norm(spectrum.error(estimate)))


def exact_bias(target: Target, *, bandwidth: float, kernel: str | Kernel = "gaussian") -> float:
    """Compute the L2 distance from the KDE's mean to the true density.

    Parameters
    ----------
    target : Target
        The true density f, in up to three dimensions.
    bandwidth : float
        The bandwidth h, on every axis.
    kernel : str or Kernel
        The kernel, as for `kdecore.KDE`.

    Returns
    -------
    float
        The norm ||k_h * f - f||₂, resolved to 1e-7.

    Examples
    --------
    >>> from kdecore.targets import MarronWand, exact_bias
    >>> round(exact_bias(MarronWand(1), bandwidth=0.5), 3)
    0.05
    """
    return math.sqrt(spectrum_for(target, bandwidth, kernel).squared_bias())


def exact_mise(
    target: Target, n: int, *, bandwidth: float, kernel: str | Kernel = "gaussian"
) -> float:
    r"""Compute the mean integrated squared error (MISE) of the KDE on `n` draws.

    Parameters
    ----------
    target : Target
        The true density f, in up to three dimensions.
    n : int
        The size of the sample.
    bandwidth : float
        The bandwidth h, on every axis.
    kernel : str or Kernel
        The kernel, as for `kdecore.KDE`.

    Returns
    -------
    float
        The risk E||KDE - f||₂².

    Notes
    -----
    With K the kernel's transform at this bandwidth, and φ the target's, the MISE is

    .. math:: (2π)^{-d} \int (1 - K)^2 |φ|^2 + K^2 (1 - |φ|^2) / n \; dω.

    Examples
    --------
    >>> from kdecore.targets import MarronWand, exact_mise
    >>> round(exact_mise(MarronWand(1), 100, bandwidth=0.4455), 5)
    0.00541
    """
    spectrum = spectrum_for(target, bandwidth, kernel)
    return spectrum.squared_bias() + spectrum.variance() / as_count(n, "n")


def best_bandwidth(target: Target, n: int, *, kernel: str | Kernel = "gaussian") -> float:
    """Find the bandwidth with the least exact MISE on `n` draws.

    Parameters
    ----------
    target : Target
        The true density f, in up to three dimensions.
    n : int
        The size of the sample.
    kernel : str or Kernel
        The kernel, as for `kdecore.KDE`.

    Returns
    -------
    float
        The best bandwidth that is the same on every axis.

    Notes
    -----
    The MISE may have several local minima, so a geometric grid is scanned, and its best point is
    then refined.

    Examples
    --------
    >>> from kdecore.targets import MarronWand, best_bandwidth
    >>> round(best_bandwidth(MarronWand(1), 100), 2)
    0.45
    """
    from scipy.optimize import minimize_scalar

    n = as_count(n, "n")
    widest_side = np.ptp(support_of(target), axis=1).max()
    log_h = math.log(widest_side)
    best_log_h = log_h
    best_mise = math.inf
    variance = 0.0
    # Once the variance alone is worse than the best so far, no narrower kernel can win.
    while variance <= best_mise:
        spectrum = spectrum_for(target, math.exp(log_h), kernel)
        variance = spectrum.variance() / n
        mise = spectrum.squared_bias() + variance
        if mise < best_mise:
            best_log_h = log_h
            best_mise = mise
        log_h -= _LOG_BANDWIDTH_STEP

    refined = minimize_scalar(
        lambda log_h: exact_mise(target, n, bandwidth=math.exp(log_h), kernel=kernel),
        bounds=(best_log_h - _LOG_BANDWIDTH_STEP, best_log_h + _LOG_BANDWIDTH_STEP),
        options={"xatol": 1e-3},
    )
    if refined.fun < best_mise:
        best_log_h = refined.x
    return math.exp(best_log_h)
