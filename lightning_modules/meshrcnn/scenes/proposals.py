"""The region proposal network. Its layers have torchvision's names, and it treats a batch's images together."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.rpn import RPNHead
from torchvision.ops import nms

from oneview.kernels.support.devices import tensor_like
from oneview.lightning_modules.meshrcnn.config import DetectorConfig
from oneview.lightning_modules.meshrcnn.scenes.boxes import (
    Bands,
    Truths,
    decode,
    delta_loss,
    draw_sample,
    encode,
    match,
    pick,
)

_MOST_SIZES = 32
_NMS_IOU = 0.7
_LEAST_SIDE = 1e-3
_FOREGROUND_SHARE = 0.5


class Proposals(NamedTuple):
    """By falling score."""

    boxes: Tensor  # (B, P, 4)
    scores: Tensor  # (B, P) probabilities, and -1 for padding


class _Guesses(NamedTuple):
    """What the head makes of the A anchors of all levels."""

    anchors: Tensor  # (B, A, 4), the same for each image
    logits: Tensor  # (B, A)
    deltas: Tensor  # (B, A, 4)
    counts: list[int]  # of each level's anchors


class ProposalNetwork(nn.Module):
    def __init__(self, config: DetectorConfig, anchors: AnchorGenerator) -> None:
        super().__init__()
        self.config = config
        self.anchor_generator = anchors
        self.head = RPNHead(config.channels, num_anchors=3)
        self._anchors: dict[object, Tensor] = {}  # for the latest sizes of batch

    def forward(
        self, images: ImageList, pyramid: dict[str, Tensor], truths: Truths | None = None
    ) -> tuple[Proposals, dict[str, Tensor]]:
        """Return the proposals and, given the `truths`, the two losses."""
        guesses = self._guess(images, list(pyramid.values()))
        return self._propose(guesses, images.image_sizes), {} if truths is None else self._losses(guesses, truths)

    def _guess(self, images: ImageList, levels: list[Tensor]) -> _Guesses:
        batch = len(images.image_sizes)
        logits, deltas = ([level.permute(0, 2, 3, 1).flatten(1) for level in maps] for maps in self.head(levels))
        key = images.tensors.shape[2:], images.tensors.device
        if key not in self._anchors:
            self._anchors[key] = self.anchor_generator(ImageList(images.tensors, images.image_sizes[:1]), levels)[0]
            if len(self._anchors) > _MOST_SIZES:
                del self._anchors[next(iter(self._anchors))]
        # Boxes are decoded in float32, as bfloat16 steps by 4 at 800.
        return _Guesses(
            self._anchors[key].expand(batch, -1, -1),
            torch.cat(logits, 1).float(),
            torch.cat(deltas, 1).float().view(batch, -1, 4),
            [level.shape[1] for level in logits],
        )

    @torch.no_grad()
    def _propose(self, guesses: _Guesses, sizes: list[tuple[int, int]]) -> Proposals:
        """Decode each level's best anchors, and suppress those that a better one of the level overlaps."""
        most = self.config.train_candidates if self.training else self.config.test_candidates
        best = [level.topk(min(most, level.shape[1])).indices for level in guesses.logits.split(guesses.counts, 1)]
        levels = [number for number, chosen in enumerate(best) for _ in range(chosen.shape[1])]
        level_of_box = tensor_like(levels, best[0])
        first_anchors = tensor_like([0, *guesses.counts[:-1]], best[0]).cumsum(0)
        index = torch.cat(best, 1) + first_anchors[level_of_box]

        boxes = decode(pick(guesses.anchors, index), pick(guesses.deltas, index))
        boxes = boxes.clamp(min=0).minimum(tensor_like([[size[::-1] * 2] for size in sizes], boxes))
        has_area = (boxes[..., 2:] - boxes[..., :2]).amin(2) >= _LEAST_SIDE  # false for NaN
        scores = guesses.logits.gather(1, index).sigmoid().where(has_area, -1)
        boxes = boxes.where(has_area[..., None], 0)

        apart = boxes + level_of_box[:, None] * (1.0 + max(map(max, sizes)))  # so that no two levels overlap
        kept = [nms(*image, _NMS_IOU)[: self.config.proposals] for image in zip(apart, scores, strict=True)]
        index = pad_sequence(kept, batch_first=True, padding_value=-1)
        real = index.clamp(min=0)
        return Proposals(pick(boxes, real), scores.gather(1, real).where(index >= 0, -1))

    def _losses(self, guesses: _Guesses, truths: Truths) -> dict[str, Tensor]:
        """Divide by the anchors that were asked for, as the paper's code does. Fewer may have been found."""
        count = self.config.anchors_per_image
        matches = match(guesses.anchors, truths, Bands(self.config.ignore_below_iou, 0.5, 0.7, keep_best=True))
        index, is_foreground, is_real = draw_sample(matches.foreground, matches.background, count, _FOREGROUND_SHARE)
        wanted = encode(pick(guesses.anchors, index), pick(truths.boxes, matches.objects.gather(1, index)))
        objectness = F.binary_cross_entropy_with_logits(
            guesses.logits.gather(1, index), is_foreground.float(), is_real.float(), reduction="sum"
        )
        box_loss = delta_loss(pick(guesses.deltas, index), wanted, is_foreground, beta=1 / 9)
        return {"objectness": objectness / (count * len(index)), "proposal": box_loss / (count * len(index))}
