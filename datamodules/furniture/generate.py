"""Writes generated scenes as Pix3D and Mesh R-CNN store theirs, so that the real loader reads them."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from PIL import Image
from torch import Tensor

from oneview.datamodules.furniture.designs import DESIGNS
from oneview.datamodules.furniture.parts import Assembly
from oneview.datamodules.furniture.scene import photograph
from oneview.datamodules.generated import generate_once
from oneview.datamodules.parallel import parallel_map
from oneview.datamodules.pix3d.records import CLASSES, FLIP_CAMERA_AXES, INDEX, SENSOR_WIDTH_MM, split_file
from oneview.datamodules.splits import SPLITS
from oneview.files import write_json
from oneview.limits import AtLeast, Between
from oneview.meshes import Mesh
from oneview.meshes.files import write_mesh

SPLIT_NAME = "generated"  # for `data.split`


@dataclass
class FurnitureConfig:
    train_shapes: Annotated[int, AtLeast(1)] = 2100
    val_shapes: Annotated[int, AtLeast(0)] = 140
    test_shapes: Annotated[int, AtLeast(1)] = 490
    views: Annotated[int, AtLeast(1)] = 4  # of each training shape; the others get one
    side: Annotated[int, Between(32, 4096)] = 256
    seed: Annotated[int, AtLeast(0)] = 0

    def shape_counts(self) -> dict[str, int]:
        return dict(zip(SPLITS, (self.train_shapes, self.val_shapes, self.test_shapes), strict=True))


def random_piece(seed: int, split: str, number: int) -> tuple[str, Mesh, Tensor, Generator]:
    """Return a class, a mesh, its faces' materials, and the random numbers for all else about it."""
    random = np.random.default_rng([seed, SPLITS.index(split), number])
    piece = Assembly()
    category = list(DESIGNS)[number % len(DESIGNS)]
    DESIGNS[category](piece, random)
    return category, *piece.finish(), random


def generate_furniture(root: Path, config: FurnitureConfig) -> None:
    """Fill `root`, unless it is already complete. No shape is in two splits."""
    generate_once(root, config, partial(_fill, root, config))


def _fill(root: Path, config: FurnitureConfig) -> None:
    index = []
    for split, count in config.shape_counts().items():
        shapes = parallel_map(partial(_write_shape, root, config, split), range(count), f"Drawing {split} scenes")
        if entries := [entry for shape_entries in shapes for entry in shape_entries]:
            write_json(split_file(root, SPLIT_NAME, split), _as_split_file(entries))
            index += entries
    write_json(root / INDEX, index)


def _write_shape(root: Path, config: FurnitureConfig, split: str, number: int) -> list[dict[str, Any]]:
    """Write one shape and its photos, and return their entries for pix3d.json."""
    category, mesh, materials, random = random_piece(config.seed, split, number)
    name = f"{split}_{number:05}"
    model = f"model/{category}/{name}/model.obj"
    write_mesh(root / model, mesh)

    entries = []
    for view in range(config.views if split == "train" else 1):
        photo = photograph(mesh, materials, config.side, random)
        mask = Image.fromarray(photo.mask.byte().numpy() * 255)
        files = {"img": f"img/{category}/{name}_{view}.jpg", "mask": f"mask/{category}/{name}_{view}.png"}
        for picture, file in zip((photo.image, mask), files.values(), strict=True):
            (root / file).parent.mkdir(parents=True, exist_ok=True)
            picture.save(root / file, quality=92)
        pose = FLIP_CAMERA_AXES * photo.pose.numpy()
        box = mask.getbbox() or ()
        entries.append(
            {
                **files,
                "category": category,
                "model": model,
                "img_size": [config.side, config.side],
                "bbox": box,
                "rot_mat": pose[:, :3].tolist(),
                "trans_mat": pose[:, 3].tolist(),
                "focal_length": photo.focal_length_mm,
                "truncated": 0 in box or config.side in box,
                "occluded": photo.occluded,
                "img_source": "generated",
                "model_source": "generated",
            }
        )
    return entries


def _as_split_file(entries: list[dict[str, Any]]) -> dict[str, Any]:
    images, annotations = [], []
    for number, entry in enumerate(entries, 1):
        width, height = entry["img_size"]
        x0, y0, x1, y1 = entry["bbox"]
        images.append({"id": number, "file_name": entry["img"], "width": width, "height": height})
        annotations.append(
            {
                "id": number,
                "image_id": number,
                "category_id": CLASSES.index(entry["category"]) + 1,
                "iscrowd": 0,
                "bbox": [x0, y0, x1 - x0, y1 - y0],
                "segmentation": entry["mask"],
                "K": [entry["focal_length"] * width / SENSOR_WIDTH_MM, width / 2, height / 2],
                **{key: entry[key] for key in ("model", "rot_mat", "trans_mat")},
            }
        )
    categories = [{"id": number, "name": name} for number, name in enumerate(CLASSES, 1)]
    return {"categories": categories, "images": images, "annotations": annotations}
