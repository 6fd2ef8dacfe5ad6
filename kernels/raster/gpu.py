"""Visible faces in Triton, by the same arithmetic as `cpu.py`.

A pixel keeps the minimum of a 64-bit key, depth above face index, so the order of drawing does not matter.
Small triangles are drawn one to a thread. Large ones are listed, and each tile of pixels then goes through the list,
which has room for every face and so cannot overflow.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from oneview.kernels.raster import cpu

# Fused multiply-add would round the two sides of a shared edge differently and open cracks.
OPTIONS = {"num_warps": 4, "enable_fp_fusion": False}
FACES_PER_PROGRAM = 128
TILE_SIDE = 16

_SMALL_BOX = tl.constexpr(64)
_BOX_SLACK = tl.constexpr(cpu.BOX_SLACK)
_EMPTY = tl.constexpr(2**63 - 1)


@triton.jit
def _divide(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return a / b if a.dtype == tl.float64 else tl.div_rn(a, b)  # Triton's float32 `/` is approximate


@triton.jit
def _corner(points: tl.tensor, point_count: int, corner: tl.tensor, valid: tl.tensor) -> tl.tuple:
    vertex = points + tl.load(corner, valid, 0)
    row = vertex + point_count
    return tl.load(vertex, valid, 0.0), tl.load(row, valid, 0.0), tl.load(row + point_count, valid, 0.0)


@triton.jit
def _pixel_range(a: tl.tuple, b: tl.tuple, c: tl.tuple, near: tl.tensor, size: int, AXIS: tl.constexpr) -> tl.tuple:
    """The first pixel and the pixel count of a triangle's box along one image axis."""
    whole = tl.minimum(tl.minimum(a[2], b[2]), c[2]) >= near
    behind = tl.maximum(tl.maximum(a[2], b[2]), c[2]) < near
    at_a = _divide(a[AXIS], tl.maximum(a[2], near))
    at_b = _divide(b[AXIS], tl.maximum(b[2], near))
    at_c = _divide(c[AXIS], tl.maximum(c[2], near))
    low = tl.minimum(tl.minimum(at_a, at_b), at_c).to(tl.float64) - _BOX_SLACK
    high = tl.maximum(tl.maximum(at_a, at_b), at_c).to(tl.float64) + _BOX_SLACK
    first = tl.where(whole, tl.ceil(tl.minimum(tl.maximum(low, 0.0), size)).to(tl.int32), 0)
    last = tl.where(whole, tl.floor(tl.minimum(tl.maximum(high, -1.0), size - 1)).to(tl.int32), size - 1)
    return first, tl.where(behind, 0, tl.maximum(last + 1 - first, 0))


@triton.jit
def _triangle(points: tl.tensor, point_count: int, corners: tl.tensor, valid: tl.tensor) -> tl.tuple:
    return (
        _corner(points, point_count, corners, valid),
        _corner(points, point_count, corners + 1, valid),
        _corner(points, point_count, corners + 2, valid),
    )


@triton.jit
def _key(
    a: tl.tuple, b: tl.tuple, c: tl.tuple, face: tl.tensor, column: tl.tensor, row: tl.tensor, near: tl.tensor
) -> tl.tensor:
    u, v = column.to(near.dtype), row.to(near.dtype)
    ax, bx, cx = a[0] - u * a[2], b[0] - u * b[2], c[0] - u * c[2]
    ay, by, cy = a[1] - v * a[2], b[1] - v * b[2], c[1] - v * c[2]
    wa, wb, wc = bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx
    inside = ((wa >= 0) & (wb >= 0) & (wc >= 0)) | ((wa <= 0) & (wb <= 0) & (wc <= 0))
    total = wa + wb + wc
    depth = _divide(wa * a[2] + wb * b[2] + wc * c[2], tl.where(total == 0, 1.0, total))
    key = depth.to(tl.float32).to(tl.int32, bitcast=True).to(tl.int64) << 32 | face  # positive floats sort as integers
    return tl.where(inside & (total != 0) & (depth >= near), key, _EMPTY)


@triton.jit
def small_faces_kernel(
    points: tl.tensor,
    faces: tl.tensor,
    spans: tl.tensor,
    near_plane: tl.tensor,
    keys: tl.tensor,
    large: tl.tensor,
    large_counts: tl.tensor,
    point_count: int,
    most_faces: int,
    height: int,
    width: int,
    FACES: tl.constexpr,
) -> None:
    blocks = tl.cdiv(most_faces, FACES)
    mesh = (tl.program_id(0) // blocks).to(tl.int64)
    face = tl.program_id(0) % blocks * FACES + tl.arange(0, FACES)
    span, near = spans + mesh * 4, tl.load(near_plane)
    first_face = tl.load(span + 2)
    valid = first_face + face < tl.load(span + 3)
    a, b, c = _triangle(points + tl.load(span), point_count, faces + (first_face + face) * 3, valid)
    left, columns = _pixel_range(a, b, c, near, width, 0)
    top, rows = _pixel_range(a, b, c, near, height, 1)
    area = tl.where(valid, columns * rows, 0)

    is_large = area > _SMALL_BOX
    slot = tl.atomic_add(large_counts + mesh + tl.zeros_like(face), 1, is_large, sem="relaxed")
    tl.store(large + mesh * most_faces + slot, face, is_large)

    area, columns = tl.where(is_large, 0, area), tl.maximum(columns, 1)
    step, steps = 0, tl.max(area)
    while step < steps:
        column, row = left + step % columns, top + step // columns
        key = _key(a, b, c, face, column, row, near)
        tl.atomic_min(keys + (mesh * height + row) * width + column, key, (step < area) & (key < _EMPTY), sem="relaxed")
        step += 1


@triton.jit
def large_faces_kernel(
    points: tl.tensor,
    faces: tl.tensor,
    spans: tl.tensor,
    near_plane: tl.tensor,
    keys: tl.tensor,
    large: tl.tensor,
    large_counts: tl.tensor,
    point_count: int,
    most_faces: int,
    height: int,
    width: int,
    visible: tl.tensor,
    SIDE: tl.constexpr,
) -> None:
    across, down = tl.cdiv(width, SIDE), tl.cdiv(height, SIDE)
    mesh = (tl.program_id(0) // (across * down)).to(tl.int64)
    tile_left, tile_top = tl.program_id(0) % across * SIDE, tl.program_id(0) // across % down * SIDE
    column, row = tile_left + tl.arange(0, SIDE * SIDE) % SIDE, tile_top + tl.arange(0, SIDE * SIDE) // SIDE
    pixel, in_image = (mesh * height + row) * width + column, (column < width) & (row < height)
    best = tl.load(keys + pixel, in_image, _EMPTY)

    span, near = spans + mesh * 4, tl.load(near_plane)
    own_points, own_faces = points + tl.load(span), faces + tl.load(span + 2) * 3
    slot, count = 0, tl.load(large_counts + mesh)
    while slot < count:
        face = tl.load(large + mesh * most_faces + slot).to(tl.int64)
        a, b, c = _triangle(own_points, point_count, own_faces + face * 3, slot < count)
        left, columns = _pixel_range(a, b, c, near, width, 0)
        top, rows = _pixel_range(a, b, c, near, height, 1)
        if (left < tile_left + SIDE) & (tile_left < left + columns) & (top < tile_top + SIDE) & (tile_top < top + rows):
            in_box = (column >= left) & (column < left + columns) & (row >= top) & (row < top + rows)
            best = tl.where(in_box, tl.minimum(best, _key(a, b, c, face, column, row, near)), best)
        slot += 1
    tl.store(visible + pixel, best & 0x7FFFFFFF, in_image & (best < _EMPTY))


def draw(points: Tensor, faces: Tensor, spans: Tensor, most_faces: int, near: float, visible: Tensor) -> None:
    """As `cpu.draw`."""
    batch, height, width = visible.shape
    keys = torch.full_like(visible, _EMPTY.value)
    large = visible.new_empty(batch, most_faces, dtype=torch.int32)
    large_counts = visible.new_zeros(batch, dtype=torch.int32)
    near_plane = points.new_full((1,), near)  # a Python float would arrive as float32
    shared = points, faces, spans, near_plane, keys, large, large_counts, points.shape[1], most_faces, height, width
    small_faces_kernel[(batch * triton.cdiv(most_faces, FACES_PER_PROGRAM),)](*shared, FACES_PER_PROGRAM, **OPTIONS)
    tiles = triton.cdiv(height, TILE_SIDE) * triton.cdiv(width, TILE_SIDE)
    large_faces_kernel[(batch * tiles,)](*shared, visible, TILE_SIDE, **OPTIONS)
