"""The 2D half of the model: Mask R-CNN from torchvision's parts, with the paper's matchers and loss scales."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.ops import FeaturePyramidNetwork, box_area, roi_align
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from oneview.datamodules.pix3d.dataset import Scene
from oneview.kernels.support.devices import tensor_like
from oneview.lightning_modules.meshrcnn.backbones import STRIDES, build_backbone
from oneview.lightning_modules.meshrcnn.config import DetectorConfig, MaskConfig
from oneview.lightning_modules.meshrcnn.scenes.boxes import Bands, Truths, delta_loss, draw_sample, encode, match, pick
from oneview.lightning_modules.meshrcnn.scenes.detectron2 import ExactAnchors, stride_in_first_convolution
from oneview.lightning_modules.meshrcnn.scenes.proposals import ProposalNetwork

BOX_POOL = 7
MASK_POOL = 14

_DELTA_SCALES = 10.0, 10.0, 5.0, 5.0
_CANONICAL_SIDE = 224  # a box of this size is pooled from level 4
_IGNORED = -100  # as a label


class Features(NamedTuple):
    images: ImageList
    pyramid: dict[str, Tensor]  # by level, finest first


class Regions(NamedTuple):
    """Boxes from a whole batch."""

    boxes: Tensor  # (R, 4)
    images: Tensor  # (R,), which image each is in
    labels: Tensor  # (R,)
    objects: Tensor  # (R,), which of that image's true objects each is matched to

    def select(self, index: Tensor | slice) -> Regions:
        return Regions(*(field[index] for field in self))


class _FeaturePyramid(nn.Module):
    """Normalised images -> maps by level, where level n has a stride of 2^n."""

    def __init__(self, config: DetectorConfig) -> None:
        super().__init__()
        self.levels = [str(level) for level in range(config.finest_level, 6)]
        self.body = build_backbone(config.backbone, config.frozen_stages, config.frozen_norm)
        self.fpn = FeaturePyramidNetwork(self.body.channels[-len(self.levels) :], config.channels, LastLevelMaxPool())

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return self.fpn(dict(zip(self.levels, self.body(images)[-len(self.levels) :], strict=True)))


class Detector(nn.Module):
    """Its parts have the names of torchvision's `MaskRCNN`, so that model's weights load into it."""

    def __init__(self, config: DetectorConfig, mask: MaskConfig, class_count: int, backbone: Any = None) -> None:
        super().__init__()
        self.config = config
        self.backbone = backbone or _FeaturePyramid(config)
        sizes = [(config.smallest_anchor * 2**level,) for level in range(len(self.backbone.levels) + 1)]
        ratios: list[tuple[float, ...]] = [(0.5, 1.0, 2.0)] * len(sizes)
        anchors = AnchorGenerator(sizes, ratios)
        if config.detectron2:
            anchors = ExactAnchors(sizes, ratios, config.finest_level)
            stride_in_first_convolution(self.backbone.body)
        self.rpn = ProposalNetwork(config, anchors)
        self.roi_heads = RoIHeads(
            box_roi_pool=None,
            box_head=TwoMLPHead(config.channels * BOX_POOL**2, config.hidden),
            box_predictor=FastRCNNPredictor(config.hidden, class_count + 1),
            fg_iou_thresh=0.5,
            bg_iou_thresh=0.5,
            batch_size_per_image=config.regions_per_image,
            positive_fraction=config.foreground_share,
            bbox_reg_weights=_DELTA_SCALES,
            score_thresh=config.score_threshold,
            nms_thresh=0.5,
            detections_per_img=config.detections,
            mask_head=MaskRCNNHeads(config.channels, [mask.channels] * mask.layers, dilation=1),
            mask_predictor=MaskRCNNPredictor(mask.channels, mask.channels, class_count + 1),
        )
        heads = self.roi_heads
        outputs = heads.box_predictor.cls_score, heads.box_predictor.bbox_pred, heads.mask_predictor.mask_fcn_logits
        for layer, std in zip(outputs, (0.01, 0.001, 0.001), strict=True):
            nn.init.normal_(layer.weight, std=std)
            nn.init.zeros_(layer.bias)

    def forward(self, images: Sequence[Tensor]) -> Features:
        """Pad uint8 (3, H, W) images of any sizes into one batch, and return its feature pyramid."""
        sizes = [(image.shape[1], image.shape[2]) for image in images]
        height, width = (math.ceil(max(sides) / STRIDES[-1]) * STRIDES[-1] for sides in zip(*sizes, strict=True))
        batch = images[0].new_zeros(len(images), height, width, 3, dtype=torch.float32).permute(0, 3, 1, 2)
        for slot, image in zip(batch, images, strict=True):
            slot[:, : image.shape[1], : image.shape[2]] = self.backbone.body.normalize(image / 255)
        pyramid = {name: level.float() for name, level in self.backbone(batch).items()}  # anchors take its precision
        return Features(ImageList(batch, sizes), pyramid)

    def pool(self, features: Features, regions: Regions, size: int) -> Tensor:
        """Return (R, C, size, size) features of the regions, in their order."""
        finest = self.config.finest_level
        levels = (4 + 1e-6 + (box_area(regions.boxes).sqrt() / _CANONICAL_SIDE).log2()).nan_to_num().floor()
        levels, by_level = levels.clamp(finest, 5).sort(stable=True)
        counts = Counter(levels.tolist())  # the one wait for a GPU
        rois = torch.cat([regions.images[:, None], regions.boxes], 1).index_select(0, by_level)
        by_count = rois.split([counts[level] for level in range(finest, 6)])
        # A level with no region is pooled too, as DDP waits for the gradients of its layers.
        pooled = [
            roi_align(features.pyramid[str(level)], level_rois, size, 2.0**-level, sampling_ratio=2)
            for level, level_rois in enumerate(by_count, finest)
        ]
        return torch.cat(pooled).index_select(0, by_level.argsort())

    def box_losses(self, features: Features, scenes: Sequence[Scene]) -> tuple[dict[str, Tensor], Regions, Tensor]:
        """Return Faster R-CNN's four terms, the foreground regions in the order of `_best_first`, and their features.

        Each stage has a cross-entropy on its classes, and a smooth L1 loss on its foreground boxes' deltas.
        """
        config = self.config
        truths = Truths.of(scenes)
        proposals, losses = self.rpn(features.images, features.pyramid, truths)
        candidates = torch.cat([proposals.boxes, truths.boxes], 1)
        exists = torch.cat([proposals.scores >= 0, truths.labels > 0], 1)
        matches = match(candidates, truths, Bands(config.ignore_below_iou, 0.5, 0.5))
        index, is_foreground, is_real = draw_sample(
            matches.foreground & exists, matches.background & exists, config.regions_per_image, config.foreground_share
        )

        boxes = pick(candidates, index)
        objects = matches.objects.gather(1, index)
        labels = truths.labels.gather(1, objects) * is_foreground
        regions = Regions(boxes.flatten(0, 1), _image_numbers(boxes), labels.flatten(), objects.flatten())
        pooled = self.pool(features, regions, BOX_POOL)
        logits, deltas = self._classify(pooled)

        count = is_real.sum().clamp(min=1)
        class_deltas = pick(deltas.unflatten(1, (-1, 4)), regions.labels[:, None]).view_as(boxes)
        wanted = encode(boxes, pick(truths.boxes, objects)) * tensor_like(_DELTA_SCALES, boxes)
        losses["class"] = F.cross_entropy(logits, labels.where(is_real, _IGNORED).flatten(), reduction="sum") / count
        losses["box"] = delta_loss(class_deltas, wanted, is_foreground, beta=1) / count
        foreground = _best_first(matches.iou.gather(1, index), is_foreground)
        return losses, regions.select(foreground), pooled.index_select(0, foreground)

    def detect(self, features: Features) -> list[tuple[Tensor, Tensor, Tensor]]:
        """Return each image's boxes, scores and labels, by falling score."""
        boxes, scores = self.rpn(features.images, features.pyramid)[0]
        is_real = scores >= 0
        proposals = list(boxes[is_real].split(is_real.sum(1).tolist()))
        images = _image_numbers(boxes)[is_real.flatten()]
        pooled = self.pool(features, Regions(torch.cat(proposals), images, images, images), BOX_POOL)
        found = self.roi_heads.postprocess_detections(*self._classify(pooled), proposals, features.images.image_sizes)
        return list(zip(*found, strict=True))

    def mask_logits(self, pooled: Tensor, labels: Tensor) -> Tensor:
        """(R, C, 14, 14) -> (R, 28, 28), for each region's own class."""
        logits = self.roi_heads.mask_predictor(self.roi_heads.mask_head(pooled))
        return logits[torch.arange(len(labels), device=labels.device), labels].float()

    def _classify(self, pooled: Tensor) -> tuple[Tensor, Tensor]:
        logits, deltas = self.roi_heads.box_predictor(self.roi_heads.box_head(pooled))
        return logits.float(), deltas.float()


def _image_numbers(boxes: Tensor) -> Tensor:
    """Return (B x N,): which image each of (B, N, 4) boxes is in."""
    return torch.arange(boxes.shape[0] * boxes.shape[1], device=boxes.device) // boxes.shape[1]


def _best_first(iou: Tensor, is_foreground: Tensor) -> Tensor:
    """Return the flat places of the foreground among (B, N) boxes.

    The images take turns, each with its best fit first, so that any prefix is spread over them.
    """
    ranks = iou.where(is_foreground, -1).argsort(dim=1, descending=True, stable=True).argsort(1)
    order = ranks.where(is_foreground, iou.shape[1]).flatten().argsort(stable=True)
    return order[: int(is_foreground.sum())]
