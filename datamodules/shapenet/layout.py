"""A ShapeNet model's files, raw or as Mesh R-CNN's authors preprocess them, and the split file."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from oneview.datamodules.shapenet.camera import read_poses
from oneview.datamodules.splits import SPLITS
from oneview.errors import InputError
from oneview.files import read_json, read_lines
from oneview.meshes import Mesh
from oneview.meshes.files import checked_mesh, read_mesh
from oneview.torch_files import read_torch_file

SPLIT_FILE = "pix2mesh_splits_val05.json"
RENDERINGS = "ShapeNetRendering"
MESHES = "ShapeNetCore.v1"
VOXELS = "ShapeNetCore.v1.binvox"
PROCESSED = "ShapeNetV1processed"
_VIEW_NUMBERS = range(100_000)
CLASS_NAMES = {
    "02691156": "plane",
    "02828884": "bench",
    "02933112": "cabinet",
    "02958343": "car",
    "03001627": "chair",
    "03211117": "monitor",
    "03636649": "lamp",
    "03691459": "speaker",
    "04090263": "firearm",
    "04256520": "couch",
    "04379243": "table",
    "04401088": "cellphone",
    "04530566": "watercraft",
}


class Model(NamedTuple):
    root: Path
    synset: str
    name: str
    processed: bool

    def _in(self, folder: str, name: str) -> Path:
        return Path(self.root, folder, self.synset, self.name, name)

    @property
    def mesh_file(self) -> Path:
        return self._in(PROCESSED, "mesh.pt") if self.processed else self._in(MESHES, "model.obj")

    @property
    def image_folder(self) -> Path:
        return self._in(PROCESSED, "images") if self.processed else self._in(RENDERINGS, "rendering")

    @property
    def camera_file(self) -> Path:
        return self._in(PROCESSED, "metadata.pt") if self.processed else self.image_folder / "rendering_metadata.txt"

    @property
    def voxel_file(self) -> Path:
        """This file is optional."""
        return self._in(VOXELS, "model.presolid.binvox")

    def read_mesh(self) -> Mesh:
        if not self.processed:
            return read_mesh(self.mesh_file)
        vertices, faces = _read_torch(self.mesh_file, "verts", "faces")
        return checked_mesh(vertices.numpy(), faces.numpy(), self.mesh_file)

    def read_views(self) -> tuple[list[str], Tensor]:
        """Return the images' names, and their poses (N, 3, 4)."""
        if self.processed:
            names, extrinsics = _read_torch(self.camera_file, "image_list", "extrinsics")
            poses = extrinsics[:, :3].float() * torch.tensor([[1], [-1], [-1]])  # theirs has y up and z backward
        else:
            names = [line for line in read_lines(self.image_folder / "renderings.txt") if line]
            poses = read_poses(self.camera_file)
        if len(names) != len(poses):
            raise InputError(f"{self.camera_file} has {len(poses)} cameras for {len(names)} images")
        return [Path(name).name for name in names], poses


def _read_torch(path: Path, *keys: str) -> list:
    try:
        content = read_torch_file(path)
        return [content[key] for key in keys]
    except Exception:  # a missing, damaged or foreign file fails in many ways
        raise InputError(f"{path} is missing, or is not a PyTorch file of {' and '.join(keys)}") from None


def read_split(root: Path, synsets: list[str]) -> dict[str, dict[Model, list[int]]]:
    """Return each split's models and their views. Some models have views in two splits. No `synsets` means all."""
    path = root / SPLIT_FILE
    processed = not (root / RENDERINGS).is_dir() and (root / PROCESSED).is_dir()
    wanted = [SPLIT_FILE] if processed else [SPLIT_FILE, RENDERINGS, MESHES]
    if missing := [name for name in wanted if not (root / name).exists()]:
        raise InputError(
            f"{root} lacks {' and '.join(missing)}. `oneview data download shapenet` fetches the split and "
            f"{RENDERINGS}, and {MESHES} (v2 does not fit the images) is at shapenet.org. Or set data.root to where "
            "they are. The experiment meshrcnn_shapenet_demo needs no dataset."
        )
    content = read_json(path)
    splits = defaultdict[str, dict[Model, list[int]]](dict)
    try:
        for split in SPLITS:
            for synset, models in content.get(split, {}).items():
                for name, views in models.items():
                    if views and (synset in synsets or not synsets):
                        model = Model(root, synset, name, processed)
                        splits[split][model] = [_VIEW_NUMBERS.index(view) for view in views]
    except TypeError, ValueError, AttributeError, OverflowError:
        raise InputError(f"{path} must map train and test to synsets, those to models, and those to views.") from None
    if unknown := set(synsets) - {model.synset for models in splits.values() for model in models}:
        raise InputError(f"{path} has no synset {min(unknown)}. Give eight digits, as in data.classes=[03001627].")
    if "test" not in splits:
        raise InputError(f"{path} lists no test images. Add some.")
    return dict(splits)
