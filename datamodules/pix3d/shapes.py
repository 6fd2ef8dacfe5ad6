"""Meshes with their solid interiors, parsed and voxelized once and then read from the cache."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from oneview.files import atomic, cache_folder, digest, stamp
from oneview.meshes import Mesh, Meshes
from oneview.meshes.files import read_mesh
from oneview.meshes.voxelize import interior_cells

_SOLID_SIZE = 64
_CACHE_FORMAT = 1


class Shape(NamedTuple):
    mesh: Mesh  # in its file's frame
    solid: Tensor  # (z, y, x) booleans over the mesh's box
    solid_to_mesh: Tensor  # (4, 4), from the grid's [-1, 1] cube


def load_shape(path: Path) -> Shape:
    cached = cache_folder() / "shapes" / f"{digest(_CACHE_FORMAT, stamp(path))}.npz"
    if not cached.exists():
        mesh = read_mesh(path)
        scale, centre = _box(mesh.vertices)
        solid = interior_cells(Meshes.pack([Mesh((mesh.vertices - centre) / scale, mesh.faces)]), _SOLID_SIZE)
        with atomic(cached) as partial:
            np.savez(partial, vertices=mesh.vertices, faces=mesh.faces.int(), solid=np.packbits(solid.numpy()))
    with np.load(cached) as arrays:
        mesh = Mesh(torch.from_numpy(arrays["vertices"]), torch.from_numpy(arrays["faces"]).long())
        solid = torch.from_numpy(np.unpackbits(arrays["solid"]).view(bool)).view((_SOLID_SIZE,) * 3)
    solid_to_mesh = torch.eye(4)
    scale, solid_to_mesh[:3, 3] = _box(mesh.vertices)
    solid_to_mesh[:3, :3] = scale.diag()
    return Shape(mesh, solid, solid_to_mesh)


def _box(vertices: Tensor) -> tuple[Tensor, Tensor]:
    """Half the box's sides, kept above zero for a flat mesh, and its centre."""
    low, high = vertices.aminmax(dim=0)
    return (high - low).clamp(min=1e-3 * float((high - low).max()) or 1) / 2, (low + high) / 2
