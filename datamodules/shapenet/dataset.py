"""Turns prepared models into tensors."""

from collections.abc import Mapping
from functools import partial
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
from oneview.datamodules.cache import CacheEntry
from oneview.datamodules.inventory import Inventory
from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.parallel import parallel_map
from oneview.datamodules.sampling import Draw
from oneview.datamodules.shapenet.layout import Model
from oneview.datamodules.shapenet.prepare import ARRAYS, CACHED_POINTS, cache_entry, prepare
from oneview.datamodules.solids import unpack_solid
from oneview.errors import InputError
from oneview.media.images import open_image, read_image
from oneview.meshes import Mesh
from oneview.terminal import listing

SILHOUETTE_SIDE = 64


class Views(NamedTuple):
    """One rendering, or a batch of them. Geometry is in the camera frame."""

    number: Tensor  # the position in its split
    image: Tensor  # (3, S, S) uint8
    label: Tensor  # the position of its synset in `data.classes`
    points: Tensor  # (20,000, 3), independent, so that any run of them is a fair sample
    normals: Tensor
    solid: Tensor  # (z, y, x) booleans
    camera_to_solid: Tensor  # (3, 4), into the grid's [-1, 1] cube
    side: Tensor  # the longest of the true mesh's box
    # The K other views of `data.other_views`, in training only.
    silhouettes: Tensor = torch.zeros(0, SILHOUETTE_SIDE, SILHOUETTE_SIDE)  # (K, 64, 64) coverage from 0 to 1
    to_other_views: Tensor = torch.zeros(0, 3, 4)  # (K, 3, 4), into their camera frames


class ViewDataset(Dataset[Views]):
    """Some views of each of some models, which are prepared if the cache lacks them."""

    def __init__(self, views: Mapping[Model, list[int]], config: MeshDataConfig) -> None:
        self.config = config
        self.models = list(views)
        self.folders = [cache_entry(model).folder for model in views]
        # These are arrays, as each worker would end up with its own copy of a million tuples.
        self.model_of = np.repeat(np.arange(len(views)), [len(numbers) for numbers in views.values()])
        self.view_of = np.concatenate(list(views.values()))

        entry = CacheEntry("shapenet_split", ([folder.name for folder in self.folders], list(views.values())))
        entry.get(partial(_prepare_split, views))
        self.inventory = Inventory(*np.load(entry.folder / "inventory.npy"))

    def __len__(self) -> int:
        return len(self.view_of)

    def __getitem__(self, index: Draw | int) -> Views:
        number, seed = index if isinstance(index, Draw) else (index, 0)
        model = self.models[self.model_of[number]]
        view = self.view_of[number]
        with np.load(self.folders[self.model_of[number]] / ARRAYS) as file:
            arrays = dict(file)

        picture = read_image(model.image_folder / str(arrays["names"][view]), clear_to_black=True)
        image = pil_to_tensor(picture.resize((self.config.short_side,) * 2, Image.Resampling.BILINEAR))
        pose = torch.cat([torch.from_numpy(arrays["poses"][view]), torch.eye(4)[3:]])
        if self.config.flip and seed % 2:
            image = image.flip(2)
            pose[0] *= -1
        shift = seed // 2 % CACHED_POINTS  # so that a loss on the first few thousand sees other points each time
        points = torch.from_numpy(arrays["points"]).float().roll(shift, 0)
        normals = torch.from_numpy(arrays["normals"]).float().roll(shift, 0)
        views = Views(
            number=torch.tensor(number),
            image=image,
            label=torch.tensor(self.config.classes.index(model.synset)),
            points=transform_points(points, pose),
            normals=F.normalize(normals @ pose[:3, :3].T),
            solid=unpack_solid(arrays["solid"]),
            camera_to_solid=(pose @ torch.from_numpy(arrays["solid_to_mesh"])).inverse()[:3],
            side=torch.tensor(arrays["sides"][view]),
        )
        if not (self.config.other_views and isinstance(index, Draw)):
            return views
        others = self._draw_other_views(number, seed)
        silhouettes = [_read_silhouette(model.image_folder / str(name)) for name in arrays["names"][others]]
        to_other_views = torch.from_numpy(arrays["poses"][others]) @ pose.inverse()
        return views._replace(silhouettes=torch.stack(silhouettes), to_other_views=to_other_views)

    def _draw_other_views(self, number: int, seed: int) -> np.ndarray:
        """Draw from the same model's other views in this split. Too few are repeated, and a lone view is its own."""
        first, stop = self.model_of.searchsorted([self.model_of[number], self.model_of[number] + 1])
        rows = [row for row in range(first, stop) if row != number] or [number]
        return self.view_of[np.resize(np.random.default_rng(seed).permutation(rows), self.config.other_views)]

    def true_mesh(self, number: int) -> Mesh:
        """Read a view's mesh, in the camera frame. Only pictures need it."""
        model = self.models[self.model_of[number]]
        vertices, faces = model.read_mesh()
        _, poses = model.read_views()
        return Mesh(transform_points(vertices, poses[self.view_of[number]]), faces)


def _read_silhouette(path: Path) -> Tensor:
    with open_image(path) as picture:
        if not picture.has_transparency_data:
            raise InputError(f"{path} has no transparent background, from which data.other_views takes a silhouette.")
        alpha = picture.convert("RGBA").getchannel("A")
    return pil_to_tensor(alpha.resize((SILHOUETTE_SIDE, SILHOUETTE_SIDE), Image.Resampling.BILINEAR))[0] / 255


def _prepare_split(views: Mapping[Model, list[int]], folder: Path) -> None:
    hashes, problems = [], []
    for model, result in zip(views, parallel_map(prepare, list(views), "Preparing models"), strict=True):
        if isinstance(result, str):
            problems += result.splitlines()
        elif max(views[model]) >= len(result):
            problems.append(f"The split file asks for view {max(views[model])}, which {model.image_folder} lacks")
        else:
            hashes += [result[view] for view in views[model]]
    if problems:
        raise InputError(f"Replace these files, or remove their models from the split file:{listing(problems)}")
    np.save(folder / "inventory.npy", Inventory.of(hashes))
