"""Pairs of frames of moving shapes. A whole batch is drawn at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
import torch
from torch.utils.data import Dataset

from oneview.datamodules.inventory import Inventory, hash_values
from oneview.datamodules.motion.pairs import Pairs
from oneview.datamodules.sampling import Draw, rows_and_seeds
from oneview.datamodules.splits import SPLITS
from oneview.datamodules.synthetic_shapes.shapes import draw_shapes, random_layouts, random_velocities
from oneview.limits import AtLeast, Between


@dataclass
class ShapesConfig:
    train: Annotated[int, Between(1, 10_000_000)] = 20_000  # how many pairs are drawn for training
    held_out: Annotated[int, Between(1, 1_000_000)] = 500  # the same for each of val and test
    seed: Annotated[int, AtLeast(0)] = 0  # decides the pairs


class ShapePairs(Dataset[Pairs]):
    """Keeps only the layouts, and draws the frames when they are asked for."""

    def __init__(self, config: ShapesConfig, split: str, size: int) -> None:
        random = np.random.default_rng([config.seed, SPLITS.index(split)])
        count = config.train if split == "train" else config.held_out
        self.size = size
        self.layouts = random_layouts(count, size, random)
        self.velocities = random_velocities(count, size, random)
        self.identity = hash_values(config.seed, split, count, size)

    def __len__(self) -> int:
        return len(self.velocities)

    @cached_property
    def inventory(self) -> Inventory:
        """The settings decide every pair, so they stand in for its content."""
        hashes = np.uint64(self.identity) + np.arange(len(self), dtype=np.uint64)
        return Inventory(hashes, hashes)

    def __getitems__(self, indices: Sequence[Draw | int]) -> Pairs:
        numbers = torch.from_numpy(rows_and_seeds(indices)[0])
        layout = self.layouts.select(numbers)
        first = draw_shapes(layout, self.size)
        second = draw_shapes(layout.moved(self.velocities[numbers]), self.size)
        return Pairs(first, second, numbers, None if isinstance(indices[0], Draw) else layout)
