"""Runs Numba kernels on as many threads as PyTorch uses."""

import os
import sys
import threading
from collections.abc import Callable
from types import FunctionType

import numba
import torch

SERIAL_BELOW = 2000  # points, pixels or faces: less work than it takes to wake the threads

# A decorator for the helpers of inner loops. It also turns off reference counting on their arrays.
inlined = numba.njit(forceinline=True, error_model="numpy", _nrt=False)

# Numba's fallback thread pool aborts when two launches overlap.
_launch_lock = threading.Lock()
_forked = False


def _note_fork() -> None:
    global _forked
    _forked = True


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_note_fork)


def thread_count() -> int:
    """Return how many threads a kernel gets. OpenMP does not survive a fork, so a forked DataLoader worker has one."""
    return 1 if _forked else min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)


def threaded[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """Compile `function` at its first call, cache it on disk, and spread its `prange` loops over the threads.

    Numba's OpenMP pool is the one that PyTorch already has, so the two do not compete for cores.

    Returns:
        A function with the same arguments, and a keyword `serial` that keeps small jobs on the calling thread.
    """
    # Numba files its cache by name, so the serial build needs a name of its own.
    copy = FunctionType(function.__code__, function.__globals__)
    copy.__qualname__ = f"{function.__qualname__}_serial"
    one_thread = numba.njit(cache=True, nogil=True)(copy)
    parallel = numba.njit(cache=True, nogil=True, parallel=True)(function)

    def launch(*arguments: object, serial: bool = False) -> Result:
        threads = 1 if serial else thread_count()
        if threads == 1:
            return one_thread(*arguments)
        with _launch_lock:
            torch_threads = torch.get_num_threads()
            numba.set_num_threads(threads)
            if torch.get_num_threads() != torch_threads:  # starting Numba's pool resets OpenMP's count
                torch.set_num_threads(torch_threads)
            with numba.parallel_chunksize(1):
                return parallel(*arguments)

    return launch
