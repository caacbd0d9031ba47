"""A seeded third of the awkward true claims. Their module says how to run them all."""

import numpy as np
import pytest

from tests.testing.awkward_claims import cases

CASES = cases()
CHOSEN = np.random.default_rng(0).permutation(list(CASES))[::3].tolist()


@pytest.mark.parametrize("name", CHOSEN)
def test_it_is_not_refuted(name):
    worst = CASES[name].search(seed=len(name) % 3)
    assert not worst.refuted, worst
