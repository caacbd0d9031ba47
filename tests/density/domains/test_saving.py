"""Saving and pickling an estimate on each domain."""

import pickle

import numpy as np
import pytest

import kdecore
from kdecore import KDE, compress
from tests.density.domains.cases import every, small


@every
def test_pickling_and_saving_change_nothing(name, tmp_path):
    kde = small(name)
    core = compress(kde, size=40, method="random", rng=0)
    core.save(tmp_path / "core.npz")
    assert np.load(tmp_path / "core.npz")["format_version"] == 2
    copies = (
        (kde, pickle.loads(pickle.dumps(kde))),
        (core.kde, kdecore.load(tmp_path / "core.npz").kde),
    )
    for original, copy in copies:
        assert copy.domain == original.domain
        np.testing.assert_array_equal(copy.pdf(kde.points), original.pdf(kde.points))


def test_a_loaded_coreset_of_counts_gives_no_band(tmp_path):
    compress(KDE([0, 1, 2], weights=[50, 80, 20], counts=True, bandwidth=1), size=3).save(
        tmp_path / "all.npz"
    )
    with pytest.raises(ValueError, match="observations"):
        kdecore.load(tmp_path / "all.npz").kde.band([1])
