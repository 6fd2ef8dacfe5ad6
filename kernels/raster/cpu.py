"""The rasterizer in Numba: triangles are walked into a z-buffer, and then each pixel is worked out once."""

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
_LONG = 48  # and with more than this, each row is first cut down to the triangle

_project, _weigh = inlined(arithmetic.project), inlined(arithmetic.weigh)
_pull, _back_through = inlined(arithmetic.pull), inlined(arithmetic.back_through)


@inlined
def _rows(k: np.ndarray) -> Any:
    return k[0, 0], k[0, 1], k[0, 2], k[1, 0], k[1, 1], k[1, 2]


@inlined
def _corners(points: np.ndarray, faces: np.ndarray, face: int) -> Any:
    a, b, c = np.uint64(faces[face, 0]), np.uint64(faces[face, 1]), np.uint64(faces[face, 2])
    return (
        (points[0, a], points[1, a], points[2, a]),
        (points[0, b], points[1, b], points[2, b]),
        (points[0, c], points[1, c], points[2, c]),
    )


@njit(cache=True)
def _projected(vertices: np.ndarray, intrinsics: np.ndarray) -> np.ndarray:
    """(3, V). A vertex that is not finite, or too far out, gets a z of NaN."""
    points, flat, k = np.empty((3, len(vertices)), vertices.dtype), vertices.reshape(-1), _rows(intrinsics)
    limit, nothing = vertices.dtype.type(MAX_COORDINATE), vertices.dtype.type(np.nan)
    for vertex in range(len(vertices)):
        x, y, z = _project(k, flat[3 * vertex], flat[3 * vertex + 1], flat[3 * vertex + 2])
        usable = (abs(x) <= limit) & (abs(y) <= limit) & (abs(z) <= limit)
        points[0, vertex], points[1, vertex], points[2, vertex] = x, y, z if usable else nothing
    return points


@njit(cache=True, error_model="numpy")
def _pixel_ranges(along: np.ndarray, depths: np.ndarray, near: float, size: int) -> np.ndarray:
    """(V, 2) the first and stop pixel on one axis. A triangle's box spans those of its vertices."""
    ranges = np.empty(2 * len(along), np.int16)
    for vertex in range(len(along)):
        at = np.float64(along[vertex] / depths[vertex])
        in_front = depths[vertex] >= near  # or else the visible part of its triangles may be anywhere
        ranges[2 * vertex] = np.int32(np.ceil(min(max(at - BOX_SLACK if in_front else 0.0, 0.0), size)))
        last = np.floor(min(max(at + BOX_SLACK if in_front else np.inf, -1.0), size - 1.0))
        ranges[2 * vertex + 1] = np.int32(last) + 1
    return ranges.reshape(-1, 2)


@inlined
def _edge_limit(p: Any, q: Any, sign: float, slack: float) -> tuple[float, float, float]:
    """(per column, per row, constant) of a function that is not negative on the inner side of an edge."""
    px, py, pz, qx, qy, qz = np.float64(p[0]), np.float64(p[1]), np.float64(p[2]), q[0], q[1], q[2]
    return sign * (py * qz - pz * qy), sign * (pz * qx - px * qz), sign * (px * qy - py * qx) + slack


@inlined
def _edge_limits(a: Any, b: Any, c: Any, side: int, epsilon: float) -> Any:
    """Those of a triangle, loosened by more than the rounding of its weights."""
    reach = max(abs(a[0]), abs(b[0]), abs(c[0]), abs(a[1]), abs(b[1]), abs(c[1]))
    reach += side * max(abs(a[2]), abs(b[2]), abs(c[2]))
    opposite = _edge_limit(b, c, 1.0, 0.0)
    sign = 1.0 if opposite[0] * a[0] + opposite[1] * a[1] + opposite[2] * a[2] >= 0 else -1.0
    slack = 8 * epsilon * reach * reach
    return _edge_limit(b, c, sign, slack), _edge_limit(c, a, sign, slack), _edge_limit(a, b, sign, slack)


@inlined
def _cut(limit: Any, row: int, low: float, high: float) -> tuple[float, float]:
    crossing = -(limit[1] * row + limit[2]) / limit[0]
    return max(low, crossing) if limit[0] > 0 else low, min(high, crossing + 1) if limit[0] < 0 else high


@inlined
def _normalized(weighed: Any, one: Any) -> Any:
    """Depth and the three barycentrics."""
    wa, wb, wc, total, depth = weighed
    share = one / total
    return depth / total, wa * share, wb * share, wc * share


@inlined
def _spread(corner: Any) -> Any:
    return splat(corner[0]), splat(corner[1]), splat(corner[2])


@njit(cache=True, error_model="numpy", _nrt=False)
def _draw_wide(corners: Any, face: int, box: Any, top: int, near: float, steps: np.ndarray, buffers: Any) -> None:
    """`steps` counts the columns, in the working precision."""
    (left, right, first_row, stop_row), (depths, nearest), real = box, buffers, steps.dtype.type
    a, b, c, zero = _spread(corners[0]), _spread(corners[1]), _spread(corners[2]), splat(real(0))
    limits = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    if right - left > _LONG:
        limits = _edge_limits(corners[0], corners[1], corners[2], max(right, stop_row), np.finfo(steps.dtype).eps)
    for row in range(first_row, stop_row):
        low, high = np.float64(left), np.float64(right)
        if right - left > _LONG:
            low, high = _cut(limits[0], row, low, high)
            low, high = _cut(limits[1], row, low, high)
            low, high = _cut(limits[2], row, low, high)
            if low >= high:
                continue
        for column in range(int(low), int(high), WIDTH):
            u, at = load(steps, column), (row - top) * depths.shape[1] + column
            wa, wb, wc, total, depth = _weigh(a, b, c, u, splat(real(row)))
            # The tests are merged as numbers, since joining masks is slow without AVX-512.
            inside = maximum(minimum(minimum(wa, wb), wc), zero - maximum(maximum(wa, wb), wc))
            depth, earlier = depth / total, load(depths, at)
            margin = minimum(minimum(inside, splat(real(right - 1)) - u), depth - splat(near))  # NaN if the depth is
            depth = where(zero <= margin, as_float32(depth), earlier)
            store(nearest, at, where(depth < earlier, splat(np.int32(face)), load(nearest, at)))
            store(depths, at, minimum(depth, earlier))


@njit(cache=True, error_model="numpy")
def _nearest_faces(points: np.ndarray, faces: np.ndarray, near: float, size: Any, band: Any) -> tuple[np.ndarray, bool]:
    """For the rows in `band`, with spare columns. Also whether any face refers to a vertex that is not there."""
    (height, width), (top, bottom), real, misnumbered = size, band, points.dtype.type, False
    columns, rows = _pixel_ranges(points[0], points[2], near, width), _pixel_ranges(points[1], points[2], near, height)
    depths = np.full((bottom - top, width + WIDTH), np.inf, np.float32)
    nearest, steps = np.full(depths.shape, -1, np.int32), np.arange(width + WIDTH).astype(points.dtype)
    for face in range(len(faces)):
        i, j, k = np.uint64(faces[face, 0]), np.uint64(faces[face, 1]), np.uint64(faces[face, 2])
        if max(i, j, k) >= np.uint64(len(rows)):
            misnumbered = True
            continue
        first_row = max(min(rows[i, 0], rows[j, 0], rows[k, 0]), top)
        stop_row = min(max(rows[i, 1], rows[j, 1], rows[k, 1]), bottom)
        if first_row >= stop_row:
            continue
        left, right = min(columns[i, 0], columns[j, 0], columns[k, 0]), max(columns[i, 1], columns[j, 1], columns[k, 1])
        a, b, c = _corners(points, faces, face)
        if right - left > _WIDE:
            if max(a[2], b[2], c[2]) >= near and not np.isnan(a[2] + b[2] + c[2]):
                _draw_wide((a, b, c), face, (left, right, first_row, stop_row), top, near, steps, (depths, nearest))
            continue
        for row in range(first_row, stop_row):
            line = np.uint32(row - top)
            for column in range(np.uint32(left), np.uint32(right)):
                wa, wb, wc, total, depth = _weigh(a, b, c, steps[column], real(row))
                inside = (min(wa, wb, wc) >= 0) | (max(wa, wb, wc) <= 0)
                depth /= total
                wins = inside & (depth >= near) & (np.float32(depth) < depths[line, column])
                depths[line, column] = np.float32(depth) if wins else depths[line, column]
                nearest[line, column] = face if wins else nearest[line, column]
    return nearest, misnumbered


@njit(cache=True, error_model="numpy")
def _resolve(points: np.ndarray, faces: np.ndarray, nearest: np.ndarray, top: int, results: Any) -> None:
    """`results` are one mesh's. A run of one face is done in lanes, and what overshoots it is then overwritten."""
    (depths, barycentrics, face_index), real = results, points.dtype.type
    width, steps = depths.shape[1], np.arange(nearest.shape[1]).astype(points.dtype)
    for line in range(len(nearest)):
        row, column, own = top + line, 0, nearest[line]
        for pixel in range(width):
            face_index[row, pixel] = own[pixel]
        while column < width:
            at, place = np.uint64(row), np.uint64(column)
            face = own[place]
            if face == own[place + np.uint64(_WIDE + 2)] and column + WIDTH <= width:
                depth = wa = wb = wc = splat(real(0))
                if face >= 0:
                    a, b, c = _corners(points, faces, np.uint32(face))
                    lanes = _weigh(_spread(a), _spread(b), _spread(c), load(steps, column), splat(real(row)))
                    depth, wa, wb, wc = _normalized(lanes, splat(real(1)))
                store(depths, row * width + column, depth)
                for corner, weights in enumerate((wa, wb, wc)):
                    store(barycentrics, corner * depths.size + row * width + column, weights)
                column += trailing_zeros(~bits(load(own, column) == splat(face)))
                continue
            values = real(0), real(0), real(0), real(0)
            if face >= 0:
                a, b, c = _corners(points, faces, np.uint32(face))
                values = _normalized(_weigh(a, b, c, steps[place], real(row)), real(1))
            depths[at, place], barycentrics[0, at, place], barycentrics[1, at, place], barycentrics[2, at, place] = (
                values
            )
            column += 1


@threaded
def _draw(scene: Any, near: float, bands: int, results: Any, faults: np.ndarray) -> None:
    (vertices, faces, spans, intrinsics), (batch, height, width) = scene, results[0].shape
    for task in prange(batch * bands):
        mesh, band = divmod(np.int64(task), bands)
        points = _projected(vertices[spans[mesh, 0] : spans[mesh, 1]], intrinsics[mesh])
        own, rows = faces[spans[mesh, 2] : spans[mesh, 3]], (band * height // bands, (band + 1) * height // bands)
        nearest, misnumbered = _nearest_faces(points, own, near, (height, width), rows)
        _resolve(points, own, nearest, rows[0], (results[0][mesh], results[1][mesh], results[2][mesh]))
        if misnumbered or _has_nan(points[2]):
            faults[0] = 1


@njit(cache=True)
def _has_nan(values: np.ndarray) -> bool:
    count = 0
    for index in range(len(values)):
        count += values[index] != values[index]
    return count > 0


def draw(scene: tuple[Tensor, ...], most_faces: int, near: float, results: tuple[Tensor, ...], faults: Tensor) -> None:
    """Fill in `results`, and set `faults` if anything could not be drawn. `op.draw_faces` explains the arguments."""
    arrays, images = tuple(part.numpy() for part in scene), tuple(result.numpy() for result in results)
    batch = len(images[0])
    small = images[0].size + batch * most_faces < SERIAL_BELOW
    bands = 1 if small else -(-thread_count() // batch)  # with few meshes, threads share an image
    _draw(arrays, arrays[0].dtype.type(near), bands, images, faults.numpy(), serial=small)


@njit(cache=True, error_model="numpy")
def _add_pulls(mesh: Any, k: Any, face_index: np.ndarray, upstream: Any, sums: np.ndarray) -> None:
    (points, faces), (on_depths, on_barycentrics), real = mesh, upstream, sums.dtype.type
    for row in range(face_index.shape[0]):
        for column in range(face_index.shape[1]):
            face = face_index[row, column]
            if face < 0:
                continue
            on_depth, on_weights = on_depths[row, column], (real(0), real(0), real(0))
            if on_barycentrics.size:
                on_weights = (
                    on_barycentrics[0, row, column],
                    on_barycentrics[1, row, column],
                    on_barycentrics[2, row, column],
                )
            a, b, c = _corners(points, faces, np.uint64(face))
            u, v = real(column), real(row)
            wa, wb, wc, total, _ = _weigh(a, b, c, u, v)
            x, y, z = _pull(a, b, c, u, v, on_depth, on_weights)
            share = real(1) / total
            x, y, z = _back_through(k, x * share, y * share, z * share + on_depth)
            for corner in range(3):
                vertex, weight = np.uint64(faces[np.uint64(face), corner]), (wa, wb, wc)[corner] * share
                sums[vertex, 0] += weight * x
                sums[vertex, 1] += weight * y
                sums[vertex, 2] += weight * z


@threaded
def _differentiate(scene: Any, face_index: np.ndarray, upstream: Any, sums: np.ndarray) -> None:
    vertices, faces, spans, intrinsics, through = scene
    for mesh in prange(len(spans)):
        first, stop, first_face, stop_face = spans[mesh]
        points, own = _projected(vertices[first:stop], intrinsics[mesh]), (upstream[0][mesh], upstream[1][mesh])
        _add_pulls((points, faces[first_face:stop_face]), _rows(through[mesh]), face_index[mesh], own, sums[first:stop])


def differentiate(scene: tuple[Tensor, ...], face_index: Tensor, upstream: tuple[Tensor, ...], sums: Tensor) -> None:
    """Add the vertices' gradient to `sums` (V, 3). `upstream` is for depth and, unless empty, barycentrics."""
    arrays, gradients = tuple(part.numpy() for part in scene), tuple(part.numpy() for part in upstream)
    _differentiate(arrays, face_index.numpy(), gradients, sums.numpy(), serial=len(face_index) == 1)
