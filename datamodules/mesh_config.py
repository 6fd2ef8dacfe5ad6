"""The `data.*` keys of Mesh R-CNN's datasets."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from oneview.datamodules.base import DataConfig
from oneview.datamodules.furniture.generate import FurnitureConfig
from oneview.datamodules.pix3d.records import CLASSES
from oneview.limits import Between


@dataclass
class MeshDataConfig(DataConfig):
    root: Path = Path("data/pix3d")
    # shapenet has one object an image, and trains the model without a detector.
    layout: Literal["pix3d", "manifest", "shapenet"] = "pix3d"
    # For pix3d. "all" trains and scores on every record of pix3d.json. Any other name reads pix3d_<name>_train.json,
    # pix3d_<name>_test.json and, if it exists, pix3d_<name>_val.json. The paper's are s1 and s2.
    split: str = "s1"
    # If it is empty, a manifest or ShapeNet's split file fills it in. For shapenet, it can pick some synsets.
    classes: list[str] = field(default_factory=lambda: list(CLASSES))
    short_side: Annotated[int, Between(32, 4096)] = 800  # photos are resized to this,
    long_side: Annotated[int, Between(32, 8192)] = 1333  # or further until their long side fits
    flip: bool = True
    generate: FurnitureConfig | None = None  # use generated furniture, kept in a subfolder of the root
