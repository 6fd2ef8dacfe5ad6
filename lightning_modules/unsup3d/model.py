"""The interface of Unsup3D's models: an image is split into depth, albedo, view and light, and rendered back."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.datamodules.photos.camera import FARTHEST, NEAREST
from oneview.errors import InputError
from oneview.lightning_modules.unsup3d.config import Unsup3DConfig
from oneview.lightning_modules.unsup3d.geometry import Camera, Reprojection

BORDER_COLUMNS = 2  # at each side of the depth map, which are fixed at `model.border_depth`


class Light(NamedTuple):
    ambient: Tensor  # (B,)
    diffuse: Tensor  # (B,)
    direction: Tensor  # (B, 3), in which the light travels, in the canonical frame

    def shade(self, normals: Tensor) -> Tensor:
        """Return the Lambertian shading (B, 1, S, S) of normals (B, 3, S, S): ambient + diffuse x max(0, n . l)."""
        facing = (normals * self.direction[..., None, None]).sum(1, keepdim=True).clamp(min=0)
        return self.ambient[:, None, None, None] + self.diffuse[:, None, None, None] * facing


class Factors(NamedTuple):
    """What explains an image. Depth and albedo are in the canonical view, where the object is symmetric."""

    depth: Tensor  # (B, S, S)
    albedo: Tensor  # (B, 3, S, S) in [-1, 1]
    view: Tensor  # (B, 6)
    light: Light | Tensor  # without the light model, the shading itself, (B, 1, S, S)
    pixel_sigma: Tensor | None = None  # (B, 2, S, S) in the input's view: direct, then flipped
    feature_sigma: Tensor | None = None  # (B, 2, S/4, S/4)

    def shading(self, normals: Tensor) -> Tensor:
        return self.light.shade(normals) if isinstance(self.light, Light) else self.light


class Rendering(NamedTuple):
    normals: Tensor  # canonical
    shading: Tensor  # canonical
    reprojection: Reprojection
    image: Tensor  # in [-1, 1]; 0 where not valid


def lit(albedo: Tensor, shading: Tensor) -> Tensor:
    """Multiply albedo by shading, where both it and the result run from -1 for black."""
    return (albedo + 1) * shading - 1


def in_depth_range(raw: Tensor) -> Tensor:
    return (FARTHEST + NEAREST) / 2 + (FARTHEST - NEAREST) / 2 * raw.tanh()


class Autoencoder(nn.Module):
    """A subclass supplies the networks, in `factorize`. Images are (B, 3, S, S) in [-1, 1]."""

    VARIANT: str | None = None  # what it is, if it is not the paper's

    def __init__(self, config: Unsup3DConfig, size: int) -> None:
        super().__init__()
        if uneven := [name for name, channels in vars(config.width).items() if channels % 4]:
            raise InputError(f"model.width.{uneven[0]} must be a multiple of 4")
        self.config = config
        self.camera = Camera(size, config.render, config.max_depth_shift)

    def factorize(self, image: Tensor) -> Factors:
        """Return the factors that training explains the images by."""
        raise NotImplementedError

    def forward(self, image: Tensor) -> Factors:
        """Return the best factors that the model can give, for scoring and predicting."""
        return self.factorize(image)

    def follow_schedule(self, step: int, steps: int, warm_start: bool) -> None:
        """Prepare for one of a run's training steps."""

    def render(self, factors: Factors) -> Rendering:
        """Shade the canonical albedo, and reproject it into the image's view."""
        with torch.autocast(factors.depth.device.type, enabled=False):
            normals = self.camera.normals(factors.depth)
            shading = factors.shading(normals)
            reprojection = self.camera.reproject(factors.depth, factors.view)
            return Rendering(normals, shading, reprojection, reprojection.resample(lit(factors.albedo, shading)))

    def render_flipped(self, factors: Factors, direct: Rendering) -> Rendering:
        """Render with depth and albedo mirrored, but neither the view nor the light.

        `direct` is the plain rendering, which a model whose maps cannot be lopsided may return instead.
        """
        depth = factors.depth.flip(-1) if self.config.flip_depth else factors.depth
        albedo = factors.albedo.flip(-1) if self.config.flip_albedo else factors.albedo
        return self.render(factors._replace(depth=depth, albedo=albedo))

    # These bring the networks' raw outputs into their ranges.

    def to_depth(self, raw: Tensor) -> Tensor:
        """(B, 1, S, S) -> (B, S, S), centred on a depth of 1 and between its fixed borders."""
        depth = in_depth_range(raw[:, 0] - raw[:, 0].mean((1, 2), keepdim=True))
        inner = depth[..., BORDER_COLUMNS:-BORDER_COLUMNS]
        return F.pad(inner, (BORDER_COLUMNS, BORDER_COLUMNS), value=self.config.border_depth)

    def to_view(self, raw: Tensor) -> Tensor:
        """(B, 6) in [-1, 1] -> radians and lengths."""
        angles, shift, depth_shift = raw.split([3, 2, 1], 1)
        angles = angles * math.radians(self.config.max_rotation_degrees)
        return torch.cat([angles, shift * self.config.max_shift, depth_shift * self.config.max_depth_shift], 1)

    def to_light(self, strengths: Tensor, slopes: Tensor) -> Light:
        """Make a light from its ambient and diffuse strengths (B, 2) in [-1, 1], and its direction's x/z and y/z."""
        ambient, diffuse = ((strengths + 1) / 2).unbind(1)
        least = self.config.least_diffuse
        return Light(ambient, least + (1 - least) * diffuse, F.normalize(F.pad(slopes, (0, 1), value=1)))

    def to_shading(self, raw: Tensor) -> Tensor:
        """(B, 1, S, S) -> shading from 0 to 2, for the ablation without a light model."""
        return 1 + raw.float().tanh()
