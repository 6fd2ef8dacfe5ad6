"""Shaded meshes and contact sheets."""

from collections.abc import Sequence

import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms.functional import to_pil_image

from oneview.cameras import resize_intrinsics
from oneview.kernels import rasterize
from oneview.meshes.batch import Mesh, area_vectors

Color = tuple[int, int, int]

_SUPERSAMPLING = 2
_CAPTION_HEIGHT = 20
FONT = ImageFont.load_default(13)


def as_picture(values: Tensor, side: int | None = None) -> Image.Image:
    """(C, S, S) values from 0 to 1."""
    picture = to_pil_image((values.float().clamp(0, 1) * 255).round().byte().cpu())
    return picture.resize((side, side), Image.Resampling.BILINEAR) if side else picture


def draw_mesh(
    background: Image.Image, mesh: Mesh, intrinsics: Tensor, color: Color, opacity: float = 1.0
) -> Image.Image:
    """A camera-frame mesh over `background`, flat-shaded by a light above and left of the camera."""
    vertices, faces, size = mesh.vertices.detach().cpu(), mesh.faces.cpu(), (background.height, background.width)
    if len(faces) == 0 or not vertices.isfinite().all():
        return background
    fine = (size[0] * _SUPERSAMPLING, size[1] * _SUPERSAMPLING)
    hit = rasterize(vertices[None], faces, resize_intrinsics(intrinsics.cpu(), size, fine), fine)
    light = F.normalize(torch.tensor([0.3, 0.5, 1.0]), dim=0)
    brightness = 0.3 + 0.7 * (F.normalize(area_vectors(vertices, faces)) * light).sum(1).abs()
    pixels = torch.cat([torch.tensor(color)[:, None, None] / 255 * brightness[hit.face_index], hit.mask * opacity])
    layer = to_pil_image(pixels, "RGBA").reduce(_SUPERSAMPLING)
    return Image.alpha_composite(background.convert("RGBA"), layer).convert("RGB")


def contact_sheet(captions: Sequence[str], rows: Sequence[Sequence[Image.Image]]) -> Image.Image:
    """A grid of panels under one caption a column."""
    width = max(panel.width for row in rows for panel in row) + 4
    heights = [max(panel.height for panel in row) + 4 for row in rows]
    sheet = Image.new("RGB", (width * len(captions), _CAPTION_HEIGHT + sum(heights)), "white")
    for column, caption in enumerate(captions):
        ImageDraw.Draw(sheet).text((column * width + 2, 2), caption, "black", FONT)
        for number, row in enumerate(rows):
            sheet.paste(row[column], (column * width + 2, _CAPTION_HEIGHT + sum(heights[:number])))
    return sheet
