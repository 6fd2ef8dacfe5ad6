"""The rasterizer in Triton.

A pixel keeps the minimum of a 64-bit key, depth above face index, so the order of drawing does not matter.
Small triangles are drawn one to a thread. Large ones are listed, and each tile of pixels then goes through the list,
which has room for every face and so cannot overflow.
"""

from types import FunctionType

import torch
import triton
import triton.language as tl
from torch import Tensor

from oneview.kernels.raster import arithmetic
from oneview.kernels.raster.corners import corner_numbers

# Fused multiply-add would round the two sides of a shared edge differently and open cracks.
OPTIONS = {"num_warps": 4, "enable_fp_fusion": False}
FACES_PER_PROGRAM = 128
TILE_SIDE = 16
PIXELS_PER_PROGRAM = 128

_SMALL_BOX = tl.constexpr(64)
_BOX_SLACK = tl.constexpr(arithmetic.BOX_SLACK)
_MAX_COORDINATE = tl.constexpr(arithmetic.MAX_COORDINATE)
_EMPTY = tl.constexpr(2**63 - 1)

# Triton wants its own module among a function's globals, and one of its own types in an annotation.
_project, _weigh, _pull, _back_through = (
    triton.jit(FunctionType(function.__code__, {"__name__": __name__, "tl": tl, "Any": tl.tensor}))
    for function in (arithmetic.project, arithmetic.weigh, arithmetic.pull, arithmetic.back_through)
)


@triton.jit
def _divide(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return a / b if a.dtype == tl.float64 else tl.div_rn(a, b)  # Triton's float32 `/` is approximate


@triton.jit
def _camera(intrinsics: tl.tensor, mesh: tl.tensor) -> tl.tuple:
    k = intrinsics + mesh * 9
    return tl.load(k), tl.load(k + 1), tl.load(k + 2), tl.load(k + 3), tl.load(k + 4), tl.load(k + 5)


@triton.jit
def _point(vertices: tl.tensor, k: tl.tuple, vertex: tl.tensor, valid: tl.tensor) -> tl.tuple:
    at = vertices + vertex * 3
    return _project(k, tl.load(at, valid, 0.0), tl.load(at + 1, valid, 0.0), tl.load(at + 2, valid, 0.0))


@triton.jit
def _in_range(point: tl.tuple) -> tl.tensor:
    x, y, z = tl.abs(point[0]), tl.abs(point[1]), tl.abs(point[2])
    return (x <= _MAX_COORDINATE) & (y <= _MAX_COORDINATE) & (z <= _MAX_COORDINATE)


@triton.jit
def _numbers(faces: tl.tensor, span: tl.tensor, face: tl.tensor, valid: tl.tensor) -> tl.tuple:
    """A face's vertices, numbered through the whole batch."""
    at, first = faces + (tl.load(span + 2) + face) * 3, tl.load(span)
    return first + tl.load(at, valid, 0), first + tl.load(at + 1, valid, 0), first + tl.load(at + 2, valid, 0)


@triton.jit
def _triangle(vertices: tl.tensor, k: tl.tuple, numbers: tl.tuple, valid: tl.tensor) -> tl.tuple:
    a, b = _point(vertices, k, numbers[0], valid), _point(vertices, k, numbers[1], valid)
    return a, b, _point(vertices, k, numbers[2], valid)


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
def _key(
    a: tl.tuple, b: tl.tuple, c: tl.tuple, face: tl.tensor, column: tl.tensor, row: tl.tensor, near: tl.tensor
) -> tl.tensor:
    wa, wb, wc, total, depth = _weigh(a, b, c, column.to(near.dtype), row.to(near.dtype))
    inside = ((wa >= 0) & (wb >= 0) & (wc >= 0)) | ((wa <= 0) & (wb <= 0) & (wc <= 0))
    depth = _divide(depth, tl.where(total == 0, 1.0, total))
    key = depth.to(tl.float32).to(tl.int32, bitcast=True).to(tl.int64) << 32 | face  # positive floats sort as integers
    return tl.where(inside & (total != 0) & (depth >= near), key, _EMPTY)


@triton.jit
def small_faces_kernel(
    vertices: tl.tensor,
    faces: tl.tensor,
    spans: tl.tensor,
    intrinsics: tl.tensor,
    near_plane: tl.tensor,
    keys: tl.tensor,
    large: tl.tensor,
    large_counts: tl.tensor,
    most_faces: int,
    height: int,
    width: int,
    faults: tl.tensor,
    FACES: tl.constexpr,
) -> None:
    blocks = tl.cdiv(most_faces, FACES)
    mesh = (tl.program_id(0) // blocks).to(tl.int64)
    face = tl.program_id(0) % blocks * FACES + tl.arange(0, FACES)
    span, near, k = spans + mesh * 4, tl.load(near_plane), _camera(intrinsics, mesh)
    first, stop, present = tl.load(span), tl.load(span + 1), tl.load(span + 2) + face < tl.load(span + 3)
    numbers = _numbers(faces, span, face, present)
    valid = present & (tl.minimum(tl.minimum(numbers[0], numbers[1]), numbers[2]) >= first)
    valid &= tl.maximum(tl.maximum(numbers[0], numbers[1]), numbers[2]) < stop
    a, b, c = _triangle(vertices, k, numbers, valid)
    valid &= _in_range(a) & _in_range(b) & _in_range(c)
    tl.store(faults + tl.zeros_like(face), 1, present & ~valid)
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
def tiles_kernel(
    vertices: tl.tensor,
    faces: tl.tensor,
    spans: tl.tensor,
    intrinsics: tl.tensor,
    near_plane: tl.tensor,
    keys: tl.tensor,
    large: tl.tensor,
    large_counts: tl.tensor,
    most_faces: int,
    height: int,
    width: int,
    depths: tl.tensor,
    barycentrics: tl.tensor,
    face_index: tl.tensor,
    SIDE: tl.constexpr,
) -> None:
    across, down = tl.cdiv(width, SIDE), tl.cdiv(height, SIDE)
    mesh = (tl.program_id(0) // (across * down)).to(tl.int64)
    tile_left, tile_top = tl.program_id(0) % across * SIDE, tl.program_id(0) // across % down * SIDE
    column, row = tile_left + tl.arange(0, SIDE * SIDE) % SIDE, tile_top + tl.arange(0, SIDE * SIDE) // SIDE
    pixel, in_image = (mesh * height + row) * width + column, (column < width) & (row < height)
    best = tl.load(keys + pixel, in_image, _EMPTY)

    span, near, k = spans + mesh * 4, tl.load(near_plane), _camera(intrinsics, mesh)
    slot, count = 0, tl.load(large_counts + mesh)
    while slot < count:
        face = tl.load(large + mesh * most_faces + slot).to(tl.int64)
        a, b, c = _triangle(vertices, k, _numbers(faces, span, face, slot < count), slot < count)
        left, columns = _pixel_range(a, b, c, near, width, 0)
        top, rows = _pixel_range(a, b, c, near, height, 1)
        if (left < tile_left + SIDE) & (tile_left < left + columns) & (top < tile_top + SIDE) & (tile_top < top + rows):
            in_box = (column >= left) & (column < left + columns) & (row >= top) & (row < top + rows)
            best = tl.where(in_box, tl.minimum(best, _key(a, b, c, face, column, row, near)), best)
        slot += 1

    hit, nearest = in_image & (best < _EMPTY), best & 0x7FFFFFFF
    seen = _triangle(vertices, k, _numbers(faces, span, nearest, hit), hit)
    wa, wb, wc, total, depth = _weigh(seen[0], seen[1], seen[2], column.to(near.dtype), row.to(near.dtype))
    total = tl.where(hit, total, 1.0)
    tl.store(face_index + pixel, tl.where(hit, nearest, -1), in_image)
    tl.store(depths + pixel, tl.where(hit, _divide(depth, total), 0.0), in_image)
    for corner in tl.static_range(3):
        weight = tl.where(hit, _divide((wa, wb, wc)[corner], total), 0.0)
        tl.store(barycentrics + pixel + (2 * mesh + corner) * height * width, weight, in_image)


def draw(scene: tuple[Tensor, ...], most_faces: int, near: float, results: tuple[Tensor, ...], faults: Tensor) -> None:
    """As `cpu.draw`, except that a vertex which no face uses is no fault."""
    (batch, height, width), most_faces = results[0].shape, max(most_faces, 1)
    keys = torch.full_like(results[2], _EMPTY.value)
    large, large_counts = keys.new_empty(batch, most_faces, dtype=torch.int32), keys.new_zeros(batch, dtype=torch.int32)
    near_plane = scene[0].new_full((1,), near)  # a Python float would arrive as float32
    shared = *scene, near_plane, keys, large, large_counts, most_faces, height, width
    programs = batch * triton.cdiv(most_faces, FACES_PER_PROGRAM)
    small_faces_kernel[(programs,)](*shared, faults, FACES_PER_PROGRAM, **OPTIONS)
    tiles = triton.cdiv(height, TILE_SIDE) * triton.cdiv(width, TILE_SIDE)
    tiles_kernel[(batch * tiles,)](*shared, *results, TILE_SIDE, **OPTIONS)


@triton.jit
def gradient_kernel(
    vertices: tl.tensor,
    faces: tl.tensor,
    spans: tl.tensor,
    intrinsics: tl.tensor,
    through: tl.tensor,
    face_index: tl.tensor,
    on_depths: tl.tensor,
    on_barycentrics: tl.tensor,
    sums: tl.tensor,
    height: int,
    width: int,
    HAS_BARYCENTRICS: tl.constexpr,
    BY_PIXEL: tl.constexpr,
    PIXELS: tl.constexpr,
) -> None:
    blocks = tl.cdiv(height * width, PIXELS)
    mesh = (tl.program_id(0) // blocks).to(tl.int64)
    place = tl.program_id(0) % blocks * PIXELS + tl.arange(0, PIXELS)
    pixel = mesh * height * width + place
    face = tl.load(face_index + pixel, place < height * width, -1)
    hit = face >= 0
    numbers = _numbers(faces, spans + mesh * 4, face, hit)
    a, b, c = _triangle(vertices, _camera(intrinsics, mesh), numbers, hit)
    on_depth = tl.load(on_depths + pixel, hit, 0.0)
    area = height * width
    at, given = on_barycentrics + 3 * mesh * area + place, hit & HAS_BARYCENTRICS
    on_weights = tl.load(at, given, 0.0), tl.load(at + area, given, 0.0), tl.load(at + 2 * area, given, 0.0)
    u, v = (place % width).to(on_depth.dtype), (place // width).to(on_depth.dtype)
    weights = _weigh(a, b, c, u, v)
    share = _divide(tl.full((PIXELS,), 1.0, on_depth.dtype), tl.where(hit, weights[3], 1.0))
    x, y, z = _pull(a, b, c, u, v, on_depth, on_weights)
    pull = _back_through(_camera(through, mesh), x * share, y * share, z * share + on_depth)
    for corner in tl.static_range(3):
        row = pixel * 3 + corner if BY_PIXEL else numbers[corner]
        for axis in tl.static_range(3):
            tl.atomic_add(sums + row * 3 + axis, weights[corner] * share * pull[axis], hit, sem="relaxed")


def differentiate(scene: tuple[Tensor, ...], face_index: Tensor, upstream: tuple[Tensor, ...], sums: Tensor) -> None:
    """As `cpu.differentiate`. Atomic sums do not repeat exactly, so when that is asked for, PyTorch does the adding."""
    (batch, height, width), by_pixel = face_index.shape, torch.are_deterministic_algorithms_enabled()
    target = sums.new_zeros(3 * face_index.numel(), 3) if by_pixel else sums
    switches = upstream[1].numel() > 0, by_pixel, PIXELS_PER_PROGRAM
    programs = batch * triton.cdiv(height * width, PIXELS_PER_PROGRAM)
    gradient_kernel[(programs,)](*scene, face_index, *upstream, target, height, width, *switches, **OPTIONS)
    if by_pixel:
        sums.index_add_(0, corner_numbers(scene[1], scene[2], face_index, 0).movedim(0, -1).flatten(), target)
