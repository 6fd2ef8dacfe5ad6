"""The image backbones: torchvision's ResNets, as in the paper, and any of timm's models through one adapter."""

import difflib
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models.resnet import Bottleneck
from torchvision.ops import FrozenBatchNorm2d

from oneview.errors import InputError
from oneview.lightning_modules import imagenet
from oneview.lightning_modules.meshrcnn.folding import fold_norms

RESNETS = ("resnet18", "resnet34", "resnet50", "resnet101")
STRIDES = (4, 8, 16, 32)  # of the stages' maps
ALL_FROZEN = 1 + len(STRIDES)  # the `frozen_stages` that takes in the stem and every stage

Layer = Callable[[Any, Any, Tensor], Tensor]  # takes a convolution, its norm and their input

_VIT_STRIDE = 16  # an image is resized so that a transformer's patches are this far apart in it


class Backbone(nn.Module):
    """Normalised images (B, 3, H, W) -> a map for each stage, (B, channels, H / stride, W / stride)."""

    channels: list[int]
    mean: tuple[float, ...] = imagenet.MEAN
    std: tuple[float, ...] = imagenet.STD

    def normalize(self, image: Tensor) -> Tensor:
        """Normalise images (..., 3, H, W) in [0, 1] as the pretrained weights expect."""
        return imagenet.normalize(image, self.mean, self.std)

    def own_maps(self, image: Tensor) -> list[Tensor]:
        """Return each stage's map at whatever stride the network gives it."""
        return self(image)

    def load_pretrained(self, otherwise: str) -> None:
        """Download and load the weights. `otherwise` is the setting that does without them, for the message."""
        raise NotImplementedError


def build_backbone(name: str, frozen_stages: int, frozen_norm: bool, stages: int = len(STRIDES)) -> Backbone:
    """Build a backbone with random weights.

    Args:
        name: one of `RESNETS`, or any timm model's.
        frozen_stages: how many of the stem and the stages, from the first, are not trained.
        frozen_norm: whether batch norm keeps its statistics and weights.
        stages: how many of the maps are wanted, from the finest.
    """
    kind = ResNet if name in RESNETS else TimmBackbone
    return kind(name, frozen_stages, frozen_norm, stages)


class ResNet(Backbone):
    """Its layers have torchvision's names, so that the weights of torchvision's Mask R-CNN load into it."""

    def __init__(self, name: str, frozen_stages: int, frozen_norm: bool, stages: int) -> None:
        super().__init__()
        self.name = name
        self.frozen_norm = frozen_norm
        resnet = torchvision.models.get_model(name, norm_layer=FrozenBatchNorm2d if frozen_norm else nn.BatchNorm2d)
        self.conv1 = resnet.conv1
        self.bn1 = resnet.bn1
        self.stages = [getattr(resnet, f"layer{number}") for number in range(1, stages + 1)]
        for number, stage in enumerate(self.stages, 1):
            self.add_module(f"layer{number}", stage)
        self.channels = [resnet.fc.in_features * stride // STRIDES[-1] for stride in STRIDES[:stages]]
        for layers in [nn.Sequential(self.conv1, self.bn1), *self.stages][:frozen_stages]:
            layers.requires_grad_(False)

    def load_pretrained(self, otherwise: str) -> None:
        weights = imagenet.timm_weights(f"{self.name}.tv_in1k", otherwise)
        self.load_state_dict({key: weights[key] for key in self.state_dict()})

    def forward(self, image: Tensor) -> list[Tensor]:
        layer = partial(_folded_layer, fold_norms(self)) if self.frozen_norm else _convolve_and_normalize
        hidden = F.max_pool2d(layer(self.conv1, self.bn1, image).relu_(), 3, stride=2, padding=1)
        maps = []
        for stage in self.stages:
            for block in stage:
                hidden = _residual_block(block, hidden, layer)
            maps.append(hidden)
        return maps


def _folded_layer(folded: dict[nn.Module, tuple[Tensor, Tensor]], conv: Any, _: nn.Module, maps: Tensor) -> Tensor:
    return F.conv2d(maps, *folded[conv], conv.stride, conv.padding)


def _convolve_and_normalize(conv: nn.Module, norm: nn.Module, maps: Tensor) -> Tensor:
    return norm(conv(maps))


def _residual_block(block: Any, maps: Tensor, layer: Layer) -> Tensor:
    """Run one of torchvision's basic or bottleneck blocks, with `layer` for each convolution and its norm."""
    hidden = layer(block.conv2, block.bn2, layer(block.conv1, block.bn1, maps).relu_())
    if isinstance(block, Bottleneck):
        hidden = layer(block.conv3, block.bn3, hidden.relu_())
    shortcut = maps if block.downsample is None else layer(block.downsample[0], block.downsample[1], maps)
    return hidden.add_(shortcut).relu_()


class TimmBackbone(Backbone):
    """Gives any timm model the maps of a ResNet.

    From a convolutional model it takes the stages nearest in stride, and from a plain transformer evenly spaced blocks.
    Each map is normalised over its channels, as their scales differ widely between models, and resized to its stride.
    """

    def __init__(self, name: str, frozen_stages: int, frozen_norm: bool, stages: int) -> None:
        super().__init__()
        self.name = name
        self.frozen_norm = frozen_norm
        self.options, indices, reductions = _timm_options(name, stages)
        self.network = _create(name, **self.options)
        # A model with fewer stages than we want gives one map for two of them.
        self.map_of_stage = [self.options["out_indices"].index(index) for index in indices]
        self.channels = [self.network.feature_info.channels()[position] for position in self.map_of_stage]
        settings = self.network.pretrained_cfg
        self.mean = settings["mean"]
        self.std = settings["std"]
        self.patch_size = reductions[0] if len(set(reductions)) == 1 else None
        is_fixed = settings.get("fixed_input_size") and "dynamic_img_size" not in self.options
        self.fixed_size = settings["input_size"][1:] if is_fixed else None
        self._freeze(frozen_stages)

    def load_pretrained(self, otherwise: str) -> None:
        self.network.load_state_dict(imagenet.timm_weights(self.name, otherwise, **self.options))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self._frozen_norms():
            layer.eval()
        return self

    def forward(self, image: Tensor) -> list[Tensor]:
        sizes = ([math.ceil(side / stride) for side in image.shape[-2:]] for stride in STRIDES)
        return [resized(level, size) for level, size in zip(self.own_maps(image), sizes, strict=False)]

    def own_maps(self, image: Tensor) -> list[Tensor]:
        size = image.shape[-2:]
        if self.fixed_size:
            image = resized(image, self.fixed_size)
        elif self.patch_size:
            image = resized(image, [math.ceil(side / _VIT_STRIDE) * self.patch_size for side in size])
        levels = self.network(image)
        maps = []
        for position in self.map_of_stage:
            level = levels[position]
            if getattr(self.network, "output_fmt", "NCHW") != "NHWC":
                level = level.permute(0, 2, 3, 1)
            maps.append(F.layer_norm(level, level.shape[-1:]).permute(0, 3, 1, 2))
        return maps

    def _frozen_norms(self) -> Iterator[nn.Module]:
        return (layer for layer in self.modules() if self.frozen_norm and isinstance(layer, nn.BatchNorm2d))

    def _freeze(self, frozen_stages: int) -> None:
        """Find each stage's weights by which of them its map depends on, as every family names its layers otherwise."""
        weights = list(self.parameters())
        with torch.inference_mode(False), torch.enable_grad():
            maps = self.eval()(torch.zeros(1, 3, 128, 128))
            stem = next(layer for layer in self.modules() if isinstance(layer, nn.Conv2d | nn.Linear))
            upstream = [set(stem.parameters())]
            for level in maps:
                gradients = torch.autograd.grad(level.sum(), weights, retain_graph=True, allow_unused=True)
                upstream.append({weight for weight, found in zip(weights, gradients, strict=True) if found is not None})
        used = set().union(*upstream)  # DDP would wait for the gradients of the others
        trained = used.difference(*upstream[:frozen_stages])
        for weight in weights:
            weight.requires_grad_(weight in trained)
        for layer in self._frozen_norms():
            layer.requires_grad_(False)
        self.train()


def _create(name: str, **options: Any) -> Any:
    import timm  # slow to import, and needed only here

    # Names such as hf-hub:... are refused too, as opening a stranger's run must not fetch anything.
    if ":" in name or not timm.is_model(name):
        nearest = difflib.get_close_matches(name.partition(".")[0], timm.list_models(), n=1)
        suggestion = f" Did you mean {nearest[0]}?" if nearest else ""
        raise InputError(f"Unknown backbone {name!r}.{suggestion} Give {', '.join(RESNETS)} or a timm model's name.")
    try:
        return timm.create_model(name, **options)
    except RuntimeError as error:
        raise InputError(f"timm cannot make a backbone of {name}: {error}") from None


def _timm_options(name: str, stages: int) -> tuple[dict[str, Any], list[int], list[int]]:
    """Return the options for `timm.create_model`, which of the model's maps each stage takes, and all their strides."""
    options: dict[str, Any] = {"features_only": True}
    probe = _create(name, **options)
    reductions = [layer["reduction"] for layer in probe.feature_info.info]
    if len(set(reductions)) == 1:
        indices = [math.ceil(len(reductions) * stage / stages) - 1 for stage in range(1, stages + 1)]
    else:
        last_first = range(len(reductions) - 1, -1, -1)
        indices = [min(last_first, key=lambda n: abs(math.log(reductions[n] / stride))) for stride in STRIDES[:stages]]
    if hasattr(getattr(probe, "model", None), "dynamic_img_size"):
        options["dynamic_img_size"] = True
    return options | {"out_indices": sorted(set(indices))}, indices, reductions


def resized(maps: Tensor, size: Any) -> Tensor:
    if tuple(maps.shape[-2:]) == tuple(size):
        return maps
    return F.interpolate(maps, tuple(size), mode="bilinear", align_corners=False)
