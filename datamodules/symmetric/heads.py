"""Cartoon heads, in the frame of `objects.py`. The nose, ears and jaw give each an outline that shows its turn."""

from typing import NamedTuple

import torch
from numpy.random import Generator
from torch import Tensor

from oneview.datamodules.generated import uniform
from oneview.datamodules.symmetric.objects import Painted, on_sphere, smooth_shaded
from oneview.meshes.batch import Mesh, grid_faces, merge

_GRID = 112
_EAR_GRID = 16
_BEHIND_PIVOT = 0.045  # the skull's centre. As in a cropped photo, a head turns about a point just inside its face

_SKINS = torch.tensor([[1.0, 0.86, 0.76], [0.96, 0.74, 0.58], [0.8, 0.56, 0.4], [0.58, 0.39, 0.28]])  # light to dark
_HAIRS = torch.tensor([[0.16, 0.13, 0.13], [0.34, 0.21, 0.13], [0.66, 0.3, 0.14], [0.86, 0.68, 0.36]])
_IRISES = torch.tensor([[0.22, 0.13, 0.08], [0.2, 0.36, 0.24], [0.18, 0.34, 0.55]])


class _Grid(NamedTuple):
    """Directions from the skull's centre, each (V,) in radians. The face looks along (0, 0)."""

    down: Tensor
    across: Tensor

    def spot(self, x: float, y: float, width: float, height: float) -> Tensor:
        """Return the (V,) weights of a Gaussian and its mirror image."""
        return torch.exp(-(((self.across.abs() - x) / width) ** 2) - ((self.down - y) / height) ** 2)

    def patch(self, x: float, y: float, width: float, height: float, bend: float = 0) -> Tensor:
        """Return the (V,) opacity of an ellipse and its mirror image. A positive `bend` lifts its ends."""
        bent = self._replace(down=self.down + bend * (self.across.abs() - x) ** 2)
        return ((bent.spot(x, y, width, height) - 0.37) * 14).sigmoid()


class _Layout(NamedTuple):
    """Where a face has its features, in the radians of `_Grid`."""

    eye_x: float
    eye_y: float
    nose_y: float
    mouth_y: float
    hair: Tensor  # (V,) from 0 to 1


def head(random: Generator) -> Painted:
    """Make a head of its own shape and colours."""
    grid = _Grid(*torch.cartesian_prod(torch.linspace(-1.57, 1.57, _GRID), torch.linspace(-2.3, 2.3, _GRID)).T)
    eye_x, eye_y, nose_y, mouth_y = random.uniform([0.36, -0.2, 0.16, 0.46], [0.46, -0.1, 0.24, 0.54])
    layout = _Layout(eye_x, eye_y, nose_y, mouth_y, _hair(grid, random))
    semi_axes = uniform(random, [0.061, 0.076, 0.064], [0.07, 0.084, 0.074])
    skin = _blend_of(_SKINS, random)

    skull = Mesh(_shape(grid, layout, random) * semi_axes, grid_faces(_GRID, _GRID))
    ear, ear_shade = _ear(semi_axes, random)
    other_ear = Mesh(ear.vertices * torch.tensor([-1, 1, 1]), ear.faces)
    vertices, faces = merge([skull, ear, other_ear])
    albedo = torch.cat([_paint(grid, layout, skin, random), (skin * ear_shade).repeat(2, 1)])
    return smooth_shaded(Mesh(vertices + torch.tensor([0, 0, _BEHIND_PIVOT]), faces), albedo)


def _hair(grid: _Grid, random: Generator) -> Tensor:
    """Cover the crown, and come down behind the temples."""
    fringe = random.uniform(-0.85, -0.6)
    behind_temples = ((grid.across.abs() - random.uniform(1.0, 1.25)) * 7).sigmoid()
    hairline = fringe + random.uniform(0.05, 0.25) * grid.across.square().clamp(max=1) + 0.5 * behind_temples
    return ((hairline - grid.down) * 30).sigmoid()


def _shape(grid: _Grid, layout: _Layout, random: Generator) -> Tensor:
    """Return (V, 3) points about a unit sphere."""
    nose_width = random.uniform(0.12, 0.18)
    bumps = [  # each with the range of its height
        (grid.spot(0, layout.nose_y, nose_width, 0.13), 0.16, 0.27),
        (grid.spot(0, layout.nose_y - 0.2, 0.1, 0.2), 0.06, 0.13),  # its bridge
        (grid.spot(layout.eye_x, layout.eye_y, 0.24, 0.15), -0.09, -0.05),
        (grid.spot(layout.eye_x, layout.eye_y - 0.25, 0.35, 0.12), 0.01, 0.05),  # the brows
        (grid.spot(0.6, 0.25, 0.28, 0.22), 0.02, 0.08),  # the cheeks
        (grid.spot(0, layout.mouth_y, 0.32, 0.12), 0.05, 0.1),
        (grid.spot(0, 0.85, 0.45, 0.22), 0.12, 0.22),  # the chin
        (layout.hair, 0.04, 0.1),
    ]
    radius = 1 + sum(weights * random.uniform(low, high) for weights, low, high in bumps)
    points = on_sphere(grid.down, grid.across) * torch.as_tensor(radius)[:, None]
    points[:, 0] *= 1 - random.uniform(0.05, 0.3) * points[:, 1].clamp(min=0).square()  # the jaw narrows
    return points


def _paint(grid: _Grid, layout: _Layout, skin: Tensor, random: Generator) -> Tensor:
    """Return the (V, 3) albedo."""
    hair = _blend_of(_HAIRS, random)
    eye = layout.eye_x, layout.eye_y
    eye_width = random.uniform(0.16, 0.2)
    smile = random.uniform(0, 1.2)
    coats = [
        (0.6 * grid.spot(0.6, 0.22, 0.22, 0.16), skin * torch.tensor([1, 0.76, 0.76])),
        (grid.patch(*eye, eye_width + 0.02, 0.1), skin * 0.45),  # the lashes
        (grid.patch(*eye, eye_width, 0.08), torch.full((3,), 0.97)),
        (grid.patch(*eye, 0.085, 0.085), _blend_of(_IRISES, random)),
        (grid.patch(layout.eye_x, layout.eye_y - random.uniform(0.2, 0.27), 0.22, 0.04, bend=-1), hair * 0.7),
        (
            grid.patch(0, layout.mouth_y, random.uniform(0.26, 0.38), 0.06, smile),
            skin * torch.tensor([0.85, 0.45, 0.5]),
        ),
        (layout.hair, hair),
    ]
    albedo = skin.expand(len(grid.down), 3)
    for opacity, color in coats:
        albedo = albedo.lerp(color, opacity[:, None])
    return albedo


def _ear(semi_axes: Tensor, random: Generator) -> tuple[Mesh, Tensor]:
    """Return a flat ellipsoid at the side of the skull, and its (V, 1) shade, which is darker in the middle."""
    steps = torch.linspace(-1, 1, _EAR_GRID)
    points = on_sphere(*torch.cartesian_prod(1.57 * steps, 3.14 * steps).T)
    shade = 1 - 0.25 * points[:, 2:] ** 4
    size = uniform(random, [0.011, 0.016, 0.005], [0.015, 0.021, 0.006])
    centre = semi_axes * torch.tensor([1.03, 0.05, -0.15])
    return Mesh(points * size + centre, grid_faces(_EAR_GRID, _EAR_GRID)), shade


def _blend_of(colors: Tensor, random: Generator) -> Tensor:
    """Draw a colour from between two neighbours in (N, 3)."""
    first = random.integers(len(colors) - 1)
    return colors[first].lerp(colors[first + 1], random.uniform())
