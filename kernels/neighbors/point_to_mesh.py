"""`point_to_mesh`: a kernel finds each point's nearest place on a mesh, and PyTorch gives that its gradients."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from oneview.errors import InputError
from oneview.kernels.neighbors import cpu_faces
from oneview.kernels.neighbors.op import is_transformed, prepare_cloud, take
from oneview.kernels.support import interop
from oneview.kernels.support.batching import folded_into_batch
from oneview.kernels.support.devices import kernels_for, tensor_like
from oneview.kernels.support.packing import PackedMeshes, pack_meshes
from oneview.kernels.support.precision import working_dtype

MAX_COORDINATE = 1e8  # so that a face's squared area stays finite in float32


class NearestFaces(NamedTuple):
    """Each point's nearest place on its mesh. For padding and for an empty mesh, the face is -1 and the rest 0."""

    distance: Tensor  # (B, N), squared
    face_index: Tensor  # (B, N), counted within each mesh
    barycentrics: Tensor  # (B, N, 3)


def point_to_mesh(
    points: Tensor | Any,
    vertices: Tensor | Sequence[Tensor] | Any,
    faces: Tensor | Sequence[Tensor] | None = None,
    lengths: Tensor | None = None,
    *,
    check: bool = True,
) -> NearestFaces:
    """Find the nearest place on a mesh's surface to each point. Of equally near faces, any one may be given.

    Args:
        points: (B, N, 3), or PyTorch3D's `Pointclouds`. With (N, 3) and one mesh, the results have no batch axis.
        vertices: A mesh for each cloud, in any of the forms that `rasterize` takes.
        faces: As for `rasterize`.
        lengths: (B,), the size of each cloud if `points` is a padded batch.
        check: Whether to wait for a GPU to report bad values. If not, a bad point or vertex gives NaN there.

    Returns:
        The squared distance, the face and the barycentrics. The first and last have gradients for the points and
        the vertices.
    """
    points, lengths, _ = interop.unpack_cloud(points, lengths, None)
    if isinstance(points, Tensor) and points.ndim == 2:
        batched = point_to_mesh(points[None], vertices, faces, lengths, check=check)
        return NearestFaces(*(field[0] for field in batched))
    meshes = pack_meshes(vertices, faces)
    _check_shapes(points, lengths, meshes)
    check = (check or points.is_cpu) and not torch.compiler.is_compiling()
    dtype = working_dtype(points, meshes.vertices)
    points, lengths = prepare_cloud(points, lengths, dtype)
    corners, face_counts = _padded_corners(meshes, check)
    corners = corners.to(dtype)

    found = NearestFaces(*nearest_faces(points.detach(), corners.detach(), lengths, face_counts, check))
    if points.requires_grad or corners.requires_grad or is_transformed(points, corners):
        return _with_gradients(found, points, corners)
    return found


def _check_shapes(points: Tensor, lengths: Tensor | None, meshes: PackedMeshes) -> None:
    batch = len(meshes.vertex_spans)
    if not isinstance(points, Tensor):
        raise InputError(f"points must be a tensor or PyTorch3D's Pointclouds, got {type(points).__name__}")
    if points.ndim != 3 or points.shape[2] != 3 or len(points) != batch:
        raise InputError(f"points must be ({batch}, N, 3), with a cloud for each mesh, got {tuple(points.shape)}")
    if points.device != meshes.vertices.device:
        raise InputError(f"the points are on {points.device}, but the vertices on {meshes.vertices.device}")
    if lengths is not None and (lengths.shape != (batch,) or lengths.is_floating_point()):
        raise InputError(f"lengths must be {batch} integers, got {lengths.dtype} {[*lengths.shape]}")


def _padded_corners(meshes: PackedMeshes, check: bool) -> tuple[Tensor, Tensor]:
    """Return the corners (B, F, 3, 3) of each mesh's faces, and how many faces each has."""
    by_mesh = []
    for (first_vertex, stop_vertex), (first_face, stop_face) in zip(
        meshes.vertex_spans, meshes.face_spans, strict=True
    ):
        vertices = meshes.vertices[first_vertex:stop_vertex]
        indices = meshes.faces[first_face:stop_face].flatten()
        if check and len(indices) and not 0 <= indices.min() <= indices.max() < len(vertices):
            raise InputError(
                f"faces must index the mesh's {len(vertices)} vertices from 0, got {indices.min()} to {indices.max()}"
            )
        # Unchecked, a bad index reads a row of NaN, and is reported as a bad face.
        indices = indices.where((indices >= 0) & (indices < len(vertices)), len(vertices))
        by_mesh.append(F.pad(vertices, (0, 0, 0, 1), value=torch.nan).index_select(0, indices).view(-1, 3, 3))
    counts = tensor_like([len(corners) for corners in by_mesh], meshes.faces)
    if not by_mesh:
        return meshes.vertices.new_zeros(0, 0, 3, 3), counts
    return pad_sequence(by_mesh, batch_first=True), counts


@torch.library.custom_op("oneview::nearest_faces", mutates_args=(), device_types=("cpu", "cuda"))
def nearest_faces(
    points: Tensor, corners: Tensor, lengths: Tensor, face_counts: Tensor, check: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the fields of `NearestFaces`, with no gradient, for points (B, N, 3) and corners (B, F, 3, 3)."""
    if check or points.is_cpu:
        _check_values(points, corners, lengths)
    results = _no_faces(points, corners, lengths)
    if points.numel() and corners.numel():
        counts = lengths.contiguous(), face_counts.contiguous()
        with kernels_for(points, cpu_faces) as kernels:
            kernels.search(points.contiguous(), corners.contiguous(), counts, results)
    return results


def _no_faces(points: Tensor, corners: Tensor, lengths: Tensor, *_: Any) -> tuple[Tensor, Tensor, Tensor]:
    return points.new_zeros(points.shape[:2]), lengths.new_full(points.shape[:2], -1), points.new_zeros(points.shape)


nearest_faces.register_fake(_no_faces)
nearest_faces.register_vmap(folded_into_batch(nearest_faces))


def _check_values(points: Tensor, corners: Tensor, lengths: Tensor) -> None:
    if len(lengths) and not 0 <= lengths.min() <= lengths.max() <= points.shape[1]:
        raise InputError(f"lengths must lie between 0 and {points.shape[1]}, got {lengths.tolist()}")
    for name, values in (("point", points), ("face", corners)):
        if values.numel() and not values.abs().max() <= MAX_COORDINATE:  # false for NaN
            batch, row, *_ = (~(values.abs() <= MAX_COORDINATE)).nonzero()[0].tolist()
            raise InputError(
                f"{name} {row} of item {batch} is at {values[batch, row].tolist()}, but coordinates must be finite "
                f"and at most {MAX_COORDINATE:g}. Remove it, or move everything nearer to the origin."
            )


def _with_gradients(found: NearestFaces, points: Tensor, corners: Tensor) -> NearestFaces:
    """Return the same values, as functions of the points and the corners.

    The nearest place stays on the same corner, edge or face, along which it solves a least-squares problem. One
    Newton step from the kernel's answer goes nowhere, but has that solution's derivatives.
    """
    is_found = found.face_index >= 0
    triangles = take(corners.flatten(2), found.face_index).unflatten(2, (3, 3))  # (B, N, corner, xyz)
    weights = found.barycentrics
    origins = triangles[:, :, 0].detach()  # measuring from a corner keeps the digits of a scene far from the origin
    triangles = triangles - origins[:, :, None]
    residual = (points - origins - (weights[..., None] * triangles).sum(2)) * is_found[..., None]

    # The place can move from its heaviest corner towards each of the other two that has any weight.
    heaviest = (weights.argmax(2, keepdim=True) == torch.arange(3, device=weights.device)).to(weights.dtype)
    others = torch.stack([heaviest.roll(1, 2), heaviest.roll(2, 2)], 2)  # (B, N, 2, corner)
    is_free = (others * weights[:, :, None]).sum(3) > 8 * torch.finfo(weights.dtype).eps
    moves = (others - heaviest[:, :, None]) * is_free[..., None]
    first, second = (moves[..., None] * triangles[:, :, None]).sum(3).unbind(2)  # each (B, N, xyz)

    # Cramer's rule, with a 1 on the diagonal for a direction that is not free.
    a = first.square().sum(2).where(is_free[..., 0], 1)
    b = (first * second).sum(2)
    c = second.square().sum(2).where(is_free[..., 1], 1)
    along_first = (residual * first).sum(2)
    along_second = (residual * second).sum(2)
    determinant = a * c - b * b
    is_solvable = determinant > 8 * torch.finfo(weights.dtype).eps * a * c  # and not on a sliver
    steps = torch.stack([c * along_first - b * along_second, a * along_second - b * along_first], 2)
    steps = steps * (is_solvable / determinant.where(is_solvable, 1))[..., None]
    change = (steps[..., None] * moves).sum(2)
    return NearestFaces(residual.square().sum(2), found.face_index, weights + (change - change.detach()))
