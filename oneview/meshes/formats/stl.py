"""STL, which trimesh parses once the file is known to be whole."""

import io

import numpy as np
import trimesh

from oneview.meshes.formats.common import Polygons, check_face_count, decode_text

_HEADER_BYTES = 84
_FACE_BYTES = 50


def parse_stl(content: bytes) -> Polygons:
    """Parse a binary or text STL file. Each triangle has three vertices to itself."""
    header = content[:_HEADER_BYTES]
    face_count = int.from_bytes(header[80:], "little")
    binary_size = _HEADER_BYTES + face_count * _FACE_BYTES

    # Binary files may begin with "solid" too, but their face count has a zero byte or matches their size.
    begins_as_text = decode_text(header).lstrip().lower().startswith("solid")
    if begins_as_text and "\0" not in decode_text(header) and len(content) != binary_size:
        content = _checked_text(content)
    elif len(content) < binary_size:
        raise ValueError(f"it is truncated, or not STL: {len(content):,} bytes for {face_count:,} faces")
    elif len(content) >= binary_size + _FACE_BYTES:
        raise ValueError(f"it holds more than the {face_count:,} faces that its header states")
    else:
        check_face_count(face_count)
        content = content[:binary_size]  # some exporters pad the end

    mesh = trimesh.load_mesh(io.BytesIO(content), "stl", process=False)
    return Polygons.from_triangles(np.asarray(mesh.vertices), np.asarray(mesh.faces))


def _checked_text(content: bytes) -> bytes:
    """trimesh needs line feeds, and drops a last solid that has no end."""
    text = decode_text(content).lower()
    _, end, rest = text.rpartition("endsolid")
    following_lines = rest.partition("\n")[2]
    if not end or "solid" in following_lines:
        raise ValueError("it is truncated: 'endsolid' is missing")
    # Normals are not needed, and trimesh logs a traceback for those it cannot parse, such as Windows' "-1.#IND".
    return text.replace("normal", "").encode()
