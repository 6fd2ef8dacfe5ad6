"""Turns records into tensors. A batch is a list of `Scene`s."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset
from torchvision.transforms.functional import pil_to_tensor

from oneview.cameras import resize_intrinsics, transform_points
from oneview.datamodules.base import Draw
from oneview.datamodules.pix3d.records import Record
from oneview.datamodules.solids import load_shape
from oneview.media.images import read_mask, read_photo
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
    scale = min(short_side / min(size), long_side / max(size))
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


class SceneDataset(Dataset[Scene]):
    """Indexed by a `Draw` it gives a training sample, and by an integer a sample for scoring."""

    def __init__(
        self, records: Sequence[Record], classes: Sequence[str], short_side: int, long_side: int, flip: bool
    ) -> None:
        self.records, self.classes = records, classes
        self.short_side, self.long_side, self.flip = short_side, long_side, flip

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: Draw | int) -> Scene:
        if isinstance(index, Draw):
            mirrored = self.flip and np.random.default_rng(index.seed).random() < 0.5
            return self.load(index.sample, mirrored, resize_masks=True)
        return self.load(index, mirrored=False, resize_masks=False)

    def load(self, number: int, mirrored: bool, resize_masks: bool) -> Scene:
        record = self.records[number]
        height, width = size = network_size(record.size, self.short_side, self.long_side)
        image = pil_to_tensor(read_photo(record.image, record.size, size))
        focal_length, centre_x, centre_y = record.camera
        intrinsics = torch.tensor([[focal_length, 0, centre_x], [0, focal_length, centre_y], [0, 0, 1]])
        intrinsics = resize_intrinsics(intrinsics, record.size, size)
        boxes = torch.tensor([found.box for found in record.objects]).reshape(-1, 4)
        boxes *= torch.tensor([width / record.size[1], height / record.size[0]]).repeat(2)
        labels = torch.tensor([self.classes.index(found.category) + 1 for found in record.objects], dtype=torch.int64)

        mask_size = size if resize_masks else record.size
        masks = torch.empty(len(boxes), *mask_size, dtype=torch.uint8)
        bodies = []
        for mask, found in zip(masks, record.objects, strict=True):
            mask.copy_(pil_to_tensor(read_mask(found.mask, record.size, mask_size))[0])
            shape, pose = load_shape(found.mesh), torch.tensor([*found.pose, (0, 0, 0, 1)])
            if mirrored:
                pose[0] *= -1
            vertices = transform_points(shape.mesh.vertices, pose)
            camera_to_solid = (pose @ shape.solid_to_mesh).inverse()[:3]
            depth_range = torch.stack(vertices[:, 2].aminmax())
            bodies.append(Body(Mesh(vertices, shape.mesh.faces), depth_range, shape.solid, camera_to_solid))
        if mirrored:
            image, masks = image.flip(2), masks.flip(2)
            boxes[:, [0, 2]] = width - boxes[:, [2, 0]]
            intrinsics[0, 2] = width - 1 - intrinsics[0, 2]
        return Scene(number, image, intrinsics, boxes, labels, masks, bodies)
