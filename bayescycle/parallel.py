"""Working through many genes in chunks, on the cores that BLAS may use."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import lru_cache

from threadpoolctl import ThreadpoolController

_LIMITS = ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def chunks(count: int, size: int) -> list[slice]:
    """Split `count` items into one or more slices of `size`."""
    size = max(size, 1)
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]


def map_chunks[T](work: Callable[[slice], T], count: int, size: int) -> list[T]:
    """Call `work` on slices of `size` items, in order. It should release the GIL."""
    parts = chunks(count, size)
    if len(parts) == 1:
        return [work(parts[0])]
    threads = allowed_threads()
    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, parts))


def one_blas_thread() -> AbstractContextManager[object]:
    """Hold every loaded BLAS, and OpenMP, to one thread during a `with` block."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


def allowed_threads() -> int:
    """Return BLAS's allowance, so that OMP_NUM_THREADS and the limits on a study's workers hold."""
    if libraries := _blas().info():
        return max(library["num_threads"] for library in libraries)
    # threadpoolctl cannot see Apple's Accelerate, so its settings are read here.
    from joblib import cpu_count

    settings = (os.environ.get(name, "").partition(",")[0].strip() for name in _LIMITS)
    return min([cpu_count(), *(int(text) for text in settings if text.isdecimal() and int(text))])


def _blas() -> ThreadpoolController:
    return _thread_pools(len(sys.modules)).select(user_api="blas")


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """The search is slow, so it is repeated only after an import, which may bring another BLAS."""
    return ThreadpoolController()
