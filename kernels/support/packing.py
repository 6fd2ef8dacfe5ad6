"""The forms in which the ops take a batch of meshes, and the one form that their kernels read."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor

from oneview.errors import InputError
from oneview.kernels.support import interop

Span = tuple[int, int]  # the first and the stop row of one mesh in a packed tensor


class PackedMeshes(NamedTuple):
    vertices: Tensor  # (V, 3), those of all meshes end to end
    faces: Tensor  # (F, 3) int64, with indices counted within each mesh
    vertex_spans: list[Span]
    face_spans: list[Span]  # all the same, if the meshes share their faces


def pack_meshes(vertices: Tensor | Sequence[Tensor] | Any, faces: Tensor | Sequence[Tensor] | None) -> PackedMeshes:
    """Pack meshes that are given in any of the forms that `rasterize` describes."""
    if faces is None:
        vertices, faces = _split(vertices)
    elif not isinstance(vertices, Tensor | list | tuple) or hasattr(vertices, "faces"):
        raise InputError(f"give vertices and faces, or a Mesh or Meshes and no faces; got a {type(vertices).__name__}")
    if isinstance(vertices, Tensor) and vertices.ndim == 2:
        vertices = vertices[None]
    packed_vertices, vertex_counts = pack(vertices, "vertices")
    if isinstance(faces, Tensor) and faces.ndim == 2:
        packed_faces = faces
        face_spans = [(0, len(faces))] * len(vertex_counts)
    else:
        packed_faces, face_counts = pack(faces, "faces")
        face_spans = _spans(face_counts)

    if packed_vertices.shape[1] != 3:
        raise InputError(f"vertices must have 3 coordinates, got {packed_vertices.shape[1]}")
    if packed_faces.shape[1] != 3 or packed_faces.is_floating_point():
        raise InputError(
            f"faces must be triangles of integer indices, got rows of {packed_faces.shape[1]} {packed_faces.dtype}"
        )
    if len(face_spans) != len(vertex_counts):
        raise InputError(f"got vertices for {len(vertex_counts)} meshes but faces for {len(face_spans)}")
    packed_faces = packed_faces.to(packed_vertices.device, torch.int64)
    return PackedMeshes(packed_vertices, packed_faces, _spans(vertex_counts), face_spans)


def pack(batch: Tensor | Sequence[Tensor], name: str) -> tuple[Tensor, tuple[int, ...]]:
    """Join a batch (B, N, C) or a list of (N_i, C) into one (sum N, C) tensor, and return it with the counts."""
    if isinstance(batch, Tensor):
        if batch.ndim != 3:
            raise InputError(f"{name} must be (B, N, C) or a list of (N, C), got {tuple(batch.shape)}")
        return batch.flatten(0, 1), (batch.shape[1],) * len(batch)
    if not all(isinstance(rows, Tensor) for rows in batch):
        raise InputError(f"{name} must be a tensor or a list of tensors, got {type(batch).__name__}")
    if not batch or any(rows.ndim != 2 or rows.shape[1] != batch[0].shape[1] for rows in batch):
        raise InputError(f"{name} must be a list of one or more (N, C), got {[tuple(rows.shape) for rows in batch]}")
    return torch.cat(list(batch)), tuple(len(rows) for rows in batch)


def _split(meshes: Any) -> tuple[Any, Any]:
    """Return the vertices and faces of a mesh class. oneview's are in a layer above, so are known by their fields."""
    if interop.is_instance(meshes, "Meshes"):
        return interop.unpack_meshes(meshes)
    if hasattr(meshes, "unpack"):
        unpacked = meshes.unpack()
        return [mesh.vertices for mesh in unpacked], [mesh.faces for mesh in unpacked]
    if isinstance(getattr(meshes, "faces", None), Tensor):
        return meshes.vertices, meshes.faces
    raise InputError(f"give vertices and faces, or a Mesh or Meshes and no faces; got a {type(meshes).__name__}")


def _spans(counts: Sequence[int]) -> list[Span]:
    return [(stop - count, stop) for count, stop in zip(counts, accumulate(counts), strict=True)]
