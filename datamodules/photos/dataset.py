"""Batches cut from the cache. A whole batch is fetched at once, with no work for each sample."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from oneview.datamodules.inventory import Inventory
from oneview.datamodules.photos.cache import CachedPhotos
from oneview.datamodules.photos.camera import FARTHEST, NEAREST
from oneview.datamodules.sampling import Draw, rows_and_seeds


class Photos(NamedTuple):
    image: Tensor  # (B, 3, S, S) in [-1, 1]
    depth: Tensor | None = None  # (B, S, S) true depth, in the photo's own view
    # The rest is only for scoring.
    mean_depth: Tensor | None = None  # (S, S) over the split's images, as a baseline
    keypoints: Tensor | None = None  # (B, K, 3) column, row and true depth
    numbers: Tensor | None = None  # (B,) the positions in the split

    @property
    def foreground(self) -> Tensor:
        """(B, S, S). The backdrop is whatever is farthest."""
        depth = cast(Tensor, self.depth)
        return depth < depth.amax((1, 2), keepdim=True)


def to_signed(pixels: np.ndarray) -> Tensor:
    """Convert uint8 (B, S, S, 3) to (B, 3, S, S) in [-1, 1]."""
    return torch.from_numpy(pixels).permute(0, 3, 1, 2) / 127.5 - 1


def _to_depth(grey: np.ndarray) -> Tensor:
    return FARTHEST - (FARTHEST - NEAREST) / 255 * torch.from_numpy(grey).float()


class PhotoDataset(Dataset[Photos]):
    """Some `rows` of the cache. Indexed by `Draw`s it gives a training batch, and by integers a batch for scoring."""

    def __init__(self, cached: CachedPhotos, rows: np.ndarray, flip: bool, perturb: bool) -> None:
        self.cached = cached
        self.rows = rows
        self.flip = flip
        self.perturb = perturb

    def __len__(self) -> int:
        return len(self.rows)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the memory maps, as pickling one for a worker would copy all of it."""
        return {name: value for name, value in vars(self).items() if name != "arrays"}

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        return self.cached.arrays()

    @cached_property
    def inventory(self) -> Inventory:
        return self.cached.inventory().select(self.rows)

    @cached_property
    def names(self) -> list[str]:
        names = self.cached.names()
        return [names[row] for row in self.rows]

    @cached_property
    def mean_depth(self) -> Tensor:
        """(S, S): at each pixel, the mean over the images in which it is foreground."""
        totals, counts = np.zeros((2, *self.cached.shapes["depth"]))
        depths = np.asarray(self.arrays["depth"])
        for row in self.rows:
            foreground = depths[row] > depths[row].min()
            totals += depths[row] * foreground
            counts += foreground
        return _to_depth(totals / counts.clip(min=1))

    def __getitems__(self, indices: Sequence[Draw | int]) -> Photos:
        training = isinstance(indices[0], Draw)
        numbers, seeds = rows_and_seeds(indices)
        arrays = {name: np.asarray(array[self.rows[numbers]]) for name, array in self.arrays.items()}
        if training and self.flip:
            mirrored = seeds % 2 == 1
            for name in arrays.keys() & {"image", "depth"}:
                arrays[name][mirrored] = arrays[name][mirrored, :, ::-1]
        if self.perturb:
            for pixels, seed in zip(arrays["image"], seeds, strict=True):
                _paint_patch(pixels, np.random.default_rng(seed))

        image = to_signed(arrays["image"])
        depth = _to_depth(arrays["depth"]) if "depth" in arrays else None
        if training:
            return Photos(image, depth)
        mean_depth = self.mean_depth if "depth" in arrays else None
        keypoints = torch.from_numpy(arrays["keypoints"]) if "keypoints" in arrays else None
        return Photos(image, depth, mean_depth, keypoints, torch.from_numpy(numbers))


def _paint_patch(pixels: np.ndarray, random: np.random.Generator) -> None:
    """Apply the paper's asymmetric perturbation, a translucent rectangle of one colour, to (S, S, 3) in place."""
    size = len(pixels)
    height, width = (random.uniform(0.2, 0.5, 2) * size).astype(int)
    top = random.integers(size - height + 1)
    left = random.integers(size - width + 1)
    opacity = random.uniform(0.5, 1)
    color = random.uniform(0, 255, 3)
    patch = pixels[top : top + height, left : left + width]
    patch[:] = patch + opacity * (color - patch)
