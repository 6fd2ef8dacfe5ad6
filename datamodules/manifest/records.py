"""Parses `manifest.json`. docs/data.md gives the format."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from oneview.datamodules.base import listing
from oneview.datamodules.cache import cached
from oneview.datamodules.parallel import parallel_map
from oneview.datamodules.pix3d.records import Annotation, Record, file_in, naming, numbers
from oneview.datamodules.splits import PARTS, divide
from oneview.errors import InputError
from oneview.files import read_json, stamp
from oneview.media.images import read_image, read_mask

MANIFEST = "manifest.json"
_CACHE_FORMAT = 1
_MIDDLE = -1e9, -1e9  # a principal point that waits for the image's size


def read_manifest(root: Path) -> dict[str, list[Record]]:
    """Each part's records, without the sizes and boxes that `measure` finds."""
    path = root / MANIFEST
    if not path.is_file():
        raise InputError(
            f"There is no {path}. Set data.root to a folder with one, which docs/data.md describes, or draw one from "
            f"your meshes with `oneview data generate meshes --out {root} meshes=FOLDER`."
        )
    if not isinstance(entries := read_json(path), list):
        raise InputError(f"{path} must hold a list, with an entry for each image. docs/data.md gives the format.")
    records, parts = dict[Path, Record](), {part: list[Path]() for part in PARTS}
    for number, entry in enumerate(entries):
        with naming(f"{path}, entry {number}"):
            record = _record(root, entry)
            if records.setdefault(record.image, record) is not record:
                raise ValueError(f"{record.image.name} is listed twice; put all its objects in one entry")
            if ("part" in entry) != ("part" in entries[0]) or entry.get("part", "train") not in PARTS:
                raise ValueError("part must be train, val or test, in every entry or in none")
            parts[entry.get("part", "train")].append(record.image)
    if not any("part" in entry for entry in entries):
        parts = divide(parts["train"], root)
    if empty := [part for part in ("train", "test") if not parts[part]]:
        raise InputError(f"{path} has no {empty[0]} images. Add some, or give each entry a part.")
    return {part: [records[image] for image in images] for part, images in parts.items() if images}


def _known_keys(entry: dict[str, Any], *keys: str) -> None:
    """A misspelt optional key would otherwise be a silently wrong camera."""
    if not isinstance(entry, dict):
        raise ValueError(f"expected an object with the keys {', '.join(keys)}")
    if unknown := entry.keys() - keys:
        raise ValueError(f"the key {min(unknown)!r} is not one of {', '.join(keys)}")


def _record(root: Path, entry: dict[str, Any]) -> Record:
    _known_keys(entry, "image", "part", "focal_length", "principal_point", "objects")
    if (focal_length := float(numbers(entry, "focal_length", ()))) <= 0:
        raise ValueError(f"focal_length must be positive, got {focal_length:g}")
    x, y = numbers(entry, "principal_point", (2,)).tolist() if "principal_point" in entry else _MIDDLE
    objects = tuple(_annotation(root, found) for found in entry["objects"])
    return Record(file_in(root, entry["image"]), (0, 0), (focal_length, x, y), objects)


def _annotation(root: Path, entry: dict[str, Any]) -> Annotation:
    _known_keys(entry, "class", "mask", "mesh", "rotation", "translation", "scale")
    turn, scale = numbers(entry, "rotation", (3, 3)), numbers(entry, "scale", ()) if "scale" in entry else 1
    if np.abs(turn).max() > 2 or not np.allclose(turn @ turn.T, np.eye(3), atol=0.02) or scale <= 0:
        raise ValueError("rotation must have three perpendicular rows of length 1, and scale must be positive")
    pose = np.column_stack([scale * turn, numbers(entry, "translation", (3,))])
    mask, mesh = file_in(root, entry["mask"]), file_in(root, entry["mesh"])
    return Annotation(str(entry["class"]), (), mask, mesh, tuple(map(tuple, pose.tolist())))


def measure(records: Sequence[Record]) -> list[Record]:
    """With each image's size, and each mask's box."""

    def fill(_: Path) -> list:
        results = parallel_map(_measure, records, "Measuring masks")
        if problems := [line for *_, own in results for line in own]:
            raise InputError(f"Correct these files, or remove the entries that name them:{listing(problems)}")
        return results

    key = [[stamp(path) for path in (record.image, *(found.mask for found in record.objects))] for record in records]
    measured = []
    for record, ((height, width), boxes, _) in zip(
        records, cached("masks", (_CACHE_FORMAT, key), fill)[1], strict=True
    ):
        centred = record.camera[0], (width - 1) / 2, (height - 1) / 2
        objects = tuple(
            replace(found, box=tuple(map(float, box))) for found, box in zip(record.objects, boxes, strict=True)
        )
        measured.append(
            Record(record.image, (height, width), centred if record.camera[1:] == _MIDDLE else record.camera, objects)
        )
    return measured


def _measure(record: Record) -> tuple[tuple[int, int], list, list[str]]:
    try:
        size = read_image(record.image).size[::-1]
    except InputError as error:
        return (0, 0), [], [str(error)]
    boxes, problems = [], []
    for found in record.objects:
        try:
            boxes.append(read_mask(found.mask, size, size).getbbox())
            if boxes[-1] is None:
                raise InputError(f"{found.mask} is all black, so it marks no object")
        except InputError as error:
            problems.append(str(error))
    return size, boxes, problems
