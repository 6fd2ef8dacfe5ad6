"""Finds in Triton what divides two neighbouring pixels. `antialias.py` explains the method and the codes."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from oneview.kernels.raster import arithmetic
from oneview.kernels.raster.gpu import OPTIONS, load_camera, load_indices, load_triangle
from oneview.kernels.support.gpu import divide, jit_shared

PAIRS_PER_PROGRAM = 128

_CROSSING = tl.constexpr(arithmetic.CROSSING)
_MOST_STEPS = tl.constexpr(arithmetic.MOST_STEPS)

_corner_weights = jit_shared(arithmetic.corner_weights)
_orientation = jit_shared(arithmetic.orientation)
_edge_slopes = jit_shared(arithmetic.edge_slopes)


@triton.jit
def _load_face(mesh: tl.tuple, face: tl.tensor, valid: tl.tensor) -> tl.tuple:
    """Read and project a face's corners. A face with a bad index was not drawn, and reads as one with no area."""
    vertices, faces, span, camera, _ = mesh
    i, j, k = load_indices(faces, span, face, valid)
    valid &= (tl.minimum(tl.minimum(i, j), k) >= tl.load(span)) & (tl.maximum(tl.maximum(i, j), k) < tl.load(span + 1))
    return load_triangle(vertices, camera, (i, j, k), valid)


@triton.jit
def _pick(corners: tl.tuple, corner: tl.tensor) -> tl.tuple:
    a, b, c = corners
    x = tl.where(corner == 0, a[0], tl.where(corner == 1, b[0], c[0]))
    y = tl.where(corner == 0, a[1], tl.where(corner == 1, b[1], c[1]))
    z = tl.where(corner == 0, a[2], tl.where(corner == 1, b[2], c[2]))
    return x, y, z


@triton.jit
def _follow(
    mesh: tl.tuple, face: tl.tensor, goal: tl.tensor, start: tl.tuple, end: tl.tuple, active: tl.tensor
) -> tl.tuple:
    """Do what `cpu_edges._follow` does where `active`. Elsewhere the surface reaches nowhere."""
    opposite = mesh[4]
    reach = active.to(start[0].dtype)
    ending = tl.full(face.shape, -1, tl.int32)
    steps = 0
    while (tl.max(active.to(tl.int32)) > 0) & (steps < _MOST_STEPS):
        corners = _load_face(mesh, face, active)
        a, b, c = corners
        side = tl.where(_orientation(a, b, c) > 0, 1.0, -1.0)
        at_start = _corner_weights(a, b, c, start[0], start[1])
        at_end = _corner_weights(a, b, c, end[0], end[1])
        share = tl.full(face.shape, 1, start[0].dtype)
        leaving = tl.full(face.shape, -1, tl.int32)
        for corner in tl.static_range(3):
            first = side * at_start[corner]
            last = side * at_end[corner]
            falls = last < tl.minimum(first, 0.0)
            crossing = divide(first, tl.where(falls, first - last, 1.0))
            is_first = falls & (crossing < share)
            share = tl.where(is_first, crossing, share)
            leaving = tl.where(is_first, corner, leaving)
        active &= leaving >= 0

        across = tl.load(opposite + 3 * face + leaving, active, -1)
        beyond = _pick(_load_face(mesh, across // 3, across >= 0), across % 3)
        turn = _orientation(beyond, _pick(corners, (leaving + 1) % 3), _pick(corners, (leaving + 2) % 3))
        goes_on = (across >= 0) & (side * turn < 0)
        reach = tl.where(active & ~goes_on, tl.maximum(share, 0.0), reach)
        ending = tl.where(active & ~goes_on, 3 * face + leaving, ending)
        face = tl.where(goes_on, across // 3, face)
        active = goes_on & (face != goal)
        steps += 1
    return reach, ending, face


@triton.jit
def _inverse_depth(corners: tl.tuple, u: tl.tensor, v: tl.tensor) -> tl.tensor:
    a, b, c = corners
    weights = _corner_weights(a, b, c, u, v)
    return divide(weights[3], tl.where(weights[4] != 0, weights[4], 1.0))


@triton.jit
def _lead(first: tl.tuple, second: tl.tuple, u: tl.tensor, v: tl.tensor) -> tl.tensor:
    """Say how much nearer the plane of the first face is than that of the second, in inverse depth."""
    return _inverse_depth(first, u, v) - _inverse_depth(second, u, v)


@triton.jit
def boundaries_kernel(
    vertices: tl.tensor,
    faces: tl.tensor,
    spans: tl.tensor,
    intrinsics: tl.tensor,
    opposite: tl.tensor,
    face_index: tl.tensor,
    codes: tl.tensor,
    height: int,
    width: int,
    PAIRS: tl.constexpr,
) -> None:
    """Do what `cpu_edges._boundary` does, for a block of pairs of pixels."""
    blocks = tl.cdiv(2 * height * width, PAIRS)
    number = (tl.program_id(0) // blocks).to(tl.int64)
    pair = tl.program_id(0) % blocks * PAIRS + tl.arange(0, PAIRS)
    axis = pair % 2
    row = pair // 2 // width
    column = pair // 2 % width
    inside = (row + axis < height) & (column + 1 - axis < width)
    pixel_ptr = face_index + number * height * width + pair // 2
    first = tl.load(pixel_ptr, inside, -1).to(tl.int32)
    second = tl.load(pixel_ptr + tl.where(axis == 0, 1, width), inside, -1).to(tl.int32)

    span = spans + number * 4
    mesh = vertices, faces, span, load_camera(intrinsics, number), opposite + 3 * tl.load(span + 2)
    real = vertices.dtype.element_ty
    start = column.to(real), row.to(real)
    end = (column + 1 - axis).to(real), (row + axis).to(real)
    differ = first != second
    first_reach, first_corner, last_face = _follow(mesh, first, second, start, end, differ & (first >= 0))
    differ &= (first_corner >= 0) | (last_face != second)
    second_reach, second_corner, _ = _follow(mesh, second, first, end, start, differ & (second >= 0))

    both = differ & (first >= 0) & (second >= 0)
    first_face = _load_face(mesh, first, both)
    second_face = _load_face(mesh, second, both)
    at_start = _lead(first_face, second_face, start[0], start[1])
    at_end = _lead(first_face, second_face, end[0], end[1])
    aside = _lead(first_face, second_face, start[0] + axis.to(real), start[1] + (1 - axis).to(real))
    crosses = both & (at_start > 0) & (at_end < 0)
    share = divide(at_start, tl.where(crosses, at_start - at_end, 1.0))
    crosses &= (1 - second_reach <= share) & (share <= first_reach)
    crossing_code = tl.where(at_start - at_end >= tl.abs(aside - at_start), _CROSSING, 0)

    first_is_nearer = _inverse_depth(first_face, start[0], start[1]) > _inverse_depth(second_face, end[0], end[1])
    takes_second = (first_corner < 0) | (both & (second_corner >= 0) & ~first_is_nearer)
    corner = tl.where(takes_second, second_corner, first_corner)
    corners = _load_face(mesh, corner // 3, corner >= 0)
    along_u, along_v = _edge_slopes(_pick(corners, (corner + 1) % 3), _pick(corners, (corner + 2) % 3))
    is_upright = tl.abs(along_u) >= tl.abs(along_v)
    edge_code = tl.where(is_upright == (axis == 0), corner + 1, 0)
    tl.store(codes + number * 2 * height * width + pair, tl.where(crosses, crossing_code, edge_code), differ)


def _opposite_corners(faces: Tensor, spans: Tensor) -> Tensor:
    """Do what `cpu_edges._opposite_corners` does for all the packed faces, by sorting their edges."""
    rows = torch.arange(len(faces), device=faces.device)
    first_faces = spans[:, 2].contiguous()
    first_face = first_faces[torch.searchsorted(first_faces, rows, right=True) - 1].repeat_interleave(3)
    starts = faces.roll(-1, 1).flatten()
    ends = faces.roll(-2, 1).flatten()
    # A stable sort keeps each mesh's copies of an edge together, and in their order.
    keys, order = (starts.minimum(ends) << 32 | starts.maximum(ends)).sort(stable=True)
    first_face = first_face[order]
    is_new = (keys != keys.roll(1)) | (first_face != first_face.roll(1))
    places = torch.arange(len(keys), device=faces.device)
    rank = places - (places * is_new).cummax(0).values
    is_odd = rank % 2 == 1
    is_paired = is_odd | ~is_new.roll(-1)
    partners = order.roll(1).where(is_odd, order.roll(-1)) - 3 * first_face
    return torch.empty_like(order).scatter_(0, order, partners.where(is_paired, -1)).int()


def find_boundaries(scene: tuple[Tensor, ...], face_index: Tensor, codes: Tensor) -> None:
    """Do what `cpu_edges.find_boundaries` does."""
    _, faces, spans, _ = scene
    batch, height, width = face_index.shape
    grid = (batch * triton.cdiv(2 * height * width, PAIRS_PER_PROGRAM),)
    opposite = _opposite_corners(faces, spans)
    boundaries_kernel[grid](*scene, opposite, face_index, codes, height, width, PAIRS=PAIRS_PER_PROGRAM, **OPTIONS)
