"""Brute-force searches in float64, against which the kernels are tested."""

from torch import Tensor


def nearest_neighbors(x: Tensor, y: Tensor, manhattan: bool = False) -> tuple[Tensor, Tensor]:
    """Compare every point of `x` (N, 3) with every point of `y` (M, 3).

    Returns:
        The squared or Manhattan distance (N,) to the nearest point, and the lowest index (N,) at that distance.
    """
    distance, index = _all_distances(x, y, manhattan).min(1)
    return distance, index


def k_nearest_neighbors(x: Tensor, y: Tensor, k: int, manhattan: bool = False) -> tuple[Tensor, Tensor]:
    """Return the distances and indices (N, k) of the nearest points, nearest first and then by index."""
    distance, index = _all_distances(x, y, manhattan).sort(stable=True)
    return distance[:, :k], index[:, :k]


def face_distances(points: Tensor, vertices: Tensor, faces: Tensor) -> Tensor:
    """Return the squared distance (N, F) from every point to every face: to its plane, or else to its nearest edge."""
    starts = vertices.double()[faces]  # (F, edge, 3)
    edges = starts.roll(-1, 1) - starts
    offsets = points.double()[:, None, None] - starts  # (N, F, edge, 3)
    along = (offsets * edges).sum(3) / edges.square().sum(2).clamp(min=1e-300)
    to_edges = (offsets - along.clamp(0, 1)[..., None] * edges).square().sum(3).amin(2)

    normals = edges[:, 0].cross(edges[:, 1], dim=1)
    inwards = normals[:, None].cross(edges, dim=2)
    is_above = ((offsets * inwards).sum(3) > 0).all(2)
    to_plane = (offsets[:, :, 0] * normals).sum(2).square() / normals.square().sum(1).clamp(min=1e-300)
    return to_plane.where(is_above, to_edges)


def _all_distances(x: Tensor, y: Tensor, manhattan: bool) -> Tensor:
    offsets = x.double()[:, None] - y.double()[None]  # (N, M, 3)
    per_axis = offsets.abs() if manhattan else offsets.square()
    return per_axis.sum(-1)
