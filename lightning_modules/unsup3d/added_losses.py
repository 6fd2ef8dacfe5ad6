"""Losses that are not in the paper. Any of the models can use them, and each has a weight of 0 by default."""

import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.lightning_modules.unsup3d.config import LossConfig
from oneview.lightning_modules.unsup3d.losses import masked_mean
from oneview.lightning_modules.unsup3d.model import Factors, Rendering

_CONTRAST_SIDE = 32
_CONTRAST_RADIUS = 2.5  # pixels of that side
_LEAST_CONTRAST = 0.08
_RIM_PIXELS = 2


def added_losses(weights: LossConfig, factors: Factors, rendered: Tensor, image: Tensor, mask: Tensor) -> dict:
    """Return the weighted terms that `weights` turns on."""
    terms = {}
    if weights.contrast:
        terms["contrast"] = weights.contrast * contrast_loss(rendered * mask, image, mask)
    if weights.mean_view:
        terms["mean_view"] = weights.mean_view * mean_view_loss(factors.view)
    return terms


@torch.no_grad()
def facing_weights(rendering: Rendering, power: float) -> Tensor:
    """Return (B, 1, S, S) in the image's view: n_z^power of the steepest canonical normal near each pixel.

    A turned head shows sides that one depth map lacks. Its outline then fits best with too small a turn and too deep
    a relief, so the steep rim must not count for much.
    """
    steepest = -F.max_pool2d(-rendering.normals[:, 2:], 2 * _RIM_PIXELS + 1, stride=1, padding=_RIM_PIXELS)
    return rendering.reprojection.resample(steepest.clamp(min=0) ** power)


def contrast_loss(rendered: Tensor, image: Tensor, mask: Tensor) -> Tensor:
    """Return the mean over the mask of (c(rendered) - c(image))^2, which is blind to colour and brightness.

    c is the local contrast in grey: d / sqrt(blur(d^2) + 0.08^2), where d is the picture less its blur.
    """
    rendered, image, mask = (
        F.adaptive_avg_pool2d(maps.mean(1, keepdim=True), _CONTRAST_SIDE) for maps in (rendered, image, mask)
    )
    steps = torch.arange(_CONTRAST_SIDE, device=image.device)
    blur = (-(steps - steps[:, None]).square() / (2 * _CONTRAST_RADIUS**2)).softmax(1)  # a Gaussian in each row
    with torch.autocast(image.device.type, enabled=False):
        both = torch.stack([rendered + (1 - mask) * image, image])
        detail = both - blur @ both @ blur.T
        contrast = detail * (blur @ detail.square() @ blur.T + _LEAST_CONTRAST**2).rsqrt()
    return masked_mean((contrast[0] - contrast[1]).square(), mask)


def mean_view_loss(views: Tensor) -> Tensor:
    """Return pitch^2 + (height / 0.03)^2 + (distance / 0.3)^2 of the batch's mean view.

    The divisors make the three move the picture alike.
    """
    pitch, _, _, _, height, distance = views.mean(0)
    return pitch.square() + (height / 0.03).square() + (distance / 0.3).square()
