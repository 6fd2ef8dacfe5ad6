"""`rasterize`: its arguments, and the two ops behind it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.errors import InputError
from oneview.kernels.raster import cpu
from oneview.kernels.raster.arithmetic import MAX_COORDINATE, project
from oneview.kernels.raster.hit import Hit
from oneview.kernels.support import interop
from oneview.kernels.support.devices import kernels_for, tensor_like
from oneview.kernels.support.packing import pack_meshes
from oneview.kernels.support.precision import working_dtype

MAX_SIDE = 16_384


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
        vertices: (B, V, 3), (V, 3), a list of (V_i, 3), a `Mesh`, or oneview's or PyTorch3D's `Meshes`. They are in
            the camera frame: x right, y down, z forward.
        faces: (F, 3) for all meshes, (B, F, 3), a list of (F_i, 3), or None with a `Mesh` or `Meshes`.
        intrinsics: (3, 3) or (B, 3, 3), with pixel centres at integers.
        size: The images' height and width.
        near: The clipping plane. Whatever is closer is cut off.
        check: Whether to raise on bad vertices and indices, which waits for a GPU. If not, their faces are left out.

    Returns:
        Each pixel's face, depth and barycentrics. The last two have gradients for the vertices and intrinsics, with
        each pixel's face held fixed. `Hit.antialias` adds those of the edges.
    """
    packed_vertices, packed_faces, vertex_spans, face_spans = pack_meshes(vertices, faces)
    batch = len(vertex_spans)
    _check_arguments(batch, intrinsics, size, near)
    vertex_counts = tuple(stop - first for first, stop in vertex_spans)
    face_counts = tuple(stop - first for first, stop in face_spans)

    packed_vertices = packed_vertices.to(working_dtype(packed_vertices))
    intrinsics = intrinsics.to(packed_vertices).expand(batch, 3, 3)
    rows = [[*vertex_span, *face_span] for vertex_span, face_span in zip(vertex_spans, face_spans, strict=True)]
    if torch.compiler.is_compiling() and batch > 2 and isinstance(vertices, Tensor) and isinstance(faces, Tensor):
        first, second = tensor_like(rows[:2], packed_faces)  # a dense batch's rows are evenly spaced
        spans = first + (second - first) * torch.arange(batch, device=first.device)[:, None]
    else:
        spans = tensor_like(rows, packed_faces).reshape(batch, 4)
    scene = packed_vertices, packed_faces, spans, intrinsics
    if interop.backend == "pytorch3d":
        depth, barycentrics, face_index = interop.draw_faces(*scene, size, near)
    else:
        height, width = size
        depth, barycentrics, face_index = draw_faces(*scene, max([0, *face_counts]), height, width, near, check)
    drawn = packed_faces, spans, vertex_counts, face_counts, packed_vertices, intrinsics
    return Hit(face_index, depth, barycentrics.movedim(1, 3), *drawn)


def _check_arguments(batch: int, intrinsics: Tensor, size: Sequence[int], near: float) -> None:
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
