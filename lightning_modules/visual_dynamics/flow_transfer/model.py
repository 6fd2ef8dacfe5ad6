"""The baseline's model. It has no weights, and reads the training data instead."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from kornia.geometry import remap
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.datamodules.motion.datamodule import MotionConfig
from oneview.lightning_modules.visual_dynamics.data import motion_datamodule

_NEIGHBORS = 10
_THUMBNAIL_SIDE = 32
_CHUNK = 256  # pairs that are loaded at once


class FlowModel(nn.Module):
    variant = "the flow transfer baseline (model.method=flow)"

    def __init__(self, data: MotionConfig) -> None:
        super().__init__()
        self.data = data

    @cached_property
    def transfer(self) -> FlowTransfer:
        return FlowTransfer(motion_datamodule(self.data).dataset("train"))

    def sample(self, frame: Tensor, count: int, generator: torch.Generator) -> Tensor:
        return self.transfer.sample(frame, count, generator)


class FlowTransfer:
    def __init__(self, pairs: Any) -> None:
        """`pairs` is the training dataset."""
        self.pairs = pairs
        rows = range(len(pairs))
        batches = (pairs.__getitems__(rows[start : start + _CHUNK]) for start in rows[::_CHUNK])
        self.thumbnails = torch.cat([_thumbnails(batch.first) for batch in batches])
        self.squared_norms = self.thumbnails.square().sum(1)
        self.flow = lru_cache(1024)(self._flow)

    def sample(self, frame: Tensor, count: int, generator: torch.Generator) -> Tensor:
        """Return (count, 3, S, S) futures of one (3, S, S) frame, each by one of its ten nearest training frames."""
        thumbnail = _thumbnails(frame[None].cpu())[0]
        distances = self.squared_norms - 2 * (self.thumbnails @ thumbnail).float()  # squared, less a constant
        nearest = distances.topk(min(_NEIGHBORS, len(distances)), largest=False).indices
        picks = nearest[torch.randint(len(nearest), (count,), generator=generator)]
        return warp(frame, torch.stack([self.flow(row) for row in picks.tolist()]).to(frame.device))

    def _flow(self, row: int) -> Tensor:
        pair = self.pairs.__getitems__([row])
        return backward_flow(pair.first[0], pair.second[0])


def _thumbnails(frames: Tensor) -> Tensor:
    return F.adaptive_avg_pool2d(frames, _THUMBNAIL_SIDE).flatten(1)


def backward_flow(first: Tensor, second: Tensor) -> Tensor:
    """Return (S, S, 2): for each pixel of the second frame (3, S, S), the offset in x and y to it in the first."""
    from skimage.registration import optical_flow_tvl1  # slow to import, and needed only here

    down, right = optical_flow_tvl1(second.mean(0).numpy(), first.mean(0).numpy())
    return torch.from_numpy(np.stack([right, down], 2))


def warp(frame: Tensor, flows: Tensor) -> Tensor:
    """Return one (3, S, S) frame under each of the backward flows (K, S, S, 2)."""
    steps = torch.arange(frame.shape[-1], device=frame.device)
    columns = steps + flows[..., 0]
    rows = steps[:, None] + flows[..., 1]
    return remap(frame.expand(len(flows), -1, -1, -1), columns, rows, padding_mode="border", align_corners=True)
