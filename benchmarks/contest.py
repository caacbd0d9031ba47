"""Compress one KDE by any method, ours or a peer's, and judge each by the same yardstick."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import kdecore
from benchmarks import peers, recipes
from benchmarks.measure import Timing, once, timed
from benchmarks.report import Duel, Row, Side
from benchmarks.workloads import Array, Indices, mix
from benchmarks.yardstick import Yardstick
from kdecore.compression.selection import compress_unchecked
from kdecore.methods import Adaptive, Method

OURS: dict[str, str | Method] = {
    "adaptive": "adaptive",
    "adaptive, fast": Adaptive(effort="fast"),
    "caratheodory": "caratheodory",
    "halving": "halving",
    "herding": "herding",
    "quantile": "quantile",
    "random": "random",
}
QUICK_PEER = "Compress++ g=0"
CAREFUL_PEER = "Compress++ g=4"
REFINED_PEER = "Compress++ g=4, refined"
COREAX = "coreax herding"
_OVERSAMPLING = {QUICK_PEER: 0, CAREFUL_PEER: 4}
_LIKE_FOR_LIKE = {
    QUICK_PEER: "halving",
    CAREFUL_PEER: "halving",
    REFINED_PEER: "halving",
    COREAX: "herding",
}


def compress(points: Array, h: Any, method: str, **goal: Any) -> kdecore.KDECoreset:
    """The whole job: from raw points to a coreset with its error report."""
    return compress_unchecked(kdecore.KDE(points, bandwidth=h), method=OURS[method], rng=0, **goal)


class Contest:
    """One KDE, and the results so far by method and size."""

    def __init__(self, name: str, points: Array, h: Any) -> None:
        self.name, self.points, self.h = name, points, h
        self.results: dict[tuple[str, int], Row] = {}
        self._rows: dict[tuple[str, int], Indices] = {}
        self._yardstick = Yardstick(points, h)

    @classmethod
    def on_mix(cls, d: int, power: int) -> "Contest":
        return cls(f"mix({d}, 4^{power})", *mix(d, 4**power))

    def __call__(self, method: str, size: int, clock: Callable[..., Timing] = timed) -> Row:
        """The result of a method, which is run only the first time that it is asked for."""
        if (method, size) in self.results:
            return self.results[method, size]
        if method == REFINED_PEER:
            return self.record(method, size, self._refined(size))
        if method in (CAREFUL_PEER, COREAX):
            clock = once
        return self.record(method, size, clock(self._job(method, size)))

    def _refined(self, size: int) -> Timing:
        """Refine the careful peer's rows, and add its time to that of the refinement."""
        earlier_seconds = self(CAREFUL_PEER, size)["seconds"]
        timing = once(partial(recipes.refined, self.points, self.h, self._rows[CAREFUL_PEER, size]))
        return timing._replace(seconds=earlier_seconds + timing.seconds)

    def _job(self, method: str, size: int) -> Callable[[], Any]:
        if method in OURS:
            return partial(compress, self.points, self.h, method, size=size)
        if method == COREAX:
            return peers.coreax_herding(self.points, self.h, size)
        if size**2 != len(self.points):
            raise ValueError(f"{method} keeps √n rows, so it cannot keep {size}")
        return partial(peers.compress_plus_plus, self.points, self.h, _OVERSAMPLING[method])

    def record(self, method: str, size: int, timing: Timing) -> Row:
        """Judge a result: one of our coresets, or a peer's equally weighted rows."""
        found, ours = timing.result, method in OURS
        rows: Indices = found.indices if ours else found
        self._rows[method, size] = rows
        self.results[method, size] = {
            "workload": self.name,
            "d": self.points.shape[1],
            "n": len(self.points),
            "method": method,
            "size": size,
            "kept": len(np.unique(rows)),
            "error": self._yardstick(self.points[rows], found.weights if ours else None),
            "reported_error": found.error.l2 if ours else np.nan,
            "seconds": timing.seconds,
            "runs": timing.runs,
        }
        return self.results[method, size]

    def duels(self, size: int) -> Iterator[Duel]:
        """Each peer against our default, our quickest that is as accurate, and its counterpart."""
        sides = [
            Side(method, row["seconds"], row["error"])
            for (method, asked), row in self.results.items()
            if asked == size
        ]
        ours = [side for side in sides if side.name in OURS]
        default = next(side for side in ours if side.name == "adaptive")
        for peer in (side for side in sides if side.name not in OURS):
            as_good = [side for side in ours if side.error <= peer.error]
            quickest = min(as_good, key=lambda side: side.seconds, default=default)
            alike = [side for side in ours if side.name == _LIKE_FOR_LIKE[peer.name]]
            for side in dict.fromkeys([default, quickest, *alike]):
                yield Duel(f"{self.name} to {size} rows", side, peer)
