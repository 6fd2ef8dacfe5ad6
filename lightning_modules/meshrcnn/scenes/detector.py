"""The 2D half of the model: Mask R-CNN from torchvision's parts, with the paper's matchers and loss scales."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models.detection._utils import Matcher
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import RegionProposalNetwork, RPNHead
from torchvision.ops import FeaturePyramidNetwork, MultiScaleRoIAlign, box_iou
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from oneview.datamodules.pix3d.dataset import Scene
from oneview.lightning_modules.meshrcnn.backbones import STRIDES, build_backbone
from oneview.lightning_modules.meshrcnn.config import DetectorConfig, MaskConfig
from oneview.lightning_modules.meshrcnn.scenes.detectron2 import ExactAnchors, stride_in_first_convolution

BOX_POOL = 7
MASK_POOL = 14


class Features(NamedTuple):
    images: ImageList
    pyramid: dict[str, Tensor]  # by level, finest first


class Regions(NamedTuple):
    """Boxes from a whole batch."""

    boxes: Tensor  # (R, 4)
    images: Tensor  # (R,), which image each is in
    labels: Tensor  # (R,)
    objects: Tensor  # (R,), which of that image's true objects each is matched to

    def select(self, index: Tensor | slice) -> "Regions":
        return Regions(*(field[index] for field in self))


class BandedMatcher(Matcher):
    """torchvision's matcher with a third threshold, below which boxes are ignored again."""

    def __init__(self, ignore_below: float, background_below: float, foreground_from: float, keep_best: bool) -> None:
        super().__init__(foreground_from, background_below, allow_low_quality_matches=keep_best)
        self.ignore_below = ignore_below

    def __call__(self, iou: Tensor) -> Tensor:
        matches = super().__call__(iou)
        far = (matches == self.BELOW_LOW_THRESHOLD) & (iou.amax(0) < self.ignore_below)
        return matches.masked_fill(far, self.BETWEEN_THRESHOLDS)


class _FeaturePyramid(nn.Module):
    """Normalised images -> maps by level, where level n has a stride of 2^n."""

    def __init__(self, config: DetectorConfig) -> None:
        super().__init__()
        self.levels = [str(level) for level in range(config.finest_level, 6)]
        self.body = build_backbone(config.backbone, config.frozen_stages, config.frozen_norm)
        self.fpn = FeaturePyramidNetwork(self.body.channels[-len(self.levels) :], config.channels, LastLevelMaxPool())

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return self.fpn(dict(zip(self.levels, self.body(images)[-len(self.levels) :], strict=True)))


class _ProposalHead(RPNHead):
    def forward(self, pyramid: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """Give float32, as torchvision decodes boxes in the deltas' precision, and bfloat16 steps by 4 at 800."""
        logits, deltas = super().forward(pyramid)
        return [level.float() for level in logits], [level.float() for level in deltas]


class _ProposalNetwork(RegionProposalNetwork):
    def compute_loss(
        self, objectness: Tensor, deltas: Tensor, labels: list[Tensor], targets: list[Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Divide by the anchors that were asked for. torchvision divides by those it found, which can be fewer."""
        positive, negative = (torch.cat(masks).bool() for masks in self.fg_bg_sampler(labels))
        sampled = positive | negative
        count = self.fg_bg_sampler.batch_size_per_image * len(labels)
        logits = objectness.flatten()[sampled]
        truth = torch.cat(labels)[sampled]
        box_loss = F.smooth_l1_loss(deltas[positive], torch.cat(targets)[positive], beta=1 / 9, reduction="sum")
        return F.binary_cross_entropy_with_logits(logits, truth, reduction="sum") / count, box_loss / count


class Detector(nn.Module):
    """Its parts have the names of torchvision's `MaskRCNN`, so that model's weights load into it."""

    def __init__(self, config: DetectorConfig, mask: MaskConfig, class_count: int, backbone: Any = None) -> None:
        super().__init__()
        self.backbone = backbone or _FeaturePyramid(config)
        sizes = [(config.smallest_anchor * 2**level,) for level in range(len(self.backbone.levels) + 1)]
        ratios: list[tuple[float, ...]] = [(0.5, 1.0, 2.0)] * len(sizes)
        anchors = AnchorGenerator(sizes, ratios)
        if config.detectron2:
            anchors = ExactAnchors(sizes, ratios, config.finest_level)
            stride_in_first_convolution(self.backbone.body)
        self.rpn = _ProposalNetwork(
            anchors,
            _ProposalHead(config.channels, num_anchors=3),
            fg_iou_thresh=0.7,
            bg_iou_thresh=0.5,
            batch_size_per_image=config.anchors_per_image,
            positive_fraction=0.5,
            pre_nms_top_n={"training": config.train_candidates, "testing": config.test_candidates},
            post_nms_top_n={"training": config.proposals, "testing": config.proposals},
            nms_thresh=0.7,
        )
        self.rpn.proposal_matcher = BandedMatcher(config.ignore_below_iou, 0.5, 0.7, keep_best=True)
        self.roi_heads = RoIHeads(
            box_roi_pool=None,
            box_head=TwoMLPHead(config.channels * BOX_POOL**2, config.hidden),
            box_predictor=FastRCNNPredictor(config.hidden, class_count + 1),
            fg_iou_thresh=0.5,
            bg_iou_thresh=0.5,
            batch_size_per_image=config.regions_per_image,
            positive_fraction=config.foreground_share,
            bbox_reg_weights=(10.0, 10.0, 5.0, 5.0),
            score_thresh=config.score_threshold,
            nms_thresh=0.5,
            detections_per_img=config.detections,
            mask_head=MaskRCNNHeads(config.channels, [mask.channels] * mask.layers, dilation=1),
            mask_predictor=MaskRCNNPredictor(mask.channels, mask.channels, class_count + 1),
        )
        self.roi_heads.proposal_matcher = BandedMatcher(config.ignore_below_iou, 0.5, 0.5, keep_best=False)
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
        sizes = features.images.image_sizes
        # The pooler guesses each level's stride from the image sizes, and only the padded ones give it exactly.
        padded = [tuple(features.images.tensors.shape[2:])] * len(sizes)
        boxes = [regions.boxes[regions.images == image] for image in range(len(sizes))]
        pooled = MultiScaleRoIAlign(self.backbone.levels, size, sampling_ratio=2)(features.pyramid, boxes, padded)
        by_image = regions.images.argsort(stable=True)  # the order that the pooler gives them in
        return pooled.index_select(0, by_image.argsort())

    def box_losses(self, features: Features, scenes: Sequence[Scene]) -> tuple[dict[str, Tensor], Regions, Tensor]:
        """Return Faster R-CNN's four terms, the foreground regions in the order of `_best_first`, and their features.

        Each stage has a cross-entropy on its classes, and a smooth L1 loss on its foreground boxes' deltas.
        """
        targets = [{"boxes": scene.boxes, "labels": scene.labels} for scene in scenes]
        proposals, proposal_losses = self.rpn(features.images, features.pyramid, targets)
        boxes, objects, labels, deltas = self.roi_heads.select_training_samples(proposals, targets)
        regions = Regions(torch.cat(boxes), _image_numbers(boxes), torch.cat(labels), torch.cat(objects))
        pooled = self.pool(features, regions, BOX_POOL)
        logits, predicted = self._classify(pooled)

        order = _best_first(boxes, scenes)
        foreground = order[regions.labels[order] > 0]
        class_deltas = predicted.unflatten(1, (-1, 4))[foreground, regions.labels[foreground]]
        losses = {
            "objectness": proposal_losses["loss_objectness"],
            "proposal": proposal_losses["loss_rpn_box_reg"],
            "class": F.cross_entropy(logits, regions.labels),
            "box": F.smooth_l1_loss(class_deltas, torch.cat(deltas)[foreground], reduction="sum") / len(logits),
        }
        return losses, regions.select(foreground), pooled[foreground]

    def detect(self, features: Features) -> list[tuple[Tensor, Tensor, Tensor]]:
        """Return each image's boxes, scores and labels, by falling score."""
        proposals = self.rpn(features.images, features.pyramid)[0]
        images = _image_numbers(proposals)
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


def _image_numbers(boxes: Sequence[Tensor]) -> Tensor:
    """Return which image each box is in, from each image's (N, 4) boxes."""
    return torch.cat([found.new_full((len(found),), image, dtype=torch.int64) for image, found in enumerate(boxes)])


def _best_first(boxes: Sequence[Tensor], scenes: Sequence[Scene]) -> Tensor:
    """Order a batch's boxes so that the images take turns, each with its best fit first, and any prefix is spread."""
    ranks = []
    for image_boxes, scene in zip(boxes, scenes, strict=True):
        iou = F.pad(box_iou(image_boxes, scene.boxes), (0, 1)).amax(1)  # the padding is for an image with no object
        order = iou.argsort(descending=True, stable=True)
        ranks.append(order.argsort())
    return torch.cat(ranks).argsort(stable=True)
