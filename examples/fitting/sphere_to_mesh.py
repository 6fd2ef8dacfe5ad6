"""Deform a sphere until it fits a mesh: python sphere_to_mesh.py [MESH]. Writes fitted.glb and sphere_to_mesh.png."""

import sys

import torch
from scenery import picture, target_mesh

from oneview.kernels import chamfer_distance, point_to_mesh
from oneview.meshes import (
    Meshes,
    edge_loss,
    icosphere,
    laplacian_smoothing,
    normal_consistency,
    sample_surface,
    subdivide,
    write_mesh,
)

STEPS = 250  # at each of three resolutions

torch.manual_seed(0)
target = target_mesh(sys.argv[1:])
sphere = icosphere(2)
mesh = Meshes.of(sphere).with_vertices(0.4 * sphere.vertices)
snapshots = [mesh]

for level in range(3):
    mesh = subdivide(mesh) if level else mesh
    vertices = mesh.vertices.detach().clone().requires_grad_()
    mesh = mesh.with_vertices(vertices)
    optimizer = torch.optim.Adam([vertices], lr=0.008 / 2**level)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for _ in range(STEPS):
        chamfer, _ = chamfer_distance(sample_surface(mesh, 5000).points, sample_surface(target, 5000).points)
        smoothness = 0.1 * edge_loss(mesh) + 0.01 * laplacian_smoothing(mesh) + 0.0005 * normal_consistency(mesh)
        optimizer.zero_grad()
        (chamfer + smoothness).backward()
        optimizer.step()
        schedule.step()
    snapshots.append(mesh)

distance = point_to_mesh(sample_surface(target, 20_000).points, mesh).distance.sqrt().mean()
print(f"Mean distance from the target to the fit, in diagonals: {distance:.4f}")
write_mesh("fitted.glb", mesh)
picture([*snapshots, target]).save("sphere_to_mesh.png")
