"""Meshes to voxel grids. Grids are boolean and indexed (B, z, y, x)."""

import torch
from torch import Tensor

from oneview.kernels import rasterize
from oneview.kernels.support.devices import tensor_like
from oneview.meshes.batch import AnyMeshes, Meshes
from oneview.meshes.cubify import UNIT_BOUNDS, Bounds
from oneview.meshes.sampling import sample_surface

_SAMPLES_PER_SLICE_CELL = 64
_CAMERA_DISTANCE = 256.0  # in grid lengths: far enough for perspective to move a depth by under 0.1% of the grid


def voxelize(meshes: AnyMeshes, size: int, bounds: Bounds = UNIT_BOUNDS) -> Tensor:
    """Turn meshes into solid grids: the cells inside each mesh, and those that hold one of many surface samples.

    The samples have a fixed seed, so the result is repeatable and the global random state is left alone.

    Args:
        meshes: A mesh, or a batch of B.
        size: The number of cells along each axis.
        bounds: The box that each grid fills.

    Returns:
        Boolean grids (B, size, size, size).
    """
    meshes = Meshes.of(meshes)
    generator = torch.Generator(meshes.vertices.device).manual_seed(0)
    surface = sample_surface(meshes, _SAMPLES_PER_SLICE_CELL * size**2, generator)
    shell = cells_with_points(surface.points, size, bounds) & surface.valid[:, None, None, None]
    return shell | interior_cells(meshes, size, bounds)


def cells_with_points(points: Tensor, size: int, bounds: Bounds = UNIT_BOUNDS) -> Tensor:
    """Find the cells that hold at least one point. Points on the grid's outer faces count as inside it.

    Args:
        points: (B, N, 3) points.
        size: The number of cells along each axis.
        bounds: The box that each grid fills.

    Returns:
        Boolean grids (B, size, size, size).
    """
    unit_points = _to_unit_cube(points, bounds)
    is_inside = ((unit_points - 0.5).abs() <= 0.5 + 1e-5).all(2)  # (B, N)
    x, y, z = (unit_points * size).long().clamp(0, size - 1).unbind(2)  # each (B, N)
    cell_of_point = (z * size + y) * size + x

    # Points outside the grid go to a spare cell, because filtering them out would wait for the GPU.
    spare_cell = size**3
    cells = points.new_zeros(len(points), spare_cell + 1, dtype=torch.bool)
    cells.scatter_(1, cell_of_point.where(is_inside, spare_cell), True)
    return cells[:, :spare_cell].reshape(-1, size, size, size)


@torch.no_grad()
def interior_cells(meshes: Meshes, size: int, bounds: Bounds = UNIT_BOUNDS) -> Tensor:
    """Find the cells whose centres are hidden by the mesh from all six axis directions.

    Unlike counting crossings, this holds for the open and self-intersecting meshes that CAD collections are full of.

    Args:
        meshes: A batch of B meshes.
        size: The number of cells along each axis.
        bounds: The box that each grid fills.

    Returns:
        Boolean grids (B, size, size, size).
    """
    unit_vertices = _to_unit_cube(meshes.vertices, bounds)  # (V, 3)
    faces = [mesh.faces for mesh in meshes.unpack()]
    cell_centres = (torch.arange(size, device=unit_vertices.device) + 0.5) / size
    intrinsics = unit_vertices.new_tensor([[size, 0, -0.5], [0, size, -0.5], [0, 0, 1]])
    interior = unit_vertices.new_ones(len(meshes), size, size, size, dtype=torch.bool)

    for view_axis, image_axes in ((0, [1, 2]), (1, [0, 2]), (2, [0, 1])):
        coordinates = unit_vertices[:, [view_axis]]  # (V, 1)
        from_low_end = (coordinates, cell_centres)
        from_high_end = (1 - coordinates, 1 - cell_centres)
        for vertex_depths, cell_depths in (from_low_end, from_high_end):
            # Multiplying by z cancels the camera's division, which makes the view orthographic.
            z = vertex_depths + _CAMERA_DISTANCE
            camera_vertices = torch.cat([unit_vertices[:, image_axes] * z, z], 1)  # (V, 3)
            hit = rasterize(camera_vertices.split(meshes.topology.vertex_counts), faces, intrinsics, (size, size))
            surface_depths = hit.depth[..., None] - _CAMERA_DISTANCE  # (B, row, column, 1)
            is_hidden = hit.mask[..., None] & (surface_depths <= cell_depths)  # (B, row, column, depth)
            interior &= is_hidden.movedim(3, 3 - view_axis)  # (B, z, y, x)
    return interior


def _to_unit_cube(points: Tensor, bounds: Bounds) -> Tensor:
    low, high = tensor_like(bounds, points)
    return (points - low) / (high - low)
