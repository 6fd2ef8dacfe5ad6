"""Symmetric objects, in Unsup3D's canonical frame about the origin: x across the mirror plane, y down, z away."""

import math
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from oneview.cameras import AXES
from oneview.datamodules.generated import uniform
from oneview.meshes.batch import Mesh, area_vectors, grid_faces
from oneview.meshes.files import read_mesh

_GRID = 48
_CAR_LENGTH = 0.15


class Painted(NamedTuple):
    mesh: Mesh
    albedo: Tensor  # (V, 3)
    normals: Tensor  # (V, 3), of either sign


def mask(random: Generator) -> Painted:
    """A carnival mask: most of an ellipsoid, with a snout, eye sockets, brows, cheeks and painted patches."""
    down, across = torch.cartesian_prod(torch.linspace(-1.5, 1.5, _GRID), torch.linspace(-2, 2, _GRID)).T

    def spot(low: list[float], high: list[float]) -> Tensor:
        """A Gaussian at (across, down) with two widths, all drawn between `low` and `high`, and its mirror image."""
        x, y, width, height = uniform(random, low, high)
        return torch.exp(-(((across.abs() - x) / width) ** 2) - ((down - y) / height) ** 2)

    snout = spot([0, 0, 0.14, 0.2], [0, 0.25, 0.35, 0.35])
    eyes = spot([0.35, -0.3, 0.16, 0.12], [0.55, -0.15, 0.26, 0.2])
    brows = spot([0.3, -0.65, 0.25, 0.1], [0.5, -0.5, 0.4, 0.16])
    cheeks = spot([0.55, 0.15, 0.2, 0.2], [0.8, 0.4, 0.3, 0.3])
    mouth = spot([0, 0.6, 0.25, 0.07], [0, 0.75, 0.5, 0.12])
    features = torch.stack([snout, eyes, brows, cheeks, mouth], 1)
    radius = 1 + features @ uniform(random, [0.2, -0.2, 0, 0, -0.12], [0.55, -0.08, 0.14, 0.16, 0.08])
    directions = torch.stack([across.sin() * down.cos(), down.sin(), -across.cos() * down.cos()], 1)
    vertices = directions * radius[:, None] * uniform(random, [0.06, 0.072, 0.04], [0.076, 0.086, 0.055])

    albedo = uniform(random, [0.4] * 3, [0.95] * 3).expand(len(vertices), 3)
    for patch, brightest in ((cheeks, 0.9), (brows, 0.6), (eyes, 0.3), (mouth, 0.6)):
        albedo = albedo.lerp(uniform(random, [0.05] * 3, [brightest] * 3), ((patch[:, None] - 0.6) * 15).sigmoid())
    faces = grid_faces(_GRID, _GRID)
    normals = torch.zeros_like(vertices).index_add_(
        0, faces.flatten(), area_vectors(vertices, faces).repeat_interleave(3, 0)
    )
    return Painted(Mesh(vertices + torch.tensor([0, 0, 0.01]), faces), albedo, F.normalize(normals))


def car(path: Path, front: str, up: str, random: Generator) -> Painted:
    """A mesh file seen from above with its front at the top, painted in bands of colour along its length."""
    vertices, faces = _from_above(path, front, up)
    normals, corners = F.normalize(area_vectors(vertices, faces)), vertices[faces].flatten(0, 1)  # flat shading
    wave = (corners[:, 1:2] * 2 * math.pi / _CAR_LENGTH * random.uniform(1, 3) + random.uniform(0, 7)).sin()
    albedo = uniform(random, [0.15] * 3, [0.9] * 3) * (1 + 0.15 * wave)
    return Painted(Mesh(corners, torch.arange(len(corners)).view(-1, 3)), albedo, normals.repeat_interleave(3, 0))


@lru_cache(1)
def _from_above(path: Path, front: str, up: str) -> Mesh:
    vertices, faces = read_mesh(path)
    vertices = vertices @ torch.stack([torch.linalg.cross(AXES[front], AXES[up]), -AXES[front], -AXES[up]]).T
    low, high = vertices.aminmax(dim=0)
    return Mesh((vertices - (low + high) / 2) * _CAR_LENGTH / (high - low).max(), faces)
