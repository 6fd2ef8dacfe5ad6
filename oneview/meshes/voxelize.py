"""Meshes to voxel grids. Grids are boolean and indexed (B, z, y, x)."""

from typing import Any

import torch
from torch import Tensor

from oneview.kernels import rasterize
from oneview.kernels.support.devices import tensor_like
from oneview.meshes.batch import Meshes
from oneview.meshes.cubify import UNIT_BOUNDS, Bounds
from oneview.meshes.sampling import sample_surface

_SAMPLES_PER_SLICE_CELL = 64
_CAMERA_DISTANCE = 256.0  # in grid lengths: far enough for perspective to move a depth by under 0.1% of the grid


def voxelize(meshes: Meshes | Any, size: int, bounds: Bounds = UNIT_BOUNDS) -> Tensor:
    """Solid size^3 grids: the cells inside each mesh, and those that hold one of many seeded surface samples."""
    meshes = Meshes.of(meshes)
    generator = torch.Generator(meshes.vertices.device).manual_seed(0)
    surface = sample_surface(meshes, _SAMPLES_PER_SLICE_CELL * size**2, generator)
    shell = cells_with_points(surface.points, size, bounds) & surface.valid[:, None, None, None]
    return shell | interior_cells(meshes, size, bounds)


def cells_with_points(points: Tensor, size: int, bounds: Bounds = UNIT_BOUNDS) -> Tensor:
    """The cells that hold any of `points` (B, N, 3). Points on the grid's outer faces count as inside it."""
    fractions = _fractions(points, bounds)
    inside = ((fractions - 0.5).abs() <= 0.5 + 1e-5).all(2)
    x, y, z = (fractions * size).long().clamp(0, size - 1).unbind(2)
    cells = points.new_zeros(len(points), size**3 + 1, dtype=torch.bool)
    cells.scatter_(1, ((z * size + y) * size + x).where(inside, size**3), True)
    return cells[:, :-1].reshape(-1, size, size, size)


@torch.no_grad()
def interior_cells(meshes: Meshes, size: int, bounds: Bounds = UNIT_BOUNDS) -> Tensor:
    """The cells whose centres are hidden by the mesh from all six axis directions.

    Unlike counting crossings, this holds for the open and self-intersecting meshes that CAD collections are full of.
    """
    fractions = _fractions(meshes.vertices, bounds)
    faces = [mesh.faces for mesh in meshes.unpack()]
    centres = (torch.arange(size, device=fractions.device) + 0.5) / size
    intrinsics = fractions.new_tensor([[size, 0, -0.5], [0, size, -0.5], [0, 0, 1]])
    interior = fractions.new_ones(len(meshes), size, size, size, dtype=torch.bool)
    for axis, across in ((0, [1, 2]), (1, [0, 2]), (2, [0, 1])):
        for along, levels in ((fractions[:, [axis]], centres), (1 - fractions[:, [axis]], 1 - centres)):
            depth = along + _CAMERA_DISTANCE
            vertices = torch.cat([fractions[:, across] * depth, depth], 1)  # cancels the camera's division by depth
            hit = rasterize(vertices.split(meshes.topology.vertex_counts), faces, intrinsics, (size, size))
            hidden = hit.mask[..., None] & (hit.depth[..., None] - _CAMERA_DISTANCE <= levels)
            interior &= hidden.movedim(3, 3 - axis)
    return interior


def _fractions(points: Tensor, bounds: Bounds) -> Tensor:
    low, high = tensor_like(bounds, points)
    return (points - low) / (high - low)
