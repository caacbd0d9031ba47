"""Kernels in one dimension. A KDE takes their product over the axes.

Each has variance 1, so that a bandwidth is a standard deviation whatever the kernel. The flat-top
kernel, whose variance is zero, is the exception.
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
from kdecore.kernels.operations import autocorrelation, cdf_of, draws, name_of, resolve, transform
from kdecore.kernels.protocol import Kernel

__all__ = [
    "Biweight",
    "Box",
    "Epanechnikov",
    "Exponential",
    "FlatTop",
    "Gaussian",
    "Kernel",
    "Triangular",
    "Triweight",
    "resolve",
    "transform",
]
