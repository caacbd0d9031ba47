"""Input that could be read in two ways."""

import numpy as np
import pytest

from kdecore.streaming import compress_stream

X = np.random.default_rng(0).random((30, 2))


@pytest.mark.parametrize(
    ("chunks", "message"),
    [
        (X.tolist(), "as one array"),
        (list(map(tuple, X)), "as one array"),
        ((X[:, 0], X[:, 1]), "for one chunk"),
        ((X, X[:, 1]), "for one chunk"),
    ],
)
def test_an_ambiguous_sequence_is_refused(chunks, message):
    with pytest.raises(ValueError, match=message):
        compress_stream(chunks, bandwidth=0.3, size=8)


@pytest.mark.parametrize("chunks", [(X, X), [X[:, 0], X[:, 1]], [[0.0] * 20, [1.0] * 40]])
def test_plain_chunks_are_not(chunks):
    assert compress_stream(chunks, bandwidth=0.3, size=8, rng=0).n == 60
