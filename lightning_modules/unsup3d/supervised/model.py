"""The baseline's model and its loss."""

import torch
from torch import Tensor

from oneview.datamodules.photos.dataset import Photos
from oneview.lightning_modules.unsup3d.config import Unsup3DConfig
from oneview.lightning_modules.unsup3d.losses import masked_mean
from oneview.lightning_modules.unsup3d.model import Autoencoder, Factors, in_depth_range
from oneview.lightning_modules.unsup3d.networks import map_network


class SupervisedDepth(Autoencoder):
    """Its canonical view is the image's own, and its albedo the image itself."""

    VARIANT = "the supervised baseline (model.supervised)"

    def __init__(self, config: Unsup3DConfig, size: int) -> None:
        super().__init__(config, size)
        self.depth = map_network(1, config.width.depth, config.width.finest, size, is_depth=True)

    def factorize(self, image: Tensor) -> Factors:
        image = image.contiguous(memory_format=torch.channels_last)
        depth = in_depth_range(self.depth(image)[:, 0].float())
        return Factors(depth, image, view=depth.new_zeros(len(image), 6), light=torch.ones_like(depth[:, None]))


def depth_loss(factors: Factors, batch: Photos) -> Tensor:
    """Return the mean of |predicted depth - true depth| over the foreground."""
    assert batch.depth is not None
    return masked_mean((factors.depth - batch.depth).abs()[:, None], batch.foreground[:, None])
