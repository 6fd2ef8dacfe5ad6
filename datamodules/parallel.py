"""Preparing data on every core."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

import torch

from oneview.terminal import progress_bar

Item = TypeVar("Item")
Result = TypeVar("Result")


def parallel_stream(
    function: Callable[[Item], Result], items: Sequence[Item], description: str, chunk: int = 16
) -> Iterator[Result]:
    """`map` over worker processes, with a progress bar. A couple of chunks are not worth the processes."""
    if len(items) <= 2 * chunk:
        yield from map(function, items)
        return
    pool = ProcessPoolExecutor(torch.get_num_threads(), initializer=torch.set_num_threads, initargs=(1,))
    try:
        results = pool.map(function, items, chunksize=chunk)  # forks before the bar starts its thread
        with progress_bar() as bar:
            yield from bar.track(results, len(items), description=description)
    finally:
        pool.shutdown(cancel_futures=True)


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item], description: str) -> list[Result]:
    return list(parallel_stream(function, items, description))
