"""Wavefront OBJ. trimesh gives wrong triangles for relative indices and for a BOM before the first vertex."""

import re

import numpy as np

from oneview.meshes.formats.common import Polygons, decode_text

# A number must follow, because a backslash can also end a Windows path in a comment.
_CONTINUED_LINE = re.compile(r"\\\n(?=[ \t]*[-+.\d])")


def parse_obj(content: bytes) -> Polygons:
    """Parse the `v` and `f` lines of an OBJ file. It states no counts, so a cut between lines cannot be noticed."""
    lines = obj_lines(content)
    vertices: list[tuple[float, float, float]] = []
    corners: list[int] = []
    sizes: list[int] = []
    for number, line in enumerate(lines, 1):
        words = line.partition("#")[0].split()
        if not words:
            continue
        try:
            if words[0] == "v":
                vertices.append((float(words[1]), float(words[2]), float(words[3])))
            elif words[0] == "f":
                corners += _parse_face(words[1:], len(vertices))
                sizes.append(len(words) - 1)
        except ValueError, IndexError:
            raise ValueError(f"line {number}: {line[:60]!r}") from None
    if _is_cut_face(lines[-1]):
        raise ValueError("it is truncated in its last face")
    return Polygons(np.array(vertices).reshape(-1, 3), np.array(corners, np.int64), np.array(sizes, np.int64))


def obj_lines(content: bytes) -> list[str]:
    return _CONTINUED_LINE.sub(" ", decode_text(content)).split("\n")


def _parse_face(words: list[str], vertex_count: int) -> list[int]:
    """Each word is `vertex/uv/normal`. Indices count from 1, or back from the latest vertex when negative."""
    if len(words) < 3:
        raise ValueError("a face needs three corners")
    indices = [int(word.partition("/")[0]) for word in words]
    return [index - 1 if index >= 0 else index + vertex_count for index in indices]


def _is_cut_face(unended_line: str) -> bool:
    """A face's corners all have the same fields, so a last corner with fewer than the first has lost its end."""
    words = unended_line.partition("#")[0].split()
    if not words or words[0] != "f":
        return False
    return words[-1].rstrip("/").count("/") < words[1].rstrip("/").count("/")
