"""The papers' networks as anyone would first write them: float32, stock layers, and PyTorch's default memory layout."""

import copy

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.kernels import GroupNorm, SameConv2d


def plain_copy(network: nn.Module) -> nn.Module:
    network = copy.deepcopy(network).to(memory_format=torch.contiguous_format)
    for layer in network.modules():
        if isinstance(layer, SameConv2d):
            layer.__class__ = nn.Conv2d
        elif isinstance(layer, GroupNorm):
            layer.__class__ = nn.GroupNorm
    return network


class PlainUnsup3D(nn.Module):
    """With no rendering: the albedo stands in for each reconstruction, and the other outputs are only summed."""

    def __init__(self, model: nn.Module, like_authors: bool) -> None:
        """Their code runs VGG on to relu4_3, and encodes the input again beside each reconstruction."""
        super().__init__()
        self.model = plain_copy(model)
        self.like_authors = like_authors
        self.vgg = torchvision.models.vgg16().features[:23].requires_grad_(False)

    def losses(self, image: Tensor) -> dict[str, Tensor]:
        albedo = self.model.albedo(image).tanh()
        pixel_sigma, feature_sigma = self.model.confidence(image)
        total = sum(network(image).mean() for network in (self.model.depth, self.model.view, self.model.light))
        target = None if self.like_authors else self.vgg[:16](image)
        for channel, guess in enumerate((albedo, albedo.flip(3))):
            if self.like_authors:
                both = self.vgg[:16](torch.cat([guess, image]))
                self.vgg[16:](both)
                features, target = both.chunk(2)
            else:
                features = self.vgg[:16](guess)
            total += ((guess - image).abs() / pixel_sigma[:, channel, None]).mean()
            total += ((features - target).square() / feature_sigma[:, channel, None].square()).mean()
        return {"all": total}


class PlainDynamics(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = plain_copy(network)

    def losses(self, first: Tensor, second: Tensor) -> dict[str, Tensor]:
        network = self.network
        moved = []
        mean, log_variance = network.motion_encoder(torch.cat([first, second], 1)).chunk(2, 1)
        code = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        kernels = network.kernel_decoder(code.view(-1, 128, 5, 5)).chunk(4, 1)
        for encoder, scale_kernels, side in zip(network.image_encoders, kernels, (256, 128, 64, 32), strict=True):
            maps = encoder(F.interpolate(first, side, mode="bilinear"))
            filters = scale_kernels.reshape(-1, 1, 5, 5)
            shifted = F.conv2d(maps.flatten(0, 1)[None], filters, padding=2, groups=32 * len(maps))
            moved.append(F.interpolate(shifted.view_as(maps), 64))
        error = (network.motion_decoder(network.widen(torch.cat(moved, 1))) - (second - first)).square().mean()
        return {"error": error, "kl": (mean.square() + log_variance.exp() - log_variance).mean()}
