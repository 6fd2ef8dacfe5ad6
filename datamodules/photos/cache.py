"""Decodes and crops a list of photos once, into arrays on disk that training maps into memory."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from oneview.datamodules.cache import CacheEntry, stamp
from oneview.datamodules.inventory import Inventory, hash_files, hash_picture, hash_values
from oneview.datamodules.parallel import parallel_stream
from oneview.datamodules.photos.layouts import Photo
from oneview.errors import InputError
from oneview.files import read_json, write_json
from oneview.media.cropping import Box, crop_box, cut_out
from oneview.media.images import read_image

_DTYPES = {"image": np.uint8, "depth": np.uint8, "keypoints": np.float32}


class CachedPhotos(NamedTuple):
    folder: Path
    length: int
    shapes: dict[str, list[int]]  # of one sample of each array: "image", and perhaps "depth" and "keypoints"
    source_sizes: list[list[int]]  # each (width, height) that the files have
    skipped: list[str]  # for each photo that was left out, why

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            name: np.memmap(self.folder / name, _DTYPES[name], "r", shape=(self.length, *shape))
            for name, shape in self.shapes.items()
        }

    def inventory(self) -> Inventory:
        return Inventory(*np.load(self.folder / "inventory.npy"))

    def names(self) -> list[str]:
        return read_json(self.folder / "names.json")


class _Decoded(NamedTuple):
    arrays: dict[str, np.ndarray]
    source_size: tuple[int, int]
    hashes: tuple[int, int]  # as in `Inventory`


def cache_photos(photos: Sequence[Photo], crop: Any, size: int, description: str) -> CachedPhotos:
    """Return the photos at size x size. The cache is keyed by the files' sizes and times, the crops and the size."""
    stamps = [(stamp(photo.image), photo.box, stamp(photo.depth), stamp(photo.keypoints)) for photo in photos]
    entry = CacheEntry("photos", (crop, size, stamps))
    return CachedPhotos(entry.folder, **entry.get(partial(_fill, photos, crop, size, description)))


def _fill(photos: Sequence[Photo], crop: Any, size: int, description: str, folder: Path) -> dict[str, Any]:
    shapes = dict[str, tuple[int, ...]]()
    source_sizes = set()
    skipped, names, hashes = [], [], []
    results = parallel_stream(partial(_decode, crop, size), photos, description)
    with ExitStack() as stack:
        files = {name: stack.enter_context((folder / name).open("wb")) for name in _DTYPES}
        for photo, result in zip(photos, results, strict=True):
            if isinstance(result, str):
                skipped.append(result)
                continue
            result_shapes = {name: array.shape for name, array in result.arrays.items()}
            shapes = shapes or result_shapes
            if result_shapes != shapes:
                raise InputError(
                    f"{photo.image} has other keypoints than the photos before it. Give all the same ones."
                )
            for name, array in result.arrays.items():
                files[name].write(array.astype(_DTYPES[name]).tobytes())
            names.append(str(photo.image))
            hashes.append(result.hashes)
            source_sizes.add(result.source_size)
    write_json(folder / "names.json", names)
    np.save(folder / "inventory.npy", Inventory.of(hashes))
    return {"length": len(names), "shapes": shapes, "source_sizes": sorted(source_sizes), "skipped": skipped}


def _decode(crop: Any, size: int, photo: Photo) -> _Decoded | str:
    """Return one photo's arrays, or why it cannot be used."""
    try:
        image = read_image(photo.image)
        box = photo.box or crop_box(crop, image.size, photo.image)
        arrays = {"image": np.asarray(cut_out(image, box, size))}
        if photo.depth:
            depth = read_image(photo.depth, clear_to_black=True)  # black is the farthest
            if depth.size != image.size:
                raise InputError(f"{photo.depth} is not the size of its photo")
            arrays["depth"] = np.asarray(cut_out(depth, box, size))[..., 0]
        if photo.keypoints:
            arrays["keypoints"] = _read_keypoints(photo.keypoints, box, size)
    except InputError as error:
        return str(error)
    files = hash_values(hash_files(photo.image, photo.depth, photo.keypoints), photo.box and list(photo.box))
    return _Decoded(arrays, image.size, (hash_picture(image), files))


def _read_keypoints(path: Path, box: Box, size: int) -> np.ndarray:
    """Return (K, 3): the column and row in the resized crop, and the true depth."""
    try:
        columns, rows, depths = np.loadtxt(path, encoding="utf-8-sig", ndmin=2).T
    except ValueError:
        raise InputError(f"{path} must have a line of `column row depth` for each keypoint") from None
    columns = (columns + 0.5 - box.left) * size / box.width - 0.5
    rows = (rows + 0.5 - box.top) * size / box.height - 0.5
    return np.column_stack([columns, rows, depths])
