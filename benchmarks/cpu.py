"""`make bench`: the kernels' public functions beside their peers, on the same inputs and cores."""

import json
import math
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from pykdtree.kdtree import KDTree
from torch import Tensor

from benchmarks.steps import dynamics_step, shapenet_step, unsup3d_step
from benchmarks.timing import milliseconds
from benchmarks.workloads import chamfer_with_gradients, clouds, grids, rasterize_with_gradients
from oneview.kernels import chamfer_distance, nearest_neighbors
from oneview.runs.memory import keep_freed_memory
from oneview.terminal import Table, print_table, say


class Timing(NamedTuple):
    milliseconds: float
    result: float  # a summary of the answer, which shows that both sides did the same job


def timed(work: Callable[..., Tensor | float], *arguments: object) -> Timing:
    return Timing(milliseconds(partial(work, *arguments)), float(work(*arguments)))


def pykdtree(*directions: tuple[Tensor, Tensor]) -> float:
    """The mean squared distance, summed over the directions. It includes building the trees, as ours does."""
    pairs = [(queries.numpy(), targets.numpy()) for x, y in directions for queries, targets in zip(x, y, strict=True)]
    distances = [KDTree(targets).query(queries, sqr_dists=True)[0].mean() for queries, targets in pairs]
    return float(np.mean(distances)) * len(directions)


def pytorch3d(name: str, *arguments: object) -> Timing | None:
    if not (python := os.environ.get("PYTORCH3D_PYTHON")):
        return None
    with tempfile.NamedTemporaryFile() as inputs:
        torch.save((name, torch.get_num_threads(), arguments), inputs.name)
        return Timing(*json.loads(subprocess.check_output([python, "-m", "benchmarks.pytorch3d_peer", inputs.name])))


def comparisons() -> Iterator[tuple[str, Timing, str, Timing | None]]:
    for batch, count, on_surface in ((32, 5000, False), (32, 5000, True), (1, 1000, False), (1, 500_000, True)):
        x, y = clouds(batch, count, on_surface)
        size = f"{batch} x {count:,} x {count:,} {'on surfaces' if on_surface else 'in a cube'}"
        ours = timed(lambda x, y: nearest_neighbors(x, y).distance.mean(), x, y)
        yield f"nearest neighbours, {size}", ours, "pykdtree", timed(pykdtree, (x, y))
        ours = timed(lambda x, y: chamfer_distance(x, y)[0], x, y)
        yield "  the same, both ways (chamfer)", ours, "pykdtree", timed(pykdtree, (x, y), (y, x))
    x, y = clouds(32, 5000)
    work = "chamfer forward and backward, 32 x 5,000"
    yield work, timed(chamfer_with_gradients, x, y), "PyTorch3D", pytorch3d("chamfer", x, y)
    scene = *grids(128, 64), 64
    work = "rasterize forward and backward, 128 x 7,938 triangles, 64 px"
    yield work, timed(rasterize_with_gradients, *scene), "PyTorch3D", pytorch3d("rasterize", *scene)


def main() -> None:
    say(f"Timing on {torch.get_num_threads()} threads ({torch.backends.cpu.get_cpu_capability()}), for a few minutes.")
    keep_freed_memory()  # as a run does
    rows = []
    for work, ours, name, peer in comparisons():
        if peer and not math.isclose(ours.result, peer.result, rel_tol=1e-3):
            raise SystemExit(f"{work}: we got {ours.result} but {name} got {peer.result}")
        beside = [f"{peer.milliseconds:,.2f}", f"{peer.milliseconds / ours.milliseconds:,.1f}x"] if peer else []
        rows.append([work, f"{ours.milliseconds:,.2f}", name, *(beside or ["needs `make pytorch3d`", ""])])
    print_table(Table(["work", "oneview, ms", "peer", "peer, ms", "speed-up"], rows))
    print_table(Table(["work", "time"], [*unsup3d_step("cpu"), *dynamics_step("cpu"), *shapenet_step("cpu")]))


if __name__ == "__main__":
    main()
