"""Shaded meshes and contact sheets."""

import zlib
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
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
_MARGIN = 2
_font = lru_cache(ImageFont.load_default)
FONT = _font(13)


def as_picture(values: Tensor, side: int | None = None) -> Image.Image:
    """Turn (C, S, S) values from 0 to 1 into a picture, resized to `side` if that is given."""
    (picture,) = as_pictures(values[None])
    return picture.resize((side, side), Image.Resampling.BILINEAR) if side else picture


def as_pictures(values: Tensor) -> list[Image.Image]:
    """Turn (B, 1 or 3, H, W) values from 0 to 1 into pictures."""
    planes = values.float().clamp(0, 1).mul_(255).round_().byte().contiguous().cpu().numpy()
    mode = "L" if values.shape[1] == 1 else "RGB"
    return [Image.merge(mode, [Image.fromarray(plane) for plane in picture]) for picture in planes]


def write_png(path: Path, picture: Image.Image) -> None:
    """Save a picture by run lengths, which takes a quarter of the default's time and about as much space."""
    picture.save(path, compress_level=1, compress_type=zlib.Z_RLE)


def draw_mesh(
    background: Image.Image, mesh: Mesh, intrinsics: Tensor, color: Color | Tensor, opacity: float = 1.0
) -> Image.Image:
    """Draw a camera-frame mesh over `background`, flat-shaded by a light above and left of the camera.

    `color` may be (F, 3), with one for each face.
    """
    vertices = mesh.vertices.detach().cpu()
    faces = mesh.faces.cpu()
    if len(faces) == 0 or not vertices.isfinite().all():
        return background
    box = _covered_box(vertices, intrinsics.cpu(), background.size)
    left, top, right, bottom = box
    if right <= left or bottom <= top:
        return background
    size = (bottom - top, right - left)
    fine_size = (size[0] * _SUPERSAMPLING, size[1] * _SUPERSAMPLING)
    shifted = intrinsics.cpu() - torch.tensor([[0, 0, left], [0, 0, top], [0, 0, 0]])
    hit = rasterize(vertices[None], faces, resize_intrinsics(shifted, size, fine_size), fine_size)

    light = F.normalize(torch.tensor([0.3, 0.5, 1.0]), dim=0)
    normals = F.normalize(area_vectors(vertices, faces))  # (F, 3)
    brightness = 0.3 + 0.7 * (normals @ light).abs()  # (F,)
    rgba = F.pad(torch.as_tensor(color) * brightness[:, None], (0, 1), value=255)
    # Each face's colour, multiplied by its opacity, is one 32-bit number. The last is clear, for the index -1.
    table = F.pad(rgba * opacity, (0, 0, 0, 1)).round().byte().view(torch.int32).numpy()
    pixels = table.take(hit.face_index[0].numpy())
    layer = Image.frombytes("RGBa", fine_size[::-1], pixels.data).reduce(_SUPERSAMPLING)
    picture = background.convert("RGB")
    picture.paste(layer, box, layer)
    return picture


def _covered_box(vertices: Tensor, intrinsics: Tensor, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """Return the left, top, right and bottom of the part of a picture, of `size` (width, height), that a mesh spans."""
    width, height = size
    if vertices[:, 2].min() <= 0:  # what reaches behind the camera may be seen anywhere
        return 0, 0, width, height
    columns, rows = intrinsics[:2] @ vertices.T / vertices[:, 2]
    left, right = (int(edge.clamp(0, width)) for edge in (columns.min() - 1, columns.max() + 2))
    top, bottom = (int(edge.clamp(0, height)) for edge in (rows.min() - 1, rows.max() + 2))
    return left, top, right, bottom


def draw_turned(
    mesh: Mesh, framed: Tensor, size: tuple[int, int], color: Color | Tensor, degrees: float = 50
) -> Image.Image:
    """Draw a camera-frame mesh on white, from `degrees` further round and a little above.

    The (N, 3) points `framed` fill the picture, whose `size` is (width, height).
    """
    blank = Image.new("RGB", size, "white")
    if len(framed) == 0:
        return blank
    centre = (framed.amin(0) + framed.amax(0)) / 2
    radius = (framed - centre).norm(dim=1).max()
    to_unit_sphere = rotation("x", 15) @ rotation("y", degrees) / radius  # (3, 3)
    # At a distance of 4, this focal length just fits the unit sphere into the picture.
    vertices = (mesh.vertices - centre) @ to_unit_sphere.T + torch.tensor([0, 0, 4])
    intrinsics = centred_intrinsics(1.9 * min(size), (blank.height, blank.width))
    return draw_mesh(blank, Mesh(vertices, mesh.faces), intrinsics, color)


def draw_region(background: Image.Image, box: Tensor, mask: Tensor, label: str, color: Color) -> Image.Image:
    """Draw a labelled box and tint its `mask`, which is booleans over the whole picture, at any size."""
    panel = background.copy()
    opacity = Image.fromarray(mask.cpu().numpy() * np.uint8(150)).resize(panel.size, Image.Resampling.BOX)
    panel.paste(color, mask=opacity)
    left, top, right, bottom = box.tolist()
    pen = ImageDraw.Draw(panel)
    pen.rectangle((left, top, right, bottom), outline=color, width=2)
    font = _font(max(panel.size) // 20)
    pen.text((left + 4, top + 2), label, "white", font, stroke_width=2, stroke_fill="black")
    return panel


def photo_panel(image: Tensor, intrinsics: Tensor) -> tuple[Image.Image, Tensor]:
    """Resize a uint8 (3, H, W) image to fit a panel, and return it with its new intrinsics."""
    _, height, width = image.shape
    photo = ImageOps.contain(to_pil_image(image), (PANEL_SIDE, PANEL_SIDE))
    return photo, resize_intrinsics(intrinsics, (height, width), (photo.height, photo.width))


def contact_sheet(captions: Sequence[str], rows: Sequence[Sequence[Image.Image]]) -> Image.Image:
    """Lay out rows of panels in a grid, with a caption over each column."""
    column_width = max(panel.width for row in rows for panel in row) + 2 * _MARGIN
    row_heights = [max(panel.height for panel in row) + 2 * _MARGIN for row in rows]
    sheet = Image.new("RGB", (column_width * len(captions), _CAPTION_HEIGHT + sum(row_heights)), "white")
    for column, caption in enumerate(captions):
        left = column * column_width + _MARGIN
        sheet.paste("black", (left, 0), _lettering(caption))
        top = _CAPTION_HEIGHT
        for row, row_height in zip(rows, row_heights, strict=True):
            sheet.paste(row[column], (left, top))
            top += row_height
    return sheet


@lru_cache(256)
def _lettering(caption: str) -> Image.Image:
    """Return a caption as a mask. Drawing text takes longer than laying out the pictures under it."""
    mask = Image.new("L", (int(FONT.getlength(caption)) + _MARGIN, _CAPTION_HEIGHT))
    ImageDraw.Draw(mask).text((0, _MARGIN), caption, 255, FONT)
    return mask
