"""`rasterize`: its arguments, its result, and the two ops behind it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.errors import InputError
from oneview.kernels.raster import cpu
from oneview.kernels.raster.arithmetic import MAX_COORDINATE, project
from oneview.kernels.raster.corners import corner_numbers
from oneview.kernels.support import interop
from oneview.kernels.support.devices import kernels_for, tensor_like
from oneview.kernels.support.precision import working_dtype

MAX_SIDE = 16_384


@dataclass(frozen=True)
class Hit:
    """What each pixel sees."""

    face_index: Tensor  # (B, H, W), into the mesh's own faces; -1 where empty
    depth: Tensor  # (B, H, W), camera z; 0 where empty
    barycentrics: Tensor  # (B, H, W, 3), perspective-correct; 0 where empty
    faces: Tensor  # (F, 3), packed
    spans: Tensor  # (B, 4): each mesh's first and stop vertex, then face
    vertex_counts: tuple[int, ...]

    @property
    def mask(self) -> Tensor:
        return self.face_index >= 0

    def interpolate(self, attributes: Tensor | Sequence[Tensor]) -> Tensor:
        """Per-vertex values, (B, V, C), shared (V, C) or a list of (V_i, C), as an image (B, H, W, C); 0 if empty."""
        if isinstance(attributes, Tensor) and attributes.ndim == 2:
            attributes = attributes.expand(len(self.vertex_counts), -1, -1)
        packed, counts = _pack(attributes, "attributes")
        if counts != self.vertex_counts:
            raise InputError(f"attributes must have a row for each vertex, {self.vertex_counts}, got {counts}")
        packed = F.pad(packed.to(working_dtype(packed, self.depth)), (0, 0, 0, 1))
        corners = corner_numbers(self.faces, self.spans, self.face_index, len(packed) - 1)
        if not (packed.requires_grad or self.barycentrics.requires_grad):  # far faster, but not in its gradient
            rows, weights = corners.flatten(1).T.contiguous(), self.barycentrics.reshape(-1, 3).to(packed.dtype)
            return F.embedding_bag(rows, packed, per_sample_weights=weights, mode="sum").unflatten(0, self.depth.shape)
        at_corners = packed.index_select(0, corners.flatten()).unflatten(0, corners.shape)
        return (at_corners * self.barycentrics.movedim(-1, 0)[..., None]).sum(0)


def rasterize(
    vertices: Tensor | Sequence[Tensor] | Any,
    faces: Tensor | Sequence[Tensor] | None,
    intrinsics: Tensor,
    size: tuple[int, int],
    *,
    near: float = 1e-3,
    check: bool = True,
) -> Hit:
    """Draw triangles of either winding into (height, width) images. Equal depths go to the lowest face index.

    `vertices` are (B, V, 3) or a list of (V_i, 3), in the camera frame: x right, y down, z forward.
    `faces` are (F, 3) for all meshes, (B, F, 3), or a list of (F_i, 3). `intrinsics` are (3, 3) or (B, 3, 3), with
    pixel centres at integers. Whatever is closer than `near` is clipped. `vertices` may be PyTorch3D's `Meshes`, with
    `faces` None. With `check=False`, bad vertices and indices are left out in silence, and a GPU is not waited for.

    Depth and barycentrics have gradients for the vertices and intrinsics, with each pixel's face held fixed.
    """
    if interop.is_instance(vertices, "Meshes") != (faces is None):
        raise InputError("give vertices and faces, or PyTorch3D's Meshes and None")
    if faces is None:
        vertices, faces = vertices.verts_list(), vertices.faces_list()  # type: ignore[union-attr]
    packed, vertex_counts = _pack(vertices, "vertices")
    batch = len(vertex_counts)
    if isinstance(faces, Tensor) and faces.ndim == 2:
        packed_faces, face_spans = faces, [(0, len(faces))] * batch
    else:
        packed_faces, face_counts = _pack(faces, "faces")
        face_spans = _spans(face_counts)
    _check_arguments(packed, packed_faces, batch, len(face_spans), intrinsics, size, near)
    packed_faces = packed_faces.to(packed.device, torch.int64)
    spans = [[*own, *own_faces] for own, own_faces in zip(_spans(vertex_counts), face_spans, strict=True)]
    table = tensor_like(spans, packed_faces).reshape(batch, 4)
    packed = packed.to(working_dtype(packed))
    most_faces = max([0, *(stop - first for first, stop in face_spans)])
    scene = packed, packed_faces, table, intrinsics.to(packed).expand(batch, 3, 3)
    if interop.backend == "pytorch3d":
        depth, barycentrics, face_index = interop.draw_faces(*scene, size, near)
    else:
        depth, barycentrics, face_index = draw_faces(*scene, most_faces, size[0], size[1], near, check)
    return Hit(face_index, depth, barycentrics.movedim(1, 3), packed_faces, table, vertex_counts)


def _pack(rows: Tensor | Sequence[Tensor], name: str) -> tuple[Tensor, tuple[int, ...]]:
    """A batch (B, N, C) or a list of (N_i, C), as one (sum N, C) tensor and the counts."""
    if isinstance(rows, Tensor):
        if rows.ndim != 3:
            raise InputError(f"{name} must be (B, N, C) or a list of (N, C), got {tuple(rows.shape)}")
        return rows.flatten(0, 1), (rows.shape[1],) * len(rows)
    if not rows or any(part.ndim != 2 or part.shape[1] != rows[0].shape[1] for part in rows):
        raise InputError(f"{name} must be a list of one or more (N, C), got {[tuple(part.shape) for part in rows]}")
    return torch.cat(list(rows)), tuple(len(part) for part in rows)


def _spans(counts: Sequence[int]) -> list[tuple[int, int]]:
    return [(stop - count, stop) for count, stop in zip(counts, accumulate(counts), strict=True)]


def _check_arguments(
    vertices: Tensor, faces: Tensor, batch: int, face_batch: int, intrinsics: Tensor, size: Sequence[int], near: float
) -> None:
    if vertices.shape[1] != 3:
        raise InputError(f"vertices must have 3 coordinates, got {vertices.shape[1]}")
    if faces.shape[1] != 3 or faces.is_floating_point():
        raise InputError(f"faces must be triangles of integer indices, got rows of {faces.shape[1]} {faces.dtype}")
    if face_batch != batch:
        raise InputError(f"got vertices for {batch} meshes but faces for {face_batch}")
    if intrinsics.shape not in ((3, 3), (batch, 3, 3)):
        raise InputError(f"intrinsics must be (3, 3) or ({batch}, 3, 3), got {tuple(intrinsics.shape)}")
    if not isinstance(size, Sequence) or len(size) != 2 or not all(0 < side <= MAX_SIDE for side in size):
        raise InputError(f"size must be (height, width), each from 1 to {MAX_SIDE}, got {size}")
    if not near > 0:
        raise InputError(f"near must be positive, got {near}")


def _name_the_fault(vertices: Tensor, faces: Tensor, spans: Tensor, intrinsics: Tensor) -> None:
    for mesh, (first, stop, first_face, stop_face) in enumerate(spans.tolist()):
        points, own = project(intrinsics[mesh].flatten(), *vertices[first:stop].T), faces[first_face:stop_face]
        if len(unusable := (~(torch.stack(points).abs() <= MAX_COORDINATE)).any(0).nonzero()):
            raise InputError(
                f"vertex {int(unusable[0])} of mesh {mesh}, or its intrinsics, is not finite or projects "
                f"beyond {MAX_COORDINATE:g}. Remove it, or find the step that produced it."
            )
        if len(own) and not 0 <= own.min() <= own.max() < stop - first:
            raise InputError(
                f"faces must index the mesh's {stop - first} vertices from 0, got {own.min()} to {own.max()}"
            )


def _unfilled(vertices: Tensor, spans: Tensor, height: int, width: int) -> tuple[Tensor, Tensor, Tensor]:
    shape = len(spans), height, width
    return vertices.new_empty(shape), vertices.new_empty(len(spans), 3, height, width), spans.new_empty(shape)


@torch.library.custom_op("oneview::draw_faces", mutates_args=(), device_types=("cpu", "cuda"))
def draw_faces(
    vertices: Tensor,
    faces: Tensor,
    spans: Tensor,
    intrinsics: Tensor,
    most_faces: int,
    height: int,
    width: int,
    near: float,
    check: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """Depth, barycentrics (B, 3, H, W) and face index, from packed vertices and faces, and (B, 3, 3) intrinsics."""
    scene = tuple(part.detach().contiguous() for part in (vertices, faces, spans, intrinsics))
    results, faults = _unfilled(vertices, spans, height, width), spans.new_zeros(1)
    if len(spans):
        with kernels_for(vertices, cpu) as kernels:
            kernels.draw(scene, most_faces, near, results, faults)
    if check and faults:
        _name_the_fault(*scene)
    return results


@torch.library.custom_op("oneview::vertex_gradient", mutates_args=(), device_types=("cpu", "cuda"))
def _vertex_gradient(scene: list[Tensor], face_index: Tensor, upstream: list[Tensor]) -> Tensor:
    """`scene` is `draw_faces`'s four tensors, and then the intrinsics to carry the gradient back through."""
    parts, gradients = (tuple(part.detach().contiguous() for part in parts) for parts in (scene, upstream))
    sums = torch.zeros_like(parts[0])
    if sums.numel():
        with kernels_for(sums, cpu) as kernels:
            kernels.differentiate(parts, face_index, gradients, sums)
    return sums


def _remember(ctx: Any, inputs: tuple, output: tuple) -> None:
    ctx.save_for_backward(*inputs[:4], output[2])
    ctx.set_materialize_grads(False)


def _backward(ctx: Any, on_depth: Tensor | None, on_weights: Tensor | None, _: Any) -> tuple[Tensor | None, ...]:
    vertices, _, spans, intrinsics, face_index = saved = ctx.saved_tensors
    upstream = [
        vertices.new_zeros(face_index.shape) if on_depth is None else on_depth,
        vertices.new_zeros(len(spans), 0, 0, 0) if on_weights is None else on_weights,
    ]
    on_vertices, on_intrinsics = _vertex_gradient([*saved[:4], intrinsics], face_index, upstream), None
    if ctx.needs_input_grad[3]:
        identity = torch.eye(3, dtype=vertices.dtype, device=vertices.device).expand_as(intrinsics)
        on_points = F.pad(_vertex_gradient([*saved[:4], identity], face_index, upstream)[:, :2], (0, 1))
        owners = torch.repeat_interleave(spans[:, 1] - spans[:, 0], output_size=len(vertices))
        on_intrinsics = identity.new_zeros(identity.shape).index_add(
            0, owners, on_points[..., None] * vertices[:, None]
        )
    return on_vertices, None, None, on_intrinsics, *[None] * 5


draw_faces.register_fake(lambda vertices, _, spans, k, most, h, w, near, check: _unfilled(vertices, spans, h, w))
draw_faces.register_autograd(_backward, setup_context=_remember)
_vertex_gradient.register_fake(lambda scene, face_index, upstream: scene[0].new_empty(scene[0].shape))
