"""Serial compiled loops, run in fixed blocks on threads.

Numba's own `parallel=True` is not safe under fork or concurrent callers, and its sums depend on
the number of threads. Here the blocks depend on the job alone, so a result is the same for any
number of threads. `NUMBA_NUM_THREADS` sets that number.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar, cast

import numba
from threadpoolctl import ThreadpoolController

from kdecore._utils.machine_code import enable_cache

T = TypeVar("T")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F, **options: Any) -> F:
    """Compile a loop with IEEE arithmetic, cached on disk and free of the interpreter lock."""
    loop = numba.njit(function, nogil=True, error_model="numpy", **options)
    enable_cache(loop)
    return cast(F, loop)


def vectorised(function: F) -> F:
    """Like `compiled`, but sums may be reordered and fused so that they use SIMD."""
    return compiled(function, fastmath={"reassoc", "contract", "nsz", "nnan"})


def fused(function: F) -> F:
    """Like `vectorised`, but the operations keep the order in which they are written."""
    return compiled(function, fastmath={"contract", "nsz", "nnan"})


def blocks(n: int, size: int) -> list[slice]:
    """Consecutive slices of `size` that cover range(n)."""
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def thread_map(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`[function(item) for item in items]`, on threads that end with the call."""
    workers = min(_thread_count(), len(items))
    if workers <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(function, items))


@contextmanager
def meanwhile(function: Callable[[], object]) -> Iterator[None]:
    """Call `function` on another thread while the block runs. With one thread, call it first."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(function)
        if _thread_count() == 1:
            future.result()
        yield
        future.result()


def _thread_count() -> int:
    return numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")


_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_callers = 0


@contextmanager
def serial_blas() -> Iterator[None]:
    """Run BLAS on one thread, so that its rounding cannot change a choice.

    Concurrent callers are counted. The first sets the limit, and the last restores the old one.
    """
    global _blas_callers
    with _blas_lock:
        if _blas_callers == 0:
            _blas_limit.enter_context(_blas().limit(limits=1))
        _blas_callers += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_callers -= 1
            if _blas_callers == 0:
                _blas_limit.close()
