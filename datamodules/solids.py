"""Meshes with their solid interiors, parsed and voxelized once and then read from the cache."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from oneview.cameras import transform_points
from oneview.datamodules.cache import CacheEntry, stamp
from oneview.datamodules.inventory import hash_files
from oneview.datamodules.shape_identity import shape_signature
from oneview.errors import InputError
from oneview.meshes import Mesh, Meshes, cubify
from oneview.meshes.files import mesh_files, read_centred_mesh
from oneview.meshes.voxelize import interior_cells

SOLID_SIZE = 64


class Shape(NamedTuple):
    mesh: Mesh  # centred, as float32 cannot hold a small mesh in map coordinates
    solid: Tensor  # (z, y, x) booleans over the mesh's box
    centre: list[float]  # in the file's frame
    signature: list[float]
    file_hash: int

    def placed(self, pose: Sequence[Sequence[float]]) -> Tensor:
        """Convert a 3 x 4 pose of the file's frame to the (4, 4) one of the centred mesh."""
        matrix = np.vstack([pose, (0, 0, 0, 1)])
        matrix[:3, 3] += matrix[:3, :3] @ self.centre
        return torch.from_numpy(matrix).float()


def load_shape(path: Path) -> Shape:
    entry = CacheEntry("shapes", [stamp(file) for file in mesh_files(path)])
    facts = entry.get(partial(_fill, path))
    with np.load(entry.folder / "arrays.npz") as arrays:
        mesh = Mesh(torch.from_numpy(arrays["vertices"]), torch.from_numpy(arrays["faces"]).long())
        return Shape(mesh, unpack_solid(arrays["solid"]), **facts)


def _fill(path: Path, folder: Path) -> dict[str, Any]:
    mesh, centre = read_centred_mesh(path)
    signature = shape_signature(mesh)
    if signature is None:
        raise InputError(f"{path} has no surface area")
    solid = np.packbits(interior(mesh).numpy())
    np.savez(folder / "arrays.npz", vertices=mesh.vertices, faces=mesh.faces.int(), solid=solid)
    return {"centre": centre.tolist(), "signature": signature, "file_hash": hash_files(*mesh_files(path))}


def box_matrix(vertices: Tensor) -> Tensor:
    """Return the (4, 4) map from the [-1, 1] cube onto the vertices' box, which gets some thickness if it is flat."""
    low, high = vertices.aminmax(dim=0)
    least_side = 1e-3 * float((high - low).max()) or 1
    matrix = torch.eye(4)
    matrix[:3, :3] = (high - low).clamp(min=least_side).diag() / 2
    matrix[:3, 3] = (low + high) / 2
    return matrix


def interior(mesh: Mesh) -> Tensor:
    """Return (z, y, x) booleans over the mesh's box."""
    box = box_matrix(mesh.vertices)
    in_cube = Mesh((mesh.vertices - box[:3, 3]) / box.diag()[:3], mesh.faces)
    return interior_cells(Meshes.pack([in_cube]), SOLID_SIZE)[0]


def unpack_solid(bits: np.ndarray) -> Tensor:
    return torch.from_numpy(np.unpackbits(bits).view(bool)).view((SOLID_SIZE,) * 3)


def solid_surface(solid: Tensor, camera_to_solid: Tensor) -> Mesh:
    """Return a solid's cells as a camera-frame mesh, for pictures."""
    vertices, faces = cubify(solid[None]).unpack()[0]
    solid_to_camera = torch.cat([camera_to_solid, torch.eye(4)[3:]]).inverse()
    return Mesh(transform_points(vertices, solid_to_camera), faces)
