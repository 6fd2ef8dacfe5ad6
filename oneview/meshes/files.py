"""Reading and writing mesh files."""

import io
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import trimesh
from PIL import Image
from torch import Tensor
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial, SimpleMaterial

from oneview.errors import InputError
from oneview.files import atomic
from oneview.meshes.batch import Mesh

MESH_SUFFIXES = {".glb", ".obj", ".off", ".ply", ".stl"}
MOST_FACES, MOST_BYTES = 20_000_000, 2 << 30


def read_mesh(path: Path) -> Mesh:
    """The triangles of a mesh file, in its own frame. Materials, textures and unused vertices are left out."""
    return checked_mesh(*_read_triangles(path), path)


def read_centred_mesh(path: Path) -> tuple[Mesh, np.ndarray]:
    """Read a mesh, and move the centre of its bounding box to the origin before rounding it to float32."""
    vertices, faces = _used_part(*_read_triangles(path), path)
    centre = (vertices.min(0) + vertices.max(0)) / 2
    return checked_mesh(vertices - centre, faces, path), centre


def _read_triangles(path: Path) -> tuple[np.ndarray, np.ndarray]:
    if path.is_file() and path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is over {MOST_BYTES >> 30} GiB. Simplify it")
    try:
        content, kind = path.read_bytes(), path.suffix[1:].lower()
        vertices, faces = _parse_obj(content.decode("utf-8-sig", "replace")) if kind == "obj" else _parse(content, kind)
    except FileNotFoundError:
        raise InputError(f"{path} is missing") from None
    except Exception as error:  # trimesh's parsers raise whatever their bad input happens to cause
        raise InputError(f"{path} is not a readable mesh ({error})") from None
    return vertices, faces


def checked_mesh(vertices: np.ndarray, faces: np.ndarray, path: Path) -> Mesh:
    vertices, faces = _used_part(vertices, faces, path)
    return Mesh(torch.from_numpy(vertices).float(), torch.from_numpy(faces))


def _used_part(vertices: np.ndarray, faces: np.ndarray, path: Path) -> tuple[np.ndarray, np.ndarray]:
    if len(faces) > MOST_FACES:
        raise InputError(f"{path} has over {MOST_FACES:,} faces. Simplify it")
    if faces.size == 0:
        raise InputError(f"{path} holds no triangles")
    used, faces = np.unique(faces, return_inverse=True)
    if used[0] < 0 or used[-1] >= len(vertices):
        raise InputError(f"{path} has faces that refer to vertices that it lacks")
    if not np.isfinite(vertices[used]).all():
        raise InputError(f"{path} has vertices that are not finite")
    return vertices[used], faces.reshape(-1, 3)


def _parse(content: bytes, kind: str) -> tuple[np.ndarray, np.ndarray]:
    # Given bytes and no folder, trimesh cannot follow a reference to another file.
    loaded = trimesh.load_mesh(io.BytesIO(content), kind, process=False, skip_materials=True)
    return np.asarray(loaded.vertices), np.asarray(loaded.faces)


def _parse_obj(text: str) -> tuple[np.ndarray, np.ndarray]:
    """trimesh gives wrong triangles, without a word, for relative indices and for a BOM before the first vertex."""
    vertices: list[tuple[float, float, float]] = []
    faces: list[tuple[int, int, int]] = []
    for number, line in enumerate(re.sub(r"\\\r?\n(?=[ \t]*[-+.\d])", " ", text).splitlines(), 1):
        kind, *values = line.partition("#")[0].split() or [""]
        if kind not in ("v", "f"):
            continue
        try:
            if kind == "v":
                vertices.append((float(values[0]), float(values[1]), float(values[2])))
            else:
                written = [int(value.partition("/")[0]) for value in values]
                first, second, third, *rest = (index - 1 if index >= 0 else index + len(vertices) for index in written)
                faces += [(first, *edge) for edge in pairwise([second, third, *rest])]
        except (ValueError, IndexError):
            raise ValueError(f"line {number}: {line[:60]!r}") from None
    return np.array(vertices, np.float64), np.array(faces, np.int64)


def write_mesh(path: Path, mesh: Mesh) -> None:
    """Write `mesh` as it is, in the format that the suffix names."""
    with atomic(path) as partial:
        trimesh.Trimesh(mesh.vertices.numpy(force=True), mesh.faces.numpy(force=True), process=False).export(partial)


def write_textured_mesh(path: Path, mesh: Mesh, uv: Tensor, texture: Image.Image) -> None:
    """A matt GLB, or an OBJ with its material and texture beside it. `uv` (V, 2) has v up."""
    material = (
        SimpleMaterial(texture, diffuse=[255] * 4, specular=[0, 0, 0, 255], name=f"{path.stem}_texture")
        if path.suffix == ".obj"
        else PBRMaterial(baseColorTexture=texture, metallicFactor=0.0, roughnessFactor=1.0, doubleSided=True)
    )
    visual = TextureVisuals(uv.numpy(), material)
    textured = trimesh.Trimesh(mesh.vertices.numpy(), mesh.faces.numpy(), visual=visual, process=False)
    textured.export(path, include_normals=True)


def for_viewers(mesh: Mesh) -> Mesh:
    """A camera-frame mesh in the frame of glTF and most viewers: y up, and the camera looking along -z."""
    return Mesh(mesh.vertices * mesh.vertices.new_tensor([1, -1, -1]), mesh.faces)
