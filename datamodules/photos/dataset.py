"""Batches cut from the cache. A whole batch is fetched at once, with no work for each sample."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from oneview.datamodules.base import Draw, rows_and_seeds
from oneview.datamodules.photos.cache import Cached
from oneview.datamodules.photos.camera import FARTHEST, NEAREST


class Photos(NamedTuple):
    image: Tensor  # (B, 3, S, S) in [-1, 1]
    depth: Tensor | None = None  # (B, S, S) true depth, in the photo's own view
    mean_depth: Tensor | None = None  # (S, S) over the part's images, as a baseline; only for scoring
    keypoints: Tensor | None = None  # (B, K, 3) column, row and true depth; only for scoring

    @property
    def foreground(self) -> Tensor:
        """(B, S, S). The backdrop is whatever is farthest."""
        depth = cast(Tensor, self.depth)
        return depth < depth.amax((1, 2), keepdim=True)


def to_signed(pixels: np.ndarray) -> Tensor:
    """uint8 (B, S, S, 3) -> (B, 3, S, S) in [-1, 1]."""
    return torch.from_numpy(pixels).permute(0, 3, 1, 2) / 127.5 - 1


def _to_depth(grey: np.ndarray) -> Tensor:
    return FARTHEST - (FARTHEST - NEAREST) / 255 * torch.from_numpy(grey).float()


class PhotoDataset(Dataset[Photos]):
    """Indexed by `Draw`s it gives a training batch, and by integers a batch for scoring."""

    def __init__(self, cached: Cached, flip: bool, perturb: bool) -> None:
        self.cached, self.flip, self.perturb = cached, flip, perturb

    def __len__(self) -> int:
        return self.cached.images

    def __getstate__(self) -> dict[str, Any]:
        """Pickling a memory map for a worker would copy all of it."""
        return {name: value for name, value in vars(self).items() if name != "arrays"}

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        return self.cached.open()

    @cached_property
    def mean_depth(self) -> Tensor:
        """At each pixel, over the images in which it is foreground."""
        totals, counts = np.zeros((2, *self.cached.shapes["depth"]))
        for grey in np.asarray(self.arrays["depth"]):
            foreground = grey > grey.min()
            totals, counts = totals + grey * foreground, counts + foreground
        return _to_depth(totals / counts.clip(min=1))

    def __getitems__(self, indices: Sequence[Draw | int]) -> Photos:
        training = isinstance(indices[0], Draw)
        rows, seeds = rows_and_seeds(indices)
        arrays = {name: np.asarray(array[rows]) for name, array in self.arrays.items()}
        if training and self.flip:
            for name in arrays.keys() & {"image", "depth"}:
                arrays[name][seeds % 2 == 1] = arrays[name][seeds % 2 == 1, :, ::-1]
        if self.perturb:
            for pixels, seed in zip(arrays["image"], seeds, strict=True):
                _paint_patch(pixels, np.random.default_rng(seed))
        batch = Photos(to_signed(arrays["image"]), _to_depth(arrays["depth"]) if "depth" in arrays else None)
        if training:
            return batch
        keypoints = torch.from_numpy(arrays["keypoints"]) if "keypoints" in arrays else None
        return batch._replace(mean_depth=self.mean_depth if "depth" in arrays else None, keypoints=keypoints)


def _paint_patch(pixels: np.ndarray, random: np.random.Generator) -> None:
    """The paper's asymmetric perturbation: a translucent rectangle of one colour."""
    height, width = (random.uniform(0.2, 0.5, 2) * len(pixels)).astype(int)
    top, left = random.integers(len(pixels) - height + 1), random.integers(len(pixels) - width + 1)
    patch = pixels[top : top + height, left : left + width]
    patch[:] = patch + random.uniform(0.5, 1) * (random.uniform(0, 255, 3) - patch)
