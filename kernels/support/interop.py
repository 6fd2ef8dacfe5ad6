"""PyTorch3D's structures as arguments, and its kernels in place of ours. It is optional, so it is imported late."""

import sys
from importlib.util import find_spec
from typing import Any, Literal, get_args

import torch
from torch import Tensor

from oneview.errors import InputError

Backend = Literal["oneview", "pytorch3d"]

backend: Backend = "oneview"


def use_backend(name: Backend) -> None:
    """Choose whose kernels `nearest_neighbors`, `chamfer_distance` and `rasterize` run on, in this process."""
    global backend
    if name not in get_args(Backend):
        raise InputError(f"the backend must be one of {get_args(Backend)}, got {name!r}")
    if name == "pytorch3d" and not find_spec("pytorch3d"):
        raise InputError("PyTorch3D is not installed in this environment. Install it, or use kernels.backend=oneview.")
    backend = name


def is_instance(value: object, structure: Literal["Meshes", "Pointclouds"]) -> bool:
    if isinstance(value, Tensor) or (structures := sys.modules.get("pytorch3d.structures")) is None:
        return False
    return isinstance(value, getattr(structures, structure))


def unpack_cloud(cloud: Any, lengths: Tensor | None, normals: Tensor | None) -> tuple[Tensor, Any, Any]:
    """Points, lengths and normals. `Pointclouds` bring their own."""
    if is_instance(cloud, "Pointclouds"):
        return cloud.points_padded(), cloud.num_points_per_cloud(), cloud.normals_padded()
    return cloud, lengths, normals


def nearest_points(
    x: Tensor, y: Tensor, x_lengths: Tensor, y_lengths: Tensor, manhattan: bool, both_ways: bool
) -> tuple[Tensor, ...]:
    """As `neighbors.op.nearest_points`, by the search that its chamfer distance uses."""
    from pytorch3d.ops import knn_points

    found = knn_points(x.float(), y.float(), x_lengths, y_lengths, norm=1 if manhattan else 2)
    answered = torch.arange(x.shape[1], device=x.device) < (x_lengths * (y_lengths > 0))[:, None]
    forward = found.dists[..., 0] * answered, found.idx[..., 0].where(answered, -1)
    return *forward, *(nearest_points(y, x, y_lengths, x_lengths, manhattan, False) if both_ways else forward)[:2]


def draw_faces(
    vertices: Tensor, faces: Tensor, spans: Tensor, intrinsics: Tensor, size: tuple[int, int], near: float
) -> tuple[Tensor, Tensor, Tensor]:
    """As `raster.op.draw_faces`."""
    from pytorch3d.renderer.mesh import rasterize_meshes
    from pytorch3d.structures import Meshes

    middle, parts = vertices.new_tensor([size[1] - 1, size[0] - 1]) / 2, []
    for (first, stop, first_face, stop_face), k in zip(spans.tolist(), intrinsics, strict=True):
        own = vertices[first:stop]
        pixels = (own[:, None] * k[:2]).sum(2) / own[:, 2:]
        # Its x is left and its y up, and the shorter side spans -1 to 1.
        parts.append(
            (torch.cat([(middle - pixels) * 2 / min(size), own[:, 2:]], 1).float(), faces[first_face:stop_face])
        )
    meshes = Meshes(*map(list, zip(*parts, strict=True)))
    face, depth, weights, _ = rasterize_meshes(meshes, tuple(size), 0.0, 1, perspective_correct=True, z_clip_value=near)
    own_face = face[..., 0] - meshes.mesh_to_faces_packed_first_idx()[:, None, None]
    return (
        (depth * (face >= 0))[..., 0],
        (weights[..., 0, :] * (face >= 0)).movedim(3, 1),
        own_face.where(face[..., 0] >= 0, -1),
    )
