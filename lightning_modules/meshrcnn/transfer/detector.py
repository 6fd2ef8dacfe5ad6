"""Mask R-CNN on one map of frozen features."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import Conv2dNormActivation

from oneview.kernels.support.devices import autocast_dtype, tensor_like
from oneview.lightning_modules.meshrcnn.config import DetectorConfig, MaskConfig
from oneview.lightning_modules.meshrcnn.scenes.detector import Detector, Features, Regions
from oneview.lightning_modules.meshrcnn.transfer.features import STRIDE, FrozenFeatures
from oneview.meshes import align_vertices

_COARSEST_STEP = 4  # cells of the map between the largest anchors
_DROPPED_SHARE = 0.1  # of the frozen channels, in training, so that the heads cannot lean on a few of them


class _Neck(FrozenFeatures):
    """Adds the layers that are trained. The anchors' coarser levels are averages of the one map."""

    def __init__(self, config: DetectorConfig) -> None:
        super().__init__(config.backbone)
        self.levels = ["4", "5"]  # and one more above them, as in a feature pyramid
        self.layers = nn.Sequential(
            nn.Dropout2d(_DROPPED_SHARE, inplace=True),
            Conv2dNormActivation(self.channels, 2 * config.channels, 1),
            Conv2dNormActivation(2 * config.channels, config.channels, 1, activation_layer=None),
        )


class FrozenDetector(Detector):
    backbone: _Neck

    def __init__(self, config: DetectorConfig, mask: MaskConfig, class_count: int) -> None:
        super().__init__(config, mask, class_count, _Neck(config))

    def forward(self, images: Sequence[Tensor]) -> Features:
        maps = self.backbone(images)
        height = _rounded_up(max(level.shape[0] for level in maps))
        width = _rounded_up(max(level.shape[1] for level in maps))
        padded = [F.pad(level, (0, 0, 0, width - level.shape[1], 0, height - level.shape[0])) for level in maps]
        dtype = autocast_dtype(next(self.backbone.layers.parameters()))
        finest = self.backbone.layers(torch.stack(padded).to(dtype).permute(0, 3, 1, 2)).float()
        pyramid = {"4": finest, "5": F.avg_pool2d(finest, 2), "pool": F.avg_pool2d(finest, _COARSEST_STEP)}
        padded_size = finest.new_empty(len(maps), 0, height * STRIDE, width * STRIDE)  # all that the anchors read
        return Features(ImageList(padded_size, [(image.shape[1], image.shape[2]) for image in images]), pyramid)

    def pool(self, features: Features, regions: Regions, size: int) -> Tensor:
        """Take one bilinear sample at the centre of each bin, which is RoIAlign at a fraction of torchvision's cost."""
        finest = features.pyramid["4"]
        last_cell = tensor_like([finest.shape[3] - 1, finest.shape[2] - 1], finest)
        centres = bin_centres(regions.boxes, size) / STRIDE - 0.5  # (R, size, size, 2), in cells
        positions = (2 * centres / last_cell - 1).view(-1, 2)
        samples = align_vertices(finest, positions, regions.images.repeat_interleave(size**2))
        return samples.view(len(centres), size, size, finest.shape[1]).permute(0, 3, 1, 2)


def _rounded_up(cells: int) -> int:
    return cells + -cells % _COARSEST_STEP


def bin_centres(boxes: Tensor, size: int) -> Tensor:
    """Return (R, size, size, 2): the x and y of a grid over each of the (R, 4) boxes."""
    steps = (torch.arange(size, device=boxes.device) + 0.5) / size
    shares = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), 2)
    low, high = boxes[:, None, None].chunk(2, 3)
    return low + shares * (high - low)
