"""Lemma 1: the encoder of Theorem 1 finds a data point in every bin."""

import numpy as np

from kdecore.encoding.positions import _bin_count, _bins
from kdecore.targets import Lacunary
from kdecore.testing import assert_usually_at_most
from theory_checks.checking import reconstructed

N, TRIALS = 2000, 100


def plain_intervals(sample, n):
    return (_bin_count(n) * (sample[:, 0] + 0.5)).astype(int)


@reconstructed("Lemma 1", wrong={"bins that are intervals": {"bins": plain_intervals}})
def test_every_bin_is_occupied(rng, bins=_bins):
    """With probability 1 − n^−2, each of the n/(3 ln n) interleaved bins holds a point.

    Interleaving gives every bin nearly the same chance 1/K, so by the union bound one is empty
    with probability about K exp(−n/K) = n^−2/(3 ln n). The ratio is the emptiest bin's shortfall
    from the mean, over the most that leaves it one.
    """
    count = _bin_count(N)
    samples = Lacunary(beta=rng.uniform(1, 4)).sample(TRIALS * N, rng=rng).reshape(TRIALS, N, 1)
    least = np.array([np.bincount(bins(sample, N), minlength=count).min() for sample in samples])
    assert_usually_at_most(N / count - least, N / count - 1, failure_rate=N**-2.0)
