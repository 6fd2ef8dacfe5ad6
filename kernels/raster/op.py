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
from oneview.kernels.raster.corners import corner_indices
from oneview.kernels.support import interop
from oneview.kernels.support.devices import kernels_for, tensor_like
from oneview.kernels.support.precision import working_dtype

MAX_SIDE = 16_384


@dataclass(frozen=True)
class Hit:
    """What each pixel sees."""

    face_index: Tensor  # (B, H, W), counted within each mesh; -1 where empty
    depth: Tensor  # (B, H, W), camera z; 0 where empty
    barycentrics: Tensor  # (B, H, W, 3), perspective-correct; 0 where empty
    faces: Tensor  # (F, 3), packed
    spans: Tensor  # (B, 4): each mesh's first vertex, stop vertex, first face and stop face
    vertex_counts: tuple[int, ...]

    @property
    def mask(self) -> Tensor:
        """(B, H, W), true where a pixel sees a face."""
        return self.face_index >= 0

    def interpolate(self, attributes: Tensor | Sequence[Tensor]) -> Tensor:
        """Blend per-vertex values by each pixel's barycentrics.

        Args:
            attributes: (B, V, C), (V, C) for all meshes, or a list of (V_i, C).

        Returns:
            An image (B, H, W, C), which is 0 where empty.
        """
        if isinstance(attributes, Tensor) and attributes.ndim == 2:
            attributes = attributes.expand(len(self.vertex_counts), -1, -1)
        packed, counts = _pack(attributes, "attributes")
        if counts != self.vertex_counts:
            raise InputError(f"attributes must have a row for each vertex, {self.vertex_counts}, got {counts}")
        packed = packed.to(working_dtype(packed, self.depth))
        packed = F.pad(packed, (0, 0, 0, 1))  # a row of zeros for the empty pixels
        corners = corner_indices(self.faces, self.spans, self.face_index, empty=len(packed) - 1)  # (3, B, H, W)

        if packed.requires_grad or self.barycentrics.requires_grad:
            at_corners = packed.index_select(0, corners.flatten()).unflatten(0, corners.shape)  # (3, B, H, W, C)
            return (at_corners * self.barycentrics.movedim(-1, 0)[..., None]).sum(0)
        # An embedding bag is far faster, but its gradient is not.
        bags = corners.flatten(1).T.contiguous()  # (pixels, 3)
        weights = self.barycentrics.reshape(-1, 3).to(packed.dtype)
        return F.embedding_bag(bags, packed, per_sample_weights=weights, mode="sum").unflatten(0, self.depth.shape)


def rasterize(
    vertices: Tensor | Sequence[Tensor] | Any,
    faces: Tensor | Sequence[Tensor] | None,
    intrinsics: Tensor,
    size: tuple[int, int],
    *,
    near: float = 1e-3,
    check: bool = True,
) -> Hit:
    """Draw triangles of either winding. Equal depths go to the lowest face index.

    Args:
        vertices: (B, V, 3), a list of (V_i, 3), or PyTorch3D's `Meshes`. They are in the camera frame: x right,
            y down, z forward.
        faces: (F, 3) for all meshes, (B, F, 3), a list of (F_i, 3), or None with `Meshes`.
        intrinsics: (3, 3) or (B, 3, 3), with pixel centres at integers.
        size: The images' height and width.
        near: The clipping plane. Whatever is closer is cut off.
        check: Whether to raise on bad vertices and indices, which waits for a GPU. If not, their faces are left out.

    Returns:
        Each pixel's face, depth and barycentrics. The last two have gradients for the vertices and intrinsics, with
        each pixel's face held fixed.
    """
    if interop.is_instance(vertices, "Meshes") != (faces is None):
        raise InputError("give vertices and faces, or PyTorch3D's Meshes and None")
    if faces is None:
        vertices, faces = interop.unpack_meshes(vertices)
    packed_vertices, vertex_counts = _pack(vertices, "vertices")
    batch = len(vertex_counts)
    if isinstance(faces, Tensor) and faces.ndim == 2:
        packed_faces = faces
        face_spans = [(0, len(faces))] * batch
    else:
        packed_faces, face_counts = _pack(faces, "faces")
        face_spans = _spans(face_counts)
    _check_arguments(packed_vertices, packed_faces, batch, len(face_spans), intrinsics, size, near)

    packed_vertices = packed_vertices.to(working_dtype(packed_vertices))
    packed_faces = packed_faces.to(packed_vertices.device, torch.int64)
    intrinsics = intrinsics.to(packed_vertices).expand(batch, 3, 3)
    spans = tensor_like(list(zip(_spans(vertex_counts), face_spans, strict=True)), packed_faces).reshape(batch, 4)
    scene = packed_vertices, packed_faces, spans, intrinsics
    if interop.backend == "pytorch3d":
        depth, barycentrics, face_index = interop.draw_faces(*scene, size, near)
    else:
        max_faces = max([0] + [stop - first for first, stop in face_spans])
        height, width = size
        depth, barycentrics, face_index = draw_faces(*scene, max_faces, height, width, near, check)
    return Hit(face_index, depth, barycentrics.movedim(1, 3), packed_faces, spans, vertex_counts)


def _pack(batch: Tensor | Sequence[Tensor], name: str) -> tuple[Tensor, tuple[int, ...]]:
    """Join a batch (B, N, C) or a list of (N_i, C) into one (sum N, C) tensor, and return it with the counts."""
    if isinstance(batch, Tensor):
        if batch.ndim != 3:
            raise InputError(f"{name} must be (B, N, C) or a list of (N, C), got {tuple(batch.shape)}")
        return batch.flatten(0, 1), (batch.shape[1],) * len(batch)
    if not batch or any(rows.ndim != 2 or rows.shape[1] != batch[0].shape[1] for rows in batch):
        raise InputError(f"{name} must be a list of one or more (N, C), got {[tuple(rows.shape) for rows in batch]}")
    return torch.cat(list(batch)), tuple(len(rows) for rows in batch)


def _spans(counts: Sequence[int]) -> list[tuple[int, int]]:
    """Return the first and the stop row of each mesh in a packed tensor."""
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
    if not isinstance(size, Sequence) or len(size) != 2 or not all(0 < length <= MAX_SIDE for length in size):
        raise InputError(f"size must be (height, width), each from 1 to {MAX_SIDE}, got {size}")
    if not near > 0:
        raise InputError(f"near must be positive, got {near}")


def _raise_for_bad_values(vertices: Tensor, faces: Tensor, spans: Tensor, intrinsics: Tensor) -> None:
    """Name the first bad vertex or index. The kernels only report that one exists."""
    for mesh, (first_vertex, stop_vertex, first_face, stop_face) in enumerate(spans.tolist()):
        x, y, z = vertices[first_vertex:stop_vertex].T
        projected = torch.stack(project(intrinsics[mesh].flatten(), x, y, z))  # (3, V)
        in_range = (projected.abs() <= MAX_COORDINATE).all(0)  # false for NaN
        if not in_range.all():
            vertex = int((~in_range).nonzero()[0])
            raise InputError(
                f"vertex {vertex} of mesh {mesh}, or its intrinsics, is not finite or projects "
                f"beyond {MAX_COORDINATE:g}. Remove it, or find the step that produced it."
            )
        indices = faces[first_face:stop_face]
        vertex_count = stop_vertex - first_vertex
        if len(indices) and not 0 <= indices.min() <= indices.max() < vertex_count:
            raise InputError(
                f"faces must index the mesh's {vertex_count} vertices from 0, got {indices.min()} to {indices.max()}"
            )


def _empty_results(vertices: Tensor, spans: Tensor, height: int, width: int) -> tuple[Tensor, Tensor, Tensor]:
    batch = len(spans)
    depth = vertices.new_empty(batch, height, width)
    barycentrics = vertices.new_empty(batch, 3, height, width)
    face_index = spans.new_empty(batch, height, width)
    return depth, barycentrics, face_index


def _kernel_inputs(*tensors: Tensor) -> tuple[Tensor, ...]:
    return tuple(tensor.detach().contiguous() for tensor in tensors)


@torch.library.custom_op("oneview::draw_faces", mutates_args=(), device_types=("cpu", "cuda"))
def draw_faces(
    vertices: Tensor,
    faces: Tensor,
    spans: Tensor,
    intrinsics: Tensor,
    max_faces: int,
    height: int,
    width: int,
    near: float,
    check: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """Run the rasterizer's kernels on a packed batch.

    Args:
        vertices: (V, 3), those of all meshes end to end.
        faces: (F, 3), with indices counted within each mesh.
        spans: (B, 4), each mesh's first vertex, stop vertex, first face and stop face.
        intrinsics: (B, 3, 3).
        max_faces: The face count of the largest mesh. Reading it from `spans` would wait for a GPU.
        height: The images' height.
        width: The images' width.
        near: The clipping plane.
        check: Whether to raise on bad vertices and indices.

    Returns:
        The depth (B, H, W), the barycentrics (B, 3, H, W) and the face index (B, H, W).
    """
    scene = _kernel_inputs(vertices, faces, spans, intrinsics)
    results = _empty_results(vertices, spans, height, width)
    faults = spans.new_zeros(1)
    if len(spans):
        with kernels_for(vertices, cpu) as kernels:
            kernels.draw(scene, max_faces, near, results, faults)
    if check and faults:
        _raise_for_bad_values(*scene)
    return results


@draw_faces.register_fake
def _fake_draw_faces(
    vertices: Tensor, faces: Tensor, spans: Tensor, intrinsics: Tensor, max_faces: int, height: int, width: int, *_: Any
) -> tuple[Tensor, Tensor, Tensor]:
    return _empty_results(vertices, spans, height, width)


@torch.library.custom_op("oneview::vertex_gradient", mutates_args=(), device_types=("cpu", "cuda"))
def _vertex_gradient(scene: list[Tensor], face_index: Tensor, upstream: list[Tensor]) -> Tensor:
    """Return the vertices' gradient (V, 3). `cpu.differentiate` describes the arguments."""
    inputs = _kernel_inputs(*scene)
    grad_vertices = torch.zeros_like(inputs[0])
    if grad_vertices.numel():
        with kernels_for(grad_vertices, cpu) as kernels:
            kernels.differentiate(inputs, face_index, _kernel_inputs(*upstream), grad_vertices)
    return grad_vertices


@_vertex_gradient.register_fake
def _fake_vertex_gradient(scene: list[Tensor], face_index: Tensor, upstream: list[Tensor]) -> Tensor:
    vertices = scene[0]
    return vertices.new_empty(vertices.shape)


def _setup_context(ctx: Any, inputs: tuple, output: tuple) -> None:
    vertices, faces, spans, intrinsics, *_ = inputs
    _, _, face_index = output
    ctx.save_for_backward(vertices, faces, spans, intrinsics, face_index)
    ctx.set_materialize_grads(False)


def _backward(
    ctx: Any, grad_depth: Tensor | None, grad_barycentrics: Tensor | None, _grad_face_index: Any
) -> tuple[Tensor | None, ...]:
    vertices, faces, spans, intrinsics, face_index = ctx.saved_tensors
    if grad_depth is None:
        grad_depth = vertices.new_zeros(face_index.shape)
    if grad_barycentrics is None:
        grad_barycentrics = vertices.new_zeros(len(spans), 0, 0, 0)  # the kernels skip an empty one
    upstream = [grad_depth, grad_barycentrics]
    grad_vertices = _vertex_gradient([vertices, faces, spans, intrinsics, intrinsics], face_index, upstream)

    grad_intrinsics = None
    if ctx.needs_input_grad[3]:
        # Going back through the identity, in place of K, leaves the gradient for the projected points K p.
        identity = torch.eye(3, dtype=vertices.dtype, device=vertices.device).expand_as(intrinsics)
        grad_projected = _vertex_gradient([vertices, faces, spans, intrinsics, identity], face_index, upstream)
        grad_projected = F.pad(grad_projected[:, :2], (0, 1))  # the last row of K is never read
        per_vertex = grad_projected[..., None] * vertices[:, None]  # (V, 3, 3)
        mesh_of_vertex = torch.repeat_interleave(spans[:, 1] - spans[:, 0], output_size=len(vertices))
        grad_intrinsics = vertices.new_zeros(intrinsics.shape).index_add(0, mesh_of_vertex, per_vertex)
    return grad_vertices, None, None, grad_intrinsics, None, None, None, None, None


draw_faces.register_autograd(_backward, setup_context=_setup_context)
