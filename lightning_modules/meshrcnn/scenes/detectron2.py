"""Where the authors' Pix3D model, which is built on Detectron2, differs from ours in more than its weights."""

import torch
from torch import Tensor, nn
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.image_list import ImageList
from torchvision.models.resnet import Bottleneck


def stride_in_first_convolution(backbone: nn.Module) -> None:
    """Make a ResNet halve its maps in a block's 1 x 1 convolution, not in the 3 x 3 one after it."""
    for block in backbone.modules():
        if isinstance(block, Bottleneck):
            block.conv1.stride, block.conv2.stride = block.conv2.stride, block.conv1.stride


class ExactAnchors(AnchorGenerator):
    """torchvision rounds the anchors' corners, and spaces them by a division that falls short on the coarsest level."""

    def __init__(self, sizes: list[tuple[int]], aspect_ratios: list[tuple[float, ...]], finest_level: int) -> None:
        super().__init__(sizes, aspect_ratios)
        self.strides = [2 ** (finest_level + level) for level in range(len(sizes))]

    def generate_anchors(self, scales: tuple[int], aspect_ratios: tuple[float, ...], *_: object) -> Tensor:
        """Return one level's (ratios, 4) boxes about the origin."""
        heights = torch.tensor(aspect_ratios).sqrt()
        return scales[0] / 2 * torch.stack([-1 / heights, -heights, 1 / heights, heights], 1)

    def forward(self, images: ImageList, pyramid: list[Tensor]) -> list[Tensor]:
        self.cell_anchors: list[Tensor] = [anchors.to(pyramid[0]) for anchors in self.cell_anchors]
        grid_sizes = [level.shape[-2:] for level in pyramid]
        anchors = self.grid_anchors(grid_sizes, [[stride, stride] for stride in self.strides])
        return [torch.cat(anchors)] * len(images.image_sizes)


def placing_camera(intrinsics: Tensor, size: tuple[int, ...], photo_size: tuple[int, ...]) -> Tensor:
    """Return the camera that they place meshes with, whose principal point is a pixel of the photo up and left.

    Args:
        intrinsics: (3, 3), of the photo once it is resized to `size`. Sizes are (height, width).
    """
    shifted = intrinsics.clone()
    shifted[0, 2] -= size[1] / photo_size[1]
    shifted[1, 2] -= size[0] / photo_size[0]
    return shifted
