"""The estimator of Theorem 1 in Turner, Liu and Rigollet (2021).

The choice of m of the data points encodes about m log n bits, which hold a quantised estimate of
the density. This shows how much a coreset can carry in principle. To compress in practice, use
`kdecore.compress`.
"""

from kdecore.encoding.positions import capacity, decode, encode
from kdecore.encoding.series import FourierSeries

__all__ = ["FourierSeries", "capacity", "decode", "encode"]
