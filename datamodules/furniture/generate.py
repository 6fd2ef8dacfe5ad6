"""Writes generated scenes as Pix3D and Mesh R-CNN store theirs, so that the real loader reads them."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.random import Generator
from PIL import Image
from torch import Tensor

from oneview.datamodules.furniture.designs import DESIGNS
from oneview.datamodules.furniture.parts import Assembly
from oneview.datamodules.furniture.scene import Photo, Sighting, photograph
from oneview.datamodules.generated import generate_once
from oneview.datamodules.interiors.catalogue import Catalogue, category_of
from oneview.datamodules.interiors.pictures import Backdrops, find_backdrops
from oneview.datamodules.parallel import parallel_map
from oneview.datamodules.pix3d.records import CLASSES, FLIP_CAMERA_AXES, INDEX, SENSOR_WIDTH_MM, split_file
from oneview.datamodules.splits import SPLITS
from oneview.errors import InputError
from oneview.files import write_json
from oneview.limits import AtLeast, Between
from oneview.meshes import Mesh
from oneview.meshes.export import write_mesh

SPLIT_NAME = "generated"  # for `data.split`


@dataclass
class FurnitureConfig:
    train_shapes: Annotated[int, AtLeast(1)] = 2100  # how many shapes are drawn for training
    val_shapes: Annotated[int, AtLeast(0)] = 140  # the same for validation
    test_shapes: Annotated[int, AtLeast(1)] = 490  # the same for the test part
    views: Annotated[int, AtLeast(1)] = 4  # pictures of each training shape. The others get one
    side: Annotated[int, Between(32, 4096)] = 256  # the pictures' size in pixels
    seed: Annotated[int, AtLeast(0)] = 0  # decides the shapes and the pictures
    # plain is one boxy piece in a bare room. detailed has more designs, several pieces, soft light and shadows.
    style: Literal["plain", "detailed"] = "plain"
    backdrops: Path | None = None  # a folder of photos that show no furniture, for detailed scenes to stand before

    def shape_counts(self) -> dict[str, int]:
        return dict(zip(SPLITS, (self.train_shapes, self.val_shapes, self.test_shapes), strict=True))


@dataclass
class DetailedFurnitureConfig(FurnitureConfig):
    style: Literal["plain", "detailed"] = "detailed"


def random_piece(seed: int, split: str, number: int) -> tuple[str, Mesh, Tensor, Generator]:
    """Return a class, a mesh, its faces' materials, and the random numbers for all else about it."""
    random = np.random.default_rng([seed, SPLITS.index(split), number])
    piece = Assembly()
    category = list(DESIGNS)[number % len(DESIGNS)]
    DESIGNS[category](piece, random)
    return category, *piece.finish(), random


def generate_furniture(root: Path, config: FurnitureConfig) -> None:
    """Fill `root`, unless it is already complete. No shape is in two splits."""
    if config.backdrops and config.style == "plain":
        raise InputError("backdrops= needs style=detailed.")
    backdrops = find_backdrops(config.backdrops)
    generate_once(root, config, partial(_fill, root, config, backdrops), inputs=backdrops.digest)


def _fill(root: Path, config: FurnitureConfig, backdrops: Backdrops) -> None:
    index = []
    for split, count in config.shape_counts().items():
        write = partial(_write_shape, root, config, backdrops, split)
        shapes = parallel_map(write, range(count), f"Drawing {split} scenes")
        if entries := [entry for shape_entries in shapes for entry in shape_entries]:
            write_json(split_file(root, SPLIT_NAME, split), _as_split_file(entries))
            index += entries
    write_json(root / INDEX, index)


def _write_shape(
    root: Path, config: FurnitureConfig, backdrops: Backdrops, split: str, number: int
) -> list[dict[str, Any]]:
    """Write one shape and its photos, and return an entry for pix3d.json for each piece that they show."""
    views = range(config.views if split == "train" else 1)
    if config.style == "plain":
        category, mesh, materials, random = random_piece(config.seed, split, number)
        photos = [(photograph(mesh, materials, config.side, random), [number]) for _ in views]
    else:
        catalogue = Catalogue(config.seed, split, config.shape_counts()[split])
        piece = catalogue.piece(number)
        category, mesh = piece.category, piece.mesh
        photos = [catalogue.photograph(number, view, config.side, backdrops.photos) for view in views]
    write_mesh(root / _model_file(category, split, number), mesh)

    entries = []
    for view, (photo, shape_numbers) in enumerate(photos):
        name = f"{category}/{split}_{number:05}_{view}"
        _save(photo.image, root / f"img/{name}.jpg")
        for sighting in photo.sightings:
            shown = shape_numbers[sighting.number]
            label = category if shown == number else category_of(shown)
            files = {
                "img": f"img/{name}.jpg",
                "mask": f"mask/{name}_{sighting.number}.png" if sighting.number else f"mask/{name}.png",
                "model": _model_file(label, split, shown),
            }
            mask = Image.fromarray(sighting.mask.byte().numpy() * 255)
            _save(mask, root / files["mask"])
            entries.append({**files, "category": label, **_labels(photo, sighting, mask)})
    return entries


def _model_file(category: str, split: str, number: int) -> str:
    return f"model/{category}/{split}_{number:05}/model.obj"


def _save(picture: Image.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path, quality=92)


def _labels(photo: Photo, sighting: Sighting, mask: Image.Image) -> dict[str, Any]:
    pose = FLIP_CAMERA_AXES * sighting.pose.numpy()
    box = mask.getbbox() or ()
    return {
        "img_size": list(mask.size),
        "bbox": box,
        "rot_mat": pose[:, :3].tolist(),
        "trans_mat": pose[:, 3].tolist(),
        "focal_length": photo.focal_length_mm,
        "truncated": 0 in box or mask.width in box,
        "occluded": sighting.occluded,
        "img_source": "generated",
        "model_source": "generated",
    }


def _as_split_file(entries: list[dict[str, Any]]) -> dict[str, Any]:
    images: dict[str, dict[str, Any]] = {}
    annotations = []
    for number, entry in enumerate(entries, 1):
        width, height = entry["img_size"]
        x0, y0, x1, y1 = entry["bbox"]
        image = {"id": len(images) + 1, "file_name": entry["img"], "width": width, "height": height}
        annotations.append(
            {
                "id": number,
                "image_id": images.setdefault(entry["img"], image)["id"],
                "category_id": CLASSES.index(entry["category"]) + 1,
                "iscrowd": 0,
                "bbox": [x0, y0, x1 - x0, y1 - y0],
                "segmentation": entry["mask"],
                "K": [entry["focal_length"] * width / SENSOR_WIDTH_MM, width / 2, height / 2],
                **{key: entry[key] for key in ("model", "rot_mat", "trans_mat")},
            }
        )
    categories = [{"id": number, "name": name} for number, name in enumerate(CLASSES, 1)]
    return {"categories": categories, "images": list(images.values()), "annotations": annotations}
