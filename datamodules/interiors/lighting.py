"""A lamp and a sky with soft shadows. The world frame has y up, and a floor at y = 0."""

import math
from typing import NamedTuple

import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from oneview.cameras import centred_intrinsics, look_at, transform_points
from oneview.datamodules.generated import uniform
from oneview.kernels import rasterize
from oneview.meshes import Mesh, vertex_normals
from oneview.meshes.batch import area_vectors

_SKY_LIGHTS = 4
_MAP_SIDE = 96
_LIGHT_DISTANCE = 40.0  # in radii of the lit region, which makes the rays all but parallel
_CREASE_COSINE = 0.8  # a face that is turned further from its vertex's normal has a sharp edge there


class Light(NamedTuple):
    """What reaches P points, in linear units."""

    diffuse: Tensor  # (3, P)
    specular: Tensor  # (P,), for a perfect gloss
    unshadowed_share: Tensor  # (P,), of the diffuse light that would arrive with nothing in its way


def unit(vectors: Tensor) -> Tensor:
    """Normalise (3, P) vectors. Points are the last axis throughout, which gives PyTorch long inner loops."""
    return vectors * (vectors.square().sum(0) + 1e-12).rsqrt()


def corner_normals(mesh: Mesh) -> Tensor:
    """Return (F, 3, 3) normals that are smooth over curved surfaces and sharp at creases."""
    flat = F.normalize(area_vectors(*mesh))[:, None]
    smooth = vertex_normals(mesh)[mesh.faces]
    return smooth.where((smooth * flat).sum(2, keepdim=True) > _CREASE_COSINE, flat)


def illuminate(
    positions: Tensor, normals: Tensor, eye: Tensor, casters: Mesh, radius: float, random: Generator
) -> Light:
    """Light (3, P) points, whose unit `normals` face the `eye`. Shadows fall within `radius` of the origin."""
    towards_eye = math.atan2(eye[0], eye[2])
    sky_azimuths = random.uniform(0, 2 * math.pi) + torch.arange(_SKY_LIGHTS) * 2 * math.pi / _SKY_LIGHTS
    azimuths = torch.cat([towards_eye + uniform(random, -1.8, 1.8, 1), sky_azimuths])
    elevations = torch.cat([uniform(random, 0.35, 1.2, 1), uniform(random, 0.6, 1.35, _SKY_LIGHTS)])
    level = elevations.cos()
    directions = torch.stack([level * azimuths.sin(), elevations.sin(), level * azimuths.cos()], 1)  # (L, 3)
    lamp, sky, fill = random.uniform([0.1, 0.25, 0.2], [0.8, 0.7, 0.5])
    strengths = torch.tensor([lamp] + [sky / _SKY_LIGHTS] * _SKY_LIGHTS).float()

    lifted = positions + normals * (3 * radius / _MAP_SIDE)  # or a surface would shade itself
    visibility = _visibility(lifted, directions, casters, radius)  # (L, P)
    direct = (directions @ normals).relu() * strengths[:, None]
    to_eye = unit(eye[:, None] - positions)
    facing = (normals * to_eye).sum(0)
    bounced = fill * (0.6 + 0.4 * facing)
    arriving = (direct * visibility).sum(0) + bounced * (0.55 + 0.45 * visibility[1:].mean(0))

    highlight = (((unit(to_eye + directions[0, :, None]) * normals).sum(0) - 1) * random.uniform(8, 40)).exp()
    specular = lamp * highlight * visibility[0] + 0.3 * (1 - facing) ** 3 + 0.02
    tint = 1 + random.uniform(-0.08, 0.16) * torch.tensor([1.0, 0, -1])
    return Light(arriving * tint[:, None], specular, arriving / (direct.sum(0) + bounced))


def _visibility(points: Tensor, directions: Tensor, casters: Mesh, radius: float) -> Tensor:
    """Return how much of each of L lights each of P points sees, by variance shadow maps (Donnelly and Lauritzen)."""
    poses = look_at(directions * _LIGHT_DISTANCE)  # (L, 3, 4)
    intrinsics = centred_intrinsics(_LIGHT_DISTANCE * _MAP_SIDE / 2, (_MAP_SIDE, _MAP_SIDE))
    vertices = transform_points(casters.vertices / radius, poses)
    hit = rasterize(vertices, casters.faces, intrinsics, (_MAP_SIDE, _MAP_SIDE), check=False)
    depth = (hit.depth - _LIGHT_DISTANCE).where(hit.mask, 3)
    moments = F.avg_pool2d(torch.stack([depth, depth.square()], 1), 5, stride=1, padding=2, count_include_pad=False)

    in_lights = (poses[:, :, :3] / radius) @ points  # (L, 3, P), without the distance
    sampled = F.grid_sample(moments, in_lights[:, None, :2].mT, padding_mode="border", align_corners=False)
    mean, mean_square = sampled[:, :, 0].unbind(1)
    variance = (mean_square - mean.square()).clamp(min=3e-4)
    visibility = variance / (variance + (in_lights[:, 2] - mean).relu().square())
    return visibility.where(points.square().sum(0) < radius**2, 1)
