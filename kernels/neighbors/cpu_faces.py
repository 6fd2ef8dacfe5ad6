"""The nearest face in Numba. The faces are sorted by their centres, and the tree's boxes then grown to hold them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit, prange
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from oneview.kernels.neighbors import triangles
from oneview.kernels.neighbors.cpu import POINTS_PER_TASK
from oneview.kernels.neighbors.tree import Trees, allocate_trees, build_tree, ceil_div, merge_boxes
from oneview.kernels.neighbors.walk import (
    box_distances,
    child_box,
    load_queries,
    load_xyz,
    next_tile,
    start_walk,
    walkable,
)
from oneview.kernels.support.lanes import WIDTH, bits, highest, load, lowest, maximum, minimum, splat, store, where
from oneview.kernels.support.threads import SERIAL_BELOW, inlined, threaded

_plane_position = inlined(triangles.plane_position)
_edge_positions = inlined(triangles.edge_positions)
_squared_distance = inlined(triangles.squared_distance)


@inlined
def _share(fraction: Any, zero: Any, most: Any) -> Any:
    """Divide, and clamp the result between 0 and `most`. 0 / 0 gives 0."""
    return minimum(maximum(fraction[0] / fraction[1], zero), most)


@inlined
def _nearer(best: Any, offset: Any, ab: Any, ac: Any, s: Any, t: Any) -> Any:
    """Return the squared distance, s and t of whichever is nearer: `best`, or the point (s, t)."""
    distance = _squared_distance(offset, ab, ac, s, t)
    wins = distance < best[0]
    return where(wins, distance, best[0]), where(wins, s, best[1]), where(wins, t, best[2])


@inlined
def _try_face(best: Any, points: Any, face: np.ndarray, zero: Any, one: Any) -> Any:
    """Return `best`, improved by a `face` that is stored as a, ab and ac."""
    offset = points[0] - splat(face[0]), points[1] - splat(face[1]), points[2] - splat(face[2])
    ab = splat(face[3]), splat(face[4]), splat(face[5])
    ac = splat(face[6]), splat(face[7]), splat(face[8])
    s, t, scale = _plane_position(offset, ab, ac)
    s = _share((s, scale), zero, one)
    best = _nearer(best, offset, ab, ac, s, _share((t, scale), zero, one - s))
    along_ab, along_ac, along_bc = _edge_positions(offset, ab, ac)
    best = _nearer(best, offset, ab, ac, _share(along_ab, zero, one), zero)
    best = _nearer(best, offset, ab, ac, zero, _share(along_ac, zero, one))
    t = _share(along_bc, zero, one)
    return _nearer(best, offset, ab, ac, one - t, t)


@njit(cache=True)
def _build(corners: np.ndarray, trees: Trees, cloud: int, faces: np.ndarray, face_boxes: np.ndarray) -> None:
    """Build the tree of one mesh's (F, 3, 3) corners, and fill its `faces` and their boxes in the tree's order."""
    count = len(corners)
    centres = np.empty((count, 3), corners.dtype)
    for face in range(count):
        for axis in range(3):
            centres[face, axis] = corners[face, 0, axis] + corners[face, 1, axis] + corners[face, 2, axis]
    build_tree(centres, trees, cloud, count)
    boxes = trees.boxes[cloud]
    for tile in range(ceil_div(count, WIDTH)):
        for slot in range(WIDTH):
            row = tile * WIDTH + slot
            triangle = np.uint32(trees.ids[cloud, row])
            for axis in range(3):
                a, b, c = corners[triangle, 0, axis], corners[triangle, 1, axis], corners[triangle, 2, axis]
                faces[row, axis] = a
                faces[row, axis + 3] = b - a
                faces[row, axis + 6] = c - a
                face_boxes[tile, axis, slot] = min(a, b, c)
                face_boxes[tile, axis + 3, slot] = max(a, b, c)
        for axis in range(3):
            boxes[tile // WIDTH, axis, tile % WIDTH] = lowest(load(face_boxes, (tile * 6 + axis) * WIDTH))
            boxes[tile // WIDTH, axis + 3, tile % WIDTH] = highest(load(face_boxes, (tile * 6 + axis + 3) * WIDTH))
    merge_boxes(boxes, trees.level_starts)


@njit(cache=True)
def _search_tiles(queries: Trees, targets: Trees, cloud: int, span: range, mesh: Any, results: Any) -> None:
    """Answer a `span` of one cloud's query tiles. A cloud's last tile repeats its last query, which does no harm."""
    faces, face_boxes = mesh
    distances, face_index, barycentrics = results
    ids = targets.ids[cloud]
    tree = walkable(targets, cloud)
    real = faces.dtype.type
    zero = splat(real(0))
    one = splat(real(1))
    found = np.empty((3, WIDTH), faces.dtype)
    found_faces = np.empty(WIDTH, np.int32)

    for query_tile in span:
        tile_of_queries = load_queries(queries.tiles[cloud], query_tile)
        points, low, high = tile_of_queries
        best = splat(np.finfo(faces.dtype).max), zero, zero
        best_faces = splat(np.int32(0))
        position = start_walk(tree, tile_of_queries, False)
        while True:
            tile, position = next_tile(tree, position, tile_of_queries, best[0], False)
            if tile < 0:
                break
            gaps = box_distances(
                load_xyz(face_boxes, 2 * tile), load_xyz(face_boxes, 2 * tile + 1), low, high, zero, False
            )
            slots = bits(gaps <= splat(highest(best[0])))
            while slots:
                slot = trailing_zeros(slots)
                slots &= slots - 1
                face_low, face_high = child_box(face_boxes, tile, slot)
                if bits(box_distances(face_low, face_high, points, points, zero, False) < best[0]):
                    row = np.uint64(tile * WIDTH + slot)
                    improved = _try_face(best, points, faces[row], zero, one)
                    best_faces = where(improved[0] < best[0], splat(ids[row]), best_faces)
                    best = improved

        for field in range(3):
            store(found, field * WIDTH, best[field])
        store(found_faces, 0, best_faces)
        for lane in range(WIDTH):
            query = np.uint32(queries.ids[cloud, query_tile * WIDTH + lane])
            distances[query] = found[0, lane]
            face_index[query] = found_faces[lane]
            barycentrics[query, 0] = real(1) - found[1, lane] - found[2, lane]
            barycentrics[query, 1] = found[1, lane]
            barycentrics[query, 2] = found[2, lane]


@threaded
def _search(points: np.ndarray, corners: np.ndarray, lengths: Any, results: Any) -> None:
    point_counts, face_counts = lengths
    distances, face_index, barycentrics = results
    batch, capacity, _ = points.shape

    point_trees = allocate_trees(points)
    face_trees = allocate_trees(corners[:, :, 0])
    tile_count = face_trees[0].shape[1]
    faces = np.empty((batch, tile_count * WIDTH, 9), points.dtype)
    face_boxes = np.empty((batch, tile_count, 6, WIDTH), points.dtype)
    for task in prange(2 * batch):
        cloud, is_mesh = divmod(np.int64(task), 2)
        if is_mesh:
            _build(corners[cloud, : face_counts[cloud]], Trees(*face_trees), cloud, faces[cloud], face_boxes[cloud])
        else:
            build_tree(points[cloud, : point_counts[cloud]], Trees(*point_trees), cloud, 1)

    chunks = ceil_div(capacity, POINTS_PER_TASK)
    for task in prange(batch * chunks):
        cloud, chunk = divmod(np.int64(task), chunks)
        stop_query = min((chunk + 1) * POINTS_PER_TASK, point_counts[cloud])
        span = range(chunk * POINTS_PER_TASK // WIDTH, ceil_div(stop_query, WIDTH))
        if face_counts[cloud] > 0:
            mesh = faces[cloud], face_boxes[cloud]
            found = distances[cloud], face_index[cloud], barycentrics[cloud]
            _search_tiles(Trees(*point_trees), Trees(*face_trees), cloud, span, mesh, found)


def search(points: Tensor, corners: Tensor, lengths: Sequence[Tensor], results: Sequence[Tensor]) -> None:
    """Find the nearest point on a mesh to each point. All tensors must be contiguous, and all values usable.

    Args:
        points: (B, N, 3).
        corners: (B, F, 3, 3), each face's three corners.
        lengths: The numbers of points and of faces, (B,) each.
        results: The squared distance (B, N), face (B, N) and barycentrics (B, N, 3) to fill. What has no answer is
            left as it is.
    """
    is_small = (points.numel() + corners.numel()) // 3 < SERIAL_BELOW // 4
    counts = tuple(tensor.numpy() for tensor in lengths)
    _search(points.numpy(), corners.numpy(), counts, tuple(tensor.numpy() for tensor in results), serial=is_small)
