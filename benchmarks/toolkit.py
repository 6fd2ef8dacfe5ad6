"""The k nearest neighbours, the distance to a mesh and antialiasing, beside the libraries that are used for them."""

from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np
import torch
from pykdtree.kdtree import KDTree
from torch import Tensor
from torch.nn import functional as F

from benchmarks.peers import pytorch3d
from benchmarks.rows import Row, beside
from benchmarks.timing import Timing, timed
from benchmarks.workloads import clouds, lumpy_ball, silhouette_with_gradients
from oneview.cameras import centred_intrinsics
from oneview.kernels import nearest_neighbors, point_to_mesh, rasterize
from oneview.meshes import Mesh


def _k_neighbors(count: int, k: int, on_surface: bool) -> Row:
    x, y = clouds(1, count, on_surface=on_surface)
    ours = timed(lambda: float(nearest_neighbors(x, y, k=k).distance[0, :100].mean()))
    theirs = timed(lambda: KDTree(y[0].numpy()).query(x[0].numpy(), k, sqr_dists=True)[0][:100].mean())
    work = f"{k} neighbours, {count:,} points {'on surfaces' if on_surface else 'in a cube'}"
    return beside(work, ours, "pykdtree", theirs)


def _libigl(points: Tensor, mesh: Mesh) -> Timing | None:
    if not find_spec("igl"):
        return None
    import igl

    arrays = points.double().numpy(), mesh.vertices.double().numpy(), mesh.faces.numpy()
    return timed(lambda: igl.point_mesh_squared_distance(*arrays)[0].mean())


def _open3d(points: Tensor, mesh: Mesh) -> Timing | None:
    if not find_spec("open3d"):
        return None
    import open3d

    vertices, faces, queries = map(open3d.core.Tensor, (mesh.vertices.numpy(), np.uint32(mesh.faces), points.numpy()))

    def measure() -> float:
        scene = open3d.t.geometry.RaycastingScene()
        scene.add_triangles(vertices, faces)
        return np.square(scene.compute_distance(queries).numpy()).mean()

    return timed(measure)


def _point_to_mesh(count: int, level: int, near: bool) -> Iterator[Row]:
    mesh = lumpy_ball(level)
    points = 3 * torch.rand(count, 3, generator=torch.Generator().manual_seed(0)) - 1.5
    if near:
        points = F.normalize(points)
    ours = timed(lambda: float(point_to_mesh(points, mesh).distance.mean()))
    work = f"{count:,} points {'near' if near else 'around'} a mesh of {len(mesh.faces):,} faces"
    yield beside(work, ours, "libigl", _libigl(points, mesh))
    yield beside(work, ours, "Open3D", _open3d(points, mesh))


def _silhouettes(batch: int, level: int, size: int, with_peer: bool = False) -> Iterator[Row]:
    mesh = lumpy_ball(level)
    vertices = (mesh.vertices + torch.tensor([0, 0, 3])).repeat(batch, 1, 1).requires_grad_()
    scene = vertices, mesh.faces, centred_intrinsics(size, (size, size)), (size, size)
    hit = rasterize(*scene)
    mask = hit.mask[..., None].float()
    upstream = torch.ones_like(mask), torch.ones_like(hit.depth), torch.ones_like(hit.barycentrics)

    def draw() -> None:
        drawn = rasterize(*scene)
        torch.autograd.grad([drawn.depth, drawn.barycentrics], vertices, upstream[1:])

    def antialias() -> None:
        torch.autograd.grad(hit.antialias(mask), vertices, upstream[0], retain_graph=True)

    work = f"forward and backward, {batch} x {len(mesh.faces):,} faces, {size} px"
    yield beside(f"Antialias {work}", timed(antialias), "our rasterize", timed(draw))
    if with_peer:
        ours = timed(silhouette_with_gradients, *scene[:3], size)
        theirs = pytorch3d("soft_silhouette", vertices.detach(), *scene[1:3], size)
        # A soft silhouette reaches a little beyond the true one.
        yield beside(f"A silhouette {work}", ours, "PyTorch3D", theirs, tolerance=0.15)


def rows() -> Iterator[Row]:
    yield _k_neighbors(3_000, 16, on_surface=False)
    yield _k_neighbors(200_000, 16, on_surface=False)
    yield _k_neighbors(50_000, 16, on_surface=True)
    yield _k_neighbors(50_000, 64, on_surface=True)
    yield from _point_to_mesh(10_000, 4, near=True)
    yield from _point_to_mesh(100_000, 4, near=False)
    yield from _point_to_mesh(100_000, 6, near=True)
    yield from _point_to_mesh(10_000, 6, near=False)
    yield from _silhouettes(1, 4, 256, with_peer=True)
    yield from _silhouettes(16, 3, 128)
    yield from _silhouettes(1, 6, 1024)
