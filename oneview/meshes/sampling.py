"""Points drawn evenly from mesh surfaces."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.kernels.support.devices import tensor_like
from oneview.meshes.batch import AnyMeshes, Meshes, area_vectors


class Surface(NamedTuple):
    """Points on the surfaces of a batch of meshes."""

    points: Tensor  # (B, N, 3)
    normals: Tensor  # (B, N, 3), of unit length
    valid: Tensor  # (B,); False, with zero points and normals, for an empty, zero-area or non-finite mesh

    def to_pytorch3d(self) -> Any:
        """Convert the points and normals to PyTorch3D's `Pointclouds`. PyTorch3D must be installed."""
        from pytorch3d.structures import Pointclouds

        return Pointclouds(self.points, self.normals)


def sample_surface(meshes: AnyMeshes, count: int, generator: torch.Generator | None = None) -> Surface:
    """Draw independent points from each mesh, evenly by area.

    Args:
        meshes: A mesh, or a batch of B.
        count: The number of points for each mesh.
        generator: The source of random numbers, on the meshes' device. The default is PyTorch's global one.

    Returns:
        The points and their faces' normals. Gradients reach the vertices, but not through the choice of faces.
    """
    meshes = Meshes.of(meshes)
    faces = meshes.topology.faces
    batch = len(meshes)
    if len(faces) == 0:
        # These zeros depend on the vertices, so that a loss on them can still be backpropagated.
        zeros = meshes.vertices.sum().nan_to_num(0, 0, 0) * meshes.vertices.new_zeros(batch, count, 3)
        return Surface(zeros, zeros, faces.new_zeros(batch, dtype=torch.bool))

    face_draws, u, v = torch.rand(3, batch, count, 1, generator=generator, device=faces.device)  # each (B, N, 1)
    chosen_faces, valid = _choose_faces(meshes, face_draws[..., 0])

    # A mesh that is not finite must not spread NaN through the gradients.
    vertices = meshes.vertices.where(valid[meshes.topology.mesh_of_vertex, None], 0)
    corners = faces.index_select(0, chosen_faces.flatten()).T  # (3, B * N)
    a, b, c = (vertices.index_select(0, corner).view(batch, count, 3) for corner in corners)
    first_edge = b - a
    second_edge = c - a

    # A triangle widens linearly away from corner a, so the square root spreads the points evenly.
    distance = u.sqrt()
    points = a + distance * (1 - v) * first_edge + distance * v * second_edge  # (B, N, 3)
    normals = F.normalize(torch.linalg.cross(first_edge, second_edge), dim=2)  # (B, N, 3)
    mask = valid[:, None, None]
    return Surface(points * mask, normals * mask, valid)


@torch.no_grad()
def _choose_faces(meshes: Meshes, draws: Tensor) -> tuple[Tensor, Tensor]:
    """Turn uniform `draws` (B, N) into packed faces (B, N), chosen by area. Also return which meshes are valid (B,)."""
    faces = meshes.topology.faces
    mesh_of_face = meshes.topology.mesh_of_face
    areas = area_vectors(meshes.vertices, faces).norm(dim=1).double()  # (F,)
    mesh_areas = areas.new_zeros(len(meshes)).index_add_(0, mesh_of_face, areas)  # (B,)
    valid = mesh_areas.isfinite() & (mesh_areas > 0)

    # Each valid mesh takes up one unit of a running sum, which a single search then inverts for the whole batch.
    probabilities = (areas / mesh_areas[mesh_of_face]).where(valid[mesh_of_face], 0)  # (F,)
    cumulative = probabilities.cumsum(0)  # (F,)
    face_ends = tensor_like(meshes.topology.face_counts, faces).cumsum(0)  # (B,)
    first_faces = F.pad(face_ends, (1, 0))  # (B + 1,)
    boundaries = F.pad(cumulative, (1, 0))[first_faces][:, None]  # (B + 1, 1), the sum before each mesh
    targets = boundaries[:-1] + draws * boundaries.diff(dim=0)  # (B, N)
    chosen_faces = torch.searchsorted(cumulative, targets, right=True)
    return chosen_faces.clamp(max=len(faces) - 1), valid
