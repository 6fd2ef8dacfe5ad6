"""The Triton kernels beside PyTorch3D's CUDA ops, if those are installed in this Python, and beside brute force."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import torch
from torch import Tensor

from benchmarks import gpu_peers
from benchmarks.rows import Row, beside
from benchmarks.timing import timed
from benchmarks.workloads import (
    Scene,
    chamfer_with_gradients,
    clouds,
    grids,
    large_triangles,
    lumpy_ball,
    rasterize_with_gradients,
    silhouette_with_gradients,
)
from oneview.cameras import centred_intrinsics
from oneview.kernels import nearest_neighbors, point_to_mesh

_SECONDS = 0.15  # for which each side is repeated
_MOST_BRUTE_FORCE_PAIRS = 2**34  # beyond which the searches that hold their pairs in memory take many seconds


class Case(NamedTuple):
    """A job, and the functions that do it. Each takes the same arguments and returns a summary of its answer."""

    work: str
    arguments: tuple
    ours: Callable[..., object]
    peers: dict[str, Callable[..., object]]
    tolerance: float = 1e-3


def _pytorch3d(name: str) -> dict[str, Any]:
    if not find_spec("pytorch3d"):
        return {}
    return {"PyTorch3D": getattr(import_module("benchmarks.pytorch3d_peer"), name)}


def _chamfer(batch: int, count: int, on_surface: bool) -> Case:
    searches = gpu_peers.SEARCHES if batch * count**2 <= _MOST_BRUTE_FORCE_PAIRS else gpu_peers.LEAN_SEARCHES
    peers = {
        name: partial(chamfer_with_gradients, chamfer=partial(gpu_peers.chamfer, search))
        for name, search in searches.items()
    }
    work = f"Chamfer forward and backward, {batch} x {count:,} {'on surfaces' if on_surface else 'in a cube'}"
    return Case(work, clouds(batch, count, on_surface), chamfer_with_gradients, peers | _pytorch3d("chamfer"))


def _rasterize(scene: Scene) -> Case:
    work = f"Rasterize forward and backward, {len(scene.vertices)} x {len(scene.faces):,} faces, {scene.image_size} px"
    return Case(work, scene, rasterize_with_gradients, _pytorch3d("rasterize"))


def _silhouettes(batch: int, level: int, size: int) -> Case:
    vertices, faces = lumpy_ball(level)
    in_front = (vertices + torch.tensor([0, 0, 3])).repeat(batch, 1, 1)
    scene = Scene(in_front, faces, centred_intrinsics(size, (size, size)), size)
    work = f"Silhouettes forward and backward, {batch} x {len(faces):,} faces, {size} px"
    # A soft silhouette reaches a little beyond the true one.
    return Case(work, scene, silhouette_with_gradients, _pytorch3d("soft_silhouette"), tolerance=0.15)


def _k_neighbors(batch: int, count: int, k: int) -> Case:
    def ours(x: Tensor, y: Tensor, k: int) -> Tensor:
        return nearest_neighbors(x, y, k=k).distance.mean()

    arguments = *clouds(batch, count, on_surface=True), k
    return Case(f"{k} neighbours, {batch} x {count:,} on surfaces", arguments, ours, _pytorch3d("k_neighbors"))


def _point_to_mesh(count: int, level: int) -> Case:
    def ours(points: Tensor, vertices: Tensor, faces: Tensor) -> Tensor:
        return point_to_mesh(points, vertices, faces).distance.mean()

    mesh = lumpy_ball(level)
    points, _ = clouds(1, count, on_surface=True)
    work = f"{count:,} points near a mesh of {len(mesh.faces):,} faces"
    return Case(work, (points[0], *mesh), ours, _pytorch3d("point_to_mesh"))


def cases(device: str) -> Iterator[Case]:
    """Yield the jobs, with their arguments on the device. On the CPU, which only rehearses them, they are tiny."""
    if device == "cpu":
        jobs = [_chamfer(1, 200, True), _rasterize(grids(2, 8)), _silhouettes(1, 1, 16)]
        jobs += [_k_neighbors(1, 50, 4), _point_to_mesh(50, 1)]
    else:
        sizes = (1, 1000), (32, 5000), (32, 10_000), (1, 100_000), (1, 1_000_000)
        jobs = [_chamfer(*size, on_surface=True) for size in sizes] + [_chamfer(1, 1_000_000, on_surface=False)]
        jobs += map(_rasterize, (grids(128, 64), large_triangles(100), grids(1, 72, 1024), grids(1, 709, 1024)))
        jobs += [_silhouettes(16, 4, 256), _k_neighbors(32, 5000, 16), _k_neighbors(1, 200_000, 16)]
        jobs += [_point_to_mesh(10_000, 4), _point_to_mesh(100_000, 6)]
    for case in jobs:
        moved = tuple(value.to(device) if isinstance(value, Tensor) else value for value in case.arguments)
        yield case._replace(arguments=moved)


def rows(case: Case) -> Iterator[Row]:
    """Yield a row for each of a job's peers, or one row if it has none."""
    ours = timed(case.ours, *case.arguments, seconds=_SECONDS)
    if not case.peers:
        yield Row(case.work, ours.milliseconds)
    for name, peer in case.peers.items():
        theirs = timed(peer, *case.arguments, seconds=_SECONDS)
        yield beside(case.work, ours, name, theirs, tolerance=case.tolerance)
