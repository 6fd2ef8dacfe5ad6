"""glTF 2, as `.gltf` or `.glb`.

trimesh passes over triangle fans, sparse and normalised accessors, GPU instances and whatever hangs from a camera's
node, all without an error. So the scene is walked here, in trimesh's order and with its transforms.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import DracoPy
import numpy as np
from trimesh import transformations

from oneview.meshes.formats.common import Paint, Polygons, check_face_count
from oneview.meshes.formats.gltf_buffers import GltfFile
from oneview.meshes.formats.gltf_paint import primitive_paint

_TRIANGLES = 4
_STRIP = 5
_FAN = 6
_DRACO = "KHR_draco_mesh_compression"
_INSTANCING = "EXT_mesh_gpu_instancing"

_Triangles = tuple[np.ndarray, np.ndarray]  # vertices (V, 3), with any paint in further columns, and faces (F, 3)


def parse_gltf(content: bytes, folder: Path, with_paint: bool = False) -> Polygons:
    """Gather the triangles of a glTF file's default scene, in the scene's frame. Skins and morphs are not applied.

    Args:
        content: The file's bytes.
        folder: The folder that holds the file. No buffer is read from outside it.
        with_paint: Whether to read the base colours too.
    """
    file = GltfFile(content, folder)
    _check_supported(file.tree)

    # A small file can place one mesh many times, so the faces are counted before any copy is made.
    meshes: dict[int, _Triangles] = {}
    placements = []
    face_count = 0
    for node, node_to_scene in _walk_scene(file):
        if "mesh" not in node:
            continue
        if node["mesh"] not in meshes:
            meshes[node["mesh"]] = _read_mesh(file, node["mesh"], with_paint)
        vertices, faces = meshes[node["mesh"]]
        if len(faces) == 0:
            continue
        instances = _instance_attributes(file, node)
        instance_count = max(map(len, instances.values()), default=1)
        face_count += instance_count * len(faces)
        check_face_count(face_count)
        placements.append((vertices, faces, node_to_scene, instances))

    parts = []
    for vertices, faces, node_to_scene, instances in placements:
        # Rotations stored as float32 are not quite orthogonal.
        matrices = transformations.fix_rigid(node_to_scene)[None]  # (1, 4, 4)
        if instances:
            matrices = matrices @ _trs_matrices(instances)  # (instances, 4, 4)
        parts.append(_place(vertices, faces, matrices))
    vertices, faces = _concatenate(parts)
    polygons = Polygons.from_triangles(vertices[:, :3], faces)
    if not with_paint or len(faces) == 0:
        return polygons
    paint = vertices[polygons.corners, 3:]
    images = np.unique(paint[paint[:, 5] >= 0, 5]).astype(int)
    texture_index = np.where(paint[:, 5] >= 0, images.searchsorted(paint[:, 5]), -1)
    return polygons._replace(paint=Paint(paint[:, :2], paint[:, 2:5], texture_index, list(map(file.image, images))))


def _check_supported(tree: dict[str, Any]) -> None:
    version = str(tree.get("asset", {}).get("version", "2.0"))
    if not version.startswith("2"):
        raise ValueError(f"it is glTF {version}, and only glTF 2 is read")
    for extension in tree.get("extensionsRequired", []):
        if extension.endswith("_meshopt_compression"):
            raise ValueError(f"it needs {extension}. Export it with Draco, or without compression")


def _walk_scene(file: GltfFile) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
    """Yield each node of the default scene with its (4, 4) map into the scene's frame."""
    if not file.tree.get("scenes"):
        return
    scene = file.item("scenes", file.tree.get("scene", 0))
    pending = [(root, np.eye(4)) for root in scene.get("nodes", [])]
    visited = set()
    while pending:
        index, parent_to_scene = pending.pop()
        if index in visited:
            raise ValueError(f"nodes[{index}] occurs twice in the scene, whose nodes must form a tree")
        visited.add(index)
        node = file.item("nodes", index)
        node_to_scene = parent_to_scene @ _node_matrix(node)
        pending += [(child, node_to_scene) for child in node.get("children", [])]
        yield node, node_to_scene


def _node_matrix(node: dict[str, Any]) -> np.ndarray:
    matrix = np.eye(4)
    if "matrix" in node:
        matrix = np.array(node["matrix"], np.float64).reshape(4, 4).T  # stored column by column
    names = ["translation", "rotation", "scale"]
    trs = {name: np.array([node[name]], np.float64) for name in names if name in node}
    if trs:
        matrix = matrix @ _trs_matrices(trs)[0]
    return matrix


def _instance_attributes(file: GltfFile, node: dict[str, Any]) -> dict[str, np.ndarray]:
    """Return whichever of "translation", "rotation" and "scale" the node gives for its GPU instances."""
    accessors = node.get("extensions", {}).get(_INSTANCING, {}).get("attributes", {})
    names = [name for name in ("TRANSLATION", "ROTATION", "SCALE") if name in accessors]
    return {name.lower(): file.array(accessors[name]) for name in names}


def _trs_matrices(trs: dict[str, np.ndarray]) -> np.ndarray:
    """Build (N, 4, 4) maps that apply any of "scale" (N, 3), "rotation" (N, 4) and "translation" (N, 3), in turn."""
    count = max(map(len, trs.values()))
    matrices = np.tile(np.eye(4), (count, 1, 1))
    if "rotation" in trs:
        wxyz = trs["rotation"][:, [3, 0, 1, 2]]
        matrices[:] = transformations.quaternion_matrix(wxyz)
    if "scale" in trs:
        matrices[:, :3, :3] *= trs["scale"][:, None, :]
    if "translation" in trs:
        matrices[:, :3, 3] = trs["translation"]
    return matrices


def _place(vertices: np.ndarray, faces: np.ndarray, matrices: np.ndarray) -> _Triangles:
    """Make one copy of a mesh for each of `matrices` (N, 4, 4)."""
    linear = matrices[:, :3, :3]
    placed_vertices = np.tile(vertices, (len(matrices), 1, 1))  # (N, V, columns)
    placed_vertices[..., :3] = vertices[:, :3] @ linear.mT + matrices[:, None, :3, 3]
    placed_faces = faces + len(vertices) * np.arange(len(matrices))[:, None, None]  # (N, F, 3)
    # A mirror would turn the faces inside out.
    is_mirrored = np.linalg.det(linear) < 0
    placed_faces[is_mirrored] = placed_faces[is_mirrored, :, ::-1]
    return placed_vertices.reshape(-1, vertices.shape[1]), placed_faces.reshape(-1, 3)


def _read_mesh(file: GltfFile, index: int, with_paint: bool) -> _Triangles:
    parts = []
    face_count = 0
    for primitive in file.item("meshes", index)["primitives"]:
        is_surface = primitive.get("mode", _TRIANGLES) in (_TRIANGLES, _STRIP, _FAN)
        if not is_surface or "POSITION" not in primitive["attributes"]:
            continue
        if _DRACO in primitive.get("extensions", {}):
            if with_paint:
                raise ValueError("colours are not read from Draco data. Export it without compression")
            vertices, faces = _decode_draco(file, primitive)
        else:
            vertices, faces = _read_primitive(file, primitive)
        if with_paint:
            vertices = np.column_stack([vertices, primitive_paint(file, primitive, len(vertices))])
        face_count += len(faces)
        check_face_count(face_count)
        # Primitives often share one long array of positions, which must not be copied for each.
        used, renumbered = np.unique(faces, return_inverse=True)
        if len(used) > 0 and (used[0] < 0 or used[-1] >= len(vertices)):
            raise ValueError(f"meshes[{index}] has faces that refer to vertices that it lacks")
        parts.append((vertices[used], renumbered.reshape(-1, 3)))
    return _concatenate(parts)


def _read_primitive(file: GltfFile, primitive: dict[str, Any]) -> _Triangles:
    vertices = file.array(primitive["attributes"]["POSITION"])
    if vertices.shape[1] != 3:
        raise ValueError(f"its positions have {vertices.shape[1]} coordinates")
    indices = file.array(primitive["indices"]).ravel() if "indices" in primitive else np.arange(len(vertices))

    mode = primitive.get("mode", _TRIANGLES)
    if mode == _TRIANGLES:
        if len(indices) % 3 != 0:
            raise ValueError(f"{len(indices):,} corners do not make whole triangles")
        return vertices, indices.reshape(-1, 3)

    check_face_count(len(indices) - 2)
    faces = np.stack([indices[:-2], indices[1:-1], indices[2:]], axis=1)  # (F, 3), every three in a row
    if mode == _FAN:
        faces[:, 0] = indices[:1]
    else:
        faces[1::2] = faces[1::2, ::-1]  # every other triangle of a strip is wound backwards
    return vertices, faces


def _decode_draco(file: GltfFile, primitive: dict[str, Any]) -> _Triangles:
    compressed = file.view(primitive["extensions"][_DRACO]["bufferView"])
    try:
        mesh = DracoPy.decode(bytes(compressed))
        vertices = np.asarray(mesh.points).reshape(-1, 3)
        faces = np.asarray(mesh.faces).reshape(-1, 3)
    except Exception as error:  # DracoPy's errors share no narrower class
        raise ValueError(f"its Draco data is damaged: {error}") from None
    position = file.item("accessors", primitive["attributes"]["POSITION"])
    if position.get("normalized") and vertices.dtype.kind != "f":
        vertices = np.maximum(vertices / np.iinfo(vertices.dtype).max, -1)
    return vertices, faces


def _concatenate(parts: list[_Triangles]) -> _Triangles:
    all_vertices = [np.empty((0, parts[0][0].shape[1] if parts else 3), np.float64)]
    all_faces = [np.empty((0, 3), np.int64)]
    vertex_count = 0
    for vertices, faces in parts:
        all_vertices.append(vertices)
        all_faces.append(faces + vertex_count)
        vertex_count += len(vertices)
    return np.concatenate(all_vertices), np.concatenate(all_faces)
