"""The photo-geometric autoencoder: an image is split into depth, albedo, view and light, and rendered back."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.datamodules.photos.camera import FARTHEST, NEAREST
from oneview.errors import InputError
from oneview.lightning_modules.unsup3d.config import Unsup3DConfig
from oneview.lightning_modules.unsup3d.geometry import Camera, Reprojection
from oneview.lightning_modules.unsup3d.networks import ConfidenceNetwork, map_network, vector_network
from oneview.lightning_modules.unsup3d.template import TemplateNetwork, coarsened

BORDER_COLUMNS = 2
_LEAST_SHADING = 0.2  # dividing by less would only show noise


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

    def sigmas(self, channel: int) -> list[Tensor | None]:
        """Of the pixels and of the features, for the direct reconstruction (0) or the mirrored one (1)."""
        return [None if sigma is None else sigma[:, channel, None] for sigma in (self.pixel_sigma, self.feature_sigma)]


class Rendering(NamedTuple):
    normals: Tensor  # canonical
    shading: Tensor  # canonical
    reprojection: Reprojection
    image: Tensor  # in [-1, 1]; 0 where not valid


def lit(albedo: Tensor, shading: Tensor) -> Tensor:
    return (albedo + 1) * shading - 1


def _in_depth_range(raw: Tensor) -> Tensor:
    return (FARTHEST + NEAREST) / 2 + (FARTHEST - NEAREST) / 2 * raw.tanh()


class Autoencoder(nn.Module):
    def __init__(self, config: Unsup3DConfig, size: int) -> None:
        super().__init__()
        self.config, width = config, config.width
        if uneven := [name for name, channels in vars(width).items() if channels % 4]:
            raise InputError(f"model.width.{uneven[0]} must be a multiple of 4")
        self.camera = Camera(size, config.render, config.max_depth_shift)
        self.template = TemplateNetwork(config, size) if config.template.enabled and not config.supervised else None
        if self.template is None:
            self.depth = map_network(1, width.depth, width.finest, size)
        if config.supervised:
            return
        if self.template is None:
            self.albedo = map_network(3, width.albedo, width.finest, size)
            self.view = vector_network(6, width.view, size)
        if not config.light_model:
            self.shading = map_network(1, width.albedo, width.finest, size)
        elif self.template is None:
            self.light = vector_network(4, width.light, size)
        if config.confidence:
            self.confidence = ConfidenceNetwork(width.confidence, size, for_features=config.loss.feature > 0)

    def forward(self, image: Tensor, reread: bool = True) -> Factors:
        """From images (B, 3, S, S) in [-1, 1]. Except in training, a template reads each twice and averages."""
        config, image = self.config, image.contiguous(memory_format=torch.channels_last)
        if config.supervised:  # the canonical view is the input's own
            depth = _in_depth_range(self.depth(image)[:, 0].float())
            return Factors(depth, image, depth.new_zeros(len(image), 6), torch.ones_like(depth[:, None]))
        if self.template is None:
            depth, albedo, view = (network(image).float() for network in (self.depth, self.albedo, self.view))
            light = self.light(image).float() if config.light_model else None
        else:
            depth, albedo, view, light = self.template(image, self._aligned, reread)
        pixel_sigma, feature_sigma = self.confidence(image) if config.confidence else (None, None)
        if pixel_sigma is not None and self.template is not None and self.training:  # see follow_schedule
            pixel_sigma = coarsened(pixel_sigma)
        shading = (
            self._light(light) if config.light_model and light is not None else 1 + self.shading(image).float().tanh()
        )
        return Factors(
            self._depth(depth), albedo.contiguous().tanh(), self._view(view), shading, pixel_sigma, feature_sigma
        )

    def _depth(self, raw: Tensor) -> Tensor:
        depth = _in_depth_range(raw[:, 0] - raw[:, 0].mean((1, 2), keepdim=True))
        return F.pad(depth[..., BORDER_COLUMNS:-BORDER_COLUMNS], (BORDER_COLUMNS,) * 2, value=self.config.border_depth)

    def _view(self, raw: Tensor) -> Tensor:
        (angles, shift, depth_shift), config = raw.split([3, 2, 1], 1), self.config
        angles = angles * math.radians(config.max_rotation_degrees)
        return torch.cat([angles, shift * config.max_shift, depth_shift * config.max_depth_shift], 1)

    def _light(self, raw: Tensor) -> Light:
        least, slopes = self.config.least_diffuse, raw[:, 2:]
        if self.template is not None:
            # The paper's light stays within 45 degrees of the front, but a head that turns from a lamp needs more.
            slopes = (1.4 * slopes).tan()
        direction = F.normalize(F.pad(slopes, (0, 1), value=1))
        return Light((raw[:, 0] + 1) / 2, least + (1 - least) * (raw[:, 1] + 1) / 2, direction)

    def _aligned(self, image: Tensor, raw_depth: Tensor, raw_view: Tensor) -> Tensor:
        with torch.autocast(image.device.type, enabled=False):
            return self.camera.pull_back(image, self._depth(raw_depth), self._view(raw_view))

    def render(self, factors: Factors, mirrored: bool = False) -> Rendering:
        """The image that the factors make. `mirrored` flips depth and albedo, but neither the view nor the light."""
        depth = factors.depth.flip(-1) if mirrored and self.config.flip_depth else factors.depth
        albedo = factors.albedo.flip(-1) if mirrored and self.config.flip_albedo else factors.albedo
        with torch.autocast(depth.device.type, enabled=False):
            normals = self.camera.normals(depth)
            shading = factors.light.shade(normals) if isinstance(factors.light, Light) else factors.light
            reprojection = self.camera.reproject(depth, factors.view)
            return Rendering(normals, shading, reprojection, reprojection.resample(lit(albedo, shading)))

    def retextured(self, image: Tensor, factors: Factors) -> Factors:
        """With the photo itself, less its shading, as the albedo, which is sharper than any predicted one.

        Where the photo does not show the surface, its mirror half does, and failing that the predicted albedo stays.
        """
        shading = self.render(factors).shading.clamp(min=_LEAST_SHADING)
        seen = (self.camera.pull_back(image, factors.depth, factors.view) + 1) / shading - 1
        visible = self.camera.visible(factors.depth, factors.view)[:, None].float()
        share = F.avg_pool2d(visible, 3, stride=1, padding=1, count_include_pad=False) * visible  # hides the seams
        behind = factors.albedo.lerp(seen.flip(-1), share.flip(-1))
        return factors._replace(albedo=behind.lerp(seen, share))
