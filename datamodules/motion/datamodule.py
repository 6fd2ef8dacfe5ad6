"""The settings and the base class of the synthetic shapes' and the videos' DataModules."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from PIL import Image
from torch.utils.data import DataLoader

from oneview.datamodules.base import PREVIEWS, DataModule
from oneview.datamodules.framing import FramedDataConfig
from oneview.datamodules.motion.pairs import Pairs
from oneview.datamodules.sampling import already_batched
from oneview.datamodules.synthetic_shapes.dataset import ShapesConfig
from oneview.limits import AtLeast
from oneview.media.drawing import as_picture, contact_sheet

_PREVIEW_SIDE = 128


@dataclass
class MotionConfig(FramedDataConfig):
    size: Literal[32, 64, 128, 256] = 128  # the side in pixels of what the model sees
    generate: ShapesConfig | None = None  # use the synthetic shapes, which need no files
    root: Path = Path("data/videos")
    gap: Annotated[int, AtLeast(1)] = 1  # frames from the first of a pair to the second; ready-made pairs ignore it
    flip: bool = False  # whether half of the training pairs are mirrored
    reverse: bool = False  # whether half of them are played backwards


class MotionDataModule(DataModule):
    """Its datasets fetch a whole batch of `Pairs` at once."""

    EXAMPLE_OPTIONS = ("--whole",)  # they are cropped already

    config: MotionConfig

    def loader(self, split: str) -> DataLoader:
        if split == "train":
            return self.training_loader(self.parts[split], already_batched)
        return self.scoring_loader(self.parts[split], self.config.device_batch_size or 32, already_batched)

    def preview_batch(self) -> Pairs:
        dataset = self.preview_dataset()
        evenly_spread = np.unique(np.arange(PREVIEWS) * len(dataset) // PREVIEWS)
        return dataset.__getitems__(evenly_spread.tolist())

    def examples(self) -> list[Image.Image]:
        return [as_picture(frame) for frame in self.preview_batch().first]

    def input_pictures(self, split: str) -> Iterator[tuple[str, Image.Image]]:
        dataset = self.dataset(split)
        for number in range(len(dataset)):
            pair = dataset.__getitems__([number])
            yield f"{number:06}_im1", as_picture(pair.first[0])
            yield f"{number:06}_im2", as_picture(pair.second[0])

    def preview(self) -> Image.Image:
        batch = self.preview_batch()
        rows = zip(batch.first, batch.second, 0.5 + batch.second - batch.first, strict=True)
        panels = [[as_picture(panel, _PREVIEW_SIDE) for panel in row] for row in rows]
        return contact_sheet(["first", "second", "change"], panels)
