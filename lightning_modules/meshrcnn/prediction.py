"""What `MeshRCNN.predict` gives."""

import math
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor

from oneview.media.images import ImageSource, exif_focal_length_35mm
from oneview.meshes import Mesh

_ASSUMED_35MM = 35
_DIAGONAL_35MM = math.hypot(36, 24)


class Found(NamedTuple):
    """One object. A ShapeNet model gives no score, box or mask."""

    stages: list[Mesh]  # before refining and after each stage, in the camera frame: x right, y down, z forward
    voxels: Tensor | None  # (z, y, x) probabilities
    label: str = "object"
    score: float | None = None
    box: Tensor | None = None  # (4,) x0, y0, x1, y1
    box_mask: Tensor | None = None  # (28, 28) probabilities over the box
    image_size: tuple[int, int] = (0, 0)  # the height and width of the photo that the box is in

    @property
    def mesh(self) -> Mesh:
        return self.stages[-1]

    @property
    def mask(self) -> Tensor | None:
        """(H, W) booleans. They are made when asked for, as a large photo's masks would together fill the memory."""
        if self.box is None or self.box_mask is None:
            return None
        return paste_mask(self.box_mask, self.box, self.image_size, self.image_size)


class Reconstruction(NamedTuple):
    photo: Image.Image  # as a viewer shows it
    intrinsics: Tensor  # (3, 3)
    focal_length_from: str
    objects: list[Found]  # by falling score


class Framed(NamedTuple):
    """A photo that is ready for the network."""

    photo: Image.Image
    intrinsics: Tensor  # (3, 3), of the photo
    focal_length_from: str
    image: Tensor  # (3, H, W) bytes, at the network's size

    def with_objects(self, objects: list[Found]) -> Reconstruction:
        return Reconstruction(self.photo, self.intrinsics, self.focal_length_from, objects)


class FocalLength(NamedTuple):
    """What the user has said of it, if anything."""

    pixels: float | None = None
    millimetres: float | None = None  # on a 36 x 24 mm frame

    def resolve(self, source: ImageSource, size: tuple[int, int]) -> tuple[float, str]:
        """Return it in pixels, for a photo of this size, and where it came from."""
        if self.pixels:
            return self.pixels, "given"
        if self.millimetres:
            millimetres, origin = self.millimetres, "given"
        elif from_exif := exif_focal_length_35mm(source):
            millimetres, origin = from_exif, "EXIF"
        else:
            millimetres, origin = _ASSUMED_35MM, "assumed"
        return millimetres / _DIAGONAL_35MM * math.hypot(*size), f"{origin}: {millimetres:g} mm on a 36 x 24 mm frame"


def paste_mask(mask: Tensor, box: Tensor, image_size: tuple[int, ...], size: tuple[int, ...]) -> Tensor:
    """Return a box's (28, 28) probabilities as (height, width) booleans, for its image resized to `size`.

    This is bilinear resampling at the box's exact position. torchvision rounds that, which thin legs do not survive.
    """
    x0, y0, x1, y1 = box
    row_weights = _bilinear_weights(y0, y1, image_size[0], size[0], mask.shape[0])
    column_weights = _bilinear_weights(x0, x1, image_size[1], size[1], mask.shape[1])
    return row_weights @ mask @ column_weights.T > 0.5


def _bilinear_weights(start: Tensor, end: Tensor, image_side: int, side: int, cells: int) -> Tensor:
    """Return (side, cells): each pixel's share of each of the cells that span `start` to `end` in the image."""
    centres = (torch.arange(side, device=start.device) + 0.5) * image_side / side
    in_cells = (centres - start) / (end - start) * cells - 0.5
    return (1 - (in_cells[:, None] - torch.arange(cells, device=start.device)).abs()).relu()
