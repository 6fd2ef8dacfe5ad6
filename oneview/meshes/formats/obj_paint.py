"""The colours, UVs and materials of a Wavefront OBJ file."""

import re
from pathlib import Path

import numpy as np

from oneview.meshes.formats.common import Paint, decode_text, file_inside, unit_colors
from oneview.meshes.formats.obj import obj_lines

# A map's options come before its file's name, which may hold spaces.
_MAP_OPTIONS = re.compile(r"(?:-(?:imfchan|type)\s+\w+\s+|-\w+(?:\s+(?:[-+]?[\d.]+(?:e[-+]?\d+)?|on|off)(?=\s))*\s+)*")


def parse_obj_paint(content: bytes, folder: Path, corners: np.ndarray) -> Paint:
    """Read the paint at each of the `corners` (C,) that `parse_obj` gave. Files are read from `folder` only."""
    vertex_colors: list[list[float]] = []
    uvs: list[tuple[float, float]] = []
    corner_uvs: list[int] = []
    corner_materials: list[str] = []
    libraries = []
    material = ""
    for line in obj_lines(content):
        keyword, *words = line.partition("#")[0].split() or [""]
        if keyword == "v":
            vertex_colors.append([float(word) for word in words[3:6]] if len(words) >= 6 else [1, 1, 1])
        elif keyword == "vt":
            uvs.append((float(words[0]), float(words[1]) if len(words) > 1 else 0))
        elif keyword == "f":
            indices = [int(f"{word}//".split("/")[1] or 0) for word in words]  # 0 stands for none
            corner_uvs += [index if index >= 0 else index + len(uvs) + 1 for index in indices]
            corner_materials += [material] * len(words)
        elif keyword == "usemtl":
            material = _argument(line)
        elif keyword == "mtllib":
            libraries.append(_argument(line))
    if not 0 <= min(corner_uvs) <= max(corner_uvs) <= len(uvs):
        raise ValueError("its faces refer to texture coordinates that it lacks")

    colors, maps = _read_materials(libraries, folder)
    names, material_of_corner = np.unique(corner_materials, return_inverse=True)
    files = list(dict.fromkeys(maps[name] for name in names if name in maps))
    textures = np.array([files.index(maps[name]) if name in maps else -1 for name in names])
    # Exporters write a Kd beside a map without meaning the two to be multiplied.
    material_colors = np.array([[1, 1, 1] if name in maps else colors.get(name, [1, 1, 1]) for name in names])
    return Paint(
        uv=np.array([(0, 0), *uvs])[corner_uvs],
        colors=unit_colors(np.array(vertex_colors))[corners] * material_colors[material_of_corner],
        texture_index=textures[material_of_corner],
        textures=[file_inside(folder, name, "texture").read_bytes() for name in files],
    )


def _read_materials(libraries: list[str], folder: Path) -> tuple[dict[str, list[float]], dict[str, str]]:
    """Return each material's diffuse colour, and the file of its diffuse map from `folder`."""
    colors = {}
    maps = {}
    for argument in dict.fromkeys(libraries):
        # It is one name with spaces in it, or several names.
        for library in re.split(r"(?<=\.mtl)\s+", argument, flags=re.IGNORECASE):
            path = file_inside(folder, library, "material file")
            material = ""
            for line in decode_text(path.read_bytes()).split("\n"):
                keyword, *words = line.lower().partition("#")[0].split() or [""]
                if keyword == "newmtl":
                    material = _argument(line)
                elif keyword == "kd":
                    colors[material] = [float(word) for word in (words * 3)[:3]]
                elif keyword == "map_kd" and words:
                    name = _MAP_OPTIONS.sub("", _argument(line), count=1)
                    maps[material] = str(path.parent.relative_to(folder) / name)
    return colors, maps


def _argument(line: str) -> str:
    """Return all that follows a line's keyword, less any comment and quotation marks."""
    statement = re.sub(r"\s#.*", "", line).replace('"', "")
    return "".join(statement.split(maxsplit=1)[1:]).strip()
