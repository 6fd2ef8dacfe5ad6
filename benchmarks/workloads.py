"""The inputs that are timed, and our side of each comparison."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.cameras import centred_intrinsics, resize_intrinsics, rotation
from oneview.datamodules.photos.camera import photo_intrinsics
from oneview.kernels import chamfer_distance, rasterize
from oneview.meshes import Mesh, icosphere
from oneview.meshes.batch import grid_faces


class Scene(NamedTuple):
    """A batch of meshes to draw into square images."""

    vertices: Tensor  # (B, V, 3)
    faces: Tensor  # (F, 3)
    intrinsics: Tensor  # (3, 3)
    image_size: int


def clouds(batch: int, count: int, on_surface: bool = False) -> tuple[Tensor, Tensor]:
    """Return two batches of clouds (batch, count, 3), uniform in a cube or on two slightly different ellipsoids."""
    generator = torch.Generator().manual_seed(0)
    if not on_surface:
        x, y = torch.rand(2, batch, count, 3, generator=generator)
        return x, y
    x, y = F.normalize(torch.randn(2, batch, count, 3, generator=generator), dim=-1)
    return x, y * torch.tensor([1.05, 1, 0.95])


def pixel_rays(intrinsics: Tensor, size: int) -> Tensor:
    """Return the rays (size x size, 3) through a square image's pixels, in row order and with z = 1."""
    steps = torch.arange(float(size))
    rows, columns = torch.meshgrid(steps, steps, indexing="ij")
    pixels = torch.stack([columns, rows, torch.ones_like(rows)], -1).view(-1, 3)
    return pixels @ intrinsics.inverse().T


def grids(batch: int, grid_size: int, image_size: int | None = None) -> Scene:
    """Return bumpy, turned depth maps, as Unsup3D draws them. By default an image has a pixel for each vertex."""
    generator = torch.Generator().manual_seed(0)
    intrinsics = photo_intrinsics(grid_size)
    bumps = F.interpolate(torch.rand(batch, 1, 6, 6, generator=generator), grid_size, mode="bicubic")
    depths = 0.97 + 0.06 * bumps.view(batch, -1, 1)
    points = pixel_rays(intrinsics, grid_size) * depths  # (B, V, 3)

    degrees = torch.rand(batch, 2, generator=generator) * 40 - 20
    rotations = torch.stack([rotation("x", pitch) @ rotation("y", yaw) for pitch, yaw in degrees.tolist()])
    pivot = torch.tensor([0, 0, 1])
    vertices = (points - pivot) @ rotations.mT + pivot

    image_size = image_size or grid_size
    intrinsics = resize_intrinsics(intrinsics, (grid_size, grid_size), (image_size, image_size))
    return Scene(vertices, grid_faces(grid_size, grid_size), intrinsics, image_size)


def large_triangles(count: int) -> Scene:
    """Return triangles with their corners anywhere in the image, so that they overlap many times."""
    generator = torch.Generator().manual_seed(0)
    corners = torch.rand(1, 3 * count, 3, generator=generator) + torch.tensor([-0.5, -0.5, 1])
    return Scene(corners, torch.arange(3 * count).view(-1, 3), centred_intrinsics(1400, (1024, 1024)), 1024)


def balls(batch: int, size: int, radius: float = 11.5) -> Tensor:
    """Return (B, z, y, x) grids that cubify to about 2,500 vertices, as those of trained models do."""
    steps = torch.arange(float(size)) - (size - 1) / 2
    cells = torch.cartesian_prod(steps, steps, steps)
    return (cells.norm(dim=1) <= radius).view(size, size, size).repeat(batch, 1, 1, 1)


def lumpy_ball(level: int) -> Mesh:
    """Return an icosphere of this level, with bumps."""
    vertices, faces = icosphere(level)
    return Mesh(vertices * (1 + 0.15 * (4 * vertices).sin().prod(1, keepdim=True)), faces)


def our_chamfer(x: Tensor, y: Tensor) -> Tensor:
    """Return the chamfer distance alone, without the normal loss."""
    loss, _ = chamfer_distance(x, y)
    return loss


def chamfer_with_gradients(x: Tensor, y: Tensor, chamfer: Callable[[Tensor, Tensor], Tensor] = our_chamfer) -> Tensor:
    """Run `chamfer` forward and backward, and return the loss."""
    x = x.detach().requires_grad_()
    y = y.detach().requires_grad_()
    loss = chamfer(x, y)
    torch.autograd.grad(loss, (x, y))
    return loss.detach()


def rasterize_with_gradients(vertices: Tensor, faces: Tensor, intrinsics: Tensor, image_size: int) -> Tensor:
    """Draw a `Scene` forward and backward, and return the mean depth."""
    vertices = vertices.detach().requires_grad_()
    mean_depth = rasterize(vertices, faces, intrinsics, (image_size, image_size)).depth.mean()
    torch.autograd.grad(mean_depth, vertices)
    return mean_depth.detach()


def silhouette_with_gradients(vertices: Tensor, faces: Tensor, intrinsics: Tensor, image_size: int) -> Tensor:
    """Draw a `Scene`'s antialiased outlines forward and backward, and return the mean coverage."""
    vertices = vertices.detach().requires_grad_()
    hit = rasterize(vertices, faces, intrinsics, (image_size, image_size))
    coverage = hit.antialias(hit.mask[..., None]).mean()
    torch.autograd.grad(coverage, vertices)
    return coverage.detach()
