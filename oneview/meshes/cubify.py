"""Voxel grids to meshes."""

import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.errors import InputError
from oneview.kernels.support.devices import tensor_like
from oneview.meshes.batch import Meshes, Topology

Bounds = tuple[tuple[float, float, float], tuple[float, float, float]]
"""The (x, y, z) of a grid's lowest and highest outer corners."""

UNIT_BOUNDS: Bounds = ((-1, -1, -1), (1, 1, 1))

# A cell's sides (-x, +x, -y, +y, -z, +z) as outward-wound corners, each the bits z, y, x. A side is cut along the
# diagonal from its first corner. These are PyTorch3D's diagonals, so trained graph convolutions see the same graph.
_SIDES = [
    [0b100, 0b110, 0b010, 0b000],
    [0b011, 0b111, 0b101, 0b001],
    [0b000, 0b001, 0b101, 0b100],
    [0b110, 0b111, 0b011, 0b010],
    [0b000, 0b010, 0b011, 0b001],
    [0b100, 0b101, 0b111, 0b110],
]


def cubify(occupied: Tensor, bounds: Bounds = UNIT_BOUNDS) -> Meshes:
    """The outer surfaces of boolean grids (B, z, y, x), with shared vertices. An empty grid gives an empty mesh."""
    if occupied.ndim != 4 or occupied.dtype != torch.bool:
        raise InputError(f"occupied must be a boolean (B, z, y, x) grid, got {occupied.dtype} {tuple(occupied.shape)}")
    batch, depth, height, width = occupied.shape
    # With a border of empty cells, neighbours are fixed steps apart and a cell's index names its lowest corner.
    padded = F.pad(occupied, (1, 1, 1, 1, 1, 1)).flatten()
    row, slab, grid = width + 2, (width + 2) * (height + 2), (width + 2) * (height + 2) * (depth + 2)
    filled = padded.nonzero()[:, 0]
    cell, side = (~padded[filled[:, None] + tensor_like([-1, 1, -row, row, -slab, slab], filled)]).nonzero().T
    steps = [[(corner & 1) + (corner >> 1 & 1) * row + (corner >> 2) * slab for corner in quad] for quad in _SIDES]
    corners = filled.index_select(0, cell)[:, None] + tensor_like(steps, filled).index_select(0, side)

    points = torch.zeros_like(padded).index_fill_(0, corners.flatten(), True).nonzero()[:, 0]
    numbers = torch.empty_like(padded, dtype=torch.int64)
    numbers[points] = torch.arange(len(points), device=points.device)
    a, b, c, d = numbers.take(corners).unbind(1)
    faces = torch.stack([a, b, c, a, c, d], 1).view(-1, 3)

    lattice = (torch.stack([points % row, points % slab // row, points % grid // slab], 1) - 1).float()
    low, high, cells = tensor_like([*bounds, (width, height, depth)], lattice)
    starts = torch.arange(batch + 1, device=points.device) * grid
    vertex_counts = torch.searchsorted(points, starts).diff()
    face_counts = 2 * torch.searchsorted(cell.contiguous(), torch.searchsorted(filled, starts)).diff()
    counts = torch.stack([vertex_counts, face_counts]).tolist()
    return Meshes(low + lattice * ((high - low) / cells), Topology(faces, *counts))
