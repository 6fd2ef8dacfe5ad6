"""Panels and animations of what the model sees in an image."""

import math
from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from oneview.datamodules.photos.camera import FARTHEST, NEAREST
from oneview.lightning_modules.base import Media
from oneview.lightning_modules.unsup3d.geometry import Camera, view_matrices
from oneview.lightning_modules.unsup3d.model import BORDER_COLUMNS, Autoencoder, Factors, Light, lit
from oneview.lightning_modules.unsup3d.prediction import Analysis, analyse, surface
from oneview.media.drawing import as_picture, as_pictures, contact_sheet

PANEL_SIDE = 128
_FRAMES = 36
_GREY_LIGHT = 0.15, 0.75  # ambient, diffuse
_STEP_BACK = 0.2  # keeps a turned surface's edges in the picture


def draw_photos(model: Autoencoder, image: Tensor) -> Media:
    """Draw a row of panels for each image, and make meshes of the first two."""
    analysis = analyse(model, image)
    maps = panels(model, analysis)
    rows = [[as_picture(panel, PANEL_SIDE) for panel in row] for row in zip(*maps.values(), strict=True)]
    meshes = {f"surface_{row}": surface(model.camera, depth)[0] for row, depth in enumerate(analysis.factors.depth[:2])}
    return Media({"panels": contact_sheet(list(maps), rows)}, meshes)


def panels(model: Autoencoder, analysis: Analysis) -> dict[str, Tensor]:
    """Return maps (B, 1 or 3, H, W) from 0 to 1. Depth, normals, albedo and shading are in the canonical view."""
    image, factors, direct, _ = analysis
    flipped = model.render_flipped(factors, direct)
    middle = image.shape[-1] // 2
    middle_line = torch.zeros_like(image[:, :1])
    middle_line[..., middle - 1 : middle + 1] = 0.6
    green = image.new_tensor([-1, 1, -1])[:, None, None]
    unexplained = (flipped.image - image).abs().mean(1, keepdim=True)
    maps = {
        "input": (image + 1) / 2,
        "reconstruction": (direct.image + 1) / 2,
        "depth": (FARTHEST - factors.depth[:, None]) / (FARTHEST - NEAREST),
        "normals": (direct.normals * image.new_tensor([-1, 1, 1])[:, None, None] + 1) / 2,
        "albedo": (factors.albedo + 1) / 2,
        "shading": direct.shading / 1.5,
        "symmetry_plane": (image.lerp(green, direct.reprojection.resample(middle_line)) + 1) / 2,
        "asymmetry": unexplained * flipped.reprojection.valid[:, None],
    }
    if factors.pixel_sigma is not None:
        maps["confidence"], maps["mirror_confidence"] = (1 / (1 + factors.pixel_sigma)).split(1, 1)
    # A wrong shape shows from the side.
    yaws = image.new_full((len(image),), 45.0)
    maps["turned"], maps["turned_shape"] = turned(model.camera, analysis.textured, yaws, PANEL_SIDE)
    return maps


def turned(camera: Camera, factors: Factors, yaws: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """Draw the textured and the bare surface (B, 3, side, side) on white, turned by `yaws` (B,) in degrees."""
    normals = camera.normals(factors.depth)
    colors = (lit(factors.albedo, factors.shading(normals)) + 1) / 2
    grey = _grey_light(normals, [(0.3, 0.4)]).shade(normals)
    shown = torch.zeros_like(grey)
    shown[..., BORDER_COLUMNS + 1 : -BORDER_COLUMNS - 1] = 1  # the border is a fixed wall, and not the object
    per_vertex = torch.cat([colors, grey, shown], 1).flatten(2).mT  # (B or 1, S x S, 5)

    views = yaws.new_zeros(len(yaws), 6)
    views[:, 1] = yaws.deg2rad()
    views[:, 5] = _STEP_BACK
    hit = camera.draw(factors.depth.expand(len(yaws), -1, -1), view_matrices(views)[0], side)
    drawn = hit.interpolate(per_vertex.expand(len(yaws), -1, -1)).permute(0, 3, 1, 2)
    drawn = torch.where(drawn[:, 4:] > 0.99, drawn, 1)
    return drawn[:, :3], drawn[:, 3:4].expand(-1, 3, -1, -1)


def turntable(camera: Camera, factors: Factors, side: int) -> list[Image.Image]:
    """Animate one image's surface, swinging 60 degrees each way."""
    phases = torch.linspace(-math.pi / 2, math.pi / 2, _FRAMES // 2 + 1, device=factors.depth.device)
    one_way = as_pictures(torch.cat(turned(camera, factors, 60 * phases.sin(), side), 3))
    front = len(one_way) // 2
    return one_way[front:] + one_way[-2:0:-1] + one_way[:front]


def relighting(camera: Camera, factors: Factors, side: int) -> list[Image.Image]:
    """Animate one image's canonical view under a circling light, beside the shading alone."""
    normals = camera.normals(factors.depth)
    angles = (2 * math.pi * frame / _FRAMES for frame in range(_FRAMES))
    shading = _grey_light(normals, [(math.cos(angle), math.sin(angle)) for angle in angles]).shade(normals)
    both = torch.cat([(factors.albedo + 1) / 2 * shading * 1.3, shading.expand(-1, 3, -1, -1)], 3)
    return [picture.resize((2 * side, side), Image.Resampling.BILINEAR) for picture in as_pictures(both)]


def _grey_light(like: Tensor, slopes: Sequence[tuple[float, float]]) -> Light:
    """Return a light for each direction's x/z and y/z."""
    ambient, diffuse = like.new_tensor(_GREY_LIGHT)[:, None]
    return Light(ambient, diffuse, F.normalize(like.new_tensor([[x, y, 1] for x, y in slopes])))
