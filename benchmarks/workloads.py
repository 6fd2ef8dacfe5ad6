"""The inputs that are timed, and our side of each comparison."""

import torch
from torch import Tensor

from oneview.cameras import rotation
from oneview.datamodules.photos.camera import photo_intrinsics
from oneview.kernels import chamfer_distance, rasterize
from oneview.meshes.batch import grid_faces


def clouds(batch: int, count: int, on_surface: bool = False) -> tuple[Tensor, Tensor]:
    """Two batches, uniform in a cube or on two slightly different ellipsoids."""
    generator = torch.Generator().manual_seed(0)
    if not on_surface:
        x, y = torch.rand(2, batch, count, 3, generator=generator)
        return x, y
    x, y = torch.nn.functional.normalize(torch.randn(2, batch, count, 3, generator=generator), dim=-1)
    return x, y * torch.tensor([1.05, 1, 0.95])


def grids(batch: int, side: int) -> tuple[Tensor, Tensor, Tensor]:
    """Vertices, faces and intrinsics of bumpy, turned depth maps with a vertex a pixel, as Unsup3D draws them."""
    generator = torch.Generator().manual_seed(0)
    intrinsics = photo_intrinsics(side)
    pixels = torch.cartesian_prod(torch.ones(1), torch.arange(float(side)), torch.arange(float(side))).flip(1)
    bumps = torch.nn.functional.interpolate(torch.rand(batch, 1, 6, 6, generator=generator), side, mode="bicubic")
    points = pixels @ intrinsics.inverse().T * (0.97 + 0.06 * bumps.view(batch, -1, 1))
    angles, pivot = (torch.rand(batch, 2, generator=generator) * 40 - 20).tolist(), torch.tensor([0, 0, 1])
    turns = torch.stack([rotation("x", pitch) @ rotation("y", yaw) for pitch, yaw in angles])
    return (points - pivot) @ turns.mT + pivot, grid_faces(side, side), intrinsics


def chamfer_with_gradients(x: Tensor, y: Tensor) -> Tensor:
    inputs = x.detach().requires_grad_(), y.detach().requires_grad_()
    loss, _ = chamfer_distance(*inputs)
    torch.autograd.grad(loss, inputs)
    return loss.detach()


def rasterize_with_gradients(vertices: Tensor, faces: Tensor, intrinsics: Tensor, side: int) -> Tensor:
    vertices = vertices.detach().requires_grad_()
    mean_depth = rasterize(vertices, faces, intrinsics, (side, side)).depth.mean()
    torch.autograd.grad(mean_depth, vertices)
    return mean_depth.detach()
