"""The estimator of Theorem 1 in Turner, Liu and Rigollet (2021).

The positions of m data points spell out about m log n bits of a quantised density estimate.
It shows what a coreset can carry in principle; for use, see `kdecore.compress`.
"""

from kdecore.encoding.positions import capacity, decode, encode
from kdecore.encoding.series import FourierSeries

__all__ = ["FourierSeries", "capacity", "decode", "encode"]
