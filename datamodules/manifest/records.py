"""Parses `manifest.json`. docs/data.md gives the format."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from oneview.datamodules.cache import CacheEntry, stamp
from oneview.datamodules.parallel import parallel_map
from oneview.datamodules.pix3d.records import Annotation, Record, class_name, file_in, naming, numbers
from oneview.datamodules.splits import POOL, split_named_by
from oneview.errors import InputError
from oneview.files import read_json
from oneview.media.images import read_image
from oneview.media.masks import read_mask
from oneview.terminal import listing

MANIFEST = "manifest.json"
_MIDDLE = -1e9, -1e9  # a principal point that waits for the image's size


def read_manifest(root: Path) -> dict[str, list[Record]]:
    """Return the records by their `part`, or as one pool. They lack the sizes and boxes that `measure` finds."""
    path = root / MANIFEST
    if not path.is_file():
        raise InputError(
            f"There is no {path}. Set data.root to a folder with one, which docs/data.md describes, or draw one from "
            f"your meshes with `oneview data generate meshes --out {root} meshes=FOLDER`."
        )
    entries = read_json(path)
    if not isinstance(entries, list) or not entries:
        raise InputError(f"{path} must hold a list, with an entry for each image. docs/data.md gives the format.")
    sources = defaultdict(list)
    images = set()
    for number, entry in enumerate(entries):
        with naming(f"{path}, entry {number}"):
            record = _record(root, entry)
            if record.image in images:
                raise ValueError(f"{record.image.name} is listed twice; put all its objects in one entry")
            images.add(record.image)
            source = split_named_by(str(entry["part"])) if "part" in entry else POOL
            if source is None or ("part" in entry) != ("part" in entries[0]):
                raise ValueError("part must be train, val or test, in every entry or in none")
            sources[source].append(record)
    return dict(sources)


def _check_keys(entry: dict[str, Any], *known: str) -> None:
    """Refuse unknown keys, as a misspelt optional one would be a silently wrong camera."""
    if not isinstance(entry, dict):
        raise ValueError(f"expected an object with the keys {', '.join(known)}")
    if unknown := entry.keys() - known:
        raise ValueError(f"the key {min(unknown)!r} is not one of {', '.join(known)}")


def _record(root: Path, entry: dict[str, Any]) -> Record:
    _check_keys(entry, "image", "part", "focal_length", "principal_point", "objects")
    focal_length = float(numbers(entry, "focal_length", ()))
    if focal_length <= 0:
        raise ValueError(f"focal_length must be positive, got {focal_length:g}")
    x, y = numbers(entry, "principal_point", (2,)).tolist() if "principal_point" in entry else _MIDDLE
    objects = tuple(_annotation(root, labels) for labels in entry["objects"])
    return Record(file_in(root, entry["image"]), (0, 0), (focal_length, x, y), objects)


def _annotation(root: Path, entry: dict[str, Any]) -> Annotation:
    _check_keys(entry, "class", "mask", "mesh", "rotation", "translation", "scale")
    rotation = numbers(entry, "rotation", (3, 3))
    scale = numbers(entry, "scale", ()) if "scale" in entry else 1
    if np.abs(rotation).max() > 2 or not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.02) or scale <= 0:
        raise ValueError("rotation must have three perpendicular rows of length 1, and scale must be positive")
    pose = np.column_stack([scale * rotation, numbers(entry, "translation", (3,))])
    mask = file_in(root, entry["mask"])
    mesh = file_in(root, entry["mesh"])
    return Annotation(class_name(entry["class"]), (), mask, mesh, tuple(map(tuple, pose.tolist())))


class _Measurement(NamedTuple):
    size: tuple[int, int]  # height, width
    boxes: list[Any]
    problems: list[str]


def measure(records: Sequence[Record]) -> list[Record]:
    """Return the records with each image's size and each mask's box."""
    stamps = [[stamp(record.image), *(stamp(annotation.mask) for annotation in record.objects)] for record in records]
    measurements = CacheEntry("masks", stamps).get(partial(_measure_all, records))
    measured = []
    for record, ((height, width), boxes, _) in zip(records, measurements, strict=True):
        camera = record.camera
        if camera[1:] == _MIDDLE:
            camera = camera[0], (width - 1) / 2, (height - 1) / 2
        objects = [replace(found, box=tuple(map(float, box))) for found, box in zip(record.objects, boxes, strict=True)]
        measured.append(Record(record.image, (height, width), camera, tuple(objects)))
    return measured


def _measure_all(records: Sequence[Record], _: Path) -> list[_Measurement]:
    measurements = parallel_map(_measure_record, records, "Measuring masks")
    if problems := [problem for measurement in measurements for problem in measurement.problems]:
        raise InputError(f"Correct these files, or remove the entries that name them:{listing(problems)}")
    return measurements


def _measure_record(record: Record) -> _Measurement:
    try:
        width, height = read_image(record.image).size
    except InputError as error:
        return _Measurement((0, 0), [], [str(error)])
    boxes, problems = [], []
    for annotation in record.objects:
        try:
            boxes.append(read_mask(annotation.mask, (height, width)).getbbox())
            if boxes[-1] is None:
                problems.append(f"{annotation.mask} is all black, so it marks no object")
        except InputError as error:
            problems.append(str(error))
    return _Measurement((height, width), boxes, problems)
