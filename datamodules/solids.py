"""Meshes with their solid interiors, parsed and voxelized once and then read from the cache."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from oneview.cameras import transform_points
from oneview.files import atomic, cache_folder, digest, stamp
from oneview.meshes import Mesh, Meshes, cubify
from oneview.meshes.files import read_mesh
from oneview.meshes.voxelize import interior_cells

SOLID_SIZE = 64
_CACHE_FORMAT = 1


class Shape(NamedTuple):
    mesh: Mesh  # in its file's frame
    solid: Tensor  # (z, y, x) booleans over the mesh's box
    solid_to_mesh: Tensor  # (4, 4), from the grid's [-1, 1] cube


def load_shape(path: Path) -> Shape:
    cached = cache_folder() / "shapes" / f"{digest(_CACHE_FORMAT, stamp(path))}.npz"
    if not cached.exists():
        mesh = read_mesh(path)
        with atomic(cached) as partial:
            np.savez(partial, vertices=mesh.vertices, faces=mesh.faces.int(), solid=np.packbits(interior(mesh).numpy()))
    with np.load(cached) as arrays:
        mesh = Mesh(torch.from_numpy(arrays["vertices"]), torch.from_numpy(arrays["faces"]).long())
        return Shape(mesh, unpack_solid(arrays["solid"]), box_matrix(mesh.vertices))


def box_matrix(vertices: Tensor) -> Tensor:
    """(4, 4), from the [-1, 1] cube onto the vertices' box, which is given some thickness if they are flat."""
    (low, high), matrix = vertices.aminmax(dim=0), torch.eye(4)
    matrix[:3, :3] = (high - low).clamp(min=1e-3 * float((high - low).max()) or 1).diag() / 2
    matrix[:3, 3] = (low + high) / 2
    return matrix


def interior(mesh: Mesh) -> Tensor:
    """(z, y, x) booleans over the mesh's box."""
    box = box_matrix(mesh.vertices)
    in_cube = Mesh((mesh.vertices - box[:3, 3]) / box.diag()[:3], mesh.faces)
    return interior_cells(Meshes.pack([in_cube]), SOLID_SIZE)[0]


def unpack_solid(bits: np.ndarray) -> Tensor:
    return torch.from_numpy(np.unpackbits(bits).view(bool)).view((SOLID_SIZE,) * 3)


def solid_surface(solid: Tensor, camera_to_solid: Tensor) -> Mesh:
    """A solid's cells as a camera-frame mesh, for pictures."""
    vertices, faces = cubify(solid[None]).unpack()[0]
    return Mesh(transform_points(vertices, torch.cat([camera_to_solid, torch.eye(4)[3:]]).inverse()), faces)
