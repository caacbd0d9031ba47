"""Kernels in one dimension. A KDE takes their product over the axes.

Each has variance 1, so that a bandwidth is a standard deviation whatever the kernel. The flat-top
kernel, whose variance is zero, is the exception. `SquaredExponential`, `Matern` and
`InverseMultiquadric` are radial kernels in any dimension, for `kdecore.thin`.
"""

from kdecore.kernels.built_in import (
    KERNELS,
    Biweight,
    Box,
    Epanechnikov,
    Exponential,
    FlatTop,
    Gaussian,
    Triangular,
    Triweight,
    is_built_in,
)
from kdecore.kernels.operations import (
    autocorrelation,
    cdf_of,
    draws,
    gaussian_equivalent,
    name_of,
    order_of,
    resolve,
    transform,
)
from kdecore.kernels.protocol import Kernel
from kdecore.kernels.radial import InverseMultiquadric, Matern, SquaredExponential

__all__ = [
    "Biweight",
    "Box",
    "Epanechnikov",
    "Exponential",
    "FlatTop",
    "Gaussian",
    "InverseMultiquadric",
    "Kernel",
    "Matern",
    "SquaredExponential",
    "Triangular",
    "Triweight",
    "resolve",
    "transform",
]
