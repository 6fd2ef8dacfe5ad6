"""PyTorch3D's structures as arguments, and its kernels in place of ours. It is optional, so it is imported late."""

import sys
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, Literal, get_args

import torch
from torch import Tensor

from oneview.errors import InputError

Backend = Literal["oneview", "pytorch3d"]

backend: Backend = "oneview"


def use_backend(name: Backend) -> None:
    """Choose whose kernels `nearest_neighbors`, `chamfer_distance` and `rasterize` run on, in this process.

    Args:
        name: "oneview", or "pytorch3d" if that is installed.
    """
    global backend
    if name not in get_args(Backend):
        raise InputError(f"the backend must be one of {get_args(Backend)}, got {name!r}")
    if name == "pytorch3d" and not find_spec("pytorch3d"):
        raise InputError("PyTorch3D is not installed in this environment. Install it, or use kernels.backend=oneview.")
    backend = name


def is_instance(value: object, structure: Literal["Meshes", "Pointclouds"]) -> bool:
    """Return whether `value` is PyTorch3D's `structure`, without importing PyTorch3D."""
    if isinstance(value, Tensor):
        return False
    structures = sys.modules.get("pytorch3d.structures")
    return structures is not None and isinstance(value, getattr(structures, structure))


def unpack_cloud(
    cloud: Any, lengths: Tensor | None, normals: Tensor | None
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Return the padded points, lengths and normals of PyTorch3D's `Pointclouds`, or else the arguments unchanged."""
    if is_instance(cloud, "Pointclouds"):
        return cloud.points_padded(), cloud.num_points_per_cloud(), cloud.normals_padded()
    return cloud, lengths, normals


def unpack_meshes(meshes: Any) -> tuple[list[Tensor], list[Tensor]]:
    """Return the vertices (V_i, 3) and the faces (F_i, 3) of each mesh in PyTorch3D's `Meshes`."""
    return meshes.verts_list(), meshes.faces_list()


def pack_meshes(meshes: Sequence[tuple[Tensor, Tensor]]) -> Any:
    """Build PyTorch3D's `Meshes` from pairs of vertices (V_i, 3) and faces (F_i, 3)."""
    from pytorch3d.structures import Meshes

    return Meshes([vertices for vertices, _ in meshes], [faces for _, faces in meshes])


def nearest_points(
    x: Tensor, y: Tensor, x_lengths: Tensor, y_lengths: Tensor, manhattan: bool
) -> tuple[Tensor, Tensor]:
    """Return the distance and index from x to y, as `neighbors.op.nearest_points` does, by PyTorch3D's search."""
    from pytorch3d.ops import knn_points

    found = knn_points(x.float(), y.float(), x_lengths, y_lengths, norm=1 if manhattan else 2)
    is_real = torch.arange(x.shape[1], device=x.device) < x_lengths[:, None]  # (B, N)
    has_neighbor = is_real & (y_lengths[:, None] > 0)
    return found.dists[..., 0] * has_neighbor, found.idx[..., 0].where(has_neighbor, -1)


def draw_faces(
    vertices: Tensor, faces: Tensor, spans: Tensor, intrinsics: Tensor, size: tuple[int, int], near: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the depth, barycentrics and face index, as `raster.op.draw_faces` does, by PyTorch3D's rasterizer."""
    from pytorch3d.renderer.mesh import rasterize_meshes

    height, width = size
    centre = vertices.new_tensor([width - 1, height - 1]) / 2
    projected = []
    for (first_vertex, stop_vertex, first_face, stop_face), camera in zip(spans.tolist(), intrinsics, strict=True):
        points = vertices[first_vertex:stop_vertex]  # (V, 3)
        z = points[:, 2:]
        pixels = (points[:, None] * camera[:2]).sum(2) / z  # not a matrix product, which autocast would narrow
        ndc = (centre - pixels) * 2 / min(size)  # its x is left and its y up, and the shorter side spans -1 to 1
        projected.append((torch.cat([ndc, z], 1).float(), faces[first_face:stop_face]))
    meshes = pack_meshes(projected)

    packed_face, depth, barycentrics, _ = rasterize_meshes(
        meshes, (height, width), blur_radius=0.0, faces_per_pixel=1, perspective_correct=True, z_clip_value=near
    )
    packed_face = packed_face[..., 0]  # (B, H, W), numbered through the whole batch
    covered = packed_face >= 0
    face_index = packed_face - meshes.mesh_to_faces_packed_first_idx()[:, None, None]
    barycentrics = barycentrics[..., 0, :] * covered[..., None]  # (B, H, W, 3)
    return depth[..., 0] * covered, barycentrics.movedim(3, 1), face_index.where(covered, -1)
