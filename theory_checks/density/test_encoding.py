"""Lemma 1: the encoder of Theorem 1 finds a data point in every bin."""

import numpy as np

from kdecore.encoding.positions import _INTERVALS_PER_BIN, _bin_count, _bins
from kdecore.targets import Lacunary
from kdecore.testing import assert_at_most
from theory_checks.checking import reconstructed


def plain_intervals(points, n):
    return (_bin_count(n) * (points[:, 0] + 0.5)).astype(int)


@reconstructed(
    "Lemma 1",
    wrong={
        "bins that are intervals": {"bins": plain_intervals},
        "n^−2.5 for n^−2": {"power": 2.5},
    },
)
def test_every_bin_is_occupied(bins=_bins, power=2):
    """With probability 1 − n^−2, each of the n/(3 ln n) interleaved bins holds a point, for n from
    30 to 10⁴.

    Interleaving gives every bin nearly the same chance 1/K, so one is empty with probability about
    K exp(−n/K) = n^−2/(3 ln n). The chance of that lies between 1 − exp(−S) and S, where S sums
    each bin's chance of being empty.
    """
    for n, beta in [(30, 1), (300, 1), (300, 4), (2000, 2), (10**4, 1.5)]:
        intervals = _INTERVALS_PER_BIN * _bin_count(n)
        middles = (np.arange(intervals)[:, None] + 0.5) / intervals - 0.5
        masses = np.bincount(bins(middles, n), Lacunary(beta).pdf(middles))
        assert_at_most(np.sum((1 - masses / masses.sum()) ** n), float(n) ** -power)
