"""The photo-geometric autoencoder: an image is split into depth, albedo, view and light, and rendered back."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.datamodules.photos.camera import FARTHEST, NEAREST
from oneview.errors import InputError
from oneview.lightning_modules.unsup3d.aids import (
    ALBEDO_LEVELS,
    DEPTH_LEVELS,
    MirrorConsistent,
    Template,
    coarsened,
    dome,
)
from oneview.lightning_modules.unsup3d.config import Unsup3DConfig
from oneview.lightning_modules.unsup3d.geometry import Camera, Reprojection
from oneview.lightning_modules.unsup3d.networks import ConfidenceNetwork, map_network, vector_network

BORDER_COLUMNS = 2


class Light(NamedTuple):
    ambient: Tensor  # (B,)
    diffuse: Tensor  # (B,)
    direction: Tensor  # (B, 3), in which the light travels, in the canonical frame

    def shade(self, normals: Tensor) -> Tensor:
        """(B, 3, S, S) -> (B, 1, S, S)."""
        facing = (normals * self.direction[..., None, None]).sum(1, keepdim=True).clamp(min=0)
        return self.ambient[:, None, None, None] + self.diffuse[:, None, None, None] * facing


class Factors(NamedTuple):
    """What explains an image. Depth and albedo are in the canonical view, where the object is symmetric."""

    depth: Tensor  # (B, S, S)
    albedo: Tensor  # (B, 3, S, S) in [-1, 1]
    view: Tensor  # (B, 6)
    light: Light | Tensor  # without the light model, the shading itself, (B, 1, S, S)
    pixel_sigma: Tensor | None = None  # (B, 2, S, S) in the input's view: direct, then mirrored
    feature_sigma: Tensor | None = None


class Rendering(NamedTuple):
    normals: Tensor  # canonical
    shading: Tensor  # canonical
    reprojection: Reprojection
    image: Tensor  # in [-1, 1]; 0 where not valid


def lit(albedo: Tensor, shading: Tensor) -> Tensor:
    return (albedo + 1) * shading - 1


class Autoencoder(nn.Module):
    def __init__(self, config: Unsup3DConfig, size: int) -> None:
        super().__init__()
        self.config, width = config, config.width
        if uneven := [name for name, channels in vars(width).items() if channels % 4]:
            raise InputError(f"model.width.{uneven[0]} must be a multiple of 4")
        self.camera = Camera(size, config.render)
        aids = config.aids

        def maps(start: Tensor, channels: int, levels: tuple, symmetric: bool) -> nn.Module:
            if aids.template and not config.supervised:
                return Template(start, channels, levels, symmetric)
            return map_network(len(start), channels, width.finest, size)

        self.depth = maps(dome(size), width.depth, DEPTH_LEVELS, symmetric=config.flip_depth)
        if config.supervised:
            return
        self.albedo = maps(torch.zeros(3, size, size), width.albedo, ALBEDO_LEVELS, symmetric=config.flip_albedo)

        def numbers(signs: list[float], channels: int) -> nn.Module:
            network = vector_network(len(signs), channels, size, normalized=aids.steady_pose)
            return MirrorConsistent(network, signs) if aids.steady_pose else network

        self.view = numbers([1, -1, -1, -1, 1, 1], width.view)
        self.light = (
            numbers([1, 1, -1, 1], width.light)
            if config.light_model
            else map_network(1, width.albedo, width.finest, size)
        )
        if config.confidence:
            self.confidence = ConfidenceNetwork(width.confidence, size, for_features=config.loss.feature > 0)

    def forward(self, image: Tensor) -> Factors:
        """From images (B, 3, S, S) in [-1, 1]."""
        config, image = self.config, image.contiguous(memory_format=torch.channels_last)
        raw = self.depth(image)[:, 0].float()
        centred = raw if config.supervised else raw - raw.mean((1, 2), keepdim=True)
        depth = (FARTHEST + NEAREST) / 2 + (FARTHEST - NEAREST) / 2 * centred.tanh()
        if config.supervised:  # the canonical view is the input's own
            return Factors(depth, image, depth.new_zeros(len(image), 6), torch.ones_like(depth[:, None]))
        depth = F.pad(depth[..., BORDER_COLUMNS:-BORDER_COLUMNS], (BORDER_COLUMNS,) * 2, value=config.border_depth)
        angles, shift, depth_shift = self.view(image).float().split([3, 2, 1], 1)
        angles = angles * math.radians(config.max_rotation_degrees)
        view = torch.cat([angles, shift * config.max_shift, depth_shift * config.max_depth_shift], 1)
        pixel_sigma, feature_sigma = self.confidence(image) if config.confidence else (None, None)
        if pixel_sigma is not None and config.aids.coarse_confidence and self.training:  # see follow_schedule
            pixel_sigma = coarsened(pixel_sigma)
        albedo = self.albedo(image).float().contiguous().tanh()
        return Factors(depth, albedo, view, self._light(image), pixel_sigma, feature_sigma)

    def _light(self, image: Tensor) -> Light | Tensor:
        raw, least = self.light(image).float(), self.config.least_diffuse
        if not self.config.light_model:
            return 1 + raw.tanh()
        direction = F.normalize(F.pad(raw[:, 2:], (0, 1), value=1))
        return Light((raw[:, 0] + 1) / 2, least + (1 - least) * (raw[:, 1] + 1) / 2, direction)

    def render(self, factors: Factors, mirrored: bool = False) -> Rendering:
        """The image that the factors make. `mirrored` flips depth and albedo, but neither the view nor the light."""
        depth = factors.depth.flip(-1) if mirrored and self.config.flip_depth else factors.depth
        albedo = factors.albedo.flip(-1) if mirrored and self.config.flip_albedo else factors.albedo
        with torch.autocast(depth.device.type, enabled=False):
            normals = self.camera.normals(depth)
            shading = factors.light.shade(normals) if isinstance(factors.light, Light) else factors.light
            reprojection = self.camera.reproject(depth, factors.view)
            return Rendering(normals, shading, reprojection, reprojection.resample(lit(albedo, shading)))
