"""The flow transfer baseline: a frame moves as a training frame that looks like it did."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

_NEIGHBORS = 10
_THUMBNAIL = 32
_CHUNK = 256


def _thumbnails(frames: Tensor) -> Tensor:
    return F.adaptive_avg_pool2d(frames, _THUMBNAIL).flatten(1)


def backward_flow(first: Tensor, second: Tensor) -> Tensor:
    """From frames (3, S, S): for each pixel of the second, the offset (S, S, 2), x then y, to it in the first."""
    from skimage.registration import optical_flow_tvl1  # slow to import, and needed only here

    down, right = optical_flow_tvl1(second.mean(0).numpy(), first.mean(0).numpy())
    return torch.from_numpy(np.stack([right, down], 2))


def warp(frame: Tensor, flows: Tensor) -> Tensor:
    """One (3, S, S) frame under each of the backward flows (K, S, S, 2)."""
    size = frame.shape[-1]
    steps = torch.arange(size, device=frame.device)
    grid = (torch.cartesian_prod(steps, steps).flip(1).view(size, size, 2) + flows) * 2 / (size - 1) - 1
    return F.grid_sample(frame.expand(len(flows), -1, -1, -1), grid, padding_mode="border", align_corners=True)


class FlowTransfer:
    def __init__(self, pairs: Any) -> None:
        """`pairs` is the training dataset."""
        self.pairs, rows = pairs, range(len(pairs))
        chunks: list[Sequence[int]] = [rows[start : start + _CHUNK] for start in rows[::_CHUNK]]
        self.thumbnails = torch.cat([_thumbnails(pairs.__getitems__(chunk).first) for chunk in chunks])
        self.squares = self.thumbnails.square().sum(1)
        self.flow = lru_cache(1024)(self._flow)

    def _flow(self, row: int) -> Tensor:
        pair = self.pairs.__getitems__([row])
        return backward_flow(pair.first[0], pair.second[0])

    def sample(self, frame: Tensor, count: int, generator: torch.Generator) -> Tensor:
        """(count, 3, S, S) futures of one (3, S, S) frame, each by one of its ten nearest training frames."""
        distances = self.squares - 2 * (self.thumbnails @ _thumbnails(frame[None].cpu())[0]).float()
        nearest = distances.topk(min(_NEIGHBORS, len(distances)), largest=False).indices
        picks = nearest[torch.randint(len(nearest), (count,), generator=generator)]
        return warp(frame, torch.stack([self.flow(row) for row in picks.tolist()]).to(frame.device))
