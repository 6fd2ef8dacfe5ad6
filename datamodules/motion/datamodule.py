"""The DataModules for Visual Dynamics."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from PIL import Image
from torch.utils.data import DataLoader

from oneview.datamodules.base import PREVIEWS, DataConfig, DataModule, Provenance, already_batched, report_skipped
from oneview.datamodules.generated import is_generated
from oneview.datamodules.motion.clips import cache_clips
from oneview.datamodules.motion.layouts import list_clips
from oneview.datamodules.motion.pairs import Pairs, ShapePairs, ShapesConfig, VideoPairs
from oneview.datamodules.splits import PARTS
from oneview.errors import InputError
from oneview.limits import AtLeast
from oneview.media.cropping import check_crop
from oneview.media.drawing import as_picture, contact_sheet
from oneview.terminal import Table


@dataclass
class MotionConfig(DataConfig):
    size: Literal[32, 64, 128, 256] = 128
    generate: ShapesConfig | None = None  # use generated shapes, which need no files and none of the keys below
    root: Path = Path("data/videos")
    crop: Any = None  # a centred square's side, or [top, left, height, width]. Null is the largest centred square
    gap: Annotated[int, AtLeast(1)] = 1  # frames from the first of a pair to the second; ready-made pairs ignore it
    flip: bool = False  # mirror half of the training pairs
    reverse: bool = False  # play half of them backwards


class MotionDataModule(DataModule):
    EXAMPLE_OPTIONS = ("--whole",)  # they are cropped already

    config: MotionConfig
    parts: Any  # of datasets with `__getitems__`

    def loader(self, part: str) -> DataLoader:
        if part == "train":
            return self.training_loader(self.parts[part], already_batched)
        return self.scoring_loader(self.parts[part], self.config.device_batch_size or 32, already_batched)

    def preview_batch(self) -> Pairs:
        dataset = self.parts["val" if self.has_validation else "test"]
        return dataset.__getitems__(np.unique(np.arange(PREVIEWS) * len(dataset) // PREVIEWS).tolist())

    def examples(self) -> list[Image.Image]:
        return [as_picture(frame) for frame in self.preview_batch().first]

    def preview(self) -> Image.Image:
        first, second, *_ = self.preview_batch()
        rows = [
            [as_picture(panel, 128) for panel in row] for row in zip(first, second, 0.5 + second - first, strict=True)
        ]
        return contact_sheet(["first", "second", "change"], rows)


class ShapesDataModule(MotionDataModule):
    @cached_property
    def parts(self) -> dict[str, ShapePairs]:
        return {part: ShapePairs(self.config.generate or ShapesConfig(), part, self.config.size) for part in PARTS}

    def summary(self) -> Table:
        return Table(["part", "generated pairs"], [[name, str(len(part))] for name, part in self.parts.items()])

    def provenance(self, scores: dict[str, float]) -> Provenance:
        return Provenance(f"{scores['images']:.0f} generated frames of shapes, {scores['samples']:.0f} futures of each")


class VideoDataModule(MotionDataModule):
    @cached_property
    def parts(self) -> dict[str, VideoPairs]:
        config, parts = self.config, {}
        check_crop(config.crop, "data.crop")
        listing, paired = list_clips(config.root)
        for name, found in listing.items():
            if not found:
                if name == "val":
                    continue
                raise InputError(f"{config.root} has no {name} clips. Add some.")
            clips = cache_clips(found, config.crop, config.size, f"Decoding {name} clips")
            report_skipped(clips.skipped, len(found), f"{name} clips")
            parts[name] = VideoPairs(clips, 1 if paired else config.gap, config.flip, config.reverse)
            if len(parts[name]) == 0:
                raise InputError(f"The longest {name} clip has {max(clips.lengths)} frames. Set data.gap below that.")
        return parts

    def sample_name(self, number: int) -> str:
        part = self.parts["train"]
        firsts = np.cumsum([0, *part.clips.lengths])
        clip = np.searchsorted(firsts, part.starts[number], "right") - 1
        return f"frame {part.starts[number] - firsts[clip]} from {part.clips.names[clip]}"

    def summary(self) -> Table:
        rows = [
            [name, *map(str, (len(part.clips.lengths), sum(part.clips.lengths), len(part), len(part.clips.skipped)))]
            for name, part in self.parts.items()
        ]
        return Table(["part", "clips", "frames", "pairs", "clips left out"], rows)

    def provenance(self, scores: dict[str, float]) -> Provenance:
        kind = "generated" if is_generated(self.config.root) else "held-out"
        description = (
            f"{scores['images']:.0f} pairs from {len(self.parts['test'].clips.lengths)} {kind} clips of "
            f"{self.config.root}, {scores['samples']:.0f} futures of each"
        )
        return Provenance(description, {f"skipped_{n}": len(self.parts[n].clips.skipped) for n in ("train", "test")})


def motion_datamodule(config: MotionConfig, seed: int = 0) -> MotionDataModule:
    return (ShapesDataModule if config.generate else VideoDataModule)(config, seed)
