"""Finds in Numba what divides two neighbouring pixels. `antialias.py` explains the method and the codes."""

from typing import Any

import numpy as np
from numba import njit, prange
from torch import Tensor

from oneview.kernels.raster import arithmetic
from oneview.kernels.raster.arithmetic import CROSSING, MOST_STEPS
from oneview.kernels.raster.cpu import as_arrays, face_corners, project_vertices
from oneview.kernels.support.threads import SERIAL_BELOW, inlined, thread_count, threaded

_corner_weights = inlined(arithmetic.corner_weights)
_orientation = inlined(arithmetic.orientation)
_edge_slopes = inlined(arithmetic.edge_slopes)


@njit(cache=True)
def _opposite_corners(faces: np.ndarray, vertex_count: int) -> np.ndarray:
    """Pair up the faces along their edges.

    Returns:
        For each corner, numbered 3 x face + corner, the corner of another face that is opposite the same edge, or -1.
        Faces that share an edge are paired in their order.
    """
    opposite = np.full(3 * len(faces), -1, np.int32)
    # Each vertex heads a linked list of the unpaired edges of which it is the lower end.
    heads = np.full(vertex_count, -1, np.int32)
    links = np.empty(len(opposite), np.int32)
    higher_ends = np.empty(len(opposite), np.int64)
    for face in range(len(faces)):
        for corner in range(3):
            start, end = faces[face, (corner + 1) % 3], faces[face, (corner + 2) % 3]
            lower, higher = min(start, end), max(start, end)
            if lower < 0 or higher >= vertex_count:
                continue
            number = 3 * face + corner
            previous, other = -1, heads[lower]
            while other >= 0 and higher_ends[other] != higher:
                previous, other = other, links[other]
            if other < 0:
                links[number] = heads[lower]
                heads[lower] = number
                higher_ends[number] = higher
                continue
            opposite[number] = other
            opposite[other] = number
            if previous < 0:
                heads[lower] = links[other]
            else:
                links[previous] = links[other]
    return opposite


@inlined
def _pick(values: Any, corner: int) -> Any:
    return values[0] if corner == 0 else values[1] if corner == 1 else values[2]


@inlined
def _follow(mesh: Any, face: int, goal: int, start: Any, end: Any) -> tuple[float, int, int]:
    """Follow the surface of `face` from the pixel `start` towards the pixel `end`, which sees the face `goal`.

    Returns:
        The share of the way at which it ends or folds back, or 1 if it does not; the corner that is opposite that
        edge; and the last face.
    """
    points, faces, opposite = mesh
    corners = face_corners(points, faces, np.uint32(face))
    for _ in range(MOST_STEPS):
        a, b, c = corners
        side = np.sign(_orientation(a, b, c))
        at_start = _corner_weights(a, b, c, start[0], start[1])
        at_end = _corner_weights(a, b, c, end[0], end[1])
        share, leaving = 1.0, -1
        for corner in range(3):  # a corner's weight falls through zero on the edge that is opposite it
            first, last = side * _pick(at_start, corner), side * _pick(at_end, corner)
            if last < min(first, 0) and first / (first - last) < share:
                share, leaving = first / (first - last), corner
        if leaving < 0:
            break

        across = opposite[np.uint32(3 * face + leaving)]
        if across < 0:
            return max(share, 0.0), 3 * face + leaving, face
        beyond = face_corners(points, faces, np.uint32(across // 3))
        edge_start, edge_end = _pick(corners, (leaving + 1) % 3), _pick(corners, (leaving + 2) % 3)
        if not side * _orientation(_pick(beyond, across % 3), edge_start, edge_end) < 0:
            return max(share, 0.0), 3 * face + leaving, face
        face, corners = across // 3, beyond
        if face == goal:
            break
    return 1.0, -1, face


@inlined
def _inverse_depth(corners: Any, u: float, v: float) -> float:
    a, b, c = corners
    _, _, _, total, depth = _corner_weights(a, b, c, u, v)
    return total / depth


@inlined
def _lead(first: Any, second: Any, u: float, v: float) -> float:
    """Say how much nearer the plane of the first face is than that of the second, in inverse depth."""
    return _inverse_depth(first, u, v) - _inverse_depth(second, u, v)


@njit(cache=True, error_model="numpy", _nrt=False)
def _boundary(mesh: Any, first: int, second: int, start: Any, axis: int) -> int:
    """Return the code of what divides the pixel `start`, which sees `first`, from the next one along `axis`."""
    points, faces, _ = mesh
    real = points.dtype.type
    end = start[0] + real(1 - axis), start[1] + real(axis)
    first_reach, first_corner, second_reach, second_corner = 0.0, -1, 0.0, -1
    if first >= 0:
        first_reach, first_corner, last_face = _follow(mesh, first, second, start, end)
        if first_corner < 0 and last_face == second:
            return 0
    if second >= 0:
        second_reach, second_corner, _ = _follow(mesh, second, first, end, start)

    corner = first_corner if first_corner >= 0 else second_corner
    if first >= 0 and second >= 0:
        first_face = face_corners(points, faces, np.uint32(first))
        second_face = face_corners(points, faces, np.uint32(second))
        at_start = _lead(first_face, second_face, start[0], start[1])
        at_end = _lead(first_face, second_face, end[0], end[1])
        if at_start > 0 > at_end and 1 - second_reach <= at_start / (at_start - at_end) <= first_reach:
            aside = _lead(first_face, second_face, start[0] + real(axis), start[1] + real(1 - axis))
            return CROSSING if at_start - at_end >= abs(aside - at_start) else 0
        first_is_nearer = _inverse_depth(first_face, start[0], start[1]) > _inverse_depth(second_face, end[0], end[1])
        if second_corner >= 0 and not first_is_nearer:
            corner = second_corner
    if corner < 0:
        return 0

    corners = face_corners(points, faces, np.uint32(corner // 3))
    along_u, along_v = _edge_slopes(_pick(corners, (corner + 1) % 3), _pick(corners, (corner + 2) % 3))
    is_upright = abs(along_u) >= abs(along_v)
    return corner + 1 if is_upright == (axis == 0) else 0


@njit(cache=True)
def _search_rows(mesh: Any, face_index: np.ndarray, rows: range, codes: np.ndarray) -> None:
    height, width = face_index.shape
    real = mesh[0].dtype.type
    for row in rows:
        here = face_index[row]
        below = face_index[min(row + 1, height - 1)]
        for column in range(np.uint32(width)):
            face = here[column]
            right = here[np.uint32(min(column + 1, width - 1))]
            if face != right:
                codes[row, column, 0] = _boundary(mesh, face, right, (real(column), real(row)), 0)
            if face != below[column]:
                codes[row, column, 1] = _boundary(mesh, face, below[column], (real(column), real(row)), 1)


@threaded
def _search(scene: Any, face_index: np.ndarray, bands: int, codes: np.ndarray) -> None:
    vertices, faces, spans, intrinsics = scene
    batch, height, _ = face_index.shape
    for task in prange(batch * bands):
        mesh, band = divmod(np.int64(task), bands)
        first_vertex, stop_vertex, first_face, stop_face = spans[mesh]
        points = project_vertices(vertices[first_vertex:stop_vertex], intrinsics[mesh])
        mesh_faces = faces[first_face:stop_face]
        opposite = _opposite_corners(mesh_faces, stop_vertex - first_vertex)
        rows = range(band * height // bands, (band + 1) * height // bands)
        _search_rows((points, mesh_faces, opposite), face_index[mesh], rows, codes[mesh])


def find_boundaries(scene: tuple[Tensor, ...], face_index: Tensor, codes: Tensor) -> None:
    """Fill the zeroed `codes` (B, H, W, 2) from a scene and its drawn `face_index`. All tensors must be contiguous."""
    is_small = face_index.numel() < SERIAL_BELOW
    bands = 1 if is_small else -(-thread_count() // len(face_index))
    _search(as_arrays(scene), face_index.numpy(), bands, codes.numpy(), serial=is_small)
