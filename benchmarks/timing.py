"""The one stopwatch. It also runs in PyTorch3D's environment, which has Python 3.9 and no oneview."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch


class Timing(NamedTuple):
    """How long a job took, and what it gave."""

    milliseconds: float
    result: float  # a summary of the answer, which shows that both sides did the same job


def timed(work: Callable[..., object], *arguments: object, seconds: float = 0.7, once_if_over: float = 1e9) -> Timing:
    """Time `work(*arguments)` after one warm-up call, waiting for the GPU if there is one.

    Args:
        work: Returns a number that summarises its answer, or None.
        arguments: What to call it with.
        seconds: About how long to repeat it. There are at least two repeats.
        once_if_over: If the warm-up takes more seconds than this, its time is the result.

    Returns:
        The median time, and the last answer.
    """
    times: list[float] = []
    result: Any = None
    while len(times) < 3 or sum(times[1:]) < seconds:
        start = time.perf_counter()
        result = work(*arguments)
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
        if times[0] > once_if_over:
            return Timing(1000 * times[0], float(result))
    return Timing(1000 * statistics.median_low(times[1:]), float(result or 0))
