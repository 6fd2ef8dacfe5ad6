"""Reduces each model to what training needs, in a cache file of its own, so that preparing can stop and carry on."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.datamodules.shapenet.layout import Model
from oneview.datamodules.solids import SOLID_SIZE, box_matrix, interior
from oneview.errors import InputError
from oneview.files import atomic, cache_folder, digest, stamp
from oneview.media.images import read_image
from oneview.meshes import Meshes, sample_surface
from oneview.meshes.binvox import read_binvox

CACHED_POINTS = 20_000
_CACHE_FORMAT = 1
_NEAREST = 0.1


def cache_file(model: Model) -> Path:
    """A folder's time changes when a file in it is added or removed, which saves a look at a million images."""
    stamps = map(stamp, (model.mesh_file, model.camera_file, model.voxel_file, model.image_folder))
    name = digest(_CACHE_FORMAT, *stamps)
    return cache_folder() / "shapenet" / name[:2] / f"{name}.npz"


def prepare(model: Model) -> list[str]:
    """Write the model's cache file, or say what is wrong with its files."""
    problems = []
    try:
        names, poses = model.read_views()
        for name in names:
            try:
                if len(set(read_image(model.image_folder / name).size)) > 1:
                    raise InputError(f"{model.image_folder / name} is not square")
            except InputError as error:
                problems.append(str(error))
        arrays = _arrays(model, poses)
    except InputError as error:
        return [*problems, str(error)]
    if not problems:
        with atomic(cache_file(model)) as partial:
            np.savez(partial, names=names, **arrays)  # type: ignore[arg-type]
    return problems


def _arrays(model: Model, poses: Tensor) -> dict[str, np.ndarray]:
    mesh = model.read_mesh()
    surface = sample_surface(Meshes.pack([mesh]), CACHED_POINTS, torch.Generator().manual_seed(0))
    if not surface.valid:
        raise InputError(f"{model.mesh_file} has no surface area")
    low, high = (poses[:, :, :3] @ mesh.vertices.T + poses[:, :, 3:]).aminmax(dim=2)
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
    """The occupied cells are stretched over the mesh's box, as ShapeNet's headers do not always line up with it."""
    occupied = read_binvox(path).occupied
    if not occupied.any():
        raise InputError(f"{path} is empty. Remove it, and the mesh is voxelized instead")
    tight = occupied[tuple(slice(axis.min(), axis.max() + 1) for axis in occupied.nonzero().T)]
    return F.interpolate(tight[None, None].byte(), SOLID_SIZE, mode="nearest-exact")[0, 0] > 0
