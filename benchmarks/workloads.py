"""The inputs that are timed, and our side of each comparison."""

import torch
from torch import Tensor

from oneview.cameras import centred_intrinsics, resize_intrinsics, rotation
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


def grids(batch: int, side: int, image_side: int | None = None) -> tuple[Tensor, Tensor, Tensor, int]:
    """Vertices, faces, intrinsics and image side of bumpy, turned depth maps, as Unsup3D draws them."""
    generator = torch.Generator().manual_seed(0)
    intrinsics = photo_intrinsics(side)
    pixels = torch.cartesian_prod(torch.ones(1), torch.arange(float(side)), torch.arange(float(side))).flip(1)
    bumps = torch.nn.functional.interpolate(torch.rand(batch, 1, 6, 6, generator=generator), side, mode="bicubic")
    points = pixels @ intrinsics.inverse().T * (0.97 + 0.06 * bumps.view(batch, -1, 1))
    angles, pivot = (torch.rand(batch, 2, generator=generator) * 40 - 20).tolist(), torch.tensor([0, 0, 1])
    turns = torch.stack([rotation("x", pitch) @ rotation("y", yaw) for pitch, yaw in angles])
    size = image_side or side
    return (
        (points - pivot) @ turns.mT + pivot,
        grid_faces(side, side),
        resize_intrinsics(intrinsics, (side, side), (size, size)),
        size,
    )


def large_triangles(count: int) -> tuple[Tensor, Tensor, Tensor, int]:
    """With their corners anywhere in the image, so that they overlap many times."""
    corners = torch.rand(1, 3 * count, 3, generator=torch.Generator().manual_seed(0)) + torch.tensor([-0.5, -0.5, 1])
    return corners, torch.arange(3 * count).view(-1, 3), centred_intrinsics(1400, (1024, 1024)), 1024


def balls(batch: int, size: int, radius: float = 11.5) -> Tensor:
    """(B, z, y, x) grids that cubify to about 2,500 vertices, as trained models' do."""
    cells = torch.cartesian_prod(*[torch.arange(float(size))] * 3) - (size - 1) / 2
    return (cells.norm(dim=1) <= radius).view(size, size, size).repeat(batch, 1, 1, 1)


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
