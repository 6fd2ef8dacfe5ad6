"""The nearest face in Triton. The faces are sorted by their centres, and the tree's boxes then grown to hold them."""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.nn import functional as F

from oneview.kernels.neighbors import triangles
from oneview.kernels.neighbors.gpu_tree import FAN, build_trees
from oneview.kernels.neighbors.gpu_walk import OPTIONS, load_queries, padded_count, walk
from oneview.kernels.support.gpu import divide, jit_shared

_plane_position = jit_shared(triangles.plane_position)
_edge_positions = jit_shared(triangles.edge_positions)
_squared_distance = jit_shared(triangles.squared_distance)


@triton.jit
def _share(fraction: tl.tuple, most: tl.tensor) -> tl.tensor:
    """Divide, and clamp the result between 0 and `most`. 0 / 0 gives 0."""
    denominator = tl.where(fraction[1] > 0, fraction[1], 1.0) + tl.zeros_like(most)
    return tl.minimum(tl.maximum(divide(fraction[0], denominator), 0.0), most)


@triton.jit
def _nearer(best: tl.tuple, offset: tl.tuple, ab: tl.tuple, ac: tl.tuple, s: tl.tensor, t: tl.tensor) -> tl.tuple:
    """Return the squared distance, s and t of whichever is nearer: `best`, or the point (s, t)."""
    distance = _squared_distance(offset, ab, ac, s, t)
    wins = distance < best[0]
    return tl.where(wins, distance, best[0]), tl.where(wins, s, best[1]), tl.where(wins, t, best[2])


@triton.jit
def _from(point: tl.tuple, origin: tl.tuple) -> tl.tuple:
    return point[0] - origin[0], point[1] - origin[1], point[2] - origin[2]


@triton.jit
def _load_point(point_ptr: tl.tensor) -> tl.tuple:
    return tl.load(point_ptr), tl.load(point_ptr + 1), tl.load(point_ptr + 2)


@triton.jit
def _scan_tile(
    targets: tl.tuple, tile: tl.tensor, query: tl.tuple, best: tl.tensor, found: tl.tuple, MANHATTAN: tl.constexpr
) -> tl.tuple:
    """Compare each query with each face of a tile. `found` is each one's nearest face, and s and t on it."""
    corners, ids, count = targets
    face, best_s, best_t = found
    zero = tl.zeros_like(best)
    one = zero + 1
    row = tile * FAN
    while row < tl.minimum((tile + 1) * FAN, count):
        a = _load_point(corners + row.to(tl.int64) * 9)
        ab = _from(_load_point(corners + row.to(tl.int64) * 9 + 3), a)
        ac = _from(_load_point(corners + row.to(tl.int64) * 9 + 6), a)
        offset = _from(query, a)
        s, t, scale = _plane_position(offset, ab, ac)
        s = _share((s, scale), one)
        nearest = _nearer((best, best_s, best_t), offset, ab, ac, s, _share((t, scale), one - s))
        along_ab, along_ac, along_bc = _edge_positions(offset, ab, ac)
        nearest = _nearer(nearest, offset, ab, ac, _share(along_ab, one), zero)
        nearest = _nearer(nearest, offset, ab, ac, zero, _share(along_ac, one))
        t = _share(along_bc, one)
        nearest = _nearer(nearest, offset, ab, ac, one - t, t)
        face = tl.where(nearest[0] < best, tl.load(ids + row), face)
        best, best_s, best_t = nearest
        row += 1
    return best, (face, best_s, best_t)


@triton.jit
def nearest_face_kernel(
    queries: tl.tensor,
    query_ids: tl.tensor,
    corners: tl.tensor,
    target_ids: tl.tensor,
    tile_boxes: tl.tensor,
    group_boxes: tl.tensor,
    top_boxes: tl.tensor,
    query_lengths: tl.tensor,
    target_lengths: tl.tensor,
    distances: tl.tensor,
    nearest: tl.tensor,
    barycentrics: tl.tensor,
    usable: tl.tensor,
    query_capacity: int,
    target_capacity: int,
) -> None:
    """Answer one tile of queries. `corners` are in the tree's order."""
    cloud, query, valid, rows, _ = load_queries(queries, query_ids, query_lengths, query_capacity)
    first = cloud * padded_count(target_capacity)
    faces = corners + first * 9, target_ids + first, tl.load(target_lengths + cloud)
    boxes = tile_boxes, group_boxes, top_boxes
    found = tl.full((FAN,), -1, tl.int32), tl.zeros_like(query[0]), tl.zeros_like(query[0])
    best, found = walk(boxes, cloud, target_capacity, tl.load(usable), query, valid, faces, found, _scan_tile, False)
    face, s, t = found
    is_found = face >= 0
    tl.store(distances + rows, best, is_found)
    tl.store(nearest + rows, face, is_found)
    tl.store(barycentrics + rows * 3, 1 - s - t, is_found)
    tl.store(barycentrics + rows * 3 + 1, s, is_found)
    tl.store(barycentrics + rows * 3 + 2, t, is_found)


def search(points: Tensor, corners: Tensor, lengths: Sequence[Tensor], results: Sequence[Tensor]) -> None:
    """Do what `cpu_faces.search` does. If a value is not usable, every distance is NaN."""
    point_counts, face_counts = lengths
    batch, capacity, _ = points.shape
    usable = point_counts.new_ones(1)
    queries = build_trees(points, point_counts, usable)
    ids = build_trees(corners.sum(2), face_counts, usable).ids
    sorted_corners = corners.flatten(2).take_along_dim(ids.long()[..., None], 1).unflatten(2, (3, 3))

    low, high = sorted_corners.aminmax(dim=2)
    is_padding = torch.arange(ids.shape[1], device=ids.device) >= face_counts[:, None]
    face_boxes = torch.cat([low, -high], 2).masked_fill(is_padding[..., None], torch.inf).mT  # (B, 6, faces)
    tile_boxes = _merged(face_boxes)
    group_boxes = _merged(tile_boxes)
    group_boxes = F.pad(group_boxes, (0, -group_boxes.shape[2] % FAN.value), value=torch.inf)
    nearest_face_kernel[(batch * triton.cdiv(capacity, FAN.value),)](
        queries.points,
        queries.ids,
        sorted_corners.contiguous(),
        ids,
        tile_boxes,
        group_boxes,
        _merged(group_boxes),
        *lengths,
        *results,
        usable,
        capacity,
        corners.shape[1],
        **OPTIONS,
    )
    results[0].masked_fill_(usable == 0, torch.nan)


def _merged(boxes: Tensor) -> Tensor:
    """Put a box around each 32 of (B, 6, N) boxes."""
    return boxes.unflatten(2, (-1, FAN.value)).amin(3).contiguous()
