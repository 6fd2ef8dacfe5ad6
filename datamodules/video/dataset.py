"""Pairs of frames cut from the cache. A whole batch is fetched at once."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.utils.data import Dataset

from oneview.datamodules.inventory import Inventory
from oneview.datamodules.motion.pairs import Pairs
from oneview.datamodules.sampling import Draw, rows_and_seeds
from oneview.datamodules.video.cache import CachedClips


class VideoPairs(Dataset[Pairs]):
    """Every two frames `gap` apart in one of the `chosen` clips. Training pairs may be mirrored and reversed."""

    def __init__(self, cached: CachedClips, chosen: np.ndarray, gap: int, flip: bool, reverse: bool) -> None:
        self.cached = cached
        self.clips = [cached.records[row] for row in chosen]
        self.gap = gap
        self.flip = flip
        self.reverse = reverse

        lengths = np.array([record.length for record in cached.records])
        pair_counts = (lengths[chosen] - gap).clip(min=0)
        self.clip_of_pair = np.repeat(chosen, pair_counts)
        self.frame_of_pair = np.concatenate([np.arange(count) for count in pair_counts])  # its first, in its clip
        self.clip_starts = lengths.cumsum() - lengths

    def __len__(self) -> int:
        return len(self.clip_of_pair)

    @property
    def inventory(self) -> Inventory:
        """A pair is known by its first frame, whichever clip that is in."""
        frames = self.cached.frame_hashes()[self.clip_starts[self.clip_of_pair] + self.frame_of_pair]
        files = self.cached.inventory().files[self.clip_of_pair] + self.frame_of_pair.astype(np.uint64)
        return Inventory(frames, files)

    def leave_out(self, others: VideoPairs) -> int:
        """Drop the pairs that `others` has too, as a clip cut from a longer one does, and return how many they were."""
        shared = np.isin(self.inventory.contents, others.inventory.contents)
        self.clip_of_pair = self.clip_of_pair[~shared]
        self.frame_of_pair = self.frame_of_pair[~shared]
        return int(shared.sum())

    def name(self, number: int) -> str:
        return f"frame {self.frame_of_pair[number]} from {self.cached.records[self.clip_of_pair[number]].name}"

    def __getitems__(self, indices: Sequence[Draw | int]) -> Pairs:
        numbers, seeds = rows_and_seeds(indices)
        firsts = self.clip_starts[self.clip_of_pair[numbers]] + self.frame_of_pair[numbers]
        pixels = np.asarray(self.cached.frames()[np.add.outer(firsts, [0, self.gap])])  # (B, 2, S, S, 3)
        if isinstance(indices[0], Draw):
            mirrored = self.flip & (seeds & 1 > 0)
            pixels[mirrored] = np.flip(pixels[mirrored], 3)
            backwards = self.reverse & (seeds & 2 > 0)
            pixels[backwards] = np.flip(pixels[backwards], 1)
        first, second = torch.from_numpy(pixels).permute(1, 0, 4, 2, 3).contiguous() / 255
        return Pairs(first, second, torch.from_numpy(numbers))
