import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdecore.encoding import FourierSeries, capacity, decode, encode
from kdecore.encoding.quantisation import HEADER_BITS, pack, unpack
from kdecore.encoding.series import frequencies
from kdecore.targets import Bumps, Lacunary, MarronWand

N = 2**15


def naive_pilot(points, bandwidth):
    omega = 2 * np.pi * frequencies(500, points.shape[1])
    angles = points @ omega[np.linalg.norm(omega, axis=1) <= 1.5 / bandwidth].T
    return math.sqrt(2) * np.c_[np.cos(angles).mean(axis=0), np.sin(angles).mean(axis=0)].ravel()


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("size", [2, 7, 40])
def test_shuffled_points_decode_to_exactly_what_was_encoded(dim, size):
    rng = np.random.default_rng(size)
    x = Bumps(1.0, dim, cells=4).sample(N, rng=rng)
    rows = encode(x, size=size, bandwidth=0.07)
    assert len(np.unique(rows)) == size
    message = unpack(pack(naive_pilot(x, 0.07), capacity(N, size)))
    assert message.any()
    for _ in range(3):
        decoded = decode(x[rng.permutation(rows)], n=N)
        np.testing.assert_array_equal(decoded.coefficients, message)


@pytest.mark.parametrize(
    ("target", "sizes"), [(Lacunary(), [2, 4, 8, 16]), (Bumps(1.0, 2, cells=4), [2, 8, 32, 128])]
)
def test_the_error_falls_as_the_size_grows(target, sizes):
    x = target.sample(N, rng=0)
    kept = (x[encode(x, size=size, bandwidth=0.008)] for size in sizes)
    errors = np.array([decode(points, n=N).distance(target) for points in kept])
    assert (errors[1:] < 0.9 * errors[:-1]).all()
    assert errors[-1] < errors[0] / 2


def test_an_earlier_releases_encoding_still_decodes():
    saved = json.loads((Path(__file__).parents[1] / "fixtures/1d9b932/encoding.json").read_bytes())
    found = decode(saved["points"], n=saved["n"]).coefficients
    np.testing.assert_allclose(found, saved["coefficients"], rtol=1e-14)


def test_an_empty_bin_gives_the_zero_function():
    x = np.random.default_rng(0).choice([-0.3, 0.1, 0.25], (N, 1))
    rows = encode(x, size=6, bandwidth=0.05)
    assert len(np.unique(rows)) == 6 > len(np.unique(x[rows]))
    decoded = decode(x[rows], n=N)
    assert not decoded.pdf([-0.3, 0.0]).any()
    assert decoded.distance(Lacunary()) == pytest.approx(math.sqrt(Lacunary().energy))


@given(st.lists(st.floats(-1.4, 1.4), max_size=20), st.integers(HEADER_BITS + 1, 900))
def test_the_code_fits_its_length_and_is_accurate_given_room(values, length):
    values = np.array(values)
    bits = pack(values, length)
    assert len(bits) == length
    read = unpack(bits)
    gap = values - np.r_[read, np.zeros(len(values) - len(read))]
    assert gap @ gap <= values @ values
    if length >= HEADER_BITS + 33 * len(values):
        assert gap @ gap <= len(values) * 2e-5**2  # The finest step is 3.6e-5.


@pytest.mark.parametrize("dim", [1, 2])
def test_the_distance_is_the_integral_of_the_squared_gap(dim):
    target = Bumps(1.0, dim, cells=4)
    series = FourierSeries(naive_pilot(target.sample(500, rng=0), 0.01)[:15], dim)
    axis = (np.arange(128) + 0.5) / 128 - 0.5
    x = np.stack(np.meshgrid(*[axis] * dim), axis=-1).reshape(-1, dim)
    expected = np.sqrt(np.mean((series.pdf(x) - target.pdf(x)) ** 2))
    assert series.distance(target) == pytest.approx(expected, rel=1e-5)
    assert series.pdf(x).mean() == pytest.approx(1)
    assert not series.pdf(x + 1).any()


X = Lacunary().sample(5000, rng=0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: encode(X + 1, size=4, bandwidth=0.1), "rescale"),
        (lambda: encode(np.tile(X, 4), size=4, bandwidth=0.1), "1 to 3"),
        (lambda: encode(X, size=150, bandwidth=0.1), "larger sample"),
        (lambda: encode(X, size=1, bandwidth=0.1), "size"),
        (lambda: encode(X, size=4, bandwidth=0), "bandwidth"),
        (lambda: decode(X[encode(X, size=9, bandwidth=0.1)[1:]], n=5000), "not an encoding"),
        (lambda: FourierSeries(np.zeros(2), 1).distance(MarronWand(1)), "support"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
