"""Turns prepared models into tensors."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import Dataset
from torchvision.transforms.functional import pil_to_tensor

from oneview.cameras import transform_points
from oneview.datamodules.base import Draw
from oneview.datamodules.shapenet.layout import Model
from oneview.datamodules.shapenet.prepare import CACHED_POINTS
from oneview.datamodules.solids import unpack_solid
from oneview.errors import InputError
from oneview.media.images import read_image
from oneview.meshes import Mesh


class Views(NamedTuple):
    """One rendering, or a batch of them. Geometry is in the camera frame."""

    number: Tensor  # the position in its part
    image: Tensor  # (3, S, S) uint8
    label: Tensor  # the position of its synset in `data.classes`
    points: Tensor  # (20,000, 3), independent, so that any run of them is a fair sample
    normals: Tensor
    solid: Tensor  # (z, y, x) booleans
    camera_to_solid: Tensor  # (3, 4), into the grid's [-1, 1] cube
    side: Tensor  # the longest of the true mesh's box


class ViewDataset(Dataset[Views]):
    def __init__(
        self, views: Mapping[Model, list[int]], files: Mapping[Model, Path], classes: list[str], side: int, flip: bool
    ) -> None:
        self.models, self.files = list(views), [files[model] for model in views]
        self.classes, self.side, self.flip = classes, side, flip
        # Arrays, as each worker would end up with its own copy of a million tuples.
        self.model_of = np.repeat(np.arange(len(views)), [len(own) for own in views.values()])
        self.view_of = np.concatenate(list(views.values()))

    def __len__(self) -> int:
        return len(self.view_of)

    def __getitem__(self, index: Draw | int) -> Views:
        number, seed = index if isinstance(index, Draw) else (index, 0)
        model, view = self.models[self.model_of[number]], self.view_of[number]
        with np.load(self.files[self.model_of[number]]) as file:
            arrays = dict(file)
        if not 0 <= view < len(arrays["names"]):
            raise InputError(f"The split file asks for view {view}, which {model.image_folder} lacks. Correct it.")
        picture = read_image(model.image_folder / str(arrays["names"][view]))
        image = pil_to_tensor(picture.resize((self.side, self.side), Image.Resampling.BILINEAR))
        pose = torch.cat([torch.from_numpy(arrays["poses"][view]), torch.eye(4)[3:]])
        if self.flip and seed % 2:
            image, pose[0] = image.flip(2), -pose[0]
        points, normals = (
            torch.from_numpy(arrays[name]).float().roll(seed // 2 % CACHED_POINTS, 0) for name in ("points", "normals")
        )
        return Views(
            torch.tensor(number),
            image,
            torch.tensor(self.classes.index(model.synset)),
            transform_points(points, pose),
            F.normalize(normals @ pose[:3, :3].T),
            unpack_solid(arrays["solid"]),
            (pose @ torch.from_numpy(arrays["solid_to_mesh"])).inverse()[:3],
            torch.tensor(arrays["sides"][view]),
        )

    def true_mesh(self, number: int) -> Mesh:
        """Only pictures need it."""
        model = self.models[self.model_of[number]]
        vertices, faces = model.read_mesh()
        return Mesh(transform_points(vertices, model.read_views()[1][self.view_of[number]]), faces)
