"""Matches, samples and codes the boxes of a whole batch at once. Nothing here waits for a GPU.

Boxes are (x0, y0, x1, y1) at pixel edges. Each image has as many as the others, and a mask says which are real.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_iou

from oneview.datamodules.pix3d.dataset import Scene

_MOST_LOG_GROWTH = math.log(1000 / 16)


class Truths(NamedTuple):
    boxes: Tensor  # (B, G, 4)
    labels: Tensor  # (B, G), from 1. Padding has 0

    @staticmethod
    def of(scenes: Sequence[Scene]) -> Truths:
        most = max(1, *(len(scene.labels) for scene in scenes))
        boxes = [F.pad(scene.boxes, (0, 0, 0, most - len(scene.boxes))) for scene in scenes]
        labels = [F.pad(scene.labels, (0, most - len(scene.labels))) for scene in scenes]
        return Truths(torch.stack(boxes), torch.stack(labels))


class Bands(NamedTuple):
    """The IoUs with its object at which a box's role changes. Below the first it is ignored, unlike in torchvision."""

    background_from: float
    background_below: float
    foreground_from: float
    keep_best: bool = False  # whether each object's best box is foreground, however poorly it fits


class Matches(NamedTuple):
    """Each field is (B, N)."""

    objects: Tensor  # the one that each box overlaps most
    iou: Tensor
    foreground: Tensor
    background: Tensor


def match(boxes: Tensor, truths: Truths, bands: Bands) -> Matches:
    """Give (B, N, 4) boxes their roles. In an image with no object, all are background."""
    return match_overlaps(box_iou(truths.boxes, boxes).nan_to_num(), truths.labels[:, :1] == 0, bands)


def match_overlaps(overlaps: Tensor, is_empty: Tensor, bands: Bands) -> Matches:
    """Do what `match` does, from (B, G, N) IoUs and the (B, 1) marks of images with no object."""
    iou, objects = overlaps.max(1)
    foreground = iou >= bands.foreground_from
    if bands.keep_best:
        foreground |= (overlaps >= overlaps.amax(2, keepdim=True).clamp(min=1e-9)).any(1)
    in_band = (iou >= bands.background_from) & (iou < bands.background_below)
    return Matches(objects, iou, foreground, (in_band & ~foreground) | is_empty)


class Sample(NamedTuple):
    """Each field is (B, count). The foreground comes first."""

    places: Tensor  # among the N boxes
    is_foreground: Tensor
    is_real: Tensor  # false where an image had too few boxes to draw from


def draw_sample(foreground: Tensor, background: Tensor, count: int, foreground_share: float) -> Sample:
    """Draw `count` of each image's N boxes at random: foreground up to its share, and background for the rest."""
    keys = torch.rand(foreground.shape, device=foreground.device)
    priority = keys.where(background, -1)
    most_foreground = min(int(count * foreground_share), keys.shape[1])
    best_keys, chosen = keys.where(foreground, -1).topk(most_foreground)
    priority.scatter_reduce_(1, chosen, torch.where(best_keys >= 0, 2.0, -1.0), "amax")
    priority, index = priority.topk(min(count, keys.shape[1]))
    return Sample(index, priority > 1, priority >= 0)


def pick(rows: Tensor, index: Tensor) -> Tensor:
    """Return the (B, K, 4) `rows` (B, N, 4) at `index` (B, K)."""
    return rows.gather(1, index[..., None].expand(-1, -1, 4))


def encode(boxes: Tensor, targets: Tensor) -> Tensor:
    """Return the deltas that take (..., 4) boxes to their targets: the shift in sides, and ln of the growth."""
    centres, sides = _centres_and_sides(boxes)
    target_centres, target_sides = _centres_and_sides(targets)
    return torch.cat([(target_centres - centres) / sides, (target_sides / sides).log()], -1)


def decode(boxes: Tensor, deltas: Tensor) -> Tensor:
    """Undo `encode`."""
    centres, sides = _centres_and_sides(boxes)
    centres = deltas[..., :2] * sides + centres
    half_sides = deltas[..., 2:].clamp(max=_MOST_LOG_GROWTH).exp() * sides / 2
    return torch.cat([centres - half_sides, centres + half_sides], -1)


def _centres_and_sides(boxes: Tensor) -> tuple[Tensor, Tensor]:
    sides = boxes[..., 2:] - boxes[..., :2]
    return boxes[..., :2].add(sides, alpha=0.5), sides


def delta_loss(predicted: Tensor, wanted: Tensor, is_foreground: Tensor, beta: float) -> Tensor:
    """Return the smooth L1 loss on (..., 4) deltas, summed over the foreground. The others' may be anything."""
    targets = wanted.where(is_foreground[..., None], predicted.detach())
    return F.smooth_l1_loss(predicted, targets, beta=beta, reduction="sum")
