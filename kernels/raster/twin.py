"""Brute-force ray casting in float64, for tests."""

import torch
from torch import Tensor


def rasterize(
    vertices: Tensor, faces: Tensor, intrinsics: Tensor, size: tuple[int, int], near: float = 1e-3
) -> tuple[Tensor, Tensor, Tensor]:
    """One mesh's face index (H, W), depth (H, W) and barycentrics (H, W, 3), by the Moller-Trumbore intersection."""
    rows, columns = torch.meshgrid(torch.arange(size[0]), torch.arange(size[1]), indexing="ij")
    pixels = torch.stack([columns, rows, torch.ones_like(rows)], -1).to(vertices.device, torch.float64)
    rays = (pixels @ intrinsics.double().inverse().T)[:, :, None]  # (H, W, 1, 3), with z = 1
    origin, second, third = vertices.double()[faces][None, None].unbind(-2)
    first_edge, second_edge = second - origin, third - origin
    across, up = torch.linalg.cross(rays, second_edge), torch.linalg.cross(-origin, first_edge)
    determinant = (first_edge * across).sum(-1)
    facing = determinant.abs() > 1e-14
    determinant = determinant.where(facing, 1)
    u, v = (-origin * across).sum(-1) / determinant, (rays * up).sum(-1) / determinant
    depths, weights = (second_edge * up).sum(-1) / determinant, torch.stack([1 - u - v, u, v], -1)
    depth, face = depths.where(facing & (weights >= 0).all(-1) & (depths >= near), torch.inf).min(-1)
    covered = depth.isfinite()
    barycentrics = weights.take_along_dim(face[..., None, None], 2)[:, :, 0]
    return face.where(covered, -1), depth.where(covered, 0), barycentrics * covered[..., None]
