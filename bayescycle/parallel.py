"""Working through many genes in chunks, on the cores that BLAS may use."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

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
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, parts))


def allowed_threads() -> int:
    """Return BLAS's allowance, so that OMP_NUM_THREADS and the limits on a study's workers hold."""
    if libraries := _blas().info():
        return max(library["num_threads"] for library in libraries)
    # threadpoolctl cannot see Apple's Accelerate, so its settings are read here.
    from joblib import cpu_count

    settings = (os.environ.get(name, "").partition(",")[0].strip() for name in _LIMITS)
    return min([cpu_count(), *(int(text) for text in settings if text.isdecimal() and int(text))])


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
