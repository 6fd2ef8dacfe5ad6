"""The paper's losses. The first two are negative log-likelihoods under a predicted sigma, and can be negative."""

import math

from torch import Tensor
from torch.nn import functional as F

from oneview.datamodules.photos.camera import FARTHEST, NEAREST
from oneview.lightning_modules.unsup3d.model import BORDER_COLUMNS

_EPS = 1e-7


def pixel_loss(rendered: Tensor, image: Tensor, mask: Tensor, sigma: Tensor | None) -> Tensor:
    """Return the Laplacian loss, the mean over the mask of sqrt(2) |rendered - image| / sigma + ln sigma.

    Without a `sigma` (B, 1, S, S), it is the mean of |rendered - image|.
    """
    error = (rendered - image).abs().mean(1, keepdim=True)
    if sigma is not None:
        error = math.sqrt(2) * error / (sigma + _EPS) + (sigma + _EPS).log()
    return masked_mean(error, mask)


def feature_loss(rendered: Tensor, target: Tensor, mask: Tensor, sigma: Tensor | None) -> Tensor:
    """Return the Gaussian loss, the mean over the mask of (rendered - target)^2 / (2 sigma^2) + ln sigma.

    The features and `sigma` are at a quarter of the mask's size. Without a `sigma`, it is the mean squared error.
    """
    error = (rendered - target).square().mean(1, keepdim=True)
    if sigma is not None:
        error = error / (2 * sigma.square() + _EPS) + (sigma + _EPS).log()
    return masked_mean(error, F.avg_pool2d(mask, 4))


def smoothness_loss(depth: Tensor) -> Tensor:
    """Return mean |d depth / dx| + mean |d depth / dy| inside the fixed border, as a share of the depth range."""
    inner = depth[..., BORDER_COLUMNS:-BORDER_COLUMNS]
    return (inner.diff(dim=1).abs().mean() + inner.diff(dim=2).abs().mean()) / (FARTHEST - NEAREST)


def masked_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Average over the whole batch, with (B, 1, S, S) weights for all channels. An empty mask gives 0."""
    return (values * weights).sum() / (values.shape[1] * weights.sum()).clamp(min=_EPS)
