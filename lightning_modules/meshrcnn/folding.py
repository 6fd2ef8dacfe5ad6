"""Folds a ResNet's frozen norms into its convolutions' weights.

That saves two passes over each map, and keeps the maps in bfloat16, which the norms' float32 would undo. The weights
are joined for it, so that a GPU is given a dozen operations and not two hundred.
"""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import FrozenBatchNorm2d

from oneview.kernels.support.devices import autocast_dtype, tensor_like

_ROW = 64  # weights. Every filter after the stem's has a multiple of this many


def fold_norms(network: nn.Module) -> dict[nn.Module, tuple[Tensor, Tensor]]:
    """Return each convolution's weight and bias, with the frozen norm that follows it taken in."""
    pairs = [(conv, norm) for conv, norm in pairwise(network.modules()) if isinstance(norm, FrozenBatchNorm2d)]
    folded: dict[nn.Module, tuple[Tensor, Tensor]] = {}
    # Frozen weights are not joined to trained ones, or the backward pass would have to reach them.
    for _, group in groupby(pairs, lambda pair: (pair[0].weight.requires_grad, _row_length(pair[0]))):
        convs, norms = zip(*group, strict=True)
        folded.update(zip(convs, _fold(convs, norms), strict=True))
    return folded


def _row_length(conv: Any) -> int:
    filter_size = conv.weight.shape[1:].numel()
    return filter_size if filter_size % _ROW else _ROW


def _fold(convs: Sequence[Any], norms: Sequence[Any]) -> list[tuple[Tensor, Tensor]]:
    gain, bias, mean, variance = (
        torch.cat([getattr(norm, name) for norm in norms]) for name in ("weight", "bias", "running_mean", "running_var")
    )
    scales = gain * (variance + norms[0].eps).rsqrt()
    dtype = autocast_dtype(scales)
    shifts = bias.addcmul(mean, scales, value=-1).to(dtype)

    filters = [conv.weight.permute(0, 2, 3, 1) for conv in convs]  # as they lie in memory
    widths = [len(weight) for weight in filters]
    row_length = _row_length(convs[0])
    rows = torch.cat([weight.reshape(-1, row_length) for weight in filters])
    rows_per_filter = np.repeat([weight.shape[1:].numel() // row_length for weight in filters], widths)
    row_scales = scales.repeat_interleave(tensor_like(rows_per_filter, scales, torch.int64), output_size=len(rows))
    scaled = (rows * row_scales[:, None]).to(dtype).split([weight.numel() // row_length for weight in filters])

    weights = [part.view_as(weight).permute(0, 3, 1, 2) for part, weight in zip(scaled, filters, strict=True)]
    return list(zip(weights, shifts.split(widths), strict=True))
