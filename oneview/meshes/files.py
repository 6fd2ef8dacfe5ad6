"""Reading and writing mesh files."""

import io
from pathlib import Path

import numpy as np
import torch
import trimesh

from oneview.errors import InputError
from oneview.files import atomic
from oneview.meshes.batch import Mesh


def read_mesh(path: Path) -> Mesh:
    """The triangles of a mesh file, in its own frame. Materials, textures and unused vertices are left out."""
    try:
        # Given bytes and no folder, trimesh cannot follow a reference to another file.
        content, kind = io.BytesIO(path.read_bytes()), path.suffix[1:].lower()
        loaded = trimesh.load_mesh(content, kind, process=False, skip_materials=True)
        used, faces = np.unique(loaded.faces, return_inverse=True)
        vertices = loaded.vertices[used].astype(np.float32)
    except FileNotFoundError:
        raise InputError(f"{path} is missing") from None
    except Exception as error:  # trimesh's parsers raise whatever their bad input happens to cause
        raise InputError(f"{path} is not a readable mesh ({error})") from None
    if faces.size == 0 or vertices.shape[1] != 3:
        raise InputError(f"{path} holds no 3D triangles")
    if not np.isfinite(vertices).all():
        raise InputError(f"{path} has vertices that are not finite")
    return Mesh(torch.from_numpy(vertices), torch.from_numpy(faces.reshape(-1, 3)))


def write_mesh(path: Path, mesh: Mesh) -> None:
    """Write `mesh` as it is, in the format that the suffix names."""
    with atomic(path) as partial:
        trimesh.Trimesh(mesh.vertices.numpy(force=True), mesh.faces.numpy(force=True), process=False).export(partial)


def for_viewers(mesh: Mesh) -> Mesh:
    """A camera-frame mesh in the frame of glTF and most viewers: y up, and the camera looking along -z."""
    return Mesh(mesh.vertices * mesh.vertices.new_tensor([1, -1, -1]), mesh.faces)
