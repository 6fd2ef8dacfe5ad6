"""What the parsers share: their result, their limits and the decoding of text."""

import codecs
from pathlib import Path
from typing import NamedTuple

import numpy as np

MOST_FACES = 20_000_000
MOST_BYTES = 2 << 30


class Paint(NamedTuple):
    """What colours each of the C corners of some polygons."""

    uv: np.ndarray  # (C, 2), with v up
    colors: np.ndarray  # (C, 3) from 0 to 1
    texture_index: np.ndarray  # (C,) into `textures`, or -1
    textures: list[bytes]  # image files


class Polygons(NamedTuple):
    """Faces with any number of corners, stored end to end in the file's order."""

    vertices: np.ndarray  # (V, 3) float64
    corners: np.ndarray  # (C,) int64, the vertex at each corner of each polygon
    sizes: np.ndarray  # (P,) int64, each polygon's number of corners
    paint: Paint | None = None  # only if it was asked for, and the format has any

    @staticmethod
    def from_triangles(vertices: np.ndarray, faces: np.ndarray) -> Polygons:
        """Make polygons of `vertices` (V, 3) and triangular `faces` (F, 3)."""
        return Polygons(vertices.astype(np.float64), faces.astype(np.int64).ravel(), np.full(len(faces), 3))


def check_face_count(count: int) -> None:
    """Refuse a file with too many faces. Parsers call this before they allocate what a header asks for."""
    if count > MOST_FACES:
        raise ValueError(f"it has over {MOST_FACES:,} faces. Simplify it")


def decode_text(content: bytes) -> str:
    """Decode a text file, without its byte order mark and with every kind of line end turned into a line feed."""
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Only names and comments hold anything but ASCII, so an unknown encoding does no harm.
    text = content.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def file_inside(folder: Path, name: str, kind: str) -> Path:
    """Return a file that a mesh names, which must be in or under its own resolved `folder`."""
    # Links are resolved before the check, so that a downloaded model cannot pull in any other file.
    path = (folder / name.replace("\\", "/")).resolve()
    if not path.is_relative_to(folder):
        raise ValueError(f"its {kind} {name[:100]!r} is outside its folder")
    if not path.is_file():
        raise ValueError(f"its {kind} {name[:100]!r} is missing")
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"its {kind} {name[:100]!r} is over {MOST_BYTES >> 30} GiB")
    return path


def unit_colors(colors: np.ndarray) -> np.ndarray:
    """Bring colours from 0 to 255 down to 0 to 1. Text formats do not say which of the two they use."""
    return colors / 255 if colors.max() > 1.5 else colors


def positions_in_groups(sizes: np.ndarray) -> np.ndarray:
    """Number the items of consecutive groups, each from 0. Sizes [2, 3] give [0, 1, 0, 1, 2]."""
    starts = sizes.cumsum() - sizes
    return np.arange(sizes.sum()) - starts.repeat(sizes)
