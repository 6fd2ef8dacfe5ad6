"""Recognises one shape in several mesh files, whatever their format, vertex order, triangles, units or axes."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from oneview.meshes import Mesh

_TOLERANCE = 2e-4  # above what rounding to float32 or to a few decimals changes

# Dunavant's rule, which integrates polynomials of degree 4 over a triangle exactly: barycentrics and weights.
_QUADRATURE = [
    (np.roll([1 - 2 * share, share, share], turn), weight)
    for share, weight in ((0.445948490915965, 0.223381589678011), (0.091576213509771, 0.109951743655322))
    for turn in range(3)
]


def shape_signature(mesh: Mesh) -> list[float] | None:
    """Return five moments of a surface that moving, turning and scaling leave alone, or None if it has no area."""
    corners = mesh.vertices.double().numpy()[mesh.faces.numpy()]  # (F, corner, xyz)
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1) / 2
    total_area = areas.sum()
    if not 0 < total_area < np.inf:
        return None
    corners -= areas @ corners.mean(1) / total_area

    covariance = np.zeros((3, 3))
    third_moment = np.zeros(3)
    fourth_moment = 0.0
    for barycentrics, weight in _QUADRATURE:
        points = barycentrics @ corners  # (F, xyz)
        weights = weight * areas / total_area
        squared_radii = np.square(points).sum(1)
        covariance += (weights[:, None] * points).T @ points
        third_moment += (weights * squared_radii) @ points
        fourth_moment += weights @ np.square(squared_radii)

    variance = covariance.trace()
    thinnest, middle, _ = np.linalg.eigvalsh(covariance).clip(min=0) / variance
    skew = np.linalg.norm(third_moment) / variance**1.5
    moments = np.sqrt(thinnest), np.sqrt(middle), np.log(total_area / variance), skew, fourth_moment / variance**2
    return [float(moment) for moment in moments]


def group_shapes(signatures: Sequence[Sequence[float]]) -> np.ndarray:
    """Return a number for each signature, which is the same for those of one shape."""
    distinct, inverse = np.unique(np.reshape(signatures, (-1, 5)).round(6), axis=0, return_inverse=True)
    links = KDTree(distinct).query_pairs(_TOLERANCE, p=np.inf, output_type="ndarray")
    return linked_groups(len(distinct), links)[inverse.reshape(-1)]


def linked_groups(count: int, links: np.ndarray) -> np.ndarray:
    """Return a number for each of `count` things, which is the same for those that the (L, 2) `links` connect."""
    graph = coo_array((np.ones(len(links), bool), tuple(links.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1]
