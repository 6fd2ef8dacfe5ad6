"""The losses on voxels and on refined meshes."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.cameras import centred_intrinsics, transform_points
from oneview.datamodules.shapenet.camera import r2n2_intrinsics
from oneview.kernels import Hit, chamfer_distance, rasterize
from oneview.kernels.neighbors.op import Metric
from oneview.meshes import Meshes, Surface, edge_loss, sample_surface

_REGION_DISTANCE = 16  # any that keeps a mesh in front of the camera


def voxel_loss(logits: Tensor, occupied: Tensor) -> Tensor:
    """Return the binary cross-entropy, the mean over cells of -y ln p - (1 - y) ln (1 - p).

    `occupied` (R, z, y, x) may be of only the first of the regions that have `logits`.
    """
    return F.binary_cross_entropy_with_logits(logits[: len(occupied)], occupied.float())


def mesh_losses(
    stages: Sequence[Meshes], truth: Surface, farthest_target: float, metric: Metric = "squared"
) -> dict[str, Tensor]:
    """Return three terms, each summed over the stages, between points P drawn from each mesh and the true points Q.

    With q(p) the point of Q nearest to p, and the same from Q to P added on:
        chamfer = the mean of |p - q(p)|^2, or of |p - q(p)| for the Euclidean `metric`
        normal = the mean of 1 - |cos| of the angle between the normals at p and q(p)
    The edge term is the mean squared length of the mesh's edges.

    Empty and non-finite meshes, and targets beyond `farthest_target`, drop out one by one and leave the rest alone.
    """
    usable = truth.valid & (truth.points.abs().amax((1, 2)) <= farthest_target)
    true_points = truth.points.where(usable[:, None, None], 0)

    # The stages are compared as one batch, which takes a third of the operations.
    joined = Meshes.joined(stages)
    surface = sample_surface(joined, true_points.shape[1])
    counted = surface.valid.view(len(stages), -1) & usable  # (stages, B)
    shares = counted / counted.sum(1, keepdim=True).clamp(min=1)
    chamfer, normal = chamfer_distance(
        surface.points,
        true_points.repeat(len(stages), 1, 1),
        x_normals=surface.normals,
        y_normals=truth.normals.repeat(len(stages), 1, 1),
        weights=shares.flatten(),
        batch_reduction="sum",
        metric=metric,
        check=False,
    )
    counted_vertices = joined.vertices.where(counted.flatten()[joined.topology.mesh_of_vertex, None], 0)
    edge = edge_loss(joined.with_vertices(counted_vertices)) * shares.flatten()
    return {"chamfer": chamfer, "normal": normal, "edge": edge.sum()}


def silhouette_loss(meshes: Meshes, silhouettes: Tensor, to_views: Tensor) -> Tensor:
    """Return the mean of 1 - IoU between each mesh's outline in K of R2N2's views and the true one.

    Args:
        silhouettes: (B, K, S, S) coverage from 0 to 1.
        to_views: (B, K, 3, 4), from each mesh's frame into those cameras'.
    """
    vertices: list[Tensor] = []
    faces: list[Tensor] = []
    for mesh, maps in zip(meshes.unpack(), to_views, strict=True):
        vertices += transform_points(mesh.vertices, maps).unbind()
        faces += [mesh.faces] * len(maps)
    side = silhouettes.shape[-1]
    return _outline_loss(rasterize(vertices, faces, r2n2_intrinsics(side), (side, side), check=False), silhouettes)


def mask_loss(meshes: Meshes, masks: Tensor) -> Tensor:
    """Return the mean of 1 - IoU between the outlines of meshes in region space and their boxes' (B, S, S) masks."""
    side = masks.shape[-1]
    depth = meshes.vertices[:, 2:] + _REGION_DISTANCE
    # Region space is seen straight along its depth, so multiplying by that cancels the camera's division.
    in_front = meshes.with_vertices(torch.cat([meshes.vertices[:, :2] * depth, depth], 1))
    intrinsics = centred_intrinsics(side / 2, (side, side))
    return _outline_loss(rasterize(in_front, None, intrinsics, (side, side), check=False), masks)


def _outline_loss(hit: Hit, coverage: Tensor) -> Tensor:
    drawn = hit.antialias(hit.mask[..., None]).view_as(coverage)
    overlap = (drawn * coverage).sum((-2, -1))
    union = (drawn + coverage).sum((-2, -1)) - overlap
    return 1 - (overlap / union.clamp(min=1)).mean()
