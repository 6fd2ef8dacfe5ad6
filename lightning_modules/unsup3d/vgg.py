"""The features of the perceptual loss."""

import torch
from torch import Tensor, nn
from torchvision.models import vgg16

from oneview.lightning_modules.imagenet import normalize, timm_weights

_THROUGH_RELU3_3 = 16  # layers


class VGGFeatures(nn.Module):
    """VGG16 as far as relu3_3. Its weights are buffers that stay out of checkpoints and away from the optimiser."""

    def __init__(self) -> None:
        super().__init__()
        self.pretrained = False
        with torch.device("meta"):  # so that the classifier's 120 million weights are never made
            self.features = vgg16(init_weights=False).features[:_THROUGH_RELU3_3]
        for layer in self.features:
            if isinstance(layer, nn.Conv2d):
                shape = layer.weight.shape
                del layer.weight, layer.bias
                layer.register_buffer("weight", nn.init.kaiming_normal_(torch.empty(shape)), persistent=False)
                layer.register_buffer("bias", torch.zeros(layer.out_channels), persistent=False)

    def load_imagenet(self) -> None:
        weights = timm_weights("vgg16.tv_in1k", otherwise="model.loss.feature=0")
        for name, buffer in self.named_buffers():
            buffer.copy_(weights[name])
        self.pretrained = True

    def forward(self, image: Tensor) -> Tensor:
        """Images (B, 3, S, S) in [-1, 1] -> (B, 256, S/4, S/4)."""
        return self.features(normalize((image + 1) / 2).contiguous(memory_format=torch.channels_last)).float()
