"""Fit a sphere to 24 silhouettes of a mesh: python silhouettes.py [MESH]. Writes carved.glb and silhouettes.png."""

import sys

import torch
from scenery import picture, ring_of_cameras, target_mesh

from oneview.cameras import centred_intrinsics, transform_points
from oneview.kernels import rasterize
from oneview.meshes import Meshes, edge_loss, icosphere, laplacian_smoothing, normal_consistency, subdivide, write_mesh

STEPS = 200  # at each of three resolutions
SIZE = 128, 128
CAMERA = centred_intrinsics(250, SIZE)


def silhouettes(mesh, poses):
    """Return (views, H, W) coverage, which has a gradient at the outline."""
    hit = rasterize(transform_points(mesh.vertices, poses), mesh.topology.faces, CAMERA, SIZE)
    return hit.antialias(hit.mask[..., None])[..., 0]


torch.manual_seed(0)
target = Meshes.of(target_mesh(sys.argv[1:]))
poses = ring_of_cameras(24)
wanted = silhouettes(target, poses)
sphere = icosphere(2)
mesh = Meshes.of(sphere).with_vertices(0.45 * sphere.vertices)
snapshots = [mesh]

for level in range(3):
    mesh = subdivide(mesh) if level else mesh
    vertices = mesh.vertices.detach().clone().requires_grad_()
    mesh = mesh.with_vertices(vertices)
    optimizer = torch.optim.Adam([vertices], lr=0.008 / 2**level)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for _ in range(STEPS):
        views = torch.randperm(len(poses))[:8]
        error = (silhouettes(mesh, poses[views]) - wanted[views]).square().mean()
        smoothness = 0.3 * edge_loss(mesh) + 0.1 * laplacian_smoothing(mesh) + 0.01 * normal_consistency(mesh)
        optimizer.zero_grad()
        (error + smoothness).backward()
        optimizer.step()
        schedule.step()
    snapshots.append(mesh)

drawn = silhouettes(mesh, poses)
print(f"IoU over the 24 views: {drawn.minimum(wanted).sum() / drawn.maximum(wanted).sum():.3f}")
write_mesh("carved.glb", mesh)
picture([*snapshots, target]).save("silhouettes.png")
