"""Writing mesh files."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image
from torch import Tensor
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from oneview.errors import InputError
from oneview.files import atomic, write_text
from oneview.meshes.batch import AnyMeshes, Mesh, Meshes
from oneview.meshes.smoothness import vertex_normals

_WRITTEN_SUFFIXES = (".glb", ".obj", ".off", ".ply", ".stl")


def write_mesh(path: str | Path, mesh: AnyMeshes) -> None:
    """Write `mesh` as it is, in the format that the suffix of `path` names. A batch is written as one mesh."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in _WRITTEN_SUFFIXES:
        raise InputError(f"{path} must end in one of {', '.join(_WRITTEN_SUFFIXES)}")
    meshes = Meshes.of(mesh)
    vertices = meshes.vertices.numpy(force=True)
    faces = meshes.topology.faces.numpy(force=True)
    if path.suffix.lower() == ".obj":
        write_text(path, _obj_lines("v %.9g %.9g %.9g", vertices) + _obj_lines("f %d %d %d", faces + 1))
        return
    with atomic(path) as partial:
        trimesh.Trimesh(vertices, faces, process=False).export(partial)


def write_textured_mesh(path: Path, mesh: Mesh, uv: Tensor, texture: Image.Image) -> None:
    """Write a mesh with a matt texture.

    Args:
        path: A `.glb` file, or an `.obj` file, whose material and texture are written beside it.
        mesh: The mesh, on the CPU.
        uv: (V, 2) texture coordinates, with v up.
        texture: The picture that `uv` refers to.
    """
    normals = vertex_normals(mesh).numpy()
    if path.suffix == ".obj":
        _write_textured_obj(path, mesh, uv, normals, texture)
        return
    material = PBRMaterial(baseColorTexture=texture, metallicFactor=0.0, roughnessFactor=1.0, doubleSided=True)
    visual = TextureVisuals(uv.numpy(), material)
    arrays = mesh.vertices.numpy(), mesh.faces.numpy()
    trimesh.Trimesh(*arrays, vertex_normals=normals, visual=visual, process=False).export(path, include_normals=True)


def _write_textured_obj(path: Path, mesh: Mesh, uv: Tensor, normals: np.ndarray, texture: Image.Image) -> None:
    name = f"{path.stem}_texture"
    texture.save(path.with_name(f"{name}.png"))
    path.with_name("material.mtl").write_text(f"newmtl {name}\nKd 1 1 1\nKs 0 0 0\nmap_Kd {name}.png\n", "utf-8")
    lines = [
        f"mtllib material.mtl\nusemtl {name}\n",
        _obj_lines("v %.9g %.9g %.9g", mesh.vertices.numpy()),
        _obj_lines("vn %.4f %.4f %.4f", normals),
        _obj_lines("vt %.9g %.9g", uv.numpy()),
        _obj_lines("f %d/%d/%d %d/%d/%d %d/%d/%d", (mesh.faces.numpy() + 1).repeat(3, axis=1)),
    ]
    path.write_text("".join(lines), "utf-8")


def write_colored_meshes(path: Path, parts: Sequence[tuple[Mesh, Sequence[int]]]) -> None:
    """Write meshes on the CPU into one `.glb` file, each in its own matt sRGB colour."""
    scene = trimesh.Scene()
    for mesh, color in parts:
        linear = [round(255 * (channel / 255) ** 2.2) for channel in color]
        visual = TextureVisuals(material=PBRMaterial(baseColorFactor=linear, metallicFactor=0.0, doubleSided=True))
        scene.add_geometry(trimesh.Trimesh(mesh.vertices.numpy(), mesh.faces.numpy(), visual=visual, process=False))
    scene.export(path)


def for_viewers(mesh: Mesh) -> Mesh:
    """Turn a camera-frame mesh into the frame of glTF and most viewers: y up, and the camera looking along -z."""
    return Mesh(mesh.vertices * mesh.vertices.new_tensor([1, -1, -1]), mesh.faces)


def _obj_lines(line: str, rows: np.ndarray) -> str:
    """Format a line for each row. One call for them all is several times quicker than trimesh or NumPy."""
    return _formatted(line, len(rows), rows.dtype, rows.tobytes())


@lru_cache(4)  # Unsup3D's meshes all have the same faces and UVs, and a scene of one object is that object
def _formatted(line: str, count: int, dtype: np.dtype, numbers: bytes) -> str:
    return f"{line}\n" * count % tuple(np.frombuffer(numbers, dtype).tolist())
