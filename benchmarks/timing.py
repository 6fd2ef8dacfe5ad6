"""The one stopwatch. It also runs in PyTorch3D's environment, which has Python 3.9 and no oneview."""

import statistics
import time
from collections.abc import Callable

import torch


def milliseconds(work: Callable[[], object], seconds: float = 2.0) -> float:
    """The median of repeats that fill about `seconds`, after one warm-up. Work slower than that is timed twice."""

    def once() -> float:
        start = time.perf_counter()
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return time.perf_counter() - start

    first, times = once(), [once()]
    while sum(times) < seconds:
        times.append(once())
    return 1000 * (statistics.median(times) if len(times) > 1 else min(first, times[0]))
