"""The storage of a glTF file: its JSON, its buffers and the arrays in them."""

import base64
import json
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np

from oneview.meshes.formats.common import MOST_BYTES, MOST_FACES, decode_text, file_inside

_COMPONENT_TYPES = {5120: "<i1", 5121: "<u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}


class GltfFile:
    """A `.gltf` or `.glb` file, whose buffers are loaded when they are first needed.

    Args:
        content: The file's bytes.
        folder: The folder that holds the file. No buffer is read from outside it.
    """

    def __init__(self, content: bytes, folder: Path) -> None:
        self._folder = folder.resolve()
        self._binary_chunk = memoryview(b"")
        self._buffers: dict[int, memoryview] = {}
        self._arrays: dict[int, np.ndarray] = {}
        self._files: dict[Path, bytes] = {}
        self._file_bytes = 0
        if content.startswith(b"glTF"):
            content, self._binary_chunk = _split_glb(content)
        try:
            self.tree: dict[str, Any] = json.loads(decode_text(content).rstrip("\0"))
        except json.JSONDecodeError as error:
            raise ValueError(f"it is truncated, or not glTF: {error}") from None

    def item(self, kind: str, index: int) -> dict[str, Any]:
        """Return entry `index` of one of the file's lists, such as "nodes"."""
        items = self.tree.get(kind, [])
        if not 0 <= index < len(items):
            raise ValueError(f"it refers to {kind}[{index}], which it lacks")
        return items[index]

    def view(self, index: int) -> memoryview:
        """Return the bytes of a buffer view."""
        view = self.item("bufferViews", index)
        if view["buffer"] not in self._buffers:
            self._buffers[view["buffer"]] = self._load_buffer(view["buffer"])
        start = view.get("byteOffset", 0)
        data = self._buffers[view["buffer"]][start : start + view["byteLength"]]
        if start < 0 or len(data) != view["byteLength"]:
            raise ValueError(f"bufferViews[{index}] reaches outside its buffer")
        return data

    def array(self, index: int) -> np.ndarray:
        """Return an accessor's values, (count, width). Normalised integers come as floats."""
        if index not in self._arrays:  # many primitives may share one accessor
            self._arrays[index] = self._decode_accessor(index)
        return self._arrays[index]

    def image(self, index: int) -> bytes:
        """Return the bytes of an image's file."""
        image = self.item("images", index)
        return self._read_uri(image["uri"], "texture") if "uri" in image else bytes(self.view(image["bufferView"]))

    def _decode_accessor(self, index: int) -> np.ndarray:
        accessor = self.item("accessors", index)
        dtype = np.dtype(_COMPONENT_TYPES[accessor["componentType"]])
        shape = (accessor["count"], _WIDTHS[accessor["type"]])
        if not 0 <= accessor["count"] <= 3 * MOST_FACES:
            raise ValueError(f"accessors[{index}] has {accessor['count']:,} items, and the limit is {3 * MOST_FACES:,}")

        if "bufferView" in accessor:
            values = self._stored_array(accessor, shape, dtype)
        elif "sparse" in accessor:
            values = np.zeros(shape, dtype)
        else:
            raise ValueError(f"accessors[{index}] has no data")

        if sparse := accessor.get("sparse"):
            index_type = np.dtype(_COMPONENT_TYPES[sparse["indices"]["componentType"]])
            rows = self._stored_array(sparse["indices"], (sparse["count"], 1), index_type)[:, 0]
            values = np.require(values, requirements="W")
            values[rows] = self._stored_array(sparse["values"], (sparse["count"], shape[1]), dtype)
        if accessor.get("normalized") and dtype.kind != "f":
            values = np.maximum(values / np.iinfo(dtype).max, -1)
        return values

    def _stored_array(self, source: dict[str, Any], shape: tuple[int, int], dtype: np.dtype) -> np.ndarray:
        count, width = shape
        data = self.view(source["bufferView"])
        start = source.get("byteOffset", 0)
        row_size = width * dtype.itemsize
        stride = self.item("bufferViews", source["bufferView"]).get("byteStride") or row_size
        if start < 0 or stride < row_size or start + (count - 1) * stride + row_size > len(data):
            raise ValueError(f"{count:,} items do not fit in bufferViews[{source['bufferView']}]")
        return np.ndarray(shape, dtype, data, start, (stride, dtype.itemsize))

    def _load_buffer(self, index: int) -> memoryview:
        buffer = self.item("buffers", index)
        uri = buffer.get("uri")
        data = self._binary_chunk if uri is None else memoryview(self._read_uri(uri, "buffer"))
        if len(data) < buffer["byteLength"]:
            raise ValueError(f"buffers[{index}] is truncated: {len(data):,} of {buffer['byteLength']:,} bytes")
        return data

    def _read_uri(self, uri: str, kind: str) -> bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        if urlsplit(uri).scheme:
            raise ValueError(f"its {kind} {uri[:100]!r} is outside its folder")
        path = file_inside(self._folder, unquote(uri), kind)
        if path not in self._files:
            self._file_bytes += path.stat().st_size
            if self._file_bytes > MOST_BYTES:
                raise ValueError(f"its buffers are over {MOST_BYTES >> 30} GiB. Simplify it")
            self._files[path] = path.read_bytes()
        return self._files[path]


def _split_glb(content: bytes) -> tuple[bytes, memoryview]:
    """Return the JSON chunk, and the binary chunk, which is empty if there is none."""
    if len(content) < 20:
        raise ValueError("it is truncated in its header")
    version, file_size, json_size = struct.unpack_from("<3I", content, 4)
    if version != 2:
        raise ValueError(f"it is glTF {version}, and only glTF 2 is read")
    if len(content) < file_size:
        raise ValueError(f"it is truncated: {len(content):,} of {file_size:,} bytes")
    json_end = 20 + json_size
    binary_chunk = memoryview(b"")
    if content[json_end + 4 : json_end + 8] == b"BIN\0":
        (binary_size,) = struct.unpack_from("<I", content, json_end)
        binary_chunk = memoryview(content)[json_end + 8 : json_end + 8 + binary_size]
    return content[20:json_end], binary_chunk
