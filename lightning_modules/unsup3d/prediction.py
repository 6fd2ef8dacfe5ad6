"""What `Unsup3D.predict` gives."""

from typing import NamedTuple

from torch import Tensor

from oneview.lightning_modules.unsup3d.model import Autoencoder, Factors
from oneview.lightning_modules.unsup3d.pictures import surface
from oneview.meshes import Mesh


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


def decompose(model: Autoencoder, image: Tensor) -> Decomposition:
    """Of one image (1, 3, S, S) in [-1, 1]."""
    factors = model(image)
    rendering, (mesh, uv) = model.render(factors), surface(model.camera, factors.depth[0])
    colors = image, rendering.image, factors.albedo, model.retextured(image, factors).albedo
    crop, reconstruction, albedo, texture = (((maps[0] + 1) / 2).clamp(0, 1) for maps in colors)
    maps = factors.depth[0], rendering.normals[0], albedo, rendering.shading[0, 0], texture
    return Decomposition(crop, reconstruction, *maps, factors.view[0], mesh, uv, factors)
