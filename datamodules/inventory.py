"""Identifies samples by their content, so that a run can record what it was trained and scored on."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from xxhash import xxh3_64, xxh3_64_hexdigest, xxh3_64_intdigest

_CHUNK_BYTES = 1 << 20


class Inventory(NamedTuple):
    """Two 64-bit hashes for each of N samples. Neither depends on a file's name or place."""

    contents: np.ndarray  # (N,), equal for samples that show the same picture, however it was saved
    files: np.ndarray  # (N,), of the bytes of the sample's files and labels

    @staticmethod
    def of(hashes: list[tuple[int, int]]) -> Inventory:
        """Build it from each sample's two hashes."""
        return Inventory(*np.array(hashes, np.uint64).reshape(-1, 2).T)

    def select(self, rows: np.ndarray) -> Inventory:
        return Inventory(self.contents[rows], self.files[rows])


def digest_of(hashes: np.ndarray) -> str:
    """Return a name for a collection of hashes, which changes with any of them but not with their order."""
    return xxh3_64_hexdigest(np.sort(hashes).tobytes())


def hash_values(*values: object) -> int:
    return xxh3_64_intdigest(ascii(values).encode())


def hash_picture(picture: Image.Image) -> int:
    return hash_values(picture.size, xxh3_64_intdigest(picture.tobytes()))


def hash_files(*paths: Path | None) -> int:
    state = xxh3_64()
    for path in filter(None, paths):
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                state.update(chunk)
    return state.intdigest()
