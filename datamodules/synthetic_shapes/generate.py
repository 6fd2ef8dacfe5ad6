"""`oneview data generate shapes`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from oneview.datamodules.generated import generate_once
from oneview.datamodules.splits import SPLITS
from oneview.datamodules.synthetic_shapes.dataset import ShapePairs, ShapesConfig
from oneview.limits import Between
from oneview.media.drawing import as_picture
from oneview.terminal import progress_bar


@dataclass
class ShapeFilesConfig(ShapesConfig):
    size: Annotated[int, Between(32, 1024)] = 128


def generate_shapes(root: Path, config: ShapeFilesConfig) -> None:
    """Write the pairs that `ShapePairs` draws, in the authors' layout."""
    generate_once(root, config, partial(_fill, root, config))


def _fill(root: Path, config: ShapeFilesConfig) -> None:
    with progress_bar() as bar:
        for split in SPLITS:
            pairs = ShapePairs(config, split, config.size)
            names = [f"{split}_{number:06}" for number in range(len(pairs))]
            for number, name in enumerate(bar.track(names, description=f"Drawing {split} pairs")):
                pair = pairs.__getitems__([number])
                as_picture(pair.first[0]).save(root / f"{name}_im1.png")
                as_picture(pair.second[0]).save(root / f"{name}_im2.png")
            (root / f"{split}.txt").write_text("".join(f"{name}\n" for name in names))
