"""Reading mesh files."""

import io
import json
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from oneview.errors import InputError
from oneview.meshes.batch import Mesh
from oneview.meshes.formats.common import MOST_BYTES, MOST_FACES, Paint, Polygons
from oneview.meshes.formats.gltf import parse_gltf
from oneview.meshes.formats.obj import parse_obj
from oneview.meshes.formats.obj_paint import parse_obj_paint
from oneview.meshes.formats.off import parse_off
from oneview.meshes.formats.ply import parse_ply
from oneview.meshes.formats.stl import parse_stl
from oneview.meshes.textures import TexturedMesh
from oneview.meshes.triangulate import triangulate

_PARSERS: dict[str, Callable[[bytes], Polygons]] = {
    ".obj": parse_obj,
    ".off": parse_off,
    ".ply": parse_ply,
    ".stl": parse_stl,
}
_GLTF_SUFFIXES = {".glb", ".gltf"}
MESH_SUFFIXES = {*_PARSERS, *_GLTF_SUFFIXES}


def read_mesh(path: str | Path) -> Mesh:
    """Read the surface that a mesh file describes. Materials, lines, points and unused vertices are left out.

    Args:
        path: A file with one of `MESH_SUFFIXES`.

    Returns:
        Triangles with float32 vertices, in the file's frame.

    Raises:
        InputError: The file is missing, damaged, truncated or too large, or holds no triangles.
    """
    path = Path(path).expanduser()
    vertices, faces, _ = _read_triangles(path)
    return _float32_mesh(vertices, faces, path)


def read_textured_mesh(path: str | Path) -> TexturedMesh:
    """Read the mesh that `read_mesh` gives, with its UVs, textures, and vertex and material colours.

    Those are read from OBJ, PLY and glTF files, and only from the mesh's own folder. What has no colour is white.
    """
    path = Path(path).expanduser()
    vertices, faces, paint = _read_triangles(path, with_paint=True)
    shape = faces.shape
    paint = paint or Paint(np.zeros((*shape, 2)), np.ones((*shape, 3)), np.full(shape, -1), [])
    if not (np.isfinite(paint.uv).all() and np.isfinite(paint.colors).all()):
        raise InputError(f"{path} has texture coordinates or colours that are not finite")
    if paint.texture_index.max() >= len(paint.textures):
        raise InputError(f"{path} has faces that refer to textures that it lacks")
    return TexturedMesh(
        *_float32_mesh(vertices, faces, path),
        uv=torch.from_numpy(paint.uv).float(),
        colors=torch.from_numpy(paint.colors).float().clamp(0, 1),
        texture_index=torch.from_numpy(paint.texture_index[:, 0]).long(),
        textures=[_decode_texture(content, path) for content in paint.textures],
    )


def read_centred_mesh(path: Path) -> tuple[Mesh, np.ndarray]:
    """Read a mesh as `read_mesh` does, but centre it before rounding it to float32.

    This keeps the shape of a mesh that lies far from the origin: in map coordinates, float32 has steps of half a metre.

    Args:
        path: A file with one of `MESH_SUFFIXES`.

    Returns:
        The mesh with its bounding box centred on the origin, and the float64 (3,) centre that was subtracted.
    """
    vertices, faces, _ = _read_triangles(path)
    centre = vertices.min(axis=0) / 2 + vertices.max(axis=0) / 2
    return _float32_mesh(vertices - centre, faces, path), centre


def mesh_files(path: Path) -> list[Path]:
    """Return a mesh file and the buffer files that it names, which together decide its content."""
    if path.suffix.lower() != ".gltf":
        return [path]
    try:
        uris = [buffer["uri"] for buffer in json.loads(path.read_bytes())["buffers"]]
        return [path, *(path.parent / unquote(uri) for uri in uris if not uri.startswith("data:"))]
    except OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError:
        return [path]  # reading it says what is wrong


def checked_mesh(vertices: np.ndarray, faces: np.ndarray, path: Path) -> Mesh:
    """Check triangles that were read in another way, and drop their unused vertices.

    Args:
        vertices: (V, 3) positions.
        faces: (F, 3) indices into `vertices`.
        path: The file that they came from, which errors name.

    Returns:
        The mesh, with float32 vertices.
    """
    _check_faces(vertices, faces, len(faces), path)
    vertices, faces = _drop_unused_vertices(vertices, faces)
    return _float32_mesh(vertices, faces, path)


# A damaged file's numbers may overflow. The checks refuse it, so NumPy need not warn as well.
@np.errstate(all="ignore")
def _read_triangles(path: Path, with_paint: bool = False) -> tuple[np.ndarray, np.ndarray, Paint | None]:
    """Return a file's float64 vertices (V, 3), all in use, its faces (F, 3), and any paint at those (F, 3) corners."""
    polygons = _read_polygons(path, with_paint)
    triangle_count = np.maximum(polygons.sizes - 2, 0).sum()
    _check_faces(polygons.vertices, polygons.corners, triangle_count, path)
    try:
        corners = triangulate(polygons)
    except ValueError as error:
        raise InputError(f"{path} has {error}. Export it as triangles") from None
    if len(corners) == 0:
        raise InputError(f"{path} holds no triangles")
    paint = polygons.paint
    if paint:
        paint = Paint(paint.uv[corners], paint.colors[corners], paint.texture_index[corners], paint.textures)
    return *_drop_unused_vertices(polygons.vertices, polygons.corners[corners]), paint


def _decode_texture(content: bytes, path: Path) -> Tensor:
    try:
        image = Image.open(io.BytesIO(content))
        if image.mode.startswith("I;16"):  # which Pillow would clip to 8 bits
            return torch.from_numpy(np.array(image, np.float32) / 65535)[..., None].repeat(1, 1, 3)
        return torch.from_numpy(np.array(image.convert("RGB"))) / 255
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} has a texture that is not a readable picture ({type(error).__name__})") from None


def _read_polygons(path: Path, with_paint: bool) -> Polygons:
    suffix = path.suffix.lower()
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is over {MOST_BYTES >> 30} GiB. Simplify it")
        folder = path.resolve().parent
        if suffix in _GLTF_SUFFIXES:
            return parse_gltf(path.read_bytes(), folder, with_paint)
        if with_paint and suffix == ".ply":
            return parse_ply(path.read_bytes(), folder)
        if with_paint and suffix == ".obj":
            content = path.read_bytes()
            polygons = parse_obj(content)
            _check_faces(polygons.vertices, polygons.corners, len(polygons.sizes), path)
            return polygons._replace(paint=parse_obj_paint(content, folder, polygons.corners))
        if suffix in _PARSERS:
            return _PARSERS[suffix](path.read_bytes())
        raise ValueError(f"its suffix is not one of {', '.join(sorted(MESH_SUFFIXES))}")
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{path} is missing") from None
    except KeyError as error:
        raise InputError(f"{path} is not a readable mesh (a field is missing or unknown: {error})") from None
    except Exception as error:  # bad input raises whatever it happens to cause in trimesh, NumPy or a tree of JSON
        raise InputError(f"{path} is not a readable mesh ({error})") from None


def _check_faces(vertices: np.ndarray, indices: np.ndarray, triangle_count: int, path: Path) -> None:
    if triangle_count > MOST_FACES:
        raise InputError(f"{path} has over {MOST_FACES:,} faces. Simplify it")
    if triangle_count == 0:
        raise InputError(f"{path} holds no triangles")
    if indices.min() < 0 or indices.max() >= len(vertices):
        raise InputError(f"{path} has faces that refer to vertices that it lacks")
    is_finite = np.isfinite(vertices).all(axis=1)
    if not is_finite[indices].all():
        raise InputError(f"{path} has vertices that are not finite")


def _drop_unused_vertices(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_used = np.zeros(len(vertices), bool)
    is_used[faces] = True
    new_indices = is_used.cumsum() - 1
    return vertices[is_used], new_indices[faces]


def _float32_mesh(vertices: np.ndarray, faces: np.ndarray, path: Path) -> Mesh:
    rounded = torch.from_numpy(vertices).float()
    if not rounded.isfinite().all():
        raise InputError(f"{path} has vertices that are not finite in float32")
    return Mesh(rounded, torch.from_numpy(faces))
