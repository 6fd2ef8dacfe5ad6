"""Spheres, and splitting each triangle into four."""

from collections.abc import Callable
from typing import Any

import torch
import trimesh
from torch import Tensor

from oneview.kernels.support.interop import is_instance
from oneview.meshes.batch import AnyMeshes, Mesh, Meshes, Topology, decode_edges, encode_edges


def icosphere(level: int) -> Mesh:
    """Build a sphere of radius 1 by subdividing an icosahedron `level` times. It has 10 * 4^level + 2 vertices."""
    sphere = trimesh.creation.icosphere(level)
    return Mesh(torch.tensor(sphere.vertices).float(), torch.tensor(sphere.faces))


def subdivide(meshes: AnyMeshes, features: Tensor | None = None) -> Any:
    """Split each triangle into four, by adding a vertex in the middle of each edge.

    Args:
        meshes: A mesh, or a batch.
        features: (V, C) features of the packed vertices.

    Returns:
        The finer meshes, as a `Mesh` for a single one and otherwise of the same class as `meshes`. With `features`,
        a pair of those and their (V + E, C) features. A new vertex has the mean of those at its edge's ends.
    """
    finer, mean_of_parents = _split_edges(Meshes.of(meshes))
    result: Any = finer
    if not isinstance(meshes, Meshes):
        result = finer.to_pytorch3d() if is_instance(meshes, "Meshes") else finer.unpack()[0]
    return result if features is None else (result, mean_of_parents(features))


def _split_edges(meshes: Meshes) -> tuple[Meshes, Callable[[Tensor], Tensor]]:
    """Return the finer meshes, and the function that carries values from the old vertices to theirs."""
    topology = meshes.topology
    vertex_count = len(meshes.vertices)
    starts = topology.faces  # (F, 3)
    ends = topology.faces.roll(-1, 1)  # (F, 3)
    keys = encode_edges(starts.minimum(ends), starts.maximum(ends))
    edges, face_edges = keys.unique(return_inverse=True)  # (E,) and (F, 3)
    edge_starts, edge_ends = decode_edges(edges)

    # The midpoints are numbered after the old vertices.
    a, b, c = topology.faces.T
    ab, bc, ca = (vertex_count + face_edges).T
    faces = torch.stack([a, ab, ca, b, bc, ab, c, ca, bc, ab, bc, ca], 1).view(-1, 3)  # (4 * F, 3)

    # Every vertex is the mean of two parents. An old vertex is both of its parents.
    old_vertices = torch.arange(vertex_count, device=edges.device)
    first_parents = torch.cat([old_vertices, edge_starts])  # (V + E,)
    second_parents = torch.cat([old_vertices, edge_ends])  # (V + E,)

    # Sorting brings each mesh's vertices together again.
    mesh_of_vertex, order = topology.mesh_of_vertex[first_parents].sort(stable=True)
    first_parents = first_parents[order]
    second_parents = second_parents[order]
    new_indices = order.argsort()
    vertex_counts = mesh_of_vertex.bincount(minlength=len(meshes)).tolist()
    face_counts = [4 * count for count in topology.face_counts]
    finer_topology = Topology(new_indices[faces], vertex_counts, face_counts)

    def mean_of_parents(values: Tensor) -> Tensor:
        return (values.index_select(0, first_parents) + values.index_select(0, second_parents)) / 2

    return Meshes(mean_of_parents(meshes.vertices), finer_topology), mean_of_parents
