"""Decodes and crops a list of photos once, into arrays on disk that training maps into memory."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oneview.datamodules.cache import cached
from oneview.datamodules.parallel import parallel_stream
from oneview.datamodules.photos.layouts import Item
from oneview.errors import InputError
from oneview.files import stamp, write_json
from oneview.media.cropping import Box, crop_box, cut_out
from oneview.media.images import read_image

_CACHE_FORMAT = 1


class Cached(NamedTuple):
    folder: Path
    images: int
    shapes: dict[str, list[int]]  # of one sample of each array: "image", and perhaps "depth" and "keypoints"
    skipped: list[str]  # for each photo that was left out, why

    def open(self) -> dict[str, np.ndarray]:
        return {
            name: np.memmap(self.folder / name, _dtype(name), "r", shape=(self.images, *shape))
            for name, shape in self.shapes.items()
        }


def _dtype(name: str) -> type:
    return np.float32 if name == "keypoints" else np.uint8


def cache_photos(items: Sequence[Item], size: int, description: str) -> Cached:
    """The cache is keyed by the files' sizes and times, the crops and the size."""
    key = [(item.crop, *(path and stamp(path) for path in (item.image, item.depth, item.keypoints))) for item in items]
    folder, index = cached("photos", (_CACHE_FORMAT, size, key), lambda into: _fill(into, items, size, description))
    return Cached(folder, *index)


def _fill(folder: Path, items: Sequence[Item], size: int, description: str) -> tuple:
    shapes, skipped, names = dict[str, tuple[int, ...]](), [], []
    with ExitStack() as stack:
        files = {name: stack.enter_context((folder / name).open("wb")) for name in ("image", "depth", "keypoints")}
        for item, arrays in zip(items, parallel_stream(partial(_decode, size), items, description), strict=True):
            if isinstance(arrays, str):
                skipped.append(arrays)
                continue
            names.append(str(item.image))
            own = {name: array.shape for name, array in arrays.items()}
            if own != (shapes := shapes or own):
                raise InputError(f"{item.image} has other keypoints than the photos before it. Give all the same ones.")
            for name, array in arrays.items():
                files[name].write(array.astype(_dtype(name)).tobytes())
    write_json(folder / "names.json", names)
    return len(names), shapes, skipped


def _decode(size: int, item: Item) -> dict[str, np.ndarray] | str:
    """One item's arrays, or why it cannot be used."""
    try:
        image = read_image(item.image)
        box = item.crop if isinstance(item.crop, Box) else crop_box(item.crop, image.size, item.image)
        arrays = {"image": np.asarray(cut_out(image, box, size))}
        if item.depth:
            if (depth := read_image(item.depth)).size != image.size:
                raise InputError(f"{item.depth} is not the size of its photo")
            arrays["depth"] = np.asarray(cut_out(depth, box, size))[..., 0]
        if item.keypoints:
            arrays["keypoints"] = _read_keypoints(item.keypoints, box, size)
    except InputError as error:
        return str(error)
    return arrays


def _read_keypoints(path: Path, box: Box, size: int) -> np.ndarray:
    try:
        columns, rows, depths = np.loadtxt(path, encoding="utf-8-sig", ndmin=2).T
    except ValueError:
        raise InputError(f"{path} must have a line of `column row depth` for each keypoint") from None
    columns, rows = (columns + 0.5 - box.left) * size / box.width, (rows + 0.5 - box.top) * size / box.height
    return np.column_stack([columns - 0.5, rows - 0.5, depths])
