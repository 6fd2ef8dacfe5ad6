"""`rasterize`: a kernel finds the face at each pixel, and PyTorch computes depth, barycentrics and their gradients.

Vertices become homogeneous pixel coordinates (X, Y, z) = K p. For pixel (u, v), shearing them to
(X - u z, Y - v z) puts the pixel's ray at the origin, and the three 2D cross products of a sheared triangle are its
perspective-correct barycentrics, up to scale. Two triangles get exactly opposite values on a shared edge, so there
are no cracks. Nothing is divided by a vertex's z, so clipping at the near plane is a test on the pixel's depth.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.errors import InputError
from oneview.kernels.raster import cpu
from oneview.kernels.support.precision import working_dtype

MAX_SIDE = 16_384
MAX_COORDINATE = 1e12  # of K p, so that a product of three stays finite in float32


@dataclass(frozen=True)
class Hit:
    """What each pixel sees."""

    face_index: Tensor  # (B, H, W), into the mesh's own faces; -1 where empty
    depth: Tensor  # (B, H, W), camera z; 0 where empty
    barycentrics: Tensor  # (B, H, W, 3), perspective-correct; 0 where empty
    corners: Tensor  # (3, B, H, W), the face's vertices, numbered through the whole batch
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
        at_corners = packed.index_select(0, self.corners.flatten()).unflatten(0, self.corners.shape)
        return (at_corners * self.barycentrics.movedim(-1, 0)[..., None]).sum(0)


def rasterize(
    vertices: Tensor | Sequence[Tensor],
    faces: Tensor | Sequence[Tensor],
    intrinsics: Tensor,
    size: tuple[int, int],
    *,
    near: float = 1e-3,
) -> Hit:
    """Draw triangles of either winding into (height, width) images. Equal depths go to the lowest face index.

    `vertices` are (B, V, 3) or a list of (V_i, 3), in the camera frame: x right, y down, z forward.
    `faces` are (F, 3) for all meshes, (B, F, 3), or a list of (F_i, 3). `intrinsics` are (3, 3) or (B, 3, 3), with
    pixel centres at integers. Whatever is closer than `near` is clipped.

    Depth and barycentrics have gradients for the vertices and intrinsics, with each pixel's face held fixed.
    """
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
    span_table = torch.tensor(spans, dtype=torch.int64, device=packed.device).reshape(batch, 4)

    points = _project(packed.to(working_dtype(packed)), intrinsics, span_table)
    most_faces = max([0, *(stop - first for first, stop in face_spans)])
    face_index = visible_faces(points.detach(), packed_faces, span_table, most_faces, *size, near)

    # Empty pixels read an extra vertex at the origin, whose weights come out as zero.
    first_vertex, first_face = span_table[:, 0, None, None], span_table[:, 2, None, None]
    rows = (face_index + first_face).clamp(min=0).flatten()
    corners = torch.stack([column.index_select(0, rows) for column in F.pad(packed_faces, (0, 0, 0, 1)).T])
    corners = (corners.unflatten(1, face_index.shape) + first_vertex).where(face_index >= 0, len(packed))
    depth, barycentrics = _intersect(F.pad(points, (0, 1)), corners)
    return Hit(face_index, depth, barycentrics, corners, vertex_counts)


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


def _project(vertices: Tensor, intrinsics: Tensor, spans: Tensor) -> Tensor:
    """(V, 3) -> homogeneous pixel coordinates (3, V). Written out, as autocast and TF32 would round a matmul."""
    k = intrinsics.to(vertices)[..., :2, :]
    if k.ndim == 3:
        k = k.repeat_interleave(spans[:, 1] - spans[:, 0], dim=0, output_size=len(vertices)).movedim(0, -1)
    x, y, z = vertices.T.contiguous()
    return torch.stack([*(row[0] * x + row[1] * y + row[2] * z for row in k), z])


def _intersect(points: Tensor, corners: Tensor) -> tuple[Tensor, Tensor]:
    """Depth and barycentrics where each pixel's ray meets its triangle, by the kernels' own arithmetic."""
    u = torch.arange(corners.shape[3], dtype=points.dtype, device=points.device)
    v = torch.arange(corners.shape[2], dtype=points.dtype, device=points.device)[:, None]
    x, y, z = (axis.index_select(0, corners.flatten()).view(corners.shape) for axis in points)
    (ax, bx, cx), (ay, by, cy) = x - u * z, y - v * z
    weights = torch.stack([bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx])
    total = weights.sum(0)
    weights = weights / total.where(total != 0, 1)
    return (weights * z).sum(0), weights.movedim(0, -1)


def _check_values(points: Tensor, faces: Tensor, spans: Tensor) -> None:
    low, high = points.aminmax()
    if not ((low >= -MAX_COORDINATE) & (high <= MAX_COORDINATE)):
        vertex = (~(points.abs() <= MAX_COORDINATE)).any(0).nonzero()[0, 0]
        mesh = int((spans[:, 1] <= vertex).sum())
        raise InputError(
            f"vertex {int(vertex - spans[mesh, 0])} of mesh {mesh}, or its intrinsics, is not finite or projects "
            f"beyond {MAX_COORDINATE:g}. Remove it, or find the step that produced it."
        )
    # Meshes that share their faces are checked once.
    for count, first, stop in {(stop - first, *own) for first, stop, *own in spans.tolist()}:
        if stop > first:
            least, most = torch.stack(faces[first:stop].aminmax()).tolist()
            if least < 0 or most >= count:
                raise InputError(f"faces must index the mesh's {count} vertices from 0, got {least} to {most}")


def _unfilled(spans: Tensor, height: int, width: int) -> Tensor:
    return spans.new_full((len(spans), height, width), -1)


@torch.library.custom_op("oneview::visible_faces", mutates_args=(), device_types=("cpu", "cuda"))
def visible_faces(
    points: Tensor, faces: Tensor, spans: Tensor, most_faces: int, height: int, width: int, near: float
) -> Tensor:
    """`points` (3, V) and `faces` (F, 3) are packed. `spans` (B, 4) hold each mesh's vertex and face ranges."""
    visible = _unfilled(spans, height, width)
    if most_faces == 0:
        return visible
    if points.numel() == 0:
        raise InputError("there are faces but no vertices")
    _check_values(points, faces, spans)
    arguments = points.detach().contiguous(), faces.contiguous(), spans.contiguous(), most_faces, near, visible
    if points.is_cuda:
        from oneview.kernels.raster import gpu  # Triton is installed on Linux only

        with torch.cuda.device(points.device):
            gpu.draw(*arguments)
    else:
        cpu.draw(*arguments)
    return visible


visible_faces.register_fake(lambda points, faces, spans, most, height, width, near: _unfilled(spans, height, width))
