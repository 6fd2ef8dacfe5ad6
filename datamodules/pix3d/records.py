"""Parses `pix3d.json` and Mesh R-CNN's split files into file names and cameras."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oneview.errors import InputError
from oneview.files import read_json

INDEX = "pix3d.json"
CLASSES = ("bed", "bookcase", "chair", "desk", "misc", "sofa", "table", "tool", "wardrobe")
SENSOR_WIDTH_MM = 32

# Pix3D's camera has x left and y up. Negating both gives ours, and the reverse.
FLIP_CAMERA_AXES = np.array([[-1.0], [-1.0], [1.0]])


@dataclass(frozen=True)
class Annotation:
    category: str
    box: tuple[float, ...]  # x0, y0, x1, y1, at pixel edges
    mask: Path
    mesh: Path
    pose: tuple[tuple[float, ...], ...]  # 3 x 4, from the mesh file's frame to our camera frame


@dataclass(frozen=True)
class Record:
    """One photo and the objects labelled in it."""

    image: Path
    size: tuple[int, int]  # height, width
    camera: tuple[float, float, float]  # in pixels: focal length, then the principal point with centres at integers
    objects: tuple[Annotation, ...]

    def intrinsics(self) -> Tensor:
        focal_length, centre_x, centre_y = self.camera
        return torch.tensor([[focal_length, 0, centre_x], [0, focal_length, centre_y], [0, 0, 1]])


def split_file(root: Path, name: str, split: str) -> Path:
    """Return the file of one of the splits that `data.split=name` reads."""
    return root / f"pix3d_{name}_{split}.json"


def read_index(path: Path) -> list[Record]:
    """Read a raw `pix3d.json`. Entries that name the same photo become objects of one record."""
    entries = read_json(path)
    if not isinstance(entries, list):
        raise InputError(f"{path} must hold a list of records, as Pix3D's does, but holds a {type(entries).__name__}")
    records: dict[Path, Record] = {}
    for number, entry in enumerate(entries):
        with naming(f"{path}, record {number}"):
            height, width = _size(*numbers(entry, "img_size", (2,)))
            focal_length = float(numbers(entry, "focal_length", ())) * width / SENSOR_WIDTH_MM
            camera = _camera(focal_length, width / 2, height / 2)
            box = numbers(entry, "bbox", (4,))
            annotation = _annotation(path.parent, entry, entry["category"], box, entry["mask"])
            _add(records, Record(file_in(path.parent, entry["img"]), (height, width), camera, (annotation,)))
    return list(records.values())


def read_split_file(path: Path) -> list[Record]:
    """Read a COCO-style split file. An image without annotations is a record without objects."""
    content = read_json(path)
    with naming(str(path)):
        categories = {entry["id"]: entry["name"] for entry in content["categories"]}
        images = list(content["images"])
        annotations = list(content["annotations"])
    bare: dict[object, Record] = {}
    for number, entry in enumerate(images):
        with naming(f"{path}, image {number}"):
            if entry["id"] in bare:
                raise ValueError(f"the id {entry['id']} is used twice")
            height, width = _size(numbers(entry, "width", ()), numbers(entry, "height", ()))
            any_camera = _camera(width, width / 2, height / 2)
            bare[entry["id"]] = Record(file_in(path.parent, entry["file_name"]), (height, width), any_camera, ())
    records = {record.image: record for record in bare.values()}
    for number, entry in enumerate(annotations):
        with naming(f"{path}, annotation {number}"):
            if entry["image_id"] not in bare or entry["category_id"] not in categories:
                raise ValueError("its image_id or category_id is not listed")
            record = bare[entry["image_id"]]
            x, y, width, height = numbers(entry, "bbox", (4,))
            box = np.array([x, y, x + width, y + height])
            annotation = _annotation(path.parent, entry, categories[entry["category_id"]], box, entry["segmentation"])
            camera = _camera(*numbers(entry, "K", (3,)))
            _add(records, Record(record.image, record.size, camera, (annotation,)))
    return list(records.values())


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Turn whatever a malformed entry raises into a message that says where it is."""
    try:
        yield
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        cause = f"the key {error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{place}: {cause}. Correct or remove it; docs/data.md gives the format.") from None


def _add(records: dict[Path, Record], new: Record) -> None:
    earlier = records.get(new.image)
    if earlier and earlier.objects:
        if earlier.size != new.size or not np.allclose(earlier.camera, new.camera):
            raise ValueError(f"{new.image.name} already has another size or camera")
        new = Record(new.image, new.size, new.camera, earlier.objects + new.objects)
    records[new.image] = new


def numbers(entry: dict[str, Any], key: str, shape: tuple[int, ...]) -> np.ndarray:
    """Return an entry's value as a float64 array, which must be finite and of this shape."""
    try:
        values = np.array(entry[key], dtype=np.float64)
        if values.shape == shape and np.isfinite(values).all():
            return values
    except ValueError:
        pass
    wanted = f"{' x '.join(map(str, shape))} finite numbers" if shape else "a finite number"
    raise ValueError(f"{key} must be {wanted}, got {entry[key]!r}")


def _size(width: Any, height: Any) -> tuple[int, int]:
    if min(width, height) < 1:
        raise ValueError(f"the image size must be positive, got {width:g} x {height:g}")
    return int(height), int(width)


def _camera(focal_length: float, centre_x: float, centre_y: float) -> tuple[float, float, float]:
    if focal_length <= 0:
        raise ValueError(f"the focal length must be positive, got {focal_length:g}")
    return float(focal_length), float(centre_x) - 0.5, float(centre_y) - 0.5  # Pix3D measures from the pixel's edge


def class_name(name: object) -> str:
    if not isinstance(name, str | int) or not str(name).strip():
        raise ValueError(f"expected a class's name, got {name!r:.60}")
    return str(name)


def file_in(root: Path, name: object) -> Path:
    if not isinstance(name, str):
        raise ValueError(f"expected a file's path, got {name!r:.60}")
    return root / name.replace("\\", "/")


def _annotation(root: Path, entry: dict[str, Any], category: str, box: np.ndarray, mask: str) -> Annotation:
    if not (box[2:] > box[:2]).all():
        raise ValueError(f"bbox has no area: {entry['bbox']}")
    pose = FLIP_CAMERA_AXES * np.column_stack([numbers(entry, "rot_mat", (3, 3)), numbers(entry, "trans_mat", (3,))])
    if abs(np.linalg.det(pose[:, :3])) < 1e-12:
        raise ValueError(f"rot_mat is not a rotation: {entry['rot_mat']}")
    rows = tuple(map(tuple, pose.tolist()))
    return Annotation(
        class_name(category), tuple(box.tolist()), file_in(root, mask), file_in(root, entry["model"]), rows
    )
