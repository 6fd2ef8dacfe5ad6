"""Reduces each model to what training needs, in a cache entry of its own, so that preparing can stop and carry on."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.datamodules.cache import CacheEntry, stamp
from oneview.datamodules.inventory import hash_files, hash_picture, hash_values
from oneview.datamodules.shapenet.layout import Model
from oneview.datamodules.solids import SOLID_SIZE, box_matrix, interior
from oneview.errors import InputError
from oneview.media.images import read_image
from oneview.meshes import Meshes, sample_surface
from oneview.meshes.binvox import read_binvox

CACHED_POINTS = 20_000
ARRAYS = "arrays.npz"  # in an entry's folder
_NEAREST = 0.1


def cache_entry(model: Model) -> CacheEntry:
    """Key a model by its image folder's time, which changes with its files, to save a look at a million images."""
    paths = model.mesh_file, model.camera_file, model.voxel_file, model.image_folder
    return CacheEntry("shapenet", [stamp(path) for path in paths])


def prepare(model: Model) -> list[tuple[int, int]] | str:
    """Fill the model's cache entry and return each view's `Inventory` hashes, or say what is wrong with its files."""
    try:
        return cache_entry(model).get(partial(_fill, model))
    except InputError as error:
        return str(error)


def _fill(model: Model, folder: Path) -> list[tuple[int, int]]:
    names, poses = model.read_views()
    picture_hashes, problems = [], []
    for name in names:
        try:
            picture = read_image(model.image_folder / name, clear_to_black=True)
            if picture.width != picture.height:
                problems.append(f"{model.image_folder / name} is not square")
            picture_hashes.append(hash_picture(picture))
        except InputError as error:
            problems.append(str(error))
    try:
        np.savez(folder / ARRAYS, names=names, **_arrays(model, poses))  # type: ignore[arg-type]
    except InputError as error:
        problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems))
    labels = hash_files(model.mesh_file, model.camera_file)
    return [(picture, hash_values(picture, labels)) for picture in picture_hashes]


def _arrays(model: Model, poses: Tensor) -> dict[str, np.ndarray]:
    mesh = model.read_mesh()
    surface = sample_surface(Meshes.pack([mesh]), CACHED_POINTS, torch.Generator().manual_seed(0))
    if not surface.valid:
        raise InputError(f"{model.mesh_file} has no surface area")
    in_each_view = poses[:, :, :3] @ mesh.vertices.T + poses[:, :, 3:]  # (view, xyz, V)
    low, high = in_each_view.aminmax(dim=2)
    if low[:, 2].min() < _NEAREST:
        raise InputError(f"{model.mesh_file} reaches the camera. It must be centred, with a box diagonal of 1")
    solid = _given_solid(model.voxel_file) if model.voxel_file.is_file() else interior(mesh)
    return {
        "points": surface.points[0].half().numpy(),  # to 1e-4, a hundredth of the finest score's distance
        "normals": (127 * surface.normals[0]).round().char().numpy(),
        "solid": np.packbits(solid.numpy()),
        "solid_to_mesh": box_matrix(mesh.vertices).numpy(),
        "poses": poses.numpy(),
        "sides": (high - low).amax(1).numpy(),
    }


def _given_solid(path: Path) -> Tensor:
    """Stretch the occupied cells over the mesh's box, as ShapeNet's headers do not always line up with it."""
    occupied = read_binvox(path).occupied
    if not occupied.any():
        raise InputError(f"{path} is empty. Remove it, and the mesh is voxelized instead")
    tight_box = tuple(slice(indices.min(), indices.max() + 1) for indices in occupied.nonzero().T)
    return F.interpolate(occupied[tight_box][None, None].byte(), SOLID_SIZE, mode="nearest-exact")[0, 0] > 0
