"""Shares the inputs of `oneview predict` among workers."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager

import torch

from oneview.datamodules.parallel import CAN_FORK, process_pool
from oneview.files import write_text
from oneview.lightning_modules.writer import Job, ResultWriter
from oneview.media.video import is_video

_MOST_THREADS = 4  # more would only wait for Python's lock
_LEAST_JOBS = 8  # that repay the start of workers

_writer: ResultWriter  # which forked workers inherit, so that the model is never pickled


@contextmanager
def writing(writer: ResultWriter, jobs: Sequence[Job]) -> Iterator[Iterator[int]]:
    """Start on the jobs, and give an iterator that sees them done, and yields the size of each finished batch."""
    global _writer
    _writer = writer
    cores = torch.get_num_threads()
    workers = cores if len(jobs) >= max(cores, _LEAST_JOBS) else 1  # a worker has one core, and this process has all
    batches = _batches(jobs, min(writer.BATCH_SIZE or 1, math.ceil(len(jobs) / workers)))

    def gathering(results: Iterator[dict[str, list]]) -> Iterator[int]:
        for batch, lists in zip(batches, results, strict=True):
            if lists:
                writer.gather(lists)
            yield len(batch)

    if writer.BATCH_SIZE is None or workers == 1:
        yield gathering(map(_write, batches))
        return
    pool = _pool(workers, on_cpu=writer.module.device.type == "cpu")
    try:
        yield gathering(pool.map(_write, batches))
    except BaseException:  # do not wait for the end of a long video
        writer.stopping.set()
        if isinstance(pool, ProcessPoolExecutor):
            pool.terminate_workers()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _batches(jobs: Sequence[Job], size: int) -> list[list[Job]]:
    """Cut the jobs into batches. A video is as much work as many photos, so it ends its batch."""
    batches: list[list[Job]] = []
    for job in jobs:
        if not batches or len(batches[-1]) == size or is_video(batches[-1][-1].source.path):
            batches.append([])
        batches[-1].append(job)
    return batches


def _pool(workers: int, on_cpu: bool) -> Executor:
    """Use processes where forking is safe. CUDA does not survive it."""
    if on_cpu and CAN_FORK:
        return process_pool(workers)
    return ThreadPoolExecutor(min(workers, _MOST_THREADS))


@torch.no_grad()
def _write(batch: Sequence[Job]) -> dict[str, list]:
    lists = {}
    if _writer.BATCH_SIZE is None:  # it may keep anything from one input to the next
        _writer.write_batch(batch)
    else:
        lists = _writer.write_apart(batch)
    for source, _ in batch:
        if (_writer.out / source.name).is_dir():
            write_text(_writer.out / source.name / "source.txt", f"{source.path}\n")
    return lists
