"""Spheres, and splitting each triangle into four."""

from typing import Any

import torch
import trimesh
from torch import Tensor

from oneview.meshes.batch import Mesh, Meshes, Topology


def icosphere(level: int) -> Mesh:
    """Of radius 1, with 10 x 4^level + 2 vertices."""
    sphere = trimesh.creation.icosphere(level)
    return Mesh(torch.tensor(sphere.vertices).float(), torch.tensor(sphere.faces))


def subdivide(meshes: Meshes | Any, features: Tensor) -> tuple[Any, Tensor]:
    """Adds a vertex in the middle of each edge, with the mean of its ends' (V, C) `features`."""
    if not isinstance(meshes, Meshes):  # PyTorch3D's come back as such
        ours, features = subdivide(Meshes.of(meshes), features)
        return ours.to_pytorch3d(), features
    topology, count = meshes.topology, len(meshes.vertices)
    starts, ends = topology.faces, topology.faces.roll(-1, 1)
    edges, edge_of_side = (starts.minimum(ends) << 32 | starts.maximum(ends)).unique(return_inverse=True)
    # Every vertex is the middle of two parents, which for an old one are itself. Sorting keeps each mesh together.
    old = torch.arange(count, device=edges.device)
    parents = torch.stack([torch.cat([old, edges >> 32]), torch.cat([old, edges & 0xFFFFFFFF])])
    owners, order = topology.mesh_of_vertex[parents[0]].sort(stable=True)
    (a, b, c), (ab, bc, ca) = starts.T, (count + edge_of_side).T
    faces = order.argsort()[torch.stack([a, ab, ca, b, bc, ab, c, ca, bc, ab, bc, ca], 1).view(-1, 3)]
    finer = Topology(faces, owners.bincount(minlength=len(meshes)).tolist(), [4 * n for n in topology.face_counts])
    first, second = parents[:, order]
    vertices, features = (
        (v.index_select(0, first) + v.index_select(0, second)) / 2 for v in (meshes.vertices, features)
    )
    return Meshes(vertices, finer), features
