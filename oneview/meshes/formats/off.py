"""Geomview's OFF. trimesh fans its polygons before they can be seen, and loads a truncated file in part."""

import re

import numpy as np

from oneview.meshes.formats.common import Polygons, check_face_count, decode_text

# The prefixes announce UVs, colours and normals after each position. ModelNet puts the counts right behind "OFF".
_HEADER = re.compile(r"\s*(?:(?:ST)?C?N?|NC)OFF\s*(?P<vertices>\d+)\s+(?P<faces>\d+)[^\n]*")


def parse_off(content: bytes) -> Polygons:
    """Parse a text OFF file. Whatever follows a position or a face's corners on its line is passed over."""
    text = re.sub(r"#[^\n]*", "", decode_text(content))
    header = _HEADER.match(text)
    if header is None:
        raise ValueError("it must begin with OFF and the numbers of vertices and faces, as text")
    vertex_count = int(header["vertices"])
    face_count = int(header["faces"])
    check_face_count(face_count)

    lines = [line for line in text[header.end() :].split("\n") if line.strip()]
    if len(lines) < vertex_count + face_count:
        raise ValueError(
            f"it is truncated: {len(lines):,} lines for {vertex_count:,} vertices and {face_count:,} faces"
        )

    vertices = np.empty((0, 3))
    if vertex_count > 0:
        vertices = np.loadtxt(lines[:vertex_count], usecols=(0, 1, 2), ndmin=2)

    corners: list[int] = []
    sizes: list[int] = []
    for line in lines[vertex_count : vertex_count + face_count]:
        words = line.split()
        size = int(words[0])
        if not 0 <= size < len(words):
            raise ValueError(f"the face {line[:60]!r} is truncated")
        corners += map(int, words[1 : size + 1])
        sizes.append(size)
    return Polygons(vertices, np.array(corners, np.int64), np.array(sizes, np.int64))
