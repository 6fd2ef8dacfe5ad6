"""What `Unsup3D.predict` gives."""

from pathlib import Path
from typing import Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from oneview.datamodules.photos.datamodule import PhotosConfig
from oneview.lightning_modules.unsup3d.geometry import Camera
from oneview.lightning_modules.unsup3d.model import BORDER_COLUMNS, Autoencoder, Factors, Rendering
from oneview.media.cropping import Box, face_box, fitted_crop
from oneview.meshes.batch import Mesh, grid_faces

_LEAST_SHADING = 0.2  # dividing by less would only show noise


class Analysis(NamedTuple):
    """All that the model makes of a batch of images, so that nothing is rendered twice."""

    image: Tensor  # (B, 3, S, S) in [-1, 1]
    factors: Factors
    rendering: Rendering
    texture: Tensor  # (B, 3, S, S) in [-1, 1]: see `photo_texture`

    @property
    def textured(self) -> Factors:
        return self.factors._replace(albedo=self.texture)


class Decomposition(NamedTuple):
    """Colours are from 0 to 1. All maps but the first two are in the canonical view, where the object is symmetric."""

    image: Tensor  # (3, S, S), the crop that the model saw
    reconstruction: Tensor  # (3, S, S)
    depth: Tensor  # (S, S), from 0.9 to 1.1
    normals: Tensor  # (3, S, S), pointing away from the camera
    albedo: Tensor  # (3, S, S)
    shading: Tensor  # (S, S)
    texture: Tensor  # (3, S, S), the photo less its shading
    view: Tensor  # (6,) rotation about x, y and z in radians, then translation
    mesh: Mesh  # about the origin, with x right, y down and z away
    uv: Tensor  # (V, 2) into `texture`, with v up
    factors: Factors  # the networks' own outputs, as a batch of one, with the light and the confidence


def frame_photo(photo: Image.Image, data: PhotosConfig, crop: Any, name: Path | str = "the image") -> Box:
    """Return where to crop a photo. A CelebA model looks for a face in one that its own crop is not meant for."""
    has_unfit_crop = crop == "own" and data.crop and not fitted_crop(data.crop, data.source_size, photo.size)
    face = face_box(photo) if has_unfit_crop and data.layout == "celeba" else None
    return face or data.box_for(photo.size, crop, name)


def analyse(model: Autoencoder, image: Tensor) -> Analysis:
    factors = model(image)
    rendering = model.render(factors)
    return Analysis(image, factors, rendering, photo_texture(model.camera, image, factors, rendering.shading))


def photo_texture(camera: Camera, image: Tensor, factors: Factors, shading: Tensor) -> Tensor:
    """Return the photo itself in the canonical view, less its shading, which is sharper than any predicted albedo.

    Where the photo does not show the surface, its mirror half does, and failing that the predicted albedo stays.
    """
    seen = (camera.pull_back(image, factors.depth, factors.view) + 1) / shading.clamp(min=_LEAST_SHADING) - 1
    visible = camera.visible(factors.depth, factors.view)[:, None].float()
    share = F.avg_pool2d(visible, 3, stride=1, padding=1, count_include_pad=False) * visible  # hides the seams
    hidden = factors.albedo.lerp(seen.flip(-1), share.flip(-1))
    return hidden.lerp(seen, share)


def decomposition(model: Autoencoder, analysis: Analysis) -> Decomposition:
    """Lay out the analysis of one image."""

    def colors(maps: Tensor) -> Tensor:
        return ((maps[0] + 1) / 2).clamp(0, 1)

    image, factors, rendering, texture = analysis
    mesh, uv = surface(model.camera, factors.depth[0])
    return Decomposition(
        image=colors(image),
        reconstruction=colors(rendering.image),
        depth=factors.depth[0],
        normals=rendering.normals[0],
        albedo=colors(factors.albedo),
        shading=rendering.shading[0, 0],
        texture=colors(texture),
        view=factors.view[0],
        mesh=mesh,
        uv=uv,
        factors=factors,
    )


def surface(camera: Camera, depth: Tensor) -> tuple[Mesh, Tensor]:
    """Return one (S, S) depth map as a mesh about the origin, without its border, and its (V, 2) UVs."""
    columns = slice(BORDER_COLUMNS, -BORDER_COLUMNS)
    points = camera.points(depth[None])[0, :, columns].cpu() - torch.tensor([0, 0, 1])
    centres = (torch.arange(camera.size) + 0.5) / camera.size
    uv = torch.cartesian_prod(1 - centres, centres[columns]).flip(1)
    return Mesh(points.flatten(0, 1), grid_faces(*points.shape[:2])), uv
