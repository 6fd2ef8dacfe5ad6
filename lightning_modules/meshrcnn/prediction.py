"""From a photo to its objects, in the photo's own pixels."""

import math
from typing import NamedTuple

import torch
from PIL import Image, ImageOps
from torch import Tensor
from torchvision.transforms.functional import pil_to_tensor

from oneview.cameras import centred_intrinsics, resize_intrinsics
from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.pix3d.dataset import network_size
from oneview.lightning_modules.meshrcnn.object_model import ObjectModel
from oneview.lightning_modules.meshrcnn.scene_model import SceneModel
from oneview.lightning_modules.meshrcnn.scores import full_mask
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
    mask: Tensor | None = None  # (H, W) booleans

    @property
    def mesh(self) -> Mesh:
        return self.stages[-1]


class Reconstruction(NamedTuple):
    photo: Image.Image  # as a viewer shows it
    intrinsics: Tensor  # (3, 3)
    focal_length_from: str
    objects: list[Found]  # by falling score


def focal_length(
    source: ImageSource, size: tuple[int, int], pixels: float | None, millimetres: float | None
) -> tuple[float, str]:
    """In pixels, and where it came from."""
    if pixels:
        return pixels, "given"
    sources = {"given": millimetres, "EXIF": exif_focal_length_35mm(source), "assumed": _ASSUMED_35MM}
    origin, value = next((origin, value) for origin, value in sources.items() if value)
    return value / _DIAGONAL_35MM * math.hypot(*size), f"{origin}: {value:g} mm on a 36 x 24 mm frame"


def whole_photo(model: ObjectModel, data: MeshDataConfig, photo: Image.Image) -> Found:
    side, (width, height) = max(photo.size), photo.size
    square = ImageOps.expand(photo, ((side - width + 1) // 2, (side - height + 1) // 2))
    left, top = (square.width - side) / 2, (square.height - side) / 2
    image = square.resize((data.short_side,) * 2, Image.Resampling.BILINEAR, (left, top, left + side, top + side))
    _, logits, _ = encoding = model.encode(pil_to_tensor(image)[None].to(model.frustum.device))
    stages = [meshes.unpack()[0] for meshes in model.stages(encoding)]
    return Found(stages, None if logits is None else logits[0].sigmoid())


def detect(model: SceneModel, data: MeshDataConfig, photo: Image.Image, focal: float, min_score: float) -> list[Found]:
    """One image cannot tell distance from size, so each object's centre is put at a depth of 1."""
    own_size, device = (photo.height, photo.width), next(model.parameters()).device
    size = network_size(own_size, data.short_side, data.long_side)
    image = pil_to_tensor(photo.resize(size[::-1], Image.Resampling.BILINEAR)).to(device)
    intrinsics = resize_intrinsics(centred_intrinsics(focal, own_size), own_size, size).to(device)
    features = model.detector([image])
    boxes, scores, labels = model.detector.detect(features)[0]
    boxes, labels, scores = (values[scores >= min_score] for values in (boxes, labels, scores))
    masks, logits, stages = model.shapes(features, boxes, labels, intrinsics, torch.ones_like(scores))
    boxes = boxes * boxes.new_tensor([photo.width / size[1], photo.height / size[0]]).repeat(2)
    found = []
    for n, meshes in enumerate(zip(*stages, strict=True)):
        voxels, mask = (
            None if logits is None else logits[n].sigmoid(),
            full_mask(masks[n], boxes[n], own_size, own_size),
        )
        found.append(Found(list(meshes), voxels, data.classes[int(labels[n]) - 1], float(scores[n]), boxes[n], mask))
    return found
