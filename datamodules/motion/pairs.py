"""Batches of frame pairs. A whole batch is made at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from oneview.datamodules.base import Draw, rows_and_seeds
from oneview.datamodules.generated import generate_once
from oneview.datamodules.motion.clips import Clips
from oneview.datamodules.motion.shapes import Layout, draw_shapes, random_layouts, random_velocities
from oneview.datamodules.splits import PARTS
from oneview.limits import AtLeast, Between
from oneview.media.drawing import as_picture
from oneview.terminal import progress_bar


class Pairs(NamedTuple):
    first: Tensor  # (B, 3, S, S) in [0, 1]
    second: Tensor
    numbers: Tensor  # (B,) in the part; they seed what is sampled for each pair
    layout: Layout | None = None  # of generated first frames; only for scoring


@dataclass
class ShapesConfig:
    train: Annotated[int, Between(1, 10_000_000)] = 20_000
    held_out: Annotated[int, Between(1, 1_000_000)] = 500  # in each of val and test
    seed: Annotated[int, AtLeast(0)] = 0


@dataclass
class ShapeFilesConfig(ShapesConfig):
    size: Annotated[int, Between(32, 1024)] = 128


class ShapePairs(Dataset[Pairs]):
    """Keeps only the layouts, and draws the frames when they are asked for."""

    def __init__(self, config: ShapesConfig, part: str, size: int) -> None:
        random = np.random.default_rng([config.seed, PARTS.index(part)])
        count, self.size = config.train if part == "train" else config.held_out, size
        self.layouts, self.velocities = random_layouts(count, size, random), random_velocities(count, size, random)

    def __len__(self) -> int:
        return len(self.velocities)

    def __getitems__(self, indices: Sequence[Draw | int]) -> Pairs:
        rows = torch.from_numpy(rows_and_seeds(indices)[0])
        layout = self.layouts.select(rows)
        first, second = (draw_shapes(at, self.size) for at in (layout, layout.moved(self.velocities[rows])))
        return Pairs(first, second, rows, None if isinstance(indices[0], Draw) else layout)


class VideoPairs(Dataset[Pairs]):
    """Every two frames of one clip that are `gap` apart. Training pairs are mirrored and reversed at random."""

    def __init__(self, clips: Clips, gap: int, flip: bool, reverse: bool) -> None:
        self.clips, self.gap, self.flip, self.reverse = clips, gap, flip, reverse
        ends = np.cumsum(clips.lengths)
        self.starts = np.flatnonzero(np.arange(ends[-1]) + gap < np.repeat(ends, clips.lengths))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitems__(self, indices: Sequence[Draw | int]) -> Pairs:
        rows, seeds = rows_and_seeds(indices)
        pixels = np.asarray(self.clips.open()[np.add.outer(self.starts[rows], [0, self.gap])])  # (B, 2, S, S, 3)
        if isinstance(indices[0], Draw):
            for wanted, bit, axis in ((self.flip, 1, 3), (self.reverse, 2, 1)):
                chosen = wanted & (seeds & bit > 0)
                pixels[chosen] = np.flip(pixels[chosen], axis)
        first, second = (torch.from_numpy(pixels).permute(1, 0, 4, 2, 3).contiguous() / 255).unbind()
        return Pairs(first, second, torch.from_numpy(rows))


def generate_shapes(root: Path, config: ShapeFilesConfig) -> None:
    """Write the pairs that `ShapePairs` draws, in the authors' layout."""

    def fill() -> None:
        with progress_bar() as bar:
            for part in PARTS:
                pairs = ShapePairs(config, part, config.size)
                names = [f"{part}_{number:06}" for number in range(len(pairs))]
                for number, name in enumerate(bar.track(names, description=f"Drawing {part} pairs")):
                    for suffix, frames in zip(("im1", "im2"), pairs.__getitems__([number])[:2], strict=True):
                        as_picture(frames[0]).save(root / f"{name}_{suffix}.png")
                (root / f"{part}.txt").write_text("".join(f"{name}\n" for name in names))

    generate_once(root, config, fill)
