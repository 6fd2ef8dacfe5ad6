"""Visible faces in Numba: each triangle's box of pixels is walked into a z-buffer. `op.py` explains the test."""

import numpy as np
from numba import njit, prange
from torch import Tensor

from oneview.kernels.support.threads import thread_count, threaded

# Boxes are widened by this many pixels, so that rounding never cuts off a pixel that the exact test accepts.
BOX_SLACK = 2.0**-6


@njit(inline="always")
def _pixel_range(low: float, high: float, size: int) -> tuple[int, int]:
    """The pixel centres between two image coordinates, as (first, stop)."""
    first = np.ceil(min(max(low - BOX_SLACK, 0.0), size))
    last = np.floor(min(max(high + BOX_SLACK, -1.0), size - 1.0))
    return int(first), int(last) + 1


@njit(cache=True, error_model="numpy")
def _vertex_boxes(points: np.ndarray, near: float, height: int, width: int) -> np.ndarray:
    """(V, 4) first column, stop column, first row, stop row. A triangle's box spans those of its vertices."""
    boxes = np.empty((points.shape[1], 4), np.int32)
    for vertex in range(len(boxes)):
        depth = points[2, vertex]
        if depth >= near:
            column, row = points[0, vertex] / depth, points[1, vertex] / depth
            boxes[vertex, 0], boxes[vertex, 1] = _pixel_range(column, column, width)
            boxes[vertex, 2], boxes[vertex, 3] = _pixel_range(row, row, height)
        else:  # the visible part of its triangles may be anywhere
            boxes[vertex, 0], boxes[vertex, 1], boxes[vertex, 2], boxes[vertex, 3] = 0, width, 0, height
    return boxes


@njit(cache=True, error_model="numpy")
def _draw(
    points: np.ndarray,
    boxes: np.ndarray,
    faces: np.ndarray,
    near: float,
    top: int,
    visible: np.ndarray,
) -> None:
    """Draw one mesh into `visible`, the band of image rows that starts at `top`."""
    depths = np.full(visible.shape, np.inf, np.float32)
    real = points.dtype.type
    for face in range(len(faces)):
        a, b, c = np.uint64(faces[face, 0]), np.uint64(faces[face, 1]), np.uint64(faces[face, 2])
        first_row = max(min(boxes[a, 2], boxes[b, 2], boxes[c, 2]), top)
        stop_row = min(max(boxes[a, 3], boxes[b, 3], boxes[c, 3]), top + len(visible))
        first_column = np.uint32(min(boxes[a, 0], boxes[b, 0], boxes[c, 0]))
        stop_column = np.uint32(max(boxes[a, 1], boxes[b, 1], boxes[c, 1]))
        az, bz, cz = points[2, a], points[2, b], points[2, c]
        if first_row >= stop_row or first_column >= stop_column or max(az, bz, cz) < near:
            continue
        au, bu, cu = points[0, a], points[0, b], points[0, c]
        for row in range(first_row, stop_row):
            v, line = real(row), np.uint32(row - top)
            ay, by, cy = points[1, a] - v * az, points[1, b] - v * bz, points[1, c] - v * cz
            for column in range(first_column, stop_column):
                u = real(np.int32(column))
                ax, bx, cx = au - u * az, bu - u * bz, cu - u * cz
                wa, wb, wc = bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx
                inside = ((wa >= 0) & (wb >= 0) & (wc >= 0)) | ((wa <= 0) & (wb <= 0) & (wc <= 0))
                depth = (wa * az + wb * bz + wc * cz) / (wa + wb + wc)
                wins = inside & (depth >= near) & (np.float32(depth) < depths[line, column])
                depths[line, column] = np.float32(depth) if wins else depths[line, column]
                visible[line, column] = face if wins else visible[line, column]


@threaded
def _draw_batch(
    points: np.ndarray, faces: np.ndarray, spans: np.ndarray, near: float, bands: int, visible: np.ndarray
) -> None:
    batch, height, width = visible.shape
    band_height = -(-height // bands)
    for task in prange(batch * bands):
        mesh, band = divmod(np.int64(task), bands)
        first_vertex, stop_vertex, first_face, stop_face = spans[mesh]
        own, top = np.ascontiguousarray(points[:, first_vertex:stop_vertex]), band * band_height
        boxes = _vertex_boxes(own, near, height, width)
        _draw(own, boxes, faces[first_face:stop_face], near, top, visible[mesh, top : top + band_height])


def draw(points: Tensor, faces: Tensor, spans: Tensor, most_faces: int, near: float, visible: Tensor) -> None:
    """Write the nearest face of each covered pixel into `visible`. The arguments are those of `visible_faces`."""
    bands = -(-thread_count() // len(spans))  # with few meshes, threads share an image
    coordinates = points.numpy()
    _draw_batch(coordinates, faces.numpy(), spans.numpy(), coordinates.dtype.type(near), bands, visible.numpy())
