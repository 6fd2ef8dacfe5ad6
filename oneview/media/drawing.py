"""Shaded meshes and contact sheets."""

from collections.abc import Sequence

import torch
from PIL import Image, ImageDraw, ImageFont, ImageOps
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms.functional import to_pil_image

from oneview.cameras import centred_intrinsics, resize_intrinsics, rotation
from oneview.kernels import rasterize
from oneview.meshes.batch import Mesh, area_vectors

Color = tuple[int, int, int]

BLUE, ORANGE, GREY = (90, 190, 255), (255, 190, 90), (200, 200, 200)
PANEL_SIDE = 256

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


def draw_turned(mesh: Mesh, framed: Tensor, size: tuple[int, int], color: Color, degrees: float = 50) -> Image.Image:
    """A camera-frame mesh on white, from further round and a little above. The points `framed` fill the picture."""
    blank = Image.new("RGB", size, "white")
    if len(framed) == 0:
        return blank
    centre = (framed.amin(0) + framed.amax(0)) / 2
    turn = rotation("x", 15) @ rotation("y", degrees) / (framed - centre).norm(dim=1).max()
    vertices = (mesh.vertices - centre) @ turn.T + torch.tensor([0, 0, 4])
    return draw_mesh(blank, Mesh(vertices, mesh.faces), centred_intrinsics(1.9 * min(size), size[::-1]), color)


def draw_region(background: Image.Image, box: Tensor, mask: Tensor, label: str, color: Color) -> Image.Image:
    """`mask` is booleans over the whole picture, at any size."""
    panel, corners = background.copy(), box.tolist()
    panel.paste(color, mask=to_pil_image(mask.byte().cpu() * 150).resize(panel.size, Image.Resampling.BOX))
    pen = ImageDraw.Draw(panel)
    pen.rectangle(corners, outline=color, width=2)
    pen.text((corners[0] + 4, corners[1] + 2), label, "white", FONT, stroke_width=2, stroke_fill="black")
    return panel


def photo_panel(image: Tensor, intrinsics: Tensor) -> tuple[Image.Image, Tensor]:
    """A uint8 (3, H, W) image and its camera, resized to fit a panel."""
    photo = ImageOps.contain(to_pil_image(image), (PANEL_SIDE, PANEL_SIDE))
    return photo, resize_intrinsics(intrinsics, (image.shape[1], image.shape[2]), (photo.height, photo.width))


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
