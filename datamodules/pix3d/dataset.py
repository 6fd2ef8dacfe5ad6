"""Turns records into tensors. A batch is a list of `Scene`s."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset
from torchvision.transforms.functional import pil_to_tensor

from oneview.cameras import resize_intrinsics, transform_points
from oneview.datamodules.inventory import Inventory
from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.pix3d.records import Annotation, Record
from oneview.datamodules.sampling import Draw
from oneview.datamodules.solids import box_matrix, load_shape
from oneview.media.images import read_photo
from oneview.media.masks import read_mask
from oneview.meshes import Mesh


class Body(NamedTuple):
    """An object's true shape, in the camera frame."""

    mesh: Mesh
    depth_range: Tensor  # (2,), nearest and farthest z
    solid: Tensor  # (z, y, x) booleans
    camera_to_solid: Tensor  # (3, 4), into the grid's [-1, 1] cube


class Scene(NamedTuple):
    number: int  # the record's position in its split
    image: Tensor  # (3, H, W) uint8, resized for the network
    intrinsics: Tensor  # (3, 3), of `image`
    boxes: Tensor  # (N, 4) in `image`
    labels: Tensor  # (N,), from 1; 0 is the background
    masks: Tensor  # (N, h, w) uint8 coverage. Sized like `image` for training, and like the original for scoring
    bodies: list[Body]


def network_size(size: tuple[int, int], short_side: int, long_side: int) -> tuple[int, int]:
    """Return the (height, width) that a photo of `size` is resized to."""
    scale = min(short_side / min(size), long_side / max(size))
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


class SceneDataset(Dataset[Scene]):
    """Indexed by a `Draw` it gives a training sample, and by an integer a sample for scoring."""

    def __init__(self, records: Sequence[Record], inventory: Inventory, config: MeshDataConfig) -> None:
        self.records = records
        self.inventory = inventory
        self.config = config
        self.aspect_ratios = [record.size[1] / record.size[0] for record in records]

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: Draw | int) -> Scene:
        if isinstance(index, Draw):
            mirrored = self.config.flip and np.random.default_rng(index.seed).random() < 0.5
            return self.load(index.sample, mirrored, resize_masks=True)
        return self.load(index, mirrored=False, resize_masks=False)

    def load(self, number: int, mirrored: bool, resize_masks: bool) -> Scene:
        record = self.records[number]
        size = network_size(record.size, self.config.short_side, self.config.long_side)
        height, width = size
        image = pil_to_tensor(read_photo(record.image, record.size, size))
        intrinsics = resize_intrinsics(record.intrinsics(), record.size, size)

        boxes = torch.tensor([annotation.box for annotation in record.objects]).reshape(-1, 4)
        boxes *= torch.tensor([width / record.size[1], height / record.size[0]]).repeat(2)
        class_numbers = [self.config.classes.index(annotation.category) for annotation in record.objects]
        labels = torch.tensor(class_numbers, dtype=torch.int64) + 1
        bodies = [_load_body(annotation, mirrored) for annotation in record.objects]

        mask_size = size if resize_masks else record.size
        masks = torch.empty(len(boxes), *mask_size, dtype=torch.uint8)
        for row, annotation in enumerate(record.objects):
            mask = read_mask(annotation.mask, record.size).resize(mask_size[::-1], Image.Resampling.BOX)
            masks[row] = pil_to_tensor(mask)[0]

        if mirrored:
            image = image.flip(2)
            masks = masks.flip(2)
            boxes[:, [0, 2]] = width - boxes[:, [2, 0]]
            intrinsics[0, 2] = width - 1 - intrinsics[0, 2]
        return Scene(number, image, intrinsics, boxes, labels, masks, bodies)


def _load_body(annotation: Annotation, mirrored: bool) -> Body:
    shape = load_shape(annotation.mesh)
    pose = shape.placed(annotation.pose)
    if mirrored:
        pose[0] *= -1
    vertices = transform_points(shape.mesh.vertices, pose)
    depth_range = torch.stack(vertices[:, 2].aminmax())
    camera_to_solid = (pose @ box_matrix(shape.mesh.vertices)).inverse()[:3]
    return Body(Mesh(vertices, shape.mesh.faces), depth_range, shape.solid, camera_to_solid)
