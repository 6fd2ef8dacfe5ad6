"""Points drawn evenly from mesh surfaces."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.kernels.support.devices import tensor_like
from oneview.meshes.batch import Meshes, area_vectors


class Surface(NamedTuple):
    points: Tensor  # (B, N, 3)
    normals: Tensor  # (B, N, 3), of unit length
    valid: Tensor  # (B,); False, with zero points and normals, for an empty, zero-area or non-finite mesh

    def to_pytorch3d(self) -> Any:
        from pytorch3d.structures import Pointclouds

        return Pointclouds(self.points, self.normals)


def sample_surface(meshes: Meshes | Any, count: int, generator: torch.Generator | None = None) -> Surface:
    """`count` independent points on each mesh. They have gradients for the vertices, but not through the areas."""
    meshes = Meshes.of(meshes)
    topology, batch = meshes.topology, len(meshes)
    faces, owner = topology.faces, topology.mesh_of_face
    if len(faces) == 0:
        nothing = meshes.vertices.sum().nan_to_num(0, 0, 0) * meshes.vertices.new_zeros(batch, count, 3)
        return Surface(nothing, nothing, faces.new_zeros(batch, dtype=torch.bool))

    with torch.no_grad():
        areas = area_vectors(meshes.vertices, faces).norm(dim=1).double()
        totals = areas.new_zeros(batch).index_add_(0, owner, areas)
        valid = totals.isfinite() & (totals > 0)
        # Each valid mesh takes up one unit of a running sum, which a single search then inverts for the whole batch.
        shares = (areas / totals[owner]).where(valid[owner], 0).cumsum(0)
        stops = tensor_like(topology.face_counts, faces).cumsum(0)
        edges = F.pad(shares, (1, 0))[F.pad(stops, (1, 0))][:, None]
        pick, u, v = torch.rand(3, batch, count, 1, generator=generator, device=faces.device)
        chosen = torch.searchsorted(shares, edges[:-1] + pick[..., 0] * edges.diff(dim=0), right=True)
        chosen = chosen.clamp(max=len(faces) - 1).flatten()

    vertices = meshes.vertices.where(valid[topology.mesh_of_vertex, None], 0)
    corners = faces.index_select(0, chosen).T
    a, b, c = (vertices.index_select(0, corner).view(batch, count, 3) for corner in corners)
    first_edge, second_edge, reach = b - a, c - a, u.sqrt()
    points = a + reach * (1 - v) * first_edge + reach * v * second_edge
    normals = F.normalize(torch.linalg.cross(first_edge, second_edge), dim=2)
    return Surface(points * valid[:, None, None], normals * valid[:, None, None], valid)
