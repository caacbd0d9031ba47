"""Lemma 1: the encoder of Theorem 1 finds a data point in every bin."""

import numpy as np
import pytest

from kdecore.encoding.positions import _bin_count, _bins
from kdecore.targets import Lacunary
from kdecore.testing import assert_usually_at_most
from theory_checks.checking import probability

N = 2000


def check_occupancy(bins, seed, trials):
    """The ratio is the emptiest bin's shortfall from the mean, over the most that leaves it one."""
    rng, count = np.random.default_rng(seed), _bin_count(N)
    samples = Lacunary(beta=rng.uniform(1, 4)).sample(trials * N, rng=rng).reshape(trials, N, 1)
    least = np.array([np.bincount(bins(sample, N), minlength=count).min() for sample in samples])
    assert_usually_at_most(N / count - least, N / count - 1, failure_rate=N**-2.0)


@probability("Lemma 1", trials=100)
def test_every_bin_is_occupied(seed, trials):
    """With probability 1 − n^−2, each of the n/(3 ln n) interleaved bins holds a point. †

    Interleaving gives every bin nearly the same chance 1/K, so by the union bound one is empty
    with probability about K exp(−n/K) = n^−2/(3 ln n).
    """
    check_occupancy(_bins, seed, trials)


def test_plain_intervals_fail_the_occupancy_check():
    with pytest.raises(AssertionError, match="the bound failed in"):
        check_occupancy(lambda x, n: (_bin_count(n) * (x[:, 0] + 0.5)).astype(int), 0, 100)
