"""The rasterizer in Triton.

A pixel keeps the minimum of a 64-bit key, depth above face index, so the order of drawing does not matter.
Small triangles are drawn one to a thread. Large ones go on a list, which has room for every face and so cannot
overflow, and several programs then share the pixels of each one's box. The cost so follows the area of the boxes.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from oneview.kernels.raster import arithmetic
from oneview.kernels.raster.corners import corner_indices
from oneview.kernels.support.gpu import divide, jit_shared

# Fused multiply-add would round the two sides of a shared edge differently and open cracks.
OPTIONS = {"num_warps": 4, "enable_fp_fusion": False}
FACES_PER_PROGRAM = 128
PIXELS_PER_PROGRAM = 128

_LARGE_FACES_AT_ONCE = 512  # over the whole batch
_MOST_SHARES = 16  # programs that divide one large face among them

_SMALL_BOX = tl.constexpr(64)  # the most pixels that one thread draws
_BOX_SLACK = tl.constexpr(arithmetic.BOX_SLACK)
_MAX_COORDINATE = tl.constexpr(arithmetic.MAX_COORDINATE)
_EMPTY = tl.constexpr(2**63 - 1)  # the key of a pixel that sees nothing
_FACE_BITS = tl.constexpr(0x7FFFFFFF)


_project = jit_shared(arithmetic.project)
_project_backward = jit_shared(arithmetic.project_backward)
_corner_weights = jit_shared(arithmetic.corner_weights)
_hit_gradient = jit_shared(arithmetic.hit_gradient)


@triton.jit
def _min3(a: tl.tensor, b: tl.tensor, c: tl.tensor) -> tl.tensor:
    return tl.minimum(tl.minimum(a, b), c)


@triton.jit
def _max3(a: tl.tensor, b: tl.tensor, c: tl.tensor) -> tl.tensor:
    return tl.maximum(tl.maximum(a, b), c)


@triton.jit
def load_camera(intrinsics: tl.tensor, mesh: tl.tensor) -> tl.tuple:
    """Read the first two rows of a mesh's intrinsics."""
    k = intrinsics + mesh * 9
    return tl.load(k), tl.load(k + 1), tl.load(k + 2), tl.load(k + 3), tl.load(k + 4), tl.load(k + 5)


@triton.jit
def load_indices(faces: tl.tensor, span: tl.tensor, face: tl.tensor, valid: tl.tensor) -> tl.tuple:
    """Read a face's three indices into the whole batch's packed vertices."""
    face_ptr = faces + (tl.load(span + 2) + face) * 3
    first_vertex = tl.load(span)
    i = first_vertex + tl.load(face_ptr, valid, 0)
    j = first_vertex + tl.load(face_ptr + 1, valid, 0)
    k = first_vertex + tl.load(face_ptr + 2, valid, 0)
    return i, j, k


@triton.jit
def _load_corner(vertices: tl.tensor, k: tl.tuple, vertex: tl.tensor, valid: tl.tensor) -> tl.tuple:
    vertex_ptr = vertices + vertex * 3
    x = tl.load(vertex_ptr, valid, 0.0)
    y = tl.load(vertex_ptr + 1, valid, 0.0)
    z = tl.load(vertex_ptr + 2, valid, 0.0)
    return _project(k, x, y, z)


@triton.jit
def load_triangle(vertices: tl.tensor, k: tl.tuple, indices: tl.tuple, valid: tl.tensor) -> tl.tuple:
    """Read and project a face's three corners."""
    a = _load_corner(vertices, k, indices[0], valid)
    b = _load_corner(vertices, k, indices[1], valid)
    c = _load_corner(vertices, k, indices[2], valid)
    return a, b, c


@triton.jit
def _in_range(point: tl.tuple) -> tl.tensor:
    x, y, z = tl.abs(point[0]), tl.abs(point[1]), tl.abs(point[2])
    return (x <= _MAX_COORDINATE) & (y <= _MAX_COORDINATE) & (z <= _MAX_COORDINATE)


@triton.jit
def _pixel_range(a: tl.tuple, b: tl.tuple, c: tl.tuple, near: tl.tensor, size: int, AXIS: tl.constexpr) -> tl.tuple:
    """Return the first pixel and the pixel count of a triangle's box along one image axis.

    A triangle that crosses the near plane may be seen anywhere, so its box is the whole image.
    """
    all_in_front = _min3(a[2], b[2], c[2]) >= near
    all_behind = _max3(a[2], b[2], c[2]) < near
    position_a = divide(a[AXIS], tl.maximum(a[2], near))
    position_b = divide(b[AXIS], tl.maximum(b[2], near))
    position_c = divide(c[AXIS], tl.maximum(c[2], near))
    low = _min3(position_a, position_b, position_c).to(tl.float64) - _BOX_SLACK
    high = _max3(position_a, position_b, position_c).to(tl.float64) + _BOX_SLACK
    first = tl.ceil(tl.minimum(tl.maximum(low, 0.0), size)).to(tl.int32)
    first = tl.where(all_in_front, first, 0)
    last = tl.floor(tl.minimum(tl.maximum(high, -1.0), size - 1)).to(tl.int32)
    last = tl.where(all_in_front, last, size - 1)
    return first, tl.where(all_behind, 0, tl.maximum(last + 1 - first, 0))


@triton.jit
def _key(
    a: tl.tuple, b: tl.tuple, c: tl.tuple, face: tl.tensor, column: tl.tensor, row: tl.tensor, near: tl.tensor
) -> tl.tensor:
    """Return a face's key at a pixel, or the empty key if the face does not cover it."""
    wa, wb, wc, total, depth = _corner_weights(a, b, c, column.to(near.dtype), row.to(near.dtype))
    inside = ((wa >= 0) & (wb >= 0) & (wc >= 0)) | ((wa <= 0) & (wb <= 0) & (wc <= 0))
    depth = divide(depth, tl.where(total == 0, 1.0, total))
    depth_bits = depth.to(tl.float32).to(tl.int32, bitcast=True)  # positive floats sort as integers
    key = (depth_bits.to(tl.int64) << 32) | face
    return tl.where(inside & (total != 0) & (depth >= near), key, _EMPTY)


@triton.jit
def small_faces_kernel(
    vertices: tl.tensor,
    faces: tl.tensor,
    spans: tl.tensor,
    intrinsics: tl.tensor,
    near_plane: tl.tensor,
    keys: tl.tensor,
    large_faces: tl.tensor,
    large_counts: tl.tensor,
    max_faces: int,
    height: int,
    width: int,
    faults: tl.tensor,
    FACES: tl.constexpr,
) -> None:
    """Check a block of one mesh's faces, draw the small ones into `keys`, and list the large ones with their areas."""
    blocks = tl.cdiv(max_faces, FACES)
    mesh = (tl.program_id(0) // blocks).to(tl.int64)
    face = tl.program_id(0) % blocks * FACES + tl.arange(0, FACES)
    span = spans + mesh * 4
    near = tl.load(near_plane)
    k = load_camera(intrinsics, mesh)
    first_vertex, stop_vertex = tl.load(span), tl.load(span + 1)
    first_face, stop_face = tl.load(span + 2), tl.load(span + 3)
    present = first_face + face < stop_face

    indices = load_indices(faces, span, face, present)
    valid = present & (_min3(indices[0], indices[1], indices[2]) >= first_vertex)
    valid &= _max3(indices[0], indices[1], indices[2]) < stop_vertex
    a, b, c = load_triangle(vertices, k, indices, valid)
    valid &= _in_range(a) & _in_range(b) & _in_range(c)
    tl.store(faults + tl.zeros_like(face), 1, present & ~valid)

    # The programs also share out the vertices, as one that no face uses may be bad too.
    first = first_vertex + tl.program_id(0) % blocks * FACES
    while first < stop_vertex:
        vertex = first + tl.arange(0, FACES)
        is_bad = (vertex < stop_vertex) & ~_in_range(_load_corner(vertices, k, vertex, vertex < stop_vertex))
        tl.store(faults + tl.zeros_like(face), 1, is_bad)
        first += blocks * FACES

    left, columns = _pixel_range(a, b, c, near, width, 0)
    top, rows = _pixel_range(a, b, c, near, height, 1)
    area = tl.where(valid, columns * rows, 0)
    is_large = area > _SMALL_BOX
    slot = tl.atomic_add(large_counts + mesh + tl.zeros_like(face), 1, is_large, sem="relaxed")
    tl.store(large_faces + (mesh * max_faces + slot) * 2, face, is_large)
    tl.store(large_faces + (mesh * max_faces + slot) * 2 + 1, area, is_large)

    area = tl.where(is_large, 0, area)
    columns = tl.maximum(columns, 1)
    step = 0
    steps = tl.max(area)
    while step < steps:
        column = left + step % columns
        row = top + step // columns
        key = _key(a, b, c, face, column, row, near)
        tl.atomic_min(keys + (mesh * height + row) * width + column, key, (step < area) & (key < _EMPTY), sem="relaxed")
        step += 1


@triton.jit
def large_faces_kernel(
    vertices: tl.tensor,
    faces: tl.tensor,
    spans: tl.tensor,
    intrinsics: tl.tensor,
    near_plane: tl.tensor,
    keys: tl.tensor,
    large_faces: tl.tensor,
    large_counts: tl.tensor,
    max_faces: int,
    height: int,
    width: int,
    list_shares: int,
    box_shares: int,
    PIXELS: tl.constexpr,
) -> None:
    """Draw one share of the box of each face in one share of a mesh's list, into `keys`."""
    mesh = (tl.program_id(0) // (list_shares * box_shares)).to(tl.int64)
    span = spans + mesh * 4
    slot = tl.program_id(0) // box_shares % list_shares
    count = tl.load(large_counts + mesh)
    while slot < count:
        entry = large_faces + (mesh * max_faces + slot) * 2
        area = tl.load(entry + 1)
        first_step = tl.program_id(0) % box_shares * PIXELS
        if first_step < area:
            near = tl.load(near_plane)
            face = tl.load(entry).to(tl.int64)
            indices = load_indices(faces, span, face, slot < count)
            a, b, c = load_triangle(vertices, load_camera(intrinsics, mesh), indices, slot < count)
            left, columns = _pixel_range(a, b, c, near, width, 0)
            top, _rows = _pixel_range(a, b, c, near, height, 1)
            while first_step < area:
                step = first_step + tl.arange(0, PIXELS)
                column = left + step % columns
                row = top + step // columns
                key = _key(a, b, c, face, column, row, near)
                key_ptr = keys + (mesh * height + row) * width + column
                tl.atomic_min(key_ptr, key, (step < area) & (key < _EMPTY), sem="relaxed")
                first_step += box_shares * PIXELS
        slot += list_shares


@triton.jit
def resolve_kernel(
    vertices: tl.tensor,
    faces: tl.tensor,
    spans: tl.tensor,
    intrinsics: tl.tensor,
    keys: tl.tensor,
    depths: tl.tensor,
    barycentrics: tl.tensor,
    face_index: tl.tensor,
    height: int,
    width: int,
    PIXELS: tl.constexpr,
) -> None:
    """Write the results of a block of pixels, from their keys."""
    blocks = tl.cdiv(height * width, PIXELS)
    mesh = (tl.program_id(0) // blocks).to(tl.int64)
    image_pixel = tl.program_id(0) % blocks * PIXELS + tl.arange(0, PIXELS)
    pixel = mesh * height * width + image_pixel
    in_image = image_pixel < height * width
    best = tl.load(keys + pixel, in_image, _EMPTY)

    hit = in_image & (best < _EMPTY)
    nearest = best & _FACE_BITS
    corners = load_triangle(
        vertices, load_camera(intrinsics, mesh), load_indices(faces, spans + mesh * 4, nearest, hit), hit
    )
    u = (image_pixel % width).to(depths.dtype.element_ty)
    v = (image_pixel // width).to(depths.dtype.element_ty)
    wa, wb, wc, total, depth = _corner_weights(corners[0], corners[1], corners[2], u, v)
    total = tl.where(hit, total, 1.0)
    tl.store(face_index + pixel, tl.where(hit, nearest, -1), in_image)
    tl.store(depths + pixel, tl.where(hit, divide(depth, total), 0.0), in_image)
    inverse_total = divide(tl.full((PIXELS,), 1.0, total.dtype), total)  # as on the CPU, so that the two round alike
    for corner in tl.static_range(3):
        weight = tl.where(hit, (wa, wb, wc)[corner] * inverse_total, 0.0)
        # `pixel` already counts one of each earlier mesh's three planes.
        tl.store(barycentrics + pixel + (2 * mesh + corner) * height * width, weight, in_image)


def draw(scene: tuple[Tensor, ...], max_faces: int, near: float, results: tuple[Tensor, ...], faults: Tensor) -> None:
    """Do what `cpu.draw` does."""
    depth, _, face_index = results
    batch, height, width = depth.shape
    max_faces = max(max_faces, 1)
    keys = torch.full_like(face_index, _EMPTY.value)
    large_faces = keys.new_empty(batch, max_faces, 2, dtype=torch.int32)
    large_counts = keys.new_zeros(batch, dtype=torch.int32)
    near_plane = depth.new_full((1,), near)  # a Python float would arrive as float32
    shared = *scene, near_plane, keys, large_faces, large_counts, max_faces, height, width

    blocks = triton.cdiv(max_faces, FACES_PER_PROGRAM)
    small_faces_kernel[(batch * blocks,)](*shared, faults, FACES=FACES_PER_PROGRAM, **OPTIONS)
    pixel_blocks = triton.cdiv(height * width, PIXELS_PER_PROGRAM)
    list_shares = min(max_faces, triton.cdiv(_LARGE_FACES_AT_ONCE, batch))
    box_shares = min(triton.cdiv(pixel_blocks, 8), _MOST_SHARES)
    grid = (batch * list_shares * box_shares,)
    large_faces_kernel[grid](*shared, list_shares, box_shares, PIXELS=PIXELS_PER_PROGRAM, **OPTIONS)
    resolve_kernel[(batch * pixel_blocks,)](*scene, keys, *results, height, width, PIXELS=PIXELS_PER_PROGRAM, **OPTIONS)


@triton.jit
def gradient_kernel(
    vertices: tl.tensor,
    faces: tl.tensor,
    spans: tl.tensor,
    intrinsics: tl.tensor,
    backward_intrinsics: tl.tensor,
    face_index: tl.tensor,
    grad_depths: tl.tensor,
    grad_barycentrics: tl.tensor,
    sums: tl.tensor,
    height: int,
    width: int,
    HAS_BARYCENTRICS: tl.constexpr,
    BY_PIXEL: tl.constexpr,
    PIXELS: tl.constexpr,
) -> None:
    """Add a block of pixels' gradients to `sums`, which has a row for each vertex, or three for each pixel."""
    area = height * width
    blocks = tl.cdiv(area, PIXELS)
    mesh = (tl.program_id(0) // blocks).to(tl.int64)
    image_pixel = tl.program_id(0) % blocks * PIXELS + tl.arange(0, PIXELS)
    pixel = mesh * height * width + image_pixel
    face = tl.load(face_index + pixel, image_pixel < area, -1)
    hit = face >= 0
    indices = load_indices(faces, spans + mesh * 4, face, hit)
    a, b, c = load_triangle(vertices, load_camera(intrinsics, mesh), indices, hit)

    grad_depth = tl.load(grad_depths + pixel, hit, 0.0)
    grad_ptr = grad_barycentrics + 3 * mesh * area + image_pixel
    given = hit & HAS_BARYCENTRICS
    grad_weights = (
        tl.load(grad_ptr, given, 0.0),
        tl.load(grad_ptr + area, given, 0.0),
        tl.load(grad_ptr + 2 * area, given, 0.0),
    )

    u = (image_pixel % width).to(grad_depth.dtype)
    v = (image_pixel // width).to(grad_depth.dtype)
    wa, wb, wc, total, _ = _corner_weights(a, b, c, u, v)
    inverse_total = divide(tl.full((PIXELS,), 1.0, grad_depth.dtype), tl.where(hit, total, 1.0))
    grad_x, grad_y, grad_z = _hit_gradient(a, b, c, u, v, grad_depth, grad_weights)
    k = load_camera(backward_intrinsics, mesh)
    gradient = _project_backward(k, grad_x * inverse_total, grad_y * inverse_total, grad_z * inverse_total + grad_depth)
    for corner in tl.static_range(3):
        row = pixel * 3 + corner if BY_PIXEL else indices[corner]
        barycentric = (wa, wb, wc)[corner] * inverse_total
        for axis in tl.static_range(3):
            tl.atomic_add(sums + row * 3 + axis, barycentric * gradient[axis], hit, sem="relaxed")


def differentiate(
    scene: tuple[Tensor, ...], face_index: Tensor, upstream: tuple[Tensor, ...], grad_vertices: Tensor
) -> None:
    """Do what `cpu.differentiate` does.

    Atomic sums do not repeat exactly. So in deterministic mode each pixel gets separate rows, and PyTorch adds them up.
    """
    _, faces, spans, _, _ = scene
    grad_depth, grad_barycentrics = upstream
    batch, height, width = face_index.shape
    by_pixel = torch.are_deterministic_algorithms_enabled()
    sums = grad_vertices.new_zeros(3 * face_index.numel(), 3) if by_pixel else grad_vertices
    blocks = triton.cdiv(height * width, PIXELS_PER_PROGRAM)
    gradient_kernel[(batch * blocks,)](
        *scene,
        face_index,
        grad_depth,
        grad_barycentrics,
        sums,
        height,
        width,
        HAS_BARYCENTRICS=grad_barycentrics.numel() > 0,
        BY_PIXEL=by_pixel,
        PIXELS=PIXELS_PER_PROGRAM,
        **OPTIONS,
    )
    if by_pixel:
        corners = corner_indices(faces, spans, face_index, empty=0)  # (3, B, H, W)
        grad_vertices.index_add_(0, corners.movedim(0, -1).flatten(), sums)
