"""Stanford PLY. trimesh refuses binary faces of mixed sizes and CR line ends, and loads truncated text in part."""

import codecs
import re
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oneview.meshes.formats.common import (
    Paint,
    Polygons,
    check_face_count,
    decode_text,
    file_inside,
    positions_in_groups,
    unit_colors,
)

# The codes mean the same to NumPy and to `struct`.
_TYPE_CODES = {
    "char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I", "float": "f", "double": "d",
    "int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I", "int64": "q", "uint64": "Q",
    "float16": "e", "float32": "f", "float64": "d",
}  # fmt: skip
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_CORNER_NAMES = ("vertex_indices", "vertex_index")
_COLOR_NAMES = ("red", "green", "blue")
_WHITES = {"uchar": 255, "uint8": 255, "ushort": 65535, "uint16": 65535}
_UV_NAMES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"))


class _Property(NamedTuple):
    name: str
    value_type: str  # a `struct` format, such as "<f"
    length_type: str | None  # that of a list's length, or None for a single value


class _Element(NamedTuple):
    name: str
    rows: int
    properties: list[_Property]


class _Column(NamedTuple):
    values: np.ndarray  # of all rows, end to end
    lengths: np.ndarray | None  # (rows,) for a list


def parse_ply(content: bytes, paint_folder: Path | None = None) -> Polygons:
    """Parse a text or binary PLY file. Given its `paint_folder`, read its colours, UVs and textures too."""
    header, body = _split_header(content)
    elements, is_text = _parse_header(header)
    if is_text:
        # Text becomes a binary body of doubles, so that one reader serves both, and no digit is lost.
        body = np.fromstring(body.strip(b" \t\r\n\0\x1a"), sep=" ").tobytes()

    wanted: dict[str, tuple[str, ...]] = {"vertex": ("x", "y", "z"), "face": _CORNER_NAMES}
    if paint_folder:
        wanted["vertex"] += (*_COLOR_NAMES, *(name for pair in _UV_NAMES for name in pair))
        wanted["face"] += (*_COLOR_NAMES, "texcoord", "texnumber")
    columns: dict[str, _Column] = {}
    by_element: dict[str, dict[str, _Column]] = {}
    offset = 0
    for element in elements:
        found, offset = _read_element(body, offset, element, wanted.get(element.name, ()))
        columns |= found
        by_element[element.name] = found
    if is_text and offset < len(body):
        raise ValueError("it holds more numbers than its header states")

    faces = next((columns[name] for name in _CORNER_NAMES if name in columns), None)
    if faces is None or faces.lengths is None:
        return Polygons.from_triangles(np.empty((0, 3)), np.empty((0, 3)))
    if not all(axis in columns for axis in "xyz"):
        raise ValueError("it has no vertices with x, y and z")
    vertices = np.stack([columns[axis].values for axis in "xyz"], axis=1, dtype=np.float64)
    corners = faces.values.astype(np.int64)
    if (corners != faces.values).any():
        raise ValueError("its faces have indices that are not whole numbers")
    polygons = Polygons(vertices, corners, faces.lengths)
    if paint_folder is None:
        return polygons
    return polygons._replace(paint=_paint(polygons, by_element["vertex"], by_element["face"], header, paint_folder))


def _paint(
    polygons: Polygons, vertex: dict[str, _Column], face: dict[str, _Column], header: str, folder: Path
) -> Paint:
    """Gather the paint from the columns of the vertices and of the faces, with textures as MeshLab names them."""
    count = len(polygons.corners)
    face_of_corner = np.arange(len(polygons.sizes)).repeat(polygons.sizes)
    uv = np.zeros((count, 2))
    for names in _UV_NAMES:
        if all(name in vertex for name in names):
            uv = np.column_stack([vertex[name].values for name in names])[polygons.corners]
    if "texcoord" in face:
        uv = face["texcoord"].values.reshape(count, 2)

    if files := re.findall(r"^\s*comment\s+TextureFile\s+(.*\S)", header, re.MULTILINE | re.IGNORECASE):
        texture_index = face["texnumber"].values[face_of_corner] if "texnumber" in face else np.zeros(count)
        textures = [file_inside(folder, name, "texture").read_bytes() for name in files]
        return Paint(uv, np.ones((count, 3)), texture_index, textures)

    colors = np.ones((count, 3))
    for columns, rows in ((face, face_of_corner), (vertex, polygons.corners)):
        if all(name in columns for name in _COLOR_NAMES):
            values = np.column_stack([columns[name].values for name in _COLOR_NAMES])[rows]
            white = _WHITES.get(re.findall(r"(\w+)\s+red\b", header)[-1])
            colors = values / white if white else unit_colors(values)
    return Paint(uv, colors, np.full(count, -1), [])


def _split_header(content: bytes) -> tuple[str, bytes]:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = decode_text(content).encode()
    content = content.removeprefix(codecs.BOM_UTF8)
    first_line = re.match(rb"\s*ply[ \t]*(\r\n|\r|\n)", content, re.IGNORECASE)
    if first_line is None:
        raise ValueError("it must begin with 'ply'")
    # After a CR, a line feed may be the body's first byte. The first line shows which line end the file uses.
    line_end = rb"[\r\n]" if first_line[1] == b"\r" else rb"\r?\n"
    last_line = re.search(rb"[\r\n][ \t]*end_header[ \t]*" + line_end, content)
    if last_line is None:
        raise ValueError("it is truncated: 'end_header' is missing")
    return decode_text(content[: last_line.start()]), content[last_line.end() :]


def _parse_header(header: str) -> tuple[list[_Element], bool]:
    """Return the elements in the body's order, and whether the body is text."""
    encoding = "ascii"
    elements: list[_Element] = []

    def stored_type(name: str) -> str:
        return _BYTE_ORDERS[encoding] + ("d" if encoding == "ascii" else _TYPE_CODES[name])

    for line in header.split("\n"):
        try:
            match line.split():
                case ["format", name, *_]:
                    encoding = name.lower()
                case ["element", name, rows] if rows.isdecimal():
                    elements.append(_Element(name, int(rows), []))
                case ["property", "list", length_type, value_type, name]:
                    elements[-1].properties.append(_Property(name, stored_type(value_type), stored_type(length_type)))
                case ["property", value_type, name]:
                    elements[-1].properties.append(_Property(name, stored_type(value_type), None))
                case ["element" | "property", *_]:
                    raise ValueError
        except ValueError, LookupError:
            raise ValueError(f"header line {line[:60]!r}") from None
    check_face_count(sum(element.rows for element in elements if element.name == "face"))
    return elements, encoding == "ascii"


def _read_element(body: bytes, start: int, element: _Element, names: tuple[str, ...]) -> tuple[dict[str, _Column], int]:
    """Read the properties called `names` of the element at byte `start`. Also return the byte at which it ends."""
    if element.rows == 0 or not element.properties:
        return {}, start
    shortest_row = sum(struct.calcsize(prop.length_type or prop.value_type) for prop in element.properties)
    if start + element.rows * shortest_row > len(body):
        raise _truncated(element)

    offsets, end = _find_rows(body, start, element)
    columns = {}
    for prop in element.properties:
        value_size = struct.calcsize(prop.value_type)
        if prop.length_type is None:
            if prop.name in names:
                columns[prop.name] = _Column(_values_at(body, offsets, prop.value_type), None)
            offsets += value_size
        else:
            lengths = _values_at(body, offsets, prop.length_type).astype(np.int64)  # (rows,)
            offsets += struct.calcsize(prop.length_type)
            if prop.name in names:
                value_offsets = offsets.repeat(lengths) + positions_in_groups(lengths) * value_size
                columns[prop.name] = _Column(_values_at(body, value_offsets, prop.value_type), lengths)
            offsets += lengths * value_size
    return columns, end


def _find_rows(body: bytes, start: int, element: _Element) -> tuple[np.ndarray, int]:
    """Return the byte at which each row starts, (rows,), and the byte at which the last one ends."""
    # Usually every row's lists are as long as the first row's, which can be checked without a loop over rows.
    _, first_end = _walk_rows(body, start, element._replace(rows=1))
    row_size = first_end - start
    end = start + element.rows * row_size
    if end > len(body):
        return _walk_rows(body, start, element)

    row_starts = np.arange(start, end, row_size)
    offset_in_row = 0
    for prop in element.properties:
        length = 1
        if prop.length_type is not None:
            lengths = _values_at(body, row_starts + offset_in_row, prop.length_type)
            if (lengths != lengths[0]).any():
                return _walk_rows(body, start, element)
            length = int(lengths[0])
            offset_in_row += struct.calcsize(prop.length_type)
        offset_in_row += length * struct.calcsize(prop.value_type)
    return row_starts, end


def _walk_rows(body: bytes, start: int, element: _Element) -> tuple[np.ndarray, int]:
    """Do the same as `_find_rows`, one row after another."""
    layout = [
        (struct.Struct(prop.length_type) if prop.length_type else None, struct.calcsize(prop.value_type))
        for prop in element.properties
    ]
    row_starts = np.empty(element.rows, np.int64)
    offset = start
    for row in range(element.rows):
        row_starts[row] = offset
        for length_field, value_size in layout:
            if length_field is None:
                offset += value_size
                continue
            if offset + length_field.size > len(body):
                raise _truncated(element)
            (length,) = length_field.unpack_from(body, offset)
            if length < 0 or length % 1 != 0:
                raise ValueError(f"its {element.name} {row} has a list of length {length}")
            offset += length_field.size + int(length) * value_size
    if offset > len(body):
        raise _truncated(element)
    return row_starts, offset


def _values_at(body: bytes, offsets: np.ndarray, value_type: str) -> np.ndarray:
    """Gather the values that start at these bytes, which need not be aligned."""
    count = len(body) - struct.calcsize(value_type) + 1
    value_at_each_byte: np.ndarray = np.ndarray(count, value_type, body, strides=(1,))
    return value_at_each_byte[offsets]


def _truncated(element: _Element) -> ValueError:
    return ValueError(f"it is truncated: it ends within its {element.rows:,} rows of '{element.name}'")
