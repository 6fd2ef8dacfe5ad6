"""The voxels that a region should have."""

import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.cameras import transform_points
from oneview.lightning_modules.meshrcnn.frustum import Frustums
from oneview.meshes.voxelize import cells_with_points


def true_voxels(frustums: Frustums, shell: Tensor, solids: Tensor, camera_to_solids: Tensor, size: int) -> Tensor:
    """Return (R, z, y, x) booleans: the cells that the surface passes through, or whose centres are in the object.

    Args:
        frustums: (R, 1), to broadcast against each region's points.
        shell: (R, N, 3) points of the surface, in region space.
        solids: (R, z, y, x) booleans, with the (R, 3, 4) maps `camera_to_solids` into their [-1, 1] cubes.
    """
    steps = (torch.arange(size, device=shell.device) + 0.5) * 2 / size - 1
    centres = frustums.to_camera(torch.cartesian_prod(steps, steps, steps).flip(1))
    in_solids = transform_points(centres, camera_to_solids).view(-1, size, size, size, 3)
    inside = F.grid_sample(solids[:, None].view(torch.uint8).float(), in_solids, "nearest", align_corners=False)
    return cells_with_points(shell, size) | (inside[:, 0] > 0)


def authors_far_corner(size: int) -> float:
    """Return where the authors' grid ends in the [-1, 1] cube. It starts at -1, and its last cell starts at 1."""
    return 1 + 2 / (size - 1)
