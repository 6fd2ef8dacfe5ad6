"""The base colour of a glTF primitive: its vertex colours, its material's factor, and its texture."""

import math
from typing import Any

import numpy as np

from oneview.meshes.formats.gltf_buffers import GltfFile


def primitive_paint(file: GltfFile, primitive: dict[str, Any], vertex_count: int) -> np.ndarray:
    """Return (V, 6) at a primitive's vertices: u, v, red, green, blue, and the number of an image or -1."""
    attributes = primitive["attributes"]
    material = file.item("materials", primitive["material"]) if "material" in primitive else {}
    surface = material.get("pbrMetallicRoughness", {})
    linear = np.tile(np.array(surface.get("baseColorFactor", [1, 1, 1])[:3], np.float64), (vertex_count, 1))
    if "COLOR_0" in attributes:
        linear *= file.array(attributes["COLOR_0"])[:, :3]

    uv = np.zeros((vertex_count, 2))
    image = -1
    if reference := surface.get("baseColorTexture"):
        transform = reference.get("extensions", {}).get("KHR_texture_transform", {})
        uv_set = transform.get("texCoord", reference.get("texCoord", 0))
        uv = _transformed(file.array(attributes[f"TEXCOORD_{uv_set}"]), transform)
        uv[:, 1] = 1 - uv[:, 1]  # glTF's v runs down
        texture = file.item("textures", reference["index"])
        image = texture.get("extensions", {}).get("EXT_texture_webp", texture)["source"]
    return np.column_stack([uv, _as_srgb(linear), np.full(vertex_count, image)])


def _transformed(uv: np.ndarray, transform: dict[str, Any]) -> np.ndarray:
    angle = transform.get("rotation", 0)
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    return (uv * transform.get("scale", [1, 1])) @ turn.T + transform.get("offset", [0, 0])


def _as_srgb(linear: np.ndarray) -> np.ndarray:
    """glTF's colours are linear, while its textures, like those of the other formats, are sRGB."""
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * np.abs(linear) ** (1 / 2.4) - 0.055)
