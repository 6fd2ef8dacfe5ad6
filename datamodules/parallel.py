"""Worker processes: those that prepare data on every core, and those of the loaders."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor

import torch

from oneview.terminal import progress_bar

# Forked workers start at once, and need neither a `__main__` guard in the user's script nor picklable classes.
CAN_FORK = sys.platform == "linux"
WORKER_CONTEXT = multiprocessing.get_context("fork" if CAN_FORK else "spawn")

# What tells a run to save and stop. SLURM warns with the last, which Windows lacks.
STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGUSR1", signal.SIGINT)}


def process_pool(workers: int) -> ProcessPoolExecutor:
    """Return a pool whose processes each compute on one thread."""
    return ProcessPoolExecutor(workers, WORKER_CONTEXT, initializer=torch.set_num_threads, initargs=(1,))


def parallel_stream[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], description: str, chunk: int = 16
) -> Iterator[Result]:
    """Map over worker processes, in order and with a progress bar. A couple of chunks are not worth the processes."""
    if len(items) <= 2 * chunk:
        yield from map(function, items)
        return
    pool = process_pool(torch.get_num_threads())
    try:
        results = pool.map(function, items, chunksize=chunk)  # forks before the bar starts its thread
        with progress_bar() as bar:
            yield from bar.track(results, len(items), description=description)
    finally:
        pool.shutdown(cancel_futures=True)


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], description: str
) -> list[Result]:
    return list(parallel_stream(function, items, description))


def outlast_stop_signals(worker_id: int) -> None:
    """Keep a loader's worker alive until the run has saved. Terminals and schedulers signal a job's every process."""
    for number in STOP_SIGNALS - {signal.SIGTERM}:
        signal.signal(number, signal.SIG_IGN)
    if sys.platform == "linux":

        def obey_only_the_parent() -> None:
            while signal.sigwaitinfo({signal.SIGTERM}).si_pid != os.getppid():
                pass
            os._exit(0)

        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
        threading.Thread(target=obey_only_the_parent, daemon=True).start()
