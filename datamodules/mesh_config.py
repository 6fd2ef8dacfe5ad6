"""The `data.*` keys of Mesh R-CNN's datasets."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from oneview.datamodules.base import DataConfig
from oneview.datamodules.furniture.generate import FurnitureConfig
from oneview.datamodules.pix3d.records import CLASSES
from oneview.errors import InputError
from oneview.limits import Between


@dataclass
class MeshDataConfig(DataConfig):
    root: Path = Path("data/pix3d")
    # How the files are arranged. shapenet has one object an image, and trains the model without a detector.
    layout: Literal["pix3d", "manifest", "shapenet"] = "pix3d"
    # "all" trains and scores on every record of pix3d.json or the manifest. For pix3d, any other name reads those of
    # pix3d_<name>_train.json, pix3d_<name>_val.json and pix3d_<name>_test.json that exist. The paper's are s1 and s2.
    split: str = "s1"
    # The classes' names. If it is empty, a manifest or ShapeNet's split file fills it in.
    classes: list[str] = field(default_factory=lambda: list(CLASSES))
    short_side: Annotated[int, Between(32, 4096)] = 800  # the size in pixels that a photo's shorter side is resized to
    long_side: Annotated[int, Between(32, 8192)] = 1333  # the most that its longer side may then be
    flip: bool = True  # whether half of the training photos are mirrored
    other_views: Annotated[int, Between(0, 24)] = 0  # for shapenet, how many other views lend their outlines
    generate: FurnitureConfig | None = None  # use generated furniture, kept in a subfolder of the root

    def check_reopened(self, stored: dict[str, Any]) -> None:
        """Refuse to move a detector's classes, as it knows them only by their place. They may be renamed."""
        if self.layout == "shapenet":
            return
        trained = stored["classes"]
        self.classes = self.classes or list(trained)
        moved = [name for place, name in enumerate(self.classes) if name in trained and trained.index(name) != place]
        if moved or len(self.classes) != len(trained):
            raise InputError(
                f"data.classes={self.classes} differs from the run's {trained}, whose order its weights depend on. "
                "Leave data.classes out, or train on the new ones with run.init_from."
            )
