"""Brute-force ray casting in float64, against which the kernels are tested."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F


def rasterize(
    vertices: Tensor, faces: Tensor, intrinsics: Tensor, size: tuple[int, int], near: float = 1e-3
) -> tuple[Tensor, Tensor, Tensor]:
    """Intersect every pixel's ray with every face of one mesh, by Moller and Trumbore's method.

    Args:
        vertices: (V, 3), in the camera frame.
        faces: (F, 3).
        intrinsics: (3, 3).
        size: The image's height and width.
        near: The least depth that counts as a hit.

    Returns:
        The face index (H, W), the depth (H, W) and the barycentrics (H, W, 3).
    """
    rows, columns = torch.meshgrid(torch.arange(size[0]), torch.arange(size[1]), indexing="ij")
    pixels = torch.stack([columns, rows, torch.ones_like(rows)], -1).to(vertices.device, torch.float64)
    rays = (pixels @ intrinsics.double().inverse().T)[:, :, None]  # (H, W, 1, 3), with z = 1

    a, b, c = vertices.double()[faces][None, None].unbind(-2)  # (1, 1, F, 3) each
    edge_ab = b - a
    edge_ac = c - a
    p = torch.linalg.cross(rays, edge_ac)  # (H, W, F, 3)
    q = torch.linalg.cross(-a, edge_ab)  # (1, 1, F, 3)
    determinant = (edge_ab * p).sum(-1)  # (H, W, F)
    crosses_plane = determinant.abs() > 1e-14
    determinant = determinant.where(crosses_plane, 1)
    u = (-a * p).sum(-1) / determinant
    v = (rays * q).sum(-1) / determinant
    depths = (edge_ac * q).sum(-1) / determinant
    weights = torch.stack([1 - u - v, u, v], -1)  # (H, W, F, 3)

    is_hit = crosses_plane & (weights >= 0).all(-1) & (depths >= near)
    depth, face = depths.where(is_hit, torch.inf).min(-1)  # (H, W) each
    covered = depth.isfinite()
    barycentrics = weights.take_along_dim(face[..., None, None], 2)[:, :, 0]
    return face.where(covered, -1), depth.where(covered, 0), barycentrics * covered[..., None]


def supersampled(
    draw: Callable[[Tensor, tuple[int, int]], Tensor], intrinsics: Tensor, size: tuple[int, int], samples: int
) -> Tensor:
    """Average `samples` x `samples` points in each pixel, which is what antialiasing approximates.

    Args:
        draw: Gives an image (B, H, W, C) for intrinsics and a size.
    """
    middle = (samples - 1) / 2
    enlarge = intrinsics.new_tensor([[samples, 0, middle], [0, samples, middle], [0, 0, 1]])
    image = draw(enlarge @ intrinsics, (size[0] * samples, size[1] * samples))
    return F.avg_pool2d(image.movedim(3, 1), samples).movedim(1, 3)
