"""Vertex normals, and the losses that keep a deforming mesh smooth. They agree with PyTorch3D's."""

import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.meshes.batch import AnyMeshes, Meshes, area_vectors
from oneview.meshes.graph import sum_neighbors

_LEAST_AREA = 1e-5  # of the square on the longest edge. A thinner face has a normal that is mostly rounding


def vertex_normals(meshes: AnyMeshes) -> Tensor:
    """Return the unit normals (V, 3) of the packed vertices: the sums of their faces' normals, weighted by area."""
    meshes = Meshes.of(meshes).widened()
    faces = meshes.topology.faces
    at_corners = area_vectors(meshes.vertices, faces).repeat_interleave(3, 0)  # (3F, 3)
    return F.normalize(torch.zeros_like(meshes.vertices).index_add(0, faces.flatten(), at_corners))


def laplacian_smoothing(meshes: AnyMeshes) -> Tensor:
    """Return for each of B meshes the mean distance from a vertex to the mean of its neighbours."""
    meshes = Meshes.of(meshes).widened()
    adjacency = meshes.topology.adjacency
    degrees = adjacency.offsets.diff()[:, None]
    offsets = (sum_neighbors(meshes.vertices, adjacency) - degrees * meshes.vertices) / degrees.clamp(min=1)
    return meshes.mean_by_mesh(offsets.norm(dim=1), meshes.topology.mesh_of_vertex)


def normal_consistency(meshes: AnyMeshes) -> Tensor:
    """Return for each of B meshes the mean of 1 - cos(angle) between two faces that share an edge.

    It is 0 where they lie flat, whatever their windings, and 2 where they are folded shut. A face with no area adds 0.
    """
    meshes = Meshes.of(meshes).widened()
    hinges = meshes.topology.hinges
    start, end, first, second = (meshes.vertices.index_select(0, corner) for corner in hinges)
    edges = end - start
    first_normals = torch.linalg.cross(edges, first - start)
    second_normals = torch.linalg.cross(second - start, edges)
    first_area = first_normals.norm(dim=1)
    second_area = second_normals.norm(dim=1)
    extent = torch.stack([edges, first - start, second - start]).detach().square().sum(2).amax(0)
    has_normals = first_area.minimum(second_area) > _LEAST_AREA * extent
    cosines = (first_normals * second_normals).sum(1) / (first_area * second_area).where(has_normals, 1)
    bends = (1 - cosines) * has_normals
    return meshes.mean_by_mesh(bends, meshes.topology.mesh_of_vertex[hinges[0]])
