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

# The six quads around a cell, as (x, y, z) corners that are wound outwards. A quad is cut along the diagonal from its
# first corner. These are PyTorch3D's diagonals, so trained graph convolutions see the same graph.
_QUADS = [
    [(0, 0, 1), (0, 1, 1), (0, 1, 0), (0, 0, 0)],  # -x
    [(1, 1, 0), (1, 1, 1), (1, 0, 1), (1, 0, 0)],  # +x
    [(0, 0, 0), (1, 0, 0), (1, 0, 1), (0, 0, 1)],  # -y
    [(0, 1, 1), (1, 1, 1), (1, 1, 0), (0, 1, 0)],  # +y
    [(0, 0, 0), (0, 1, 0), (1, 1, 0), (1, 0, 0)],  # -z
    [(0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)],  # +z
]


def cubify(occupied: Tensor, bounds: Bounds = UNIT_BOUNDS) -> Meshes:
    """Build the surfaces between the occupied and the empty cells of voxel grids.

    Args:
        occupied: Boolean grids (B, z, y, x).
        bounds: The box that each grid fills.

    Returns:
        B meshes, in which adjoining faces share their vertices. An empty grid gives an empty mesh.
    """
    if occupied.ndim != 4 or occupied.dtype != torch.bool:
        raise InputError(f"occupied must be a boolean (B, z, y, x) grid, got {occupied.dtype} {tuple(occupied.shape)}")
    batch, depth, height, width = occupied.shape
    device = occupied.device

    # With a border of empty cells, neighbours are fixed strides apart and a cell's index names its lowest corner.
    padded = F.pad(occupied, (1, 1, 1, 1, 1, 1)).flatten()
    y_stride = width + 2
    z_stride = y_stride * (height + 2)
    grid_stride = z_stride * (depth + 2)

    # There is a quad wherever an occupied cell has an empty neighbour.
    cells = padded.nonzero()[:, 0]  # (N,)
    neighbor_steps = tensor_like([-1, 1, -y_stride, y_stride, -z_stride, z_stride], cells)
    is_exposed = ~padded[cells[:, None] + neighbor_steps]  # (N, 6)
    cell_of_quad, direction_of_quad = is_exposed.nonzero().T  # each (Q,)
    corner_steps = [[x + y * y_stride + z * z_stride for x, y, z in quad] for quad in _QUADS]
    quad_steps = tensor_like(corner_steps, cells).index_select(0, direction_of_quad)  # (Q, 4)
    quad_corners = cells.index_select(0, cell_of_quad)[:, None] + quad_steps  # (Q, 4)

    # The lattice points that quads touch become the vertices, in the grid's order.
    is_vertex = torch.zeros_like(padded).index_fill_(0, quad_corners.flatten(), True)
    points = is_vertex.nonzero()[:, 0]  # (V,)
    vertex_of_point = torch.empty_like(padded, dtype=torch.int64)
    vertex_of_point[points] = torch.arange(len(points), device=device)
    a, b, c, d = vertex_of_point.take(quad_corners).unbind(1)  # each (Q,)
    faces = torch.stack([a, b, c, a, c, d], 1).view(-1, 3)  # (2 * Q, 3)

    x = points % y_stride
    y = points % z_stride // y_stride
    z = points % grid_stride // z_stride
    lattice = (torch.stack([x, y, z], 1) - 1).float()  # (V, 3), without the border
    low, high, resolution = tensor_like([*bounds, (width, height, depth)], lattice)
    cell_size = (high - low) / resolution
    vertices = low + lattice * cell_size

    # Points, cells and quads are all sorted by grid, so a search finds where each grid's begin.
    grid_starts = torch.arange(batch + 1, device=device) * grid_stride  # (B + 1,)
    first_vertices = torch.searchsorted(points, grid_starts)
    first_cells = torch.searchsorted(cells, grid_starts)
    first_quads = torch.searchsorted(cell_of_quad.contiguous(), first_cells)
    vertex_counts, face_counts = torch.stack([first_vertices.diff(), 2 * first_quads.diff()]).tolist()
    return Meshes(vertices, Topology(faces, vertex_counts, face_counts))
