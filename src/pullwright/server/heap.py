"""Keeping a long-lived process small. glibc gives each thread a heap of its own, and keeps what was freed in it."""

import ctypes
import gc

_LIBC = ctypes.CDLL(None)
_M_ARENA_MAX = -8


def share_heaps() -> None:
    """Limit glibc to two heaps, and exempt the objects made so far from collection. Call it before threads start."""
    if hasattr(_LIBC, "mallopt"):
        _LIBC.mallopt(_M_ARENA_MAX, 2)
    gc.freeze()


def give_back() -> None:
    """Hand freed memory back to the operating system, where the C library can."""
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)
