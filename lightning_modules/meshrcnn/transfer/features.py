"""A frozen backbone's features. On a CPU, those of each training image are computed once and kept in the cache."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from xxhash import xxh3_128_hexdigest

from oneview.datamodules.cache import CacheEntry
from oneview.lightning_modules.meshrcnn.backbones import ALL_FROZEN, build_backbone, resized

STRIDE = 16
_STAGES = 3  # the last ones. Earlier stages place edges, and later ones know what they belong to
_UNITS = 16  # in a standard deviation, for the bytes that a feature is stored in


class FrozenFeatures(nn.Module):
    """Images (3, H, W) from 0 to 255 -> int8 maps (H / 16, W / 16, channels), whose sides are rounded up."""

    def __init__(self, backbone: str) -> None:
        super().__init__()
        self.body = build_backbone(backbone, ALL_FROZEN, frozen_norm=True).eval()
        self.channels = sum(self.body.channels[-_STAGES:])
        self._weights_digest: str | None = None

    def train(self, mode: bool = True) -> Self:
        self._weights_digest = None  # other weights may have been loaded
        super().train(mode)
        self.body.eval()
        return self

    def forward(self, images: Sequence[Tensor]) -> list[Tensor]:
        is_worth_caching = self.training and images[0].device.type == "cpu"
        return self._cached(images) if is_worth_caching else self._compute(images)

    @torch.no_grad()
    def _compute(self, images: Sequence[Tensor]) -> list[Tensor]:
        """Batch only images of one size, as padding would change their features."""
        maps: list[Tensor] = []
        for (_, height, width), group in groupby(images, lambda image: image.shape):
            padding = 0, -width % STRIDE, 0, -height % STRIDE
            batch = F.pad(self.body.normalize(torch.stack(list(group)) / 255), padding, "replicate")
            size = [side // STRIDE for side in batch.shape[2:]]
            levels = [resized(level, size).permute(0, 2, 3, 1) for level in self.body.own_maps(batch)[-_STAGES:]]
            joined = torch.cat([F.layer_norm(level.float(), level.shape[3:]) for level in levels], 3)
            maps += (joined * _UNITS).round().clamp(-127, 127).to(torch.int8)
        return maps

    def _cached(self, images: Sequence[Tensor]) -> list[Tensor]:
        if self._weights_digest is None:
            self._weights_digest = _digest(*self.body.state_dict().values())
        made_by = self._weights_digest, torch.is_autocast_enabled("cpu")
        entries = [CacheEntry("frozen_features", (made_by, image.shape, _digest(image))) for image in images]
        missing = [number for number, entry in enumerate(entries) if not entry.exists()]
        for number, level in zip(missing, self._compute([images[number] for number in missing]), strict=True):
            entries[number].get(partial(_store, level))
        return [torch.from_numpy(np.load(entry.folder / "features.npy")) for entry in entries]


def _digest(*tensors: Tensor) -> str:
    return xxh3_128_hexdigest(b"".join(tensor.detach().numpy().tobytes() for tensor in tensors))


def _store(level: Tensor, folder: Path) -> None:
    np.save(folder / "features.npy", level.numpy())
