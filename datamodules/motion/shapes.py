"""The paper's synthetic shapes. Lengths are in pixels, with x right and y down.

A circle moves by (0, s), a triangle by (s, -s) with the same s, and a square by (t, 0).
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from oneview.datamodules.generated import uniform

SHAPES = ("circle", "triangle", "square")  # from back to front

# In widths of the frame. At the paper's 128 px, shapes are 26 to 38 px across and move by up to 10.
_RADII = 13 / 128, 19 / 128
TOP_SPEED = 10 / 128


class Layout(NamedTuple):
    """Three shapes in each of B frames."""

    centres: Tensor  # (B, 3, 2)
    radii: Tensor  # (B, 3), half the width
    colors: Tensor  # (B, 4, 3): the background, then the shapes

    def select(self, rows: Tensor | slice) -> "Layout":
        return Layout(*(values[rows] for values in self))

    def moved(self, velocities: Tensor) -> "Layout":
        return self._replace(centres=self.centres + velocities)


def random_layouts(count: int, size: int, random: Generator) -> Layout:
    """The shapes start inside the frame, and may overlap. Each has one strong channel, a different one."""
    radii = size * uniform(random, *_RADII, count, 3)
    centres = radii[..., None] - 0.5 + uniform(random, 0, 1, count, 3, 2) * (size - 2 * radii[..., None])
    strong = torch.eye(3, dtype=torch.bool)[random.permuted(np.tile(np.arange(3), (count, 1)), axis=1)]
    colors = uniform(random, 0.7, 1, count, 3, 3).where(strong, uniform(random, 0, 0.3, count, 3, 3))
    return Layout(centres, radii, torch.cat([uniform(random, 0.71, 0.98, count, 1, 3), colors], 1))


def random_velocities(count: int, size: int, random: Generator) -> Tensor:
    """(count, 3, 2)."""
    s, t = size * uniform(random, -TOP_SPEED, TOP_SPEED, 2, count)
    return torch.stack([0 * s, s, s, -s, t, 0 * t], 1).view(count, 3, 2)


def coverage(layout: Layout, size: int) -> Tensor:
    """(B, 3, S, S): the share of each pixel that each shape would cover on its own."""
    offsets = torch.arange(size, device=layout.radii.device) - layout.centres[..., None]
    x, y, radii = offsets[:, :, 0, None, :].abs(), offsets[:, :, 1, :, None], layout.radii[..., None, None]
    circle = radii[:, 0] - (x[:, 0].square() + y[:, 0].square()).sqrt()
    triangle = torch.minimum(radii[:, 1] + y[:, 1], (radii[:, 1] - y[:, 1]) / 5**0.5 - x[:, 1] * (2 / 5**0.5))
    square = torch.minimum(radii[:, 2] - x[:, 2], radii[:, 2] - y[:, 2].abs())
    return torch.stack([circle, triangle, square], 1).add_(0.5).clamp_(0, 1)  # from the distance inside the edge


def draw_shapes(layout: Layout, size: int) -> Tensor:
    """(B, 3, S, S) in [0, 1]."""
    frame, *colors = layout.colors[..., None, None].unbind(1)
    for color, covered in zip(colors, coverage(layout, size).split(1, 1), strict=True):
        frame = torch.lerp(frame, color, covered)
    return frame
