"""The decorator of loops that Numba compiles once, and keeps on disk."""

from numba import njit

compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})
