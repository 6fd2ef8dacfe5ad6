"""Symmetric objects, in Unsup3D's canonical frame about the origin: x across the mirror plane, y down, z away."""

import math
from typing import NamedTuple

import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from oneview.cameras import AXES
from oneview.datamodules.generated import uniform
from oneview.meshes import TexturedMesh, vertex_normals
from oneview.meshes.batch import Mesh, area_vectors, grid_faces

_Range = tuple[float, float]

_GRID = 48
_CAR_LENGTH = 0.15


class Painted(NamedTuple):
    """A mesh with a colour and a normal at each vertex."""

    mesh: Mesh
    albedo: Tensor  # (V, 3)
    normals: Tensor  # (V, 3), of either sign
    paint: TexturedMesh | None = None  # with the same faces. It multiplies the albedo


def on_sphere(latitude: Tensor, longitude: Tensor) -> Tensor:
    """Return (V, 3) points of the unit sphere. Angles of 0 face the camera, and latitude grows downwards."""
    x = longitude.sin() * latitude.cos()
    y = latitude.sin()
    z = -longitude.cos() * latitude.cos()
    return torch.stack([x, y, z], 1)


def smooth_shaded(mesh: Mesh, albedo: Tensor) -> Painted:
    return Painted(mesh, albedo, vertex_normals(mesh))


def mask(random: Generator) -> Painted:
    """Make a carnival mask: most of an ellipsoid, with a snout, eye sockets, brows, cheeks and painted patches."""
    grid = torch.cartesian_prod(torch.linspace(-1.5, 1.5, _GRID), torch.linspace(-2, 2, _GRID))  # (V, 2), radians
    latitude, longitude = grid.T

    def spot(x: _Range, y: _Range, width: _Range, height: _Range) -> Tensor:
        """Return (V,) weights of a Gaussian and its mirror image, whose centre and widths are drawn from ranges."""
        centre_x, centre_y, scale_x, scale_y = (uniform(random, *limits) for limits in (x, y, width, height))
        offset_x = (longitude.abs() - centre_x) / scale_x
        offset_y = (latitude - centre_y) / scale_y
        return torch.exp(-(offset_x**2) - offset_y**2)

    snout = spot(x=(0, 0), y=(0, 0.25), width=(0.14, 0.35), height=(0.2, 0.35))
    eyes = spot(x=(0.35, 0.55), y=(-0.3, -0.15), width=(0.16, 0.26), height=(0.12, 0.2))
    brows = spot(x=(0.3, 0.5), y=(-0.65, -0.5), width=(0.25, 0.4), height=(0.1, 0.16))
    cheeks = spot(x=(0.55, 0.8), y=(0.15, 0.4), width=(0.2, 0.3), height=(0.2, 0.3))
    mouth = spot(x=(0, 0), y=(0.6, 0.75), width=(0.25, 0.5), height=(0.07, 0.12))
    features = torch.stack([snout, eyes, brows, cheeks, mouth], 1)  # (V, 5)
    feature_heights = uniform(random, [0.2, -0.2, 0, 0, -0.12], [0.55, -0.08, 0.14, 0.16, 0.08])
    radius = 1 + features @ feature_heights  # (V,)

    semi_axes = uniform(random, [0.06, 0.072, 0.04], [0.076, 0.086, 0.055])
    vertices = on_sphere(latitude, longitude) * radius[:, None] * semi_axes  # (V, 3)
    faces = grid_faces(_GRID, _GRID)

    albedo = uniform(random, 0.4, 0.95, 3).expand(len(vertices), 3)
    for patch, brightest in ((cheeks, 0.9), (brows, 0.6), (eyes, 0.3), (mouth, 0.6)):
        paint = uniform(random, 0.05, brightest, 3)
        opacity = ((patch[:, None] - 0.6) * 15).sigmoid()  # (V, 1)
        albedo = albedo.lerp(paint, opacity)

    return smooth_shaded(Mesh(vertices + torch.tensor([0, 0, 0.01]), faces), albedo)


def car(mesh: Mesh, front: str, up: str, random: Generator) -> Painted:
    """Show a car from above with its front at the top, painted in bands of colour along its length.

    Args:
        mesh: The car, at any scale. Centre it before narrowing it to float32, or map coordinates lose its shape.
        front: The axis along which it faces, such as "+x".
        up: The axis through its roof.
        random: The source of its paint.
    """
    vertices = _seen_from_above(mesh.vertices, front, up)
    # Faces share no vertices, so that each is shaded flat.
    corners = vertices[mesh.faces].flatten(0, 1)  # (3F, 3)
    faces = torch.arange(len(corners)).view(-1, 3)
    normals = F.normalize(area_vectors(vertices, mesh.faces)).repeat_interleave(3, 0)  # (3F, 3)

    band_count = random.uniform(1, 3)
    phase = random.uniform(0, 7)
    bands = (corners[:, 1:2] * 2 * math.pi / _CAR_LENGTH * band_count + phase).sin()  # (3F, 1)
    albedo = uniform(random, 0.15, 0.9, 3) * (1 + 0.15 * bands)
    return Painted(Mesh(corners, faces), albedo, normals)


def _seen_from_above(vertices: Tensor, front: str, up: str) -> Tensor:
    """Turn (V, 3) vertices into the canonical frame, centre them, and scale them to a car's length."""
    across = torch.linalg.cross(AXES[front], AXES[up])
    to_canonical = torch.stack([across, -AXES[front], -AXES[up]])  # (3, 3)
    vertices = vertices @ to_canonical.T
    low, high = vertices.aminmax(dim=0)
    centre = (low + high) / 2
    return (vertices - centre) * _CAR_LENGTH / (high - low).max()
