"""Time and peak memory."""

import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

_ENOUGH = 0.3
_FEWEST_RUNS, _MOST_RUNS = 3, 15


class Timing(NamedTuple):
    result: Any
    seconds: float
    runs: int


def once(call: Callable[[], Any]) -> Timing:
    """One run, for a call that is warm already and takes seconds."""
    start = time.perf_counter()
    result = call()
    return Timing(result, time.perf_counter() - start, 1)


def in_cpu_seconds(call: Callable[[], Any]) -> Timing:
    """One run, timed over all threads, so that using more cores gains nothing."""
    start = time.process_time()
    result = call()
    return Timing(result, time.process_time() - start, 1)


def timed(call: Callable[[], Any]) -> Timing:
    """The median of at least three runs, so that a first one that loads or compiles is left out."""
    first = once(call)
    times = [first.seconds]
    while len(times) < _FEWEST_RUNS or (sum(times[1:]) < _ENOUGH and len(times) < _MOST_RUNS):
        times += [once(call).seconds, once(call).seconds]
    return Timing(first.result, statistics.median(times), len(times))


def in_child(call: Callable[[], Any]) -> tuple[Any, float]:
    """The result of a picklable call in a new process, and that process's peak memory in GB."""
    # A child that is forked or spawned from here would start from this process's own peak.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_with_peak, call).result()


def _with_peak(call: Callable[[], Any]) -> tuple[Any, float]:
    result = call()
    unit = 1 if sys.platform == "darwin" else 1024
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
