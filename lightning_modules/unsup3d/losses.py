"""Reconstruction losses: negative log-likelihoods under a predicted, per-pixel sigma. They can be negative."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.datamodules.photos.camera import FARTHEST, NEAREST
from oneview.kernels.convolution.op import same_conv2d
from oneview.lightning_modules.imagenet import imagenet_weights, normalize
from oneview.lightning_modules.unsup3d.model import BORDER_COLUMNS

_EPS = 1e-7
_CONTRAST_RADIUS, _LEAST_CONTRAST = 2.5, 0.08


def masked_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Over the whole batch, with (B, 1, S, S) weights for all channels. An empty mask gives 0."""
    return (values * weights).sum() / (values.shape[1] * weights.sum()).clamp(min=_EPS)


def pixel_loss(rendered: Tensor, image: Tensor, mask: Tensor, sigma: Tensor | None) -> Tensor:
    """Laplacian."""
    error = (rendered - image).abs().mean(1, keepdim=True)
    return masked_mean(error if sigma is None else math.sqrt(2) * error / (sigma + _EPS) + (sigma + _EPS).log(), mask)


def feature_loss(rendered: Tensor, target: Tensor, mask: Tensor, sigma: Tensor | None) -> Tensor:
    """Gaussian, on features at a quarter of the mask's size."""
    error = (rendered - target).square().mean(1, keepdim=True)
    term = error if sigma is None else error / (2 * sigma.square() + _EPS) + (sigma + _EPS).log()
    return masked_mean(term, F.avg_pool2d(mask, 4))


def contrast_loss(rendered: Tensor, image: Tensor, mask: Tensor) -> Tensor:
    """The squared difference in local contrast at 32 px, which is blind to colour and brightness."""
    rendered, image, mask = (F.adaptive_avg_pool2d(maps.mean(1, keepdim=True), 32) for maps in (rendered, image, mask))
    steps = torch.arange(32, device=image.device)
    blur = (-(steps - steps[:, None]).square() / (2 * _CONTRAST_RADIUS**2)).softmax(1)
    with torch.autocast(image.device.type, enabled=False):
        both = torch.stack([rendered + (1 - mask) * image, image])
        detail = both - blur @ both @ blur.T
        contrast = detail * (blur @ detail.square() @ blur.T + _LEAST_CONTRAST**2).rsqrt()
    return masked_mean((contrast[0] - contrast[1]).square(), mask)


def smoothness(depth: Tensor) -> Tensor:
    inner = depth[..., BORDER_COLUMNS:-BORDER_COLUMNS]
    return (inner.diff(dim=1).abs().mean() + inner.diff(dim=2).abs().mean()) / (FARTHEST - NEAREST)


def mean_view_offset(views: Tensor) -> Tensor:
    """The squares of the batch's mean pitch, height and distance, each in units that move the picture alike."""
    pitch, *_, height, distance = views.mean(0)
    return pitch.square() + (height / 0.03).square() + (distance / 0.3).square()


class VGGFeatures(nn.Module):
    """VGG16 as far as relu3_3. Its weights are buffers that stay out of checkpoints and away from the optimiser."""

    # The convolutions' positions in torchvision's `features`, with their channels.
    _LAYERS = ((0, 3, 64), (2, 64, 64), (5, 64, 128), (7, 128, 128), (10, 128, 256), (12, 256, 256), (14, 256, 256))
    _POOLED_BEFORE = (5, 10)

    def __init__(self) -> None:
        super().__init__()
        self.pretrained = False
        for index, inputs, outputs in self._LAYERS:
            weight = nn.init.kaiming_normal_(torch.empty(outputs, inputs, 3, 3))
            self.register_buffer(f"weight_{index}", weight, persistent=False)
            self.register_buffer(f"bias_{index}", torch.zeros(outputs), persistent=False)

    def load_imagenet(self) -> None:
        weights = imagenet_weights("vgg16", otherwise="model.loss.feature=0")
        for name, buffer in self.named_buffers():
            kind, index = name.split("_")
            buffer.copy_(weights[f"features.{index}.{kind}"])
        self.pretrained = True

    def forward(self, image: Tensor) -> Tensor:
        """From images in [-1, 1]."""
        features = normalize((image + 1) / 2).contiguous(memory_format=torch.channels_last)
        for index, _, _ in self._LAYERS:
            if index in self._POOLED_BEFORE:
                features = F.max_pool2d(features, 2)
            weight, bias = self.get_buffer(f"weight_{index}"), self.get_buffer(f"bias_{index}")
            features = same_conv2d(features, weight, bias).relu_()
        return features.float()
