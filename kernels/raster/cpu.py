"""The rasterizer in Numba: triangles are walked into a z-buffer, and then each pixel is worked out once.

In the inner loops, indices are cast to unsigned integers, for which Numba leaves out its test for negative ones.
"""

import math
from typing import Any

import numpy as np
from numba import njit, prange
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from oneview.kernels.raster import arithmetic
from oneview.kernels.raster.arithmetic import BOX_SLACK, MAX_COORDINATE
from oneview.kernels.support.lanes import WIDTH, as_float32, bits, load, maximum, minimum, splat, store, where
from oneview.kernels.support.threads import SERIAL_BELOW, inlined, thread_count, threaded

_WIDE = 4  # a box with more columns than this is drawn in vector lanes
_VERY_WIDE = 48  # and with more than this, each row is first cut down to the triangle
_LONG_RUN = 6  # a face that is seen again this many pixels to the right is resolved in vector lanes

_project = inlined(arithmetic.project)
_project_backward = inlined(arithmetic.project_backward)
_corner_weights = inlined(arithmetic.corner_weights)
_hit_gradient = inlined(arithmetic.hit_gradient)


@inlined
def _first_two_rows(k: np.ndarray) -> Any:
    return k[0, 0], k[0, 1], k[0, 2], k[1, 0], k[1, 1], k[1, 2]


@inlined
def face_corners(points: np.ndarray, faces: np.ndarray, face: int) -> Any:
    a, b, c = np.uint64(faces[face, 0]), np.uint64(faces[face, 1]), np.uint64(faces[face, 2])
    return (
        (points[0, a], points[1, a], points[2, a]),
        (points[0, b], points[1, b], points[2, b]),
        (points[0, c], points[1, c], points[2, c]),
    )


@njit(cache=True)
def project_vertices(vertices: np.ndarray, intrinsics: np.ndarray) -> np.ndarray:
    """Return K p as (3, V). A vertex that is not finite, or too far out, gets a z of NaN."""
    points = np.empty((3, len(vertices)), vertices.dtype)
    flat = vertices.reshape(-1)
    k = _first_two_rows(intrinsics)
    limit = vertices.dtype.type(MAX_COORDINATE)
    nan = vertices.dtype.type(np.nan)
    for vertex in range(len(vertices)):
        x, y, z = _project(k, flat[3 * vertex], flat[3 * vertex + 1], flat[3 * vertex + 2])
        usable = (abs(x) <= limit) & (abs(y) <= limit) & (abs(z) <= limit)
        z = z if usable else nan
        points[0, vertex] = x
        points[1, vertex] = y
        points[2, vertex] = z
    return points


@njit(cache=True, error_model="numpy")
def _pixel_ranges(coordinates: np.ndarray, depths: np.ndarray, near: float, size: int) -> np.ndarray:
    """Return each vertex's first and stop pixel (V, 2) along one axis. A triangle's box spans those of its vertices."""
    ranges = np.empty(2 * len(coordinates), np.int16)
    for vertex in range(len(coordinates)):
        position = np.float64(coordinates[vertex] / depths[vertex])
        in_front = depths[vertex] >= near  # or else the visible piece of its triangles may be anywhere
        low = position - BOX_SLACK if in_front else 0.0
        high = position + BOX_SLACK if in_front else np.inf
        first = np.ceil(min(max(low, 0.0), size))
        last = np.floor(min(max(high, -1.0), size - 1.0))
        ranges[2 * vertex] = np.int32(first)
        ranges[2 * vertex + 1] = np.int32(last) + 1
    return ranges.reshape(-1, 2)


@inlined
def _edge_function(p: Any, q: Any, sign: float, slack: float) -> tuple[float, float, float]:
    """Return the column slope, row slope and constant of a function that is not negative on an edge's inner side."""
    px, py, pz = np.float64(p[0]), np.float64(p[1]), np.float64(p[2])
    qx, qy, qz = q
    return sign * (py * qz - pz * qy), sign * (pz * qx - px * qz), sign * (px * qy - py * qx) + slack


@inlined
def _edge_functions(corners: Any, image_size: int, epsilon: float) -> Any:
    """Return a triangle's three edge functions, loosened by more than the rounding of its weights."""
    a, b, c = corners
    magnitude = max(abs(a[0]), abs(b[0]), abs(c[0]), abs(a[1]), abs(b[1]), abs(c[1]))  # of a sheared coordinate
    magnitude += image_size * max(abs(a[2]), abs(b[2]), abs(c[2]))
    slack = 8 * epsilon * magnitude * magnitude
    opposite = _edge_function(b, c, 1.0, 0.0)
    sign = 1.0 if opposite[0] * a[0] + opposite[1] * a[1] + opposite[2] * a[2] >= 0 else -1.0
    return _edge_function(b, c, sign, slack), _edge_function(c, a, sign, slack), _edge_function(a, b, sign, slack)


@inlined
def _cut_row(edge: Any, row: int, start: float, stop: float) -> tuple[float, float]:
    """Narrow the columns from `start` to `stop` to the inner side of an edge."""
    column_slope, row_slope, constant = edge
    crossing = -(row_slope * row + constant) / column_slope
    start = max(start, crossing) if column_slope > 0 else start
    stop = min(stop, crossing + 1) if column_slope < 0 else stop
    return start, stop


@inlined
def _depth_and_barycentrics(a: Any, b: Any, c: Any, u: Any, v: Any, one: Any) -> Any:
    wa, wb, wc, total, depth = _corner_weights(a, b, c, u, v)
    inverse_total = one / total
    return depth / total, wa * inverse_total, wb * inverse_total, wc * inverse_total


@inlined
def _splat_corner(corner: Any) -> Any:
    return splat(corner[0]), splat(corner[1]), splat(corner[2])


@inlined
def _splat_corners(corners: Any) -> Any:
    return _splat_corner(corners[0]), _splat_corner(corners[1]), _splat_corner(corners[2])


@njit(cache=True, error_model="numpy", _nrt=False)
def _draw_wide(corners: Any, face: int, box: Any, top: int, near: float, column_u: np.ndarray, buffers: Any) -> None:
    """Draw one face 16 pixels at a time, into buffers that start at row `top`. `column_u` is each column's u."""
    left, right, first_row, stop_row = box
    depths, nearest = buffers
    real = column_u.dtype.type
    a, b, c = _splat_corners(corners)
    zero = splat(real(0))
    edges = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    if right - left > _VERY_WIDE:
        edges = _edge_functions(corners, max(right, stop_row), np.finfo(column_u.dtype).eps)

    for row in range(first_row, stop_row):
        start, stop = np.float64(left), np.float64(right)
        if right - left > _VERY_WIDE:
            start, stop = _cut_row(edges[0], row, start, stop)
            start, stop = _cut_row(edges[1], row, start, stop)
            start, stop = _cut_row(edges[2], row, start, stop)
            if start >= stop:
                continue
        for column in range(int(start), int(stop), WIDTH):
            u = load(column_u, column)
            offset = (row - top) * depths.shape[1] + column
            wa, wb, wc, total, depth = _corner_weights(a, b, c, u, splat(real(row)))
            depth = depth / total
            # Each test passes where its number is not negative. Joining masks would be slow without AVX-512.
            inside = maximum(minimum(minimum(wa, wb), wc), zero - maximum(maximum(wa, wb), wc))
            in_box = splat(real(right - 1)) - u
            in_front = depth - splat(near)
            margin = minimum(minimum(inside, in_box), in_front)  # NaN if the depth is
            previous = load(depths, offset)
            depth = where(zero <= margin, as_float32(depth), previous)
            store(nearest, offset, where(depth < previous, splat(np.int32(face)), load(nearest, offset)))
            store(depths, offset, minimum(depth, previous))


@njit(cache=True, error_model="numpy")
def _nearest_faces(points: np.ndarray, faces: np.ndarray, near: float, size: Any, band: Any) -> tuple[np.ndarray, bool]:
    """Run the depth test on the rows in `band`.

    Returns:
        The nearest face at each pixel, with 16 spare columns for the lanes to overshoot into, and whether any face
        refers to a vertex that is not there.
    """
    height, width = size
    top, bottom = band
    real = points.dtype.type
    columns = _pixel_ranges(points[0], points[2], near, width)
    rows = _pixel_ranges(points[1], points[2], near, height)
    depths = np.full((bottom - top, width + WIDTH), np.inf, np.float32)
    nearest = np.full(depths.shape, -1, np.int32)
    column_u = np.arange(width + WIDTH).astype(points.dtype)
    has_bad_index = False

    for face in range(len(faces)):
        i, j, k = np.uint64(faces[face, 0]), np.uint64(faces[face, 1]), np.uint64(faces[face, 2])
        if max(i, j, k) >= np.uint64(len(rows)):
            has_bad_index = True
            continue
        first_row = max(min(rows[i, 0], rows[j, 0], rows[k, 0]), top)
        stop_row = min(max(rows[i, 1], rows[j, 1], rows[k, 1]), bottom)
        if first_row >= stop_row:
            continue
        left = min(columns[i, 0], columns[j, 0], columns[k, 0])
        right = max(columns[i, 1], columns[j, 1], columns[k, 1])
        a, b, c = face_corners(points, faces, face)
        if right - left > _WIDE:
            if max(a[2], b[2], c[2]) >= near and not np.isnan(a[2] + b[2] + c[2]):
                _draw_wide((a, b, c), face, (left, right, first_row, stop_row), top, near, column_u, (depths, nearest))
            continue
        for row in range(first_row, stop_row):
            band_row = np.uint32(row - top)
            for column in range(np.uint32(left), np.uint32(right)):
                wa, wb, wc, total, depth = _corner_weights(a, b, c, column_u[column], real(row))
                inside = (min(wa, wb, wc) >= 0) | (max(wa, wb, wc) <= 0)
                depth /= total
                wins = inside & (depth >= near) & (np.float32(depth) < depths[band_row, column])
                depths[band_row, column] = np.float32(depth) if wins else depths[band_row, column]
                nearest[band_row, column] = face if wins else nearest[band_row, column]
    return nearest, has_bad_index


@njit(cache=True, error_model="numpy")
def _resolve(points: np.ndarray, faces: np.ndarray, nearest: np.ndarray, top: int, results: Any) -> None:
    """Fill one mesh's `results` from row `top` on, given the nearest faces.

    A run of one face is done in lanes. What overshoots the run is overwritten by the pixels that follow.
    """
    depths, barycentrics, face_index = results
    real = points.dtype.type
    width = depths.shape[1]
    column_u = np.arange(nearest.shape[1]).astype(points.dtype)
    for band_row in range(len(nearest)):
        row = top + band_row
        row_faces = nearest[band_row]
        for pixel in range(width):
            face_index[row, pixel] = row_faces[pixel]

        column = 0
        while column < width:
            y, x = np.uint64(row), np.uint64(column)
            face = row_faces[x]
            if face == row_faces[x + np.uint64(_LONG_RUN)] and column + WIDTH <= width:
                depth = wa = wb = wc = splat(real(0))
                if face >= 0:
                    a, b, c = _splat_corners(face_corners(points, faces, np.uint32(face)))
                    u, v = load(column_u, column), splat(real(row))
                    depth, wa, wb, wc = _depth_and_barycentrics(a, b, c, u, v, splat(real(1)))
                store(depths, row * width + column, depth)
                for corner, weights in enumerate((wa, wb, wc)):
                    store(barycentrics, corner * depths.size + row * width + column, weights)
                same_face = bits(load(row_faces, column) == splat(face))
                column += trailing_zeros(~same_face)
                continue

            values = real(0), real(0), real(0), real(0)
            if face >= 0:
                a, b, c = face_corners(points, faces, np.uint32(face))
                values = _depth_and_barycentrics(a, b, c, column_u[x], real(row), real(1))
            depths[y, x] = values[0]
            barycentrics[0, y, x] = values[1]
            barycentrics[1, y, x] = values[2]
            barycentrics[2, y, x] = values[3]
            column += 1


@njit(cache=True)
def _has_nan(values: np.ndarray) -> bool:
    count = 0  # counted, because a loop with an early exit is not vectorised
    for index in range(len(values)):
        count += values[index] != values[index]
    return count > 0


@threaded
def _draw(scene: Any, near: float, bands: int, results: Any, faults: np.ndarray) -> None:
    """Draw each mesh as `bands` horizontal bands, each of which is one thread's task."""
    vertices, faces, spans, intrinsics = scene
    depths, barycentrics, face_index = results
    batch, height, width = depths.shape
    for task in prange(batch * bands):
        mesh, band = divmod(np.int64(task), bands)
        first_vertex, stop_vertex, first_face, stop_face = spans[mesh]
        points = project_vertices(vertices[first_vertex:stop_vertex], intrinsics[mesh])
        mesh_faces = faces[first_face:stop_face]
        top = band * height // bands
        bottom = (band + 1) * height // bands
        nearest, has_bad_index = _nearest_faces(points, mesh_faces, near, (height, width), (top, bottom))
        _resolve(points, mesh_faces, nearest, top, (depths[mesh], barycentrics[mesh], face_index[mesh]))
        if has_bad_index or _has_nan(points[2]):
            faults[0] = 1


def draw(scene: tuple[Tensor, ...], max_faces: int, near: float, results: tuple[Tensor, ...], faults: Tensor) -> None:
    """Rasterize a packed batch. All tensors must be contiguous, and `op.draw_faces` gives their shapes.

    Args:
        scene: The vertices, faces, spans and intrinsics.
        max_faces: The face count of the largest mesh.
        near: The clipping plane.
        results: The depth, barycentrics and face index to fill.
        faults: (1,), which is set to 1 if a vertex or an index is bad.
    """
    scene_arrays = as_arrays(scene)
    batch, height, width = results[0].shape
    is_small = batch * (height * width + max_faces) < SERIAL_BELOW
    bands = 1 if is_small else math.ceil(thread_count() / batch)  # with few meshes, threads share an image
    real = scene_arrays[0].dtype.type
    _draw(scene_arrays, real(near), bands, as_arrays(results), faults.numpy(), serial=is_small)


@njit(cache=True, error_model="numpy")
def _add_mesh_gradient(mesh: Any, k: Any, face_index: np.ndarray, upstream: Any, grad_vertices: np.ndarray) -> None:
    points, faces = mesh
    grad_depths, grad_barycentrics = upstream
    real = grad_vertices.dtype.type
    for row in range(face_index.shape[0]):
        for column in range(face_index.shape[1]):
            face = face_index[row, column]
            if face < 0:
                continue
            grad_depth = grad_depths[row, column]
            grad_weights = real(0), real(0), real(0)
            if grad_barycentrics.size:
                grad_weights = (
                    grad_barycentrics[0, row, column],
                    grad_barycentrics[1, row, column],
                    grad_barycentrics[2, row, column],
                )

            a, b, c = face_corners(points, faces, np.uint64(face))
            u, v = real(column), real(row)
            wa, wb, wc, total, _ = _corner_weights(a, b, c, u, v)
            grad_x, grad_y, grad_z = _hit_gradient(a, b, c, u, v, grad_depth, grad_weights)
            inverse_total = real(1) / total
            grad_x, grad_y, grad_z = _project_backward(
                k, grad_x * inverse_total, grad_y * inverse_total, grad_z * inverse_total + grad_depth
            )
            for corner in range(3):
                vertex = np.uint64(faces[np.uint64(face), corner])
                barycentric = (wa, wb, wc)[corner] * inverse_total
                grad_vertices[vertex, 0] += barycentric * grad_x
                grad_vertices[vertex, 1] += barycentric * grad_y
                grad_vertices[vertex, 2] += barycentric * grad_z


@threaded
def _differentiate(scene: Any, face_index: np.ndarray, upstream: Any, grad_vertices: np.ndarray) -> None:
    vertices, faces, spans, intrinsics, backward_intrinsics = scene
    grad_depths, grad_barycentrics = upstream
    for mesh in prange(len(spans)):
        first_vertex, stop_vertex, first_face, stop_face = spans[mesh]
        points = project_vertices(vertices[first_vertex:stop_vertex], intrinsics[mesh])
        _add_mesh_gradient(
            (points, faces[first_face:stop_face]),
            _first_two_rows(backward_intrinsics[mesh]),
            face_index[mesh],
            (grad_depths[mesh], grad_barycentrics[mesh]),
            grad_vertices[first_vertex:stop_vertex],
        )


def differentiate(
    scene: tuple[Tensor, ...], face_index: Tensor, upstream: tuple[Tensor, ...], grad_vertices: Tensor
) -> None:
    """Carry the gradients of `draw`'s results back to the vertices. All tensors must be contiguous.

    Args:
        scene: `draw`'s four tensors, and then the intrinsics (B, 3, 3) to carry the gradient back through.
        face_index: (B, H, W), as drawn.
        upstream: The gradients for the depth and for the barycentrics. The second may be empty.
        grad_vertices: (V, 3), to which the gradient is added.
    """
    is_one_mesh = len(face_index) == 1
    _differentiate(as_arrays(scene), face_index.numpy(), as_arrays(upstream), grad_vertices.numpy(), serial=is_one_mesh)


def as_arrays(tensors: tuple[Tensor, ...]) -> tuple[np.ndarray, ...]:
    return tuple(tensor.numpy() for tensor in tensors)
