"""Panels and animations of what the model sees in an image."""

import math
from collections.abc import Iterator

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from oneview.datamodules.photos.camera import FARTHEST, NEAREST
from oneview.lightning_modules.unsup3d.geometry import Camera, view_matrices
from oneview.lightning_modules.unsup3d.model import BORDER_COLUMNS, Autoencoder, Factors, Light, lit
from oneview.media.drawing import as_picture
from oneview.meshes.batch import Mesh, grid_faces

PANEL_SIDE = 128
_FRAMES = 36
_GREY_LIGHT = 0.15, 0.75  # ambient, diffuse


def panels(model: Autoencoder, image: Tensor, factors: Factors) -> dict[str, Tensor]:
    """Maps (B, 1 or 3, S, S) from 0 to 1. Depth, normals, albedo and shading are in the canonical view."""
    direct, mirrored = model.render(factors), model.render(factors, mirrored=True)
    size = image.shape[-1]
    middle = torch.zeros_like(image[:, :1])
    middle[..., size // 2 - 1 : size // 2 + 1] = 0.6
    green = image.new_tensor([-1, 1, -1])[:, None, None]
    unexplained = (mirrored.image - image).abs().mean(1, keepdim=True)
    maps = {
        "input": (image + 1) / 2,
        "reconstruction": (direct.image + 1) / 2,
        "depth": (FARTHEST - factors.depth[:, None]) / (FARTHEST - NEAREST),
        "normals": (direct.normals * image.new_tensor([-1, 1, 1])[:, None, None] + 1) / 2,
        "albedo": (factors.albedo + 1) / 2,
        "shading": direct.shading / 1.5,
        "symmetry_plane": (image.lerp(green, direct.reprojection.resample(middle)) + 1) / 2,
        "asymmetry": unexplained * mirrored.reprojection.valid[:, None],
    }
    if factors.pixel_sigma is not None:
        maps["confidence"], maps["mirror_confidence"] = (1 / (1 + factors.pixel_sigma)).split(1, 1)
    return maps


def sheet_panels(model: Autoencoder, image: Tensor, factors: Factors) -> dict[str, Tensor]:
    """`panels`, and the surface from the side, which is where a wrong shape shows."""
    side_views = turned(model.camera, model.retextured(image, factors), image.new_full((len(image),), 45.0), PANEL_SIDE)
    return panels(model, image, factors) | dict(zip(("turned", "turned_shape"), side_views, strict=True))


def _light(like: Tensor, x: float, y: float) -> Light:
    ambient, diffuse = like.new_tensor(_GREY_LIGHT)[:, None]
    return Light(ambient, diffuse, F.normalize(like.new_tensor([[x, y, 1]])))


def turned(camera: Camera, factors: Factors, yaws: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """The textured and the bare surface (B, 3, side, side) on white, turned from the canonical view by degrees."""
    normals = camera.normals(factors.depth)
    shading = factors.light.shade(normals) if isinstance(factors.light, Light) else factors.light
    shown = torch.zeros_like(shading)
    shown[..., BORDER_COLUMNS + 1 : -BORDER_COLUMNS - 1] = 1  # the border is a fixed wall, and not the object
    maps = torch.cat([(lit(factors.albedo, shading) + 1) / 2, _light(normals, 0.3, 0.4).shade(normals), shown], 1)
    views = F.pad(yaws.deg2rad()[:, None], (1, 3))
    forward, _ = view_matrices(F.pad(views, (0, 1), value=0.2))  # a step back keeps the edges in the picture
    hit = camera.draw(factors.depth.expand(len(yaws), -1, -1), forward, side)
    drawn = hit.interpolate(maps.flatten(2).mT.expand(len(yaws), -1, -1)).permute(0, 3, 1, 2)
    drawn = drawn.where(drawn[:, 4:] > 0.99, 1)
    return drawn[:, :3], drawn[:, 3:4].expand(-1, 3, -1, -1)


def turntable(camera: Camera, factors: Factors, side: int) -> Iterator[Image.Image]:
    """One image's surface, swinging 60 degrees each way."""
    yaws = 60 * (torch.arange(_FRAMES, device=factors.depth.device) * 2 * math.pi / _FRAMES).sin()
    return map(as_picture, torch.cat(turned(camera, factors, yaws, side), 3))


def relighting(camera: Camera, factors: Factors, side: int) -> Iterator[Image.Image]:
    """One image's canonical view under a circling light, beside the shading alone."""
    normals = camera.normals(factors.depth)
    for frame in range(_FRAMES):
        angle = 2 * math.pi * frame / _FRAMES
        shading = _light(normals, math.cos(angle), math.sin(angle)).shade(normals)
        both = torch.cat([(factors.albedo + 1) / 2 * shading * 1.3, shading.expand(-1, 3, -1, -1)], 3)
        yield as_picture(both[0]).resize((2 * side, side), Image.Resampling.BILINEAR)


def surface(camera: Camera, depth: Tensor) -> tuple[Mesh, Tensor]:
    """One (S, S) depth map as a mesh about the origin, without its border, and its (V, 2) texture coordinates."""
    kept = slice(BORDER_COLUMNS, -BORDER_COLUMNS)
    points = camera.points(depth[None])[0, :, kept].cpu() - torch.tensor([0, 0, 1])
    centres = (torch.arange(camera.size) + 0.5) / camera.size
    uv = torch.cartesian_prod(1 - centres, centres[kept]).flip(1)
    return Mesh(points.flatten(0, 1), grid_faces(*points.shape[:2])), uv
