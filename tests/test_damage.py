"""An archive that is cut short, or has a bit flipped, is refused or loads unchanged."""

import io
import pickle
import zipfile
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import kdecore
from kdecore import nearconvex as nc
from kdecore.streaming import KDEAccumulator, LossAccumulator

X = np.random.default_rng(0).normal(size=(2100, 2))
STREAM = {"size": 12, "buffer": 1024, "rng": 0}


def coreset(size, **options):
    return kdecore.compress(kdecore.KDE(X, **options), size=size, method="random", rng=0)


# zipfile reads 4 KiB ahead, so NumPy can stop before the end of any member that is larger.
KINDS = {
    "small coreset": lambda: coreset(5, bandwidth=1.5, bounds=[(-9, 9), None], columns=["x", "y"]),
    "large coreset": lambda: coreset(1000, covariance="scott"),
    "relative coreset": lambda: kdecore.compress(kdecore.KDE(X[:50, 0]), size=5, norm="relative"),
    "KDE accumulator": lambda: KDEAccumulator(bandwidth=0.3, **STREAM).update(X[:1900]),
    "loss accumulator": lambda: LossAccumulator(
        loss=nc.Logistic(), total_weight=1900, **STREAM
    ).update(sparse.csr_array(X[:1900]), X[:1900, 0] > 0),
}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """What becomes of a kind of file after an edit of its bytes: refused, or unchanged."""
    path = tmp_path_factory.mktemp("damage") / "file.npz"

    @cache
    def original(kind):
        (made := KINDS[kind]()).save(path)
        load = getattr(made, "load", kdecore.load)
        return path.read_bytes(), load, pickle.dumps(load(path))

    def after(kind, edit):
        content, load, state = original(kind)
        path.write_bytes(edit(bytearray(content)))
        try:
            loaded = load(path)
        except ValueError as error:
            message = str(error)
        else:
            assert pickle.dumps(loaded) == state
            return "unchanged"
        assert str(path) in message
        return "refused"

    return after


def flipped(content, at, bit):
    content[at] ^= 1 << bit
    return content


def structure(content):
    """The places of the headers and the directory, which are few beside those of the numbers."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    headers = [member.header_offset + np.arange(192) for member in archive.infolist()]
    return np.concatenate([*headers, np.arange(archive.start_dir, len(content))]).tolist()


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=150)
@given(place=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 7), in_structure=st.booleans())
def test_any_flipped_bit(outcome, kind, place, bit, in_structure):
    def edit(content):
        places = structure(content) if in_structure else range(len(content))
        return flipped(content, places[int(place * len(places))], bit)

    assert outcome(kind, edit) in ("refused", "unchanged")


@pytest.mark.parametrize("kind", KINDS)
@given(share=st.floats(0, 1, exclude_max=True))
def test_a_file_cut_short(outcome, kind, share):
    assert outcome(kind, lambda content: content[: int(share * len(content))]) == "refused"


@pytest.mark.parametrize("bit", range(8))
def test_a_shorter_header_which_would_shift_every_number(outcome, bit):
    def edit(content):
        start = content.index(b"\x93NUMPY", content.index(b"points.npy"))
        return flipped(content, start + 8, bit)

    assert outcome("large coreset", edit) == "refused"
