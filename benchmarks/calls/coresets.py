"""Coresets of densities and of samples, their streams and their files."""

from functools import cache, partial
from typing import Any

import numpy as np

import kdecore
from benchmarks import peers
from benchmarks.calls import scratch
from benchmarks.calls.case import Case, Race, accumulator_calls
from benchmarks.calls.inputs import BANDWIDTH, SEED, cauchy, skewed
from benchmarks.workloads import Array
from kdecore import KDE, Variable, encoding, streaming
from kdecore.compression.selection import compress_unchecked
from kdecore.targets import Lacunary

SIZE = 128
CHUNK = 100_000


def _compressed(points: Array, method: str = "adaptive", **goal: Any) -> kdecore.KDECoreset:
    kde = KDE(points, bandwidth=BANDWIDTH)
    return compress_unchecked(kde, method=method, rng=SEED, **goal)


def _to_root_n(d: int, method: str, n: int) -> Race:
    """Compress++ drops rows down to a power of 4, and keeps the root of that."""
    points = skewed(n, d)
    size = 2 ** int(np.log2(n) / 2)
    return Race(
        partial(_compressed, points, method, size=size),
        partial(peers.compress_plus_plus, points, BANDWIDTH, 0),
    )


def _to_size(d: int, method: str, n: int) -> Race:
    return Race(partial(_compressed, skewed(n, d), method, size=SIZE))


def _to_tolerance(d: int, norm: str, n: int) -> Race:
    return Race(partial(_compressed, skewed(n, d), tol=0.02, norm=norm))


def _quantiles(n: int) -> Race:
    points = skewed(n)
    levels = np.arange(0.5, SIZE) / SIZE
    return Race(
        partial(_compressed, points, "quantile", size=SIZE),
        partial(np.quantile, points, levels, method="nearest"),
    )


def _heavy_tails(n: int) -> Race:
    normal = np.random.default_rng(SEED).normal(size=(n, 3))
    return Race(
        partial(_compressed, cauchy(n, 3), size=256), partial(_compressed, normal, size=256)
    )


def _hidden_tolerance(n: int) -> Race:
    """Rounding hides so small an error, so every row is kept, and at once."""
    points = skewed(n, 2)
    return Race(partial(_compressed, points, tol=1e-15), partial(_compressed, points, size=256))


@cache
def _parent_and_coreset(d: int) -> tuple[KDE, KDE]:
    points = skewed(10**6, d)
    core = _compressed(points, size=4 ** (d + 2))
    return KDE(points, bandwidth=BANDWIDTH), core.kde


def _queries(d: int, n: int) -> Race:
    """Each side keeps any lattice that an earlier batch built."""
    parent, core = _parent_and_coreset(d)
    queries = skewed(n, d, draw=1)
    parent.pdf(queries)
    return Race(partial(core.pdf, queries), partial(parent.pdf, queries))


def _variable(n: int) -> Race:
    x = np.random.default_rng(SEED).standard_t(3, n)
    return Race(lambda: kdecore.compress(KDE(x, bandwidth=Variable()), rng=SEED))


def _thin(n: int) -> Race:
    points = skewed(n, 6)
    return Race(
        partial(kdecore.thin, points, 64, rng=SEED),
        partial(peers.compress_plus_plus, points, 2.0, 4),
    )


def _stein_thin(n: int) -> Race:
    points = np.random.default_rng(SEED).normal(size=(n, 4))
    return Race(partial(kdecore.thin, points, 64, score=-points, rng=SEED))


def _recombine(n: int) -> Race:
    features = skewed(n, 40)
    sums = features.sum(axis=0)

    def ours() -> tuple[Any, Array]:
        kept = kdecore.recombine(features)
        return kept.indices, kept.weights

    def error(kept: tuple[Any, Array]) -> float:
        rows, weights = kept
        return float(np.abs(weights @ features[rows] / sums - 1).max())

    return Race(ours, partial(peers.pyrecombine_rows, features), error)


def _chunks(n: int) -> list[Array]:
    return np.array_split(skewed(n, 2), max(2, n // CHUNK))


def _stream(n: int) -> Race:
    chunks = _chunks(n)
    return Race(
        lambda: streaming.compress_stream(iter(chunks), bandwidth=BANDWIDTH, size=256, rng=SEED),
        lambda: _compressed(np.concatenate(chunks), size=256),
    )


def _accumulators(n: int) -> Race:
    """Two accumulators take turns with the chunks. One goes through a file, and they merge."""
    chunks = _chunks(n)
    file = scratch.path("accumulator.npz")

    def ours() -> kdecore.KDECoreset:
        pair = [streaming.KDEAccumulator(bandwidth=BANDWIDTH, size=256, rng=k) for k in (0, 1)]
        for number, chunk in enumerate(chunks):
            pair[number % 2].update(chunk)
        pair[1].save(file)
        pair[0].merge(streaming.KDEAccumulator.load(file))
        return pair[0].result()

    return Race(ours, lambda: _compressed(np.concatenate(chunks), size=256))


def _file(n: int) -> Race:
    core = _compressed(skewed(2 * n), "random", size=n)
    file = scratch.path("coreset.npz")

    def ours() -> kdecore.KDECoreset:
        core.save(file)
        return kdecore.load(file)

    def by_numpy() -> dict[str, Array]:
        np.savez(file, indices=core.indices, weights=core.weights, points=core.kde.points)
        with np.load(file) as arrays:
            return dict(arrays)

    return Race(ours, by_numpy)


def _encoding(n: int) -> Race:
    target = Lacunary(beta=1.0)
    x = target.sample(n, rng=SEED)

    def ours() -> tuple[Any, ...]:
        rows = encoding.encode(x, size=16, bandwidth=0.01)
        series = encoding.decode(x[rows], n=n)
        return encoding.capacity(n, 16), series.pdf(x[:100]), series.distance(target)

    return Race(ours)


def _method(name: str, d: int, covers: tuple[str, ...] = ()) -> Case:
    return Case(f'compress, "{name}", {d}-d', partial(_to_size, d, name), covers, 1000, 50_000)


PEER = "Compress++ g=0"
PARENT = "its parent of 10⁶ rows"
IN_MEMORY = "compress in memory"
CASES = [
    # A coreset of √n rows costs n^1.5 to weigh, by a factorisation.
    Case("compress, 1-d", partial(_to_root_n, 1, "adaptive"), ("compress",), 4**5, 4**8, PEER),
    Case("compress, 2-d", partial(_to_root_n, 2, "adaptive"), (), 4**5, 4**8, PEER, order=1.5),
    Case("compress, 3-d", partial(_to_root_n, 3, "adaptive"), (), 4**5, 4**7, PEER, order=1.5),
    Case('compress, "halving", 2-d', partial(_to_root_n, 2, "halving"), (), 4**5, 4**8, PEER),
    Case('compress, "quantile"', _quantiles, (), 1000, 10**5, "NumPy's quantile"),
    _method("herding", 2),
    _method("caratheodory", 1),
    _method("random", 2),
    Case("compress, tol=0.02, 2-d", partial(_to_tolerance, 2, "l2"), (), 1000, 50_000),
    Case('compress, norm="sup"', partial(_to_tolerance, 1, "sup"), (), 1000, 10**5),
    Case('compress, norm="relative"', partial(_to_tolerance, 1, "relative"), (), 1000, 10**5),
    Case("compress, Cauchy, 3-d", _heavy_tails, (), 1000, 10**4, "normal rows", limit=3),
    Case("compress, tol=1e-15", _hidden_tolerance, (), 1000, 3000, "size=256", limit=0.1),
    Case("A coreset's pdf, 2-d, n queries", partial(_queries, 2), (), 1, 10**5, PARENT, limit=1.1),
    Case("A coreset's pdf, 3-d, n queries", partial(_queries, 3), (), 1, 10**4, PARENT, limit=1.1),
    Case("compress under Variable, Student's t", _variable, (), 1000, 30_000),
    Case("thin, 6-d", _thin, ("thin",), 4**5, 4**7, "Compress++ g=4", peer_up_to=4**7),
    Case("thin with a score, 4-d", _stein_thin, (), 500, 5000),
    Case("recombine, 40 features", _recombine, ("recombine",), 200, 20_000, "pyrecombine"),
    Case("compress_stream", _stream, ("streaming.compress_stream",), 1000, 200_000, IN_MEMORY),
    Case(
        "KDEAccumulator",
        _accumulators,
        accumulator_calls("KDEAccumulator"),
        1000,
        200_000,
        IN_MEMORY,
    ),
    Case("save and load", _file, ("KDECoreset.save", "load"), 100, 20_000, "NumPy's savez"),
    Case(
        "encode and decode",
        _encoding,
        ("encoding.encode", "encoding.decode", "encoding.capacity"),
        5000,
        10**5,
    ),
]
