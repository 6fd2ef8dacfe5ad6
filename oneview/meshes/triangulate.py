"""Cutting polygons into triangles, for every file format."""

import mapbox_earcut
import numpy as np

from oneview.meshes.formats.common import Polygons, positions_in_groups

# Rounding bends straight edges a little, so a fan may hold a backward sliver of this share of the polygon's area.
_SLIVER_SHARE = 1e-6
# Ear clipping takes quadratic time on jagged outlines: about a second at this size.
_MOST_CONCAVE_CORNERS = 50_000


def triangulate(polygons: Polygons) -> np.ndarray:
    """Cut polygons into triangles that cover them and nothing else, and keep their order and winding.

    A fan from the first corner is right when none of its triangles faces backwards, as in every convex polygon.
    Other quads are cut along their other diagonal, and other polygons by ear clipping. A polygon that is not flat
    is judged as seen along its mean normal. One of fewer than three corners gives no triangle.

    Args:
        polygons: Polygons whose corners all refer to finite vertices.

    Returns:
        (F, 3) indices into `polygons.corners`, so that they also select whatever else is stored for each corner.

    Raises:
        ValueError: A concave polygon has too many corners.
    """
    vertices, corners, sizes, _ = polygons
    if (sizes == 3).all():
        return np.arange(len(corners)).reshape(-1, 3)

    first_corners = sizes.cumsum() - sizes  # (P,)
    fan_sizes = np.maximum(sizes - 2, 0)  # (P,)
    polygon_of_triangle = np.arange(len(sizes)).repeat(fan_sizes)  # (F,)
    hubs = first_corners[polygon_of_triangle]  # (F,)
    rims = hubs + 1 + positions_in_groups(fan_sizes)  # (F,)
    triangles = np.stack([hubs, rims, rims + 1], axis=1)  # (F, 3)

    # The fan's signed areas add up to the polygon's, whatever its shape.
    areas = _area_vectors(vertices, corners[triangles])  # (F, 3)
    normals = np.stack([np.bincount(polygon_of_triangle, axis, len(sizes)) for axis in areas.T], axis=1)  # (P, 3)
    is_backward = _faces_backwards(areas, normals[polygon_of_triangle])  # (F,)
    is_concave = np.bincount(polygon_of_triangle[is_backward], minlength=len(sizes)) > 0  # (P,)

    # Quads are too common for a loop. One whose edges cross has no good diagonal, and keeps its fan.
    quads = np.flatnonzero(is_concave & (sizes == 4))  # (Q,)
    recut = first_corners[quads, None, None] + np.array([[1, 2, 3], [1, 3, 0]])  # (Q, 2, 3)
    is_crossed = _faces_backwards(_area_vectors(vertices, corners[recut]), normals[quads, None]).any(axis=1)  # (Q,)
    first_triangles = fan_sizes.cumsum() - fan_sizes  # (P,)
    triangles[first_triangles[quads[~is_crossed], None] + np.arange(2)] = recut[~is_crossed]

    is_kept = np.ones(len(triangles), bool)
    clipped = np.flatnonzero(is_concave & (sizes > 4))
    for polygon, plane in zip(clipped, _plane_axes(normals[clipped]), strict=True):
        first_corner = first_corners[polygon]
        outline = vertices[corners[first_corner : first_corner + sizes[polygon]]]  # (corners, 3)
        ears = _clip_ears(outline, plane)
        # Repeated corners, and those on a straight edge, may be left out, which gives fewer triangles than the fan.
        start = first_triangles[polygon]
        triangles[start : start + len(ears)] = first_corner + ears
        is_kept[start + len(ears) : start + fan_sizes[polygon]] = False
    return triangles[is_kept]


def _area_vectors(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Return the normals (..., 3) of `faces` (..., 3), each twice as long as its face's area."""
    a, b, c = (vertices.take(faces[..., corner], axis=0) for corner in range(3))
    return np.cross(b - a, c - a)


def _faces_backwards(areas: np.ndarray, polygon_normals: np.ndarray) -> np.ndarray:
    return np.vecdot(areas, polygon_normals) < -_SLIVER_SHARE * np.vecdot(polygon_normals, polygon_normals)


def _plane_axes(normals: np.ndarray) -> np.ndarray:
    """Return two axes (P, 2, 3) across each of `normals` (P, 3), in which its polygon runs anticlockwise."""
    normals = normals / np.abs(normals).max(axis=1, keepdims=True)
    least_aligned = np.eye(3)[np.abs(normals).argmin(axis=1)]
    first_axis = np.cross(least_aligned, normals)
    second_axis = np.cross(normals, first_axis)
    return np.stack([first_axis, second_axis], axis=1)


def _clip_ears(outline: np.ndarray, plane: np.ndarray) -> np.ndarray:
    """Triangulate an `outline` (N, 3) as seen in `plane` (2, 3). Returns (F, 3) indices into the outline."""
    if len(outline) > _MOST_CONCAVE_CORNERS:
        raise ValueError(f"a concave polygon of over {_MOST_CONCAVE_CORNERS:,} corners")
    # Both visits to the end of a hole's bridge must give the same point, which a matrix product does not promise.
    points = ((outline - outline[0])[:, None] * plane).sum(axis=2)  # (N, 2)
    ring_ends = np.array([len(points)], np.uint32)
    # Earcut's triangles run anticlockwise, as the outline does in this plane.
    return mapbox_earcut.triangulate_float64(points, ring_ends).reshape(-1, 3)
